//! A dataset as a source.

use highwater_core::catalog::Index;
use highwater_core::data::{Column, OwnedValue, Sink};
use highwater_core::name::{self, Suggestion, TableName};
use highwater_core::plan::Refusal;
use highwater_core::source::{Clock, Listed, Origin, Part, Reader, Selection, Source, SourceTable};
use highwater_core::state::TableState;
use highwater_core::variable::Variables;
use highwater_core::watermark::Transaction;
use highwater_core::{Error, Result, Session};

use crate::Dataset;
use crate::format::{Format, Snapshot};
use crate::scan::View;

struct DatasetReader<'a, F: Format> {
    format: &'a F,
    session: Session,
    clock: Clock,
    described: Option<(String, F::Snapshot)>,
}

impl<F: Format> Source for Dataset<F> {
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(DatasetReader {
            format: &self.0,
            session: session.clone(),
            clock: Clock::local(session),
            described: None,
        }))
    }
}

impl<F: Format> DatasetReader<'_, F> {
    fn view(&self) -> Result<View<'_>> {
        let (table, snapshot) = self.described.as_ref().ok_or(Error::Abandoned)?;
        Ok(View { snapshot, table, session: &self.session })
    }

    fn find(&self, written: &str) -> Result<(String, F::Snapshot)> {
        let is_extension =
            |(_, end): &(&str, &str)| name::same_ignoring_case(&format!(".{end}"), self.format.extension());
        let names = [written, written.rsplit_once('.').filter(is_extension).map_or(written, |(stem, _)| stem)];
        let alike =
            self.format.tables_where(&|table| names.iter().any(|name| name::same_ignoring_case(table, name)))?;
        let name =
            names.iter().find_map(|name| name::find(&alike, name, |table| table)).map_or(written, String::as_str);
        match self.format.open(name)? {
            Some(snapshot) => Ok((name.to_owned(), snapshot)),
            None => Err(Error::NoSuchTable {
                place: self.format.place().name,
                name: written.to_owned(),
                suggestion: Suggestion::among(written, self.format.tables()?),
            }),
        }
    }
}

impl<F: Format> Reader for DatasetReader<'_, F> {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        Ok(self
            .format
            .tables()?
            .iter()
            .map(|name| Listed { name: TableName::bare(name), in_default_schema: true })
            .collect())
    }

    fn describe(&mut self, origin: &Origin, _variables: &Variables) -> Result<SourceTable> {
        let Origin::Table(written) = origin else {
            let system = self.format.system();
            return Err(Refusal::Unsupported(format!(
                "a {system} source runs no queries. Use `from`, `columns` and `where`"
            ))
            .into());
        };
        let (name, snapshot) = self.find(written)?;
        // A file has no primary key, but one that Highwater wrote remembers the key that it was loaded by.
        let key = snapshot.state().and_then(|state| TableState::parse(state).ok()).map_or_default(|state| state.key);
        let has_key = !key.is_empty() && key.iter().all(|name| Column::find(snapshot.columns(), name).is_some());
        let table = SourceTable {
            place: self.format.place(),
            name: Some(TableName::bare(&name)),
            columns: snapshot.columns().to_vec(),
            indexes: has_key
                .then(|| Index { name: "key".to_owned(), primary: true, unique: true, ..Index::on(&key) })
                .into_iter()
                .collect(),
            estimated_rows: Some(snapshot.segments().iter().sum()),
            out_of_order: Vec::new(),
        };
        self.described = Some((name, snapshot));
        Ok(table)
    }

    fn highest(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        self.view()?.highest(&selection.columns, &selection.filter, &selection.variables)
    }

    /// A version is published whole, so nothing of it can come late.
    fn open_transactions(&mut self, _by_clock: bool) -> Result<Vec<Transaction>> {
        Ok(Vec::new())
    }

    fn split(&mut self, selection: &Selection, _readers: usize) -> Result<Vec<Part>> {
        Ok(vec![selection.whole()])
    }

    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()> {
        let Selection { origin, columns, filter, variables, .. } = &part.selection;
        if self.described.is_none() {
            self.describe(origin, variables)?;
        }
        self.view()?.read(columns, filter, variables, sink)
    }

    fn explain(&self, selection: &Selection) -> Result<String> {
        Ok(selection.in_words())
    }
}
