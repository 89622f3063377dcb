//! The variables that users may write in SQL, in every spelling, and what they stand for in one run.

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use crate::data::{OwnedValue, Type, Value};
use crate::filter::KeySet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Variable {
    Condition,
    LastValue,
    WindowStart,
    LastRun,
    ThisRun,
    /// Data Cube's: the last run less a second, as text.
    LastIndexTime,
    /// A column of a row from `delta.keys`.
    Delta(String),
}

const SPELLINGS: [(&str, Variable); 13] = [
    ("$condition$", Variable::Condition),
    ("$last_value$", Variable::LastValue),
    ("$window_start$", Variable::WindowStart),
    ("$last_run$", Variable::LastRun),
    ("$this_run$", Variable::ThisRun),
    ("#$(LastExecTime)#", Variable::LastRun),
    ("#$(ThisExecTime)#", Variable::ThisRun),
    ("#$(BeginningThisExecTime)#", Variable::ThisRun),
    // Qlik scripts for databases other than Access put quotes where the hash marks are.
    ("$(LastExecTime)", Variable::LastRun),
    ("$(ThisExecTime)", Variable::ThisRun),
    ("$(BeginningThisExecTime)", Variable::ThisRun),
    ("${dih.last_index_time}", Variable::LastIndexTime),
    ("${dataimporter.last_index_time}", Variable::LastIndexTime),
];

impl Variable {
    /// The variable that `text` starts with, and its length.
    pub fn at_start_of(text: &str) -> Option<(Self, usize)> {
        let starts =
            |spelling: &str| text.get(..spelling.len()).is_some_and(|head| head.eq_ignore_ascii_case(spelling));
        if let Some((spelling, variable)) = SPELLINGS.iter().find(|(spelling, _)| starts(spelling)) {
            return Some((variable.clone(), spelling.len()));
        }
        let prefix = ["${dih.delta.", "${dataimporter.delta."].into_iter().find(|prefix| starts(prefix))?;
        let (column, _) = text[prefix.len()..].split_once('}')?;
        Some((Self::Delta(column.to_owned()), prefix.len() + column.len() + 1))
    }

    /// Every spelling in `sql`, those in comments and literals too.
    pub fn mentioned_in(sql: &str) -> impl Iterator<Item = Self> {
        sql.match_indices('$').filter_map(|(at, _)| Self::at_start_of(&sql[at..])).map(|(variable, _)| variable)
    }

    pub fn is_lower_bound(&self) -> bool {
        matches!(self, Self::LastValue | Self::WindowStart) || self.is_last_run()
    }

    pub fn is_last_run(&self) -> bool {
        matches!(self, Self::LastRun | Self::LastIndexTime)
    }
}

/// A missing lower bound lies below every row, and a missing upper bound above.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables {
    /// The cursor's columns, by the source's names.
    pub cursor: Vec<String>,
    pub cursor_type: Option<Type>,
    pub last_value: Option<OwnedValue>,
    pub window_start: Option<OwnedValue>,
    pub last_run: Option<ZonedDateTime>,
    pub this_run: Option<ZonedDateTime>,
    /// The changed keys that a delta's `rows` is to fetch.
    pub delta: Option<KeySet>,
}

impl Variables {
    /// The same with no lower bounds, as on a first load.
    pub fn from_the_start(&self) -> Self {
        Self { last_value: None, window_start: None, last_run: None, ..self.clone() }
    }

    /// What an outside program is told. A variable with no value is to be unset.
    pub fn environment(&self) -> [(&'static str, Option<String>); 4] {
        let time =
            |time: &ZonedDateTime| Value::Timestamp(crate::data::calendar::from_civil(time.datetime())).to_string();
        [
            ("HIGHWATER_LAST_VALUE", self.last_value.as_ref().map(Value::to_string)),
            ("HIGHWATER_WINDOW_START", self.window_start.as_ref().map(Value::to_string)),
            ("HIGHWATER_LAST_RUN", self.last_run.as_ref().map(time)),
            ("HIGHWATER_THIS_RUN", self.this_run.as_ref().map(time)),
        ]
    }
}
