//! Where a bucket is and who may use it: from the URL's options, or else from AWS's usual variables.
//!
//! Nothing else is ever asked for keys, so no run calls a metadata service.

use highwater_core::job::JobError;
use highwater_core::name::Suggestion;
use percent_encoding::percent_decode_str;
use rusty_s3::{Bucket, Credentials, UrlStyle};

const OPTIONS: [&str; 5] = ["endpoint", "region", "access_key_id", "secret_access_key", "session_token"];

pub struct Address {
    pub bucket: Bucket,
    /// Empty, or ending in `/`.
    pub prefix: String,
    pub credentials: Credentials,
    /// Set unless it is AWS itself.
    pub endpoint: Option<String>,
}

impl Address {
    /// `location` is what follows `s3://`. No message repeats it, since it may hold a secret.
    pub fn parse(location: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self, JobError> {
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
        let prefix: Vec<_> = prefix.split('/').filter(|part| !part.is_empty()).collect();
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if !is_name || prefix.iter().any(|part| matches!(*part, "." | "..")) {
            return Err(JobError::plain("the S3 URL is malformed", "Write it like `s3://bucket/folder`"));
        }
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let options: Vec<_> = pairs.map(|pair| pair.split_once('=').unwrap_or(("", pair))).collect();
        if let Some((unknown, _)) = options.iter().find(|(key, _)| !OPTIONS.contains(key)) {
            let fix = Suggestion::among(unknown, OPTIONS).to_string();
            return Err(JobError::plain(format!("the S3 URL has the unknown option `{unknown}`"), fix));
        }
        let option = |key: &str| {
            let (_, value) = options.iter().find(|(name, _)| *name == key)?;
            Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
        };
        let variable = |name: &str| lookup(name).filter(|value| !value.is_empty());

        // Keys come whole from one place, so that a session's token is never sent with another's key.
        let names = ["access_key_id", "secret_access_key", "session_token"];
        let keys = match names.map(option) {
            [None, None, None] => names.map(|name| variable(&format!("AWS_{}", name.to_uppercase()))),
            given => given,
        };
        let credentials = match keys {
            [Some(key), Some(secret), None] => Credentials::new(key, secret),
            [Some(key), Some(secret), Some(token)] => Credentials::new_with_token(key, secret, token),
            _ => {
                let fix = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in the environment or in a `.env`";
                return Err(JobError::plain(format!("there are no keys for the S3 bucket `{name}`"), fix));
            }
        };

        let setting = |key, names: &[&str]| option(key).or_else(|| names.iter().find_map(|name| variable(name)));
        let region = setting("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".to_owned());
        let endpoint = setting("endpoint", &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]);
        // AWS's certificates do not cover a bucket's name with a dot in it.
        let style = if endpoint.is_some() || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let url = endpoint.clone().unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let url = url.parse().ok().filter(|_| !url.contains('@'));
        let bucket = url.and_then(|url| Bucket::new(url, style, name.to_owned(), region).ok()).ok_or_else(|| {
            JobError::plain("the S3 endpoint or region is malformed", "Write an endpoint like `https://host:9000`")
        })?;
        let endpoint = endpoint.map(|_| bucket.base_url().origin().ascii_serialization());
        Ok(Self { bucket, prefix: prefix.iter().map(|part| format!("{part}/")).collect(), credentials, endpoint })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(name: &str) -> Option<String> {
        let all = [("AWS_ACCESS_KEY_ID", "k"), ("AWS_SECRET_ACCESS_KEY", "s"), ("AWS_SESSION_TOKEN", "t")];
        all.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
    }

    #[test]
    fn aws_itself_is_found_by_bucket_and_region() {
        let address = Address::parse("lake//raw/?region=eu-west-1", &variables).unwrap();
        assert_eq!(address.bucket.base_url().as_str(), "https://lake.s3.eu-west-1.amazonaws.com/");
        assert_eq!((&*address.prefix, address.credentials.token()), ("raw/", Some("t")));
    }

    #[test]
    fn keys_in_the_url_are_not_mixed_with_those_in_the_environment() {
        let keys = Address::parse("lake?access_key_id=a&secret_access_key=b%2Fc+d", &variables).unwrap().credentials;
        assert_eq!((keys.key(), keys.secret(), keys.token()), ("a", "b/c+d", None));
        assert!(Address::parse("lake?access_key_id=a", &variables).is_err());
    }
}
