//! Signed requests, and what their failures mean.

use std::time::Duration;

use highwater_core::{Error, Result};
use rusty_s3::S3Action;
use ureq::http::{HeaderMap, Request};

use super::address::Address;

const SIGNATURE_LIFE: Duration = Duration::from_secs(15 * 60);
const SILENCE: Duration = Duration::from_secs(60);
/// No reply that is asked for comes near this.
const LONGEST_REPLY: u64 = 32 << 20;

pub struct Client {
    pub address: Address,
    agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Client {
    pub fn new(address: Address) -> Self {
        let url = address.bucket.base_url();
        let trusted =
            if url.scheme() == "https" { highwater_tls::authorities(None).unwrap_or_default() } else { Vec::new() };
        Self { agent: highwater_tls::http::agent(url.host_str().unwrap_or_default(), &trusted, SILENCE), address }
    }

    /// The bucket and the folder in it, with no secret.
    pub fn name(&self) -> String {
        format!("s3://{}/{}", self.address.bucket.name(), self.address.prefix)
    }

    pub fn send<'a, A: S3Action<'a>>(&self, mut action: A, headers: &[(&'a str, &str)], body: &[u8]) -> Result<Reply> {
        let method = A::METHOD.to_str();
        let mut request = Request::builder().method(method);
        for &(name, value) in headers {
            action.headers_mut().insert(name, value.to_owned());
            request = request.header(name, value);
        }
        let request = request.uri(action.sign(SIGNATURE_LIFE).as_str());
        let exchange = || -> Result<Reply, ureq::Error> {
            let response = match method {
                "PUT" | "POST" => self.agent.run(request.body(body)?),
                _ => self.agent.run(request.body(())?),
            };
            let (head, body) = response?.into_parts();
            let body = body.into_with_config().limit(LONGEST_REPLY).read_to_vec()?;
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
        };
        exchange().map_err(|error| Error::Connect {
            place: self.address.bucket.base_url().to_string(),
            // A URL's query is its signature.
            cause: error.to_string().split('?').next().unwrap_or_default().to_owned(),
            fix: "Check the endpoint, the region and the network",
            passing: true,
        })
    }

    /// Fails unless the reply tells of success. Completing an upload can fail after its status was sent.
    pub fn accept(&self, reply: Reply, key: &str) -> Result<Reply> {
        if (200..300).contains(&reply.status) && (reply.status == 206 || reply.field("Code").is_none()) {
            return Ok(reply);
        }
        let words: Vec<_> = ["Code", "Message"].iter().filter_map(|name| reply.field(name)).collect();
        let words = if words.is_empty() { format!("status {}", reply.status) } else { words.join(": ") };
        let passing = matches!(reply.status, 200 | 408 | 429 | 500 | 502..=504);
        Err(Error::Database { system: "S3", message: format!("{words} ({}{key})", self.name()), passing })
    }

    pub fn garbled(&self, key: &str) -> Error {
        let message = format!("a reply that cannot be understood ({}{key})", self.name());
        Error::Database { system: "S3", message, passing: false }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap_or_default()
    }

    /// A part of an error's description. The other parts may repeat the request, keys and all.
    pub fn field(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.text().split_once("<Error>")?.1.split_once(&format!("<{name}>"))?;
        rest.split('<').next()
    }

    pub fn is_missing_key(&self) -> bool {
        self.status == 404 && self.field("Code") != Some("NoSuchBucket")
    }

    /// Whether a request's condition did not hold, or another request for the key came between.
    pub fn is_outrun(&self) -> bool {
        self.status == 412 || matches!(self.field("Code"), Some("PreconditionFailed" | "ConditionalRequestConflict"))
    }
}
