//! A `solr://` or `solrs://` URL, and the HTTP agent that reaches it.

use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use highwater_core::job::JobError;
use highwater_core::url::Url;
use percent_encoding::percent_decode_str;
use ureq::Agent;
use ureq::http::Uri;

const DEFAULT_PORT: u16 = 8983;
/// As long as Solr's own nodes wait for each other. A commit can take minutes.
const SILENCE_TIMEOUT: Duration = Duration::from_mins(10);

pub struct Address {
    /// Such as `http://host:8983/solr`, with no secret in it.
    pub base: String,
    pub authorization: Option<String>,
    pub agent: Agent,
}

impl Address {
    pub fn parse(url: &Url, folder: &Path) -> Result<Self, JobError> {
        let wrong = |problem: String| {
            let fix = "Write it like solr://user:password@host:8983, with special characters percent-encoded";
            JobError::plain(format!("{url} is not a Solr URL: {}", url.scrub(&problem)), fix)
        };
        let (scheme, rest) = url.split();
        let is_secure = scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("solrs"));
        let rest = rest.strip_prefix("//").ok_or_else(|| wrong("it names no host".to_owned()))?;
        let (user, place) = rest.rsplit_once('@').map_or((None, rest), |(user, place)| (Some(user), place));
        let scheme = if is_secure { "https" } else { "http" };
        let uri = format!("{scheme}://{place}").parse::<Uri>().map_err(|error| wrong(error.to_string()))?;
        let (host, written) = (uri.host().unwrap_or_default(), uri.authority().map_or("", |written| written.as_str()));
        let port = uri.port_u16().or((host == written).then_some(DEFAULT_PORT)).filter(|_| !host.is_empty());
        let port = port.ok_or_else(|| wrong("its host or port cannot be read".to_owned()))?;
        let path = Some(uri.path().trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/solr");

        let mut authorities = None;
        for option in uri.query().into_iter().flat_map(|query| query.split('&')) {
            match option.strip_prefix("sslrootcert=").filter(|_| is_secure) {
                Some(file) => authorities = Some(folder.join(&*percent_decode_str(file).decode_utf8_lossy())),
                None => return Err(wrong("the only option is `sslrootcert`, with solrs://".to_owned())),
            }
        }
        let unreadable = |problem| JobError::plain(problem, "Point `sslrootcert` at a file of PEM certificates");
        let trusted = if is_secure {
            highwater_tls::authorities(authorities.as_deref()).map_err(unreadable)?
        } else {
            Vec::new()
        };
        let basic = |user: &str| format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(user))));
        Ok(Self {
            base: format!("{scheme}://{host}:{port}{path}"),
            authorization: user.map(basic),
            agent: highwater_tls::http::agent(host, &trusted, SILENCE_TIMEOUT),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, JobError> {
        Address::parse(&Url::new(url), Path::new("."))
    }

    #[test]
    fn the_port_and_the_path_have_defaults() {
        for (url, base) in [
            ("solr://search", "http://search:8983/solr"),
            ("solr://app:p@ss/w?rd@[::1]:80/", "http://[::1]:80/solr"),
            ("solrs://search:443/behind/proxy/", "https://search:443/behind/proxy"),
        ] {
            assert_eq!(parse(url).unwrap().base, base);
        }
    }

    #[test]
    fn a_wrong_url_is_refused_without_its_password() {
        for url in ["solr:search", "solr://a:hunter2@search:port", "solr://a:hunter2@", "solr://search?sslmode=x"] {
            let message = parse(url).err().unwrap().summary();
            assert!(message.contains("not a Solr URL") && !message.contains("hunter2"), "{message}");
        }
    }
}
