//! A connection string, and the attributes that its driver needs to be exact.

use highwater_core::job::JobError;
use highwater_core::url::Url;

use crate::product::Product;

/// The attributes that say where a database is, as opposed to who connects and how.
const PLACES: [&str; 9] = ["dsn", "server", "servername", "host", "hostname", "dbcname", "dbq", "port", "database"];

pub struct Address {
    /// Each key in lower case, and the attribute as it was written.
    attributes: Vec<(String, String)>,
    /// What the driver's name suggests, before the database itself can be asked.
    pub expected: &'static Product,
}

impl Address {
    pub fn parse(url: &Url) -> Result<Self, JobError> {
        let wrong = |problem: &str| {
            JobError::plain(
                format!("the ODBC connection string {problem}"),
                "Write it as `odbc:DSN=name` or `odbc:Driver={name};Server=…`, with braces around a value that holds `;`",
            )
        };
        let attributes = attributes(url.split().1).ok_or_else(|| wrong("is not a list of `key=value`"))?;
        let mut address = Self { attributes, expected: Product::named("") };
        if ["driver", "dsn", "filedsn"].iter().all(|key| address.value(key).is_none()) {
            return Err(wrong("names neither a driver nor a data source"));
        }
        address.expected = Product::named(&address.driver().unwrap_or_default());
        Ok(address)
    }

    fn value(&self, key: &str) -> Option<&str> {
        let (_, written) = self.attributes.iter().find(|(own, _)| own == key)?;
        Some(written.split_once('=')?.1.trim().trim_matches(['{', '}']))
    }

    fn driver(&self) -> Option<String> {
        self.value("driver").map(str::to_owned).or_else(|| {
            let (name, sources) = (self.value("dsn")?, odbc_api::environment().ok()?.data_sources().ok()?);
            Some(sources.into_iter().find(|source| source.server_name.eq_ignore_ascii_case(name))?.driver)
        })
    }

    /// The whole string, with each of `defaults` that the user did not set.
    pub fn with(&self, defaults: &[&str]) -> String {
        let is_unset = |default: &&str| {
            default.split_once('=').is_some_and(|(key, _)| self.value(&key.to_ascii_lowercase()).is_none())
        };
        let written = self.attributes.iter().map(|(_, written)| written.as_str());
        written.chain(defaults.iter().copied().filter(is_unset)).collect::<Vec<_>>().join(";")
    }

    /// Holds no secret.
    pub fn place(&self) -> String {
        let known = PLACES.iter().filter_map(|key| Some(format!("{key}={}", self.value(key)?)));
        format!("odbc:{}", known.collect::<Vec<_>>().join(";"))
    }
}

/// A value in braces may hold `;`, and `}` written twice.
fn attributes(mut rest: &str) -> Option<Vec<(String, String)>> {
    let mut found = Vec::new();
    loop {
        rest = rest.trim_start_matches([';', ' ']);
        if rest.is_empty() {
            return Some(found);
        }
        let (key, value) = rest.split_once('=').filter(|(key, _)| !key.contains(';'))?;
        let braced = if value.trim_start().starts_with('{') { value.replace("}}", "  ").find('}')? } else { 0 };
        let end = key.len() + 1 + value[braced..].find(';').map_or(value.len(), |semicolon| braced + semicolon);
        found.push((key.trim().to_ascii_lowercase(), rest[..end].to_owned()));
        rest = &rest[end..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_yield_to_what_was_written_and_are_not_found_inside_a_password() {
        let address = Address::parse(&Url::new("odbc:Driver={x y}; PWD={a}};Fetch=1};port=5;")).unwrap();
        assert_eq!(address.with(&["Fetch=9", "Port=6"]), "Driver={x y};PWD={a}};Fetch=1};port=5;Fetch=9");
        assert_eq!(address.place(), "odbc:port=5");
    }

    #[test]
    fn a_malformed_string_is_refused() {
        for url in ["odbc:", "odbc:shop", "odbc:Server=x", "odbc:Driver={x", "odbc:Driver=x;PWD=a;b;UID=c"] {
            assert!(Address::parse(&Url::new(url)).is_err(), "{url}");
        }
    }
}
