//! A URL, completed from the environment and the password file as libpq does.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use highwater_core::job::JobError;
use highwater_core::url::Url;
use highwater_tls::{Tls, Trust};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Ends the `application_name` of this process's connections, so that they can be told from everybody else's.
pub static PROCESS_MARK: LazyLock<String> =
    LazyLock::new(|| format!("{:x}.{:x}", std::process::id(), jiff::Timestamp::now().subsec_nanosecond()));

pub struct Address {
    pub url: Url,
    pub config: Config,
    pub tls: Tls,
}

impl Address {
    pub fn parse(url: &Url) -> Result<Self, JobError> {
        let wrong = |problem: String| {
            let fix =
                "Write it like postgres://user:password@host:5432/database, with special characters percent-encoded";
            JobError::plain(format!("{url} is not a PostgreSQL URL: {}", url.scrub(&problem)), fix)
        };
        let (main, query) = url.split().1.split_once('?').unwrap_or((url.split().1, ""));
        let mut options: Vec<_> = query.split('&').filter(|option| !option.is_empty()).collect();
        // The client library knows nothing of certificates, so these options are taken out for our own use.
        let mut take = |key: &str| {
            let place = options.iter().position(|option| option.split_once('=').is_some_and(|(name, _)| name == key));
            let written = place.map(|place| {
                percent_decode_str(&options.remove(place)[key.len() + 1..]).decode_utf8_lossy().into_owned()
            });
            written.or_else(|| environment(&format!("PG{}", key.to_uppercase())))
        };
        let (mode, root, certificate, key) = (take("sslmode"), take("sslrootcert"), take("sslcert"), take("sslkey"));
        let main = match main.rsplit_once('@') {
            Some((user, place)) => format!("{}@{place}", user.replace('@', "%40")),
            None => main.to_owned(),
        };
        let mut config: Config = format!("postgres:{main}?{}", options.join("&"))
            .parse()
            .map_err(|error| wrong(crate::fault::causes(&error)))?;

        let root = root.or_else(|| {
            home(".postgresql/root.crt").filter(|path| path.exists()).map(|path| path.display().to_string())
        });
        let (ssl_mode, trust) = match (mode.as_deref(), root.as_deref()) {
            (Some("verify-full"), _) | (None, Some("system")) => (SslMode::Require, Trust::Name),
            (Some("verify-ca"), _) | (Some("require"), Some(_)) => (SslMode::Require, Trust::Authority),
            (Some("require"), None) => (SslMode::Require, Trust::Anyone),
            (None | Some("prefer" | "allow"), _) => (SslMode::Prefer, Trust::Anyone),
            (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
            (Some(other), _) => return Err(wrong(format!("there is no sslmode `{other}`"))),
        };
        config.ssl_mode(ssl_mode);
        complete(&mut config);
        let tls = Tls { trust, root: root.filter(|root| root != "system"), client_certificate: certificate.zip(key) };
        Ok(Self { url: url.clone(), config, tls })
    }
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn home(file: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(file))
}

fn complete(config: &mut Config) {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(environment("PGHOST").as_deref().unwrap_or("localhost"));
    }
    if let Some(port) =
        environment("PGPORT").and_then(|port| port.parse().ok()).filter(|_| config.get_ports().is_empty())
    {
        config.port(port);
    }
    if let Some(user) = environment("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(database) = environment("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if config.get_password().is_none()
        && let Some(password) = environment("PGPASSWORD").or_else(|| from_password_file(config))
    {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    // The server keeps 63 bytes of the name, and the mark has to be among them.
    let name = config.get_application_name().unwrap_or("highwater");
    let name = format!("{} {}", &name[..name.floor_char_boundary(40)], *PROCESS_MARK);
    config.application_name(name).keepalives_idle(Duration::from_secs(60));
}

/// Each line is `host:port:database:user:password`, where `*` matches anything and a backslash escapes.
fn from_password_file(config: &Config) -> Option<String> {
    let text =
        std::fs::read_to_string(environment("PGPASSFILE").map(PathBuf::from).or_else(|| home(".pgpass"))?).ok()?;
    let host = if let Some(Host::Tcp(host)) = config.get_hosts().first() { host } else { "localhost" };
    let port = config.get_ports().first().unwrap_or(&5432).to_string();
    let user = config.get_user().map(str::to_owned).or_else(|| environment("USER"))?;
    let wanted = [host, &port, config.get_dbname().unwrap_or(&user), &user];
    text.lines().filter(|line| !line.starts_with('#')).map(fields).find_map(|mut fields| {
        let matches =
            fields.len() >= 5 && fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        matches.then(|| fields.swap_remove(4))
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => field.extend(letters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}
