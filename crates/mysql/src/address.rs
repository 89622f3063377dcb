//! A URL, with the options that MySQL's own clients know.

use std::path::Path;

use highwater_core::job::JobError;
use highwater_core::name::Suggestion;
use highwater_core::url::Url;
use highwater_tls::{Tls, Trust};
use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 3306;
const OPTIONS: [&str; 6] = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "user", "password"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    Disabled,
    Preferred,
    Required,
}

pub struct Address {
    pub url: Url,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub database: String,
    pub encryption: Encryption,
    pub tls: Tls,
}

impl Address {
    pub fn parse(url: &Url, folder: &Path) -> Result<Self, JobError> {
        // No piece of the URL is quoted, since a stray character can make any of them part of the password.
        let wrong = |problem: &str| {
            let fix = "Write it like mysql://user:password@host:3306/database, with special characters percent-encoded";
            JobError::plain(format!("{url} is not a MySQL URL: {problem}"), fix)
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let rest = url.split().1.strip_prefix("//").ok_or_else(|| wrong("it has no host"))?;
        let (main, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, place) = main.rsplit_once('@').unwrap_or(("", main));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (server, database) =
            place.split_once('/').filter(|(_, name)| !name.is_empty()).ok_or_else(|| wrong("it names no database"))?;
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| wrong("its port is no number"))?),
            None => (server, DEFAULT_PORT),
        };

        let mut options: [Option<String>; OPTIONS.len()] = Default::default();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            let place = OPTIONS.iter().position(|known| *known == key.replace('_', "-"));
            let unknown = || wrong(&format!("it has an unknown option. {}", Suggestion::among(key, OPTIONS)));
            options[place.ok_or_else(unknown)?] = Some(decode(value));
        }
        let [mode, root, certificate, key, user_option, password_option] = options;
        let (encryption, trust) = match mode.map(|mode| mode.to_uppercase().replace('-', "_")).as_deref() {
            Some("VERIFY_IDENTITY" | "VERIFY_FULL") => (Encryption::Required, Trust::Name),
            Some("VERIFY_CA") => (Encryption::Required, Trust::Authority),
            None | Some("REQUIRED") if root.is_some() => (Encryption::Required, Trust::Authority),
            Some("REQUIRED") => (Encryption::Required, Trust::Anyone),
            None | Some("PREFERRED") => (Encryption::Preferred, Trust::Anyone),
            Some("DISABLED") => (Encryption::Disabled, Trust::Anyone),
            Some(_) => return Err(wrong("`ssl-mode` is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")),
        };
        let file = |path: Option<String>| path.map(|path| folder.join(path).display().to_string());
        let written = |text: &str| Some(decode(text)).filter(|text| !text.is_empty());
        let environment = |name| std::env::var(name).ok();
        Ok(Self {
            url: url.clone(),
            host: written(host.trim_matches(['[', ']'])).ok_or_else(|| wrong("it has no host"))?,
            port,
            user: user_option.or(written(user)).or_else(|| environment("USER")).unwrap_or_default(),
            password: password_option.or(written(password)).or_else(|| environment("MYSQL_PWD")).unwrap_or_default(),
            database: decode(database),
            encryption,
            tls: Tls { trust, root: file(root), client_certificate: file(certificate).zip(file(key)) },
        })
    }
}
