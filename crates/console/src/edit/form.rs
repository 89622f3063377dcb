//! The settings that a page may change. None of them is a command, SQL or a connection.

use highwater_core::job::{Deletes, List, Settings};
use serde_json::{Value, json};

use super::yaml::Edit;

/// In place of a kind of `deletes`: keep the SQL that the job file has.
pub const AS_WRITTEN: &str = "sql";

/// The keys of the job file that the form has.
const KEYS: [&str; 10] =
    ["mode", "from", "key", "cursor", "since", "lookback", "window", "keep_older", "deletes", "indexes"];

/// The fields as a browser sends them. A name may come several times.
#[derive(Clone, Debug, Default)]
pub struct Form(pub Vec<(String, String)>);

impl Form {
    pub fn of(settings: &Settings) -> Self {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut fields = vec![("mode", settings.mode().to_string())];
        fields.extend(settings.from.clone().map(|from| ("from", from)));
        fields.extend(List::of(&settings.key).iter().map(|name| ("key", name.clone())));
        fields.extend(List::of(&settings.cursor).iter().map(|name| ("cursor", name.clone())));
        fields.extend(settings.since_last_run().then(|| ("since", "last_run".to_owned())));
        fields.extend(settings.lookback.map(|amount| ("lookback", amount.to_string())));
        fields.extend((!settings.keeps_older()).then(|| ("keep_older", "false".to_owned())));
        fields.extend(settings.indexes.iter().flatten().map(|kind| ("indexes", text(&json!(kind)))));
        for (kind, size) in json!(settings.window).as_object().into_iter().flatten() {
            fields.extend([("window", kind.clone()), ("window_size", text(size))]);
        }
        match &settings.deletes {
            None => {}
            Some(Deletes::Missing) => fields.push(("deletes", "missing".to_owned())),
            Some(Deletes::Flag(column)) => fields.extend([("deletes", "flag".to_owned()), ("flag", column.clone())]),
            Some(_) => fields.push(("deletes", AS_WRITTEN.to_owned())),
        }
        Self(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        self.0.iter().filter(|(field, value)| field == name && !value.is_empty()).map(|(_, value)| &**value).collect()
    }

    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().copied().unwrap_or_default()
    }

    fn counts(&self, key: &str) -> bool {
        self.get("mode").parse().map_or(true, |mode| Settings::modes_of(key).contains(&mode))
    }

    /// What the job file would say for a key. Whether that makes sense is for the job's parser to judge.
    pub fn value(&self, key: &str) -> Value {
        let amount = |text: &str| text.trim().parse::<u64>().map_or_else(|_| json!(text.trim()), Value::from);
        match (key, &self.all(key)[..]) {
            (_, []) => Value::Null,
            _ if !self.counts(key) => Value::Null,
            ("window", [kind @ ("current" | "exact" | "full" | "behind_max")]) => {
                json!({ *kind: amount(self.get("window_size")) })
            }
            ("deletes", ["flag"]) => json!({ "flag": self.get("flag") }),
            ("keep_older", ["false"]) => json!(false),
            ("lookback", [text]) => amount(text),
            ("indexes", all) | (_, all @ [_, _, ..]) => json!(all),
            (_, [one]) => json!(one),
        }
    }

    /// The keys in which this differs from `old`. The order of a list is not the form's to change.
    pub fn edits(&self, old: &Self) -> Vec<Edit> {
        let unordered = |mut value: Value| {
            value.as_array_mut().into_iter().for_each(|items| items.sort_by_key(Value::to_string));
            value
        };
        // A key that the new mode has no use for goes even if it only spelt out its default.
        let differs = |(key, value): &Edit| {
            unordered(value.clone()) != unordered(old.value(key)) || (old.counts(key) && !self.counts(key))
        };
        KEYS.into_iter().map(|key| (key, self.value(key))).filter(differs).collect()
    }
}
