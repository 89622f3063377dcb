//! A folder in a bucket of S3, or of a server that speaks its protocol.

mod address;
mod client;

use std::any::Any;
use std::io::{Read, Seek};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use highwater_core::job::JobError;
use highwater_core::source::Place;
use highwater_core::{Error, FileLock, Result};
use rusty_s3::actions::{CreateMultipartUpload, ListObjectsV2};

use self::address::Address;
use self::client::{Client, Reply};
use crate::object::BLOCK;
use crate::{Object, Store, Upload, outrun};

/// A larger file is sent in parts, one of which is in memory at a time.
const PART_BYTES: u64 = 16 << 20;
const MOST_PARTS: u64 = 10_000;

#[derive(Clone)]
pub struct S3(Arc<Client>);

/// Tells one content of a key from any other.
#[derive(Clone)]
pub struct Version(String);

impl S3 {
    /// `None` unless the URL starts with `s3://`. `lookup` gives the environment's variables.
    pub fn at(url: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Option<Self>, JobError> {
        let address = url.strip_prefix("s3://").map(|location| Address::parse(location, lookup)).transpose()?;
        Ok(address.map(|address| Self(Client::new(address).into())))
    }

    /// As [`Store::put`], but only if the key still has the version `old`, or with `None`, is still free.
    pub fn swap(&self, upload: Upload, old: Option<&Version>) -> Result<bool> {
        self.send(upload, &[old.map_or(("if-none-match", "*"), |Version(tag)| ("if-match", tag))])
    }

    fn whole(&self, key: &str) -> String {
        format!("{}{key}", self.0.address.prefix)
    }

    fn get(&self, key: &str, range: &Range<u64>, version: Option<&Version>) -> Result<Reply> {
        let (Address { bucket, credentials, .. }, whole) = (&self.0.address, self.whole(key));
        let range = format!("bytes={}-{}", range.start, range.end - 1);
        let mut headers = vec![("range", range.as_str())];
        headers.extend(version.map(|Version(tag)| ("if-match", tag.as_str())));
        self.0.send(bucket.get_object(Some(credentials), &whole), &headers, &[])
    }

    fn bytes_of(&self, reply: Reply, key: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let bytes = self.0.accept(reply, key)?.body;
        if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(self.0.garbled(key)) }
    }

    fn send(&self, mut upload: Upload, condition: &[(&str, &str)]) -> Result<bool> {
        let (Address { bucket, credentials, .. }, whole) = (&self.0.address, self.whole(&upload.key));
        let size = upload.file.rewind().and_then(|()| upload.file.metadata()).map_err(Error::Scratch)?.len();
        if size <= PART_BYTES {
            let action = bucket.put_object(Some(credentials), &whole);
            return self.was_stored(self.0.send(action, condition, &next_part(&upload, size)?)?, &upload.key);
        }
        let started = self.0.send(bucket.create_multipart_upload(Some(credentials), &whole), &[], &[])?;
        let started = CreateMultipartUpload::parse_response(self.0.accept(started, &upload.key)?.text());
        let started = started.map_err(|_| self.0.garbled(&upload.key))?;
        let sent = self.send_parts(&upload, size, started.upload_id(), condition);
        if !matches!(sent, Ok(true)) {
            // The parts would cost money for ever. The first failure is the one to report.
            let _ =
                self.0.send(bucket.abort_multipart_upload(Some(credentials), &whole, started.upload_id()), &[], &[]);
        }
        sent
    }

    fn send_parts(&self, upload: &Upload, size: u64, id: &str, condition: &[(&str, &str)]) -> Result<bool> {
        let (Address { bucket, credentials, .. }, key) = (&self.0.address, &upload.key);
        let (whole, part_bytes) = (self.whole(key), PART_BYTES.max(size.div_ceil(MOST_PARTS)));
        let send_part = |number| {
            let action = bucket.upload_part(Some(credentials), &whole, number as u16, id);
            let reply = self.0.accept(self.0.send(action, &[], &next_part(upload, part_bytes)?)?, key)?;
            reply.header("etag").map(str::to_owned).ok_or_else(|| self.0.garbled(key))
        };
        let tags = (1..=size.div_ceil(part_bytes)).map(send_part).collect::<Result<Vec<_>>>()?;
        let complete =
            || bucket.complete_multipart_upload(Some(credentials), &whole, id, tags.iter().map(|tag| &**tag));
        let list = complete().body().map_err(|_| self.0.garbled(key))?;
        self.was_stored(self.0.send(complete(), condition, list.as_bytes())?, key)
    }

    fn was_stored(&self, reply: Reply, key: &str) -> Result<bool> {
        if reply.is_outrun() || reply.is_missing_key() { Ok(false) } else { self.0.accept(reply, key).map(|_| true) }
    }
}

fn next_part(upload: &Upload, most: u64) -> Result<Vec<u8>> {
    let mut part = Vec::with_capacity(most as usize);
    (&upload.file).take(most).read_to_end(&mut part).map_err(Error::Scratch)?;
    Ok(part)
}

impl Store for S3 {
    fn place(&self) -> Place {
        let server = self.0.address.endpoint.as_ref().map(|endpoint| format!(" at {endpoint}"));
        Place::named(self.0.name() + &server.unwrap_or_default())
    }

    fn path(&self, key: &str) -> PathBuf {
        (self.0.name() + key).into()
    }

    /// A bucket has no lock that dies with its holder, so this sees only the runs on this machine.
    fn lock(&self, name: &str) -> Result<Box<dyn Any>> {
        Ok(Box::new(FileLock::take(&std::env::temp_dir(), &format!("{} {name}", self.place().name))?))
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let (Address { bucket, credentials, .. }, prefix) = (&self.0.address, self.whole(folder));
        let (mut names, mut token) = (Vec::new(), None);
        loop {
            let mut action = bucket.list_objects_v2(Some(credentials));
            action.with_prefix(&prefix);
            action.with_delimiter("/");
            match token {
                Some(token) => action.with_continuation_token(token),
                None if after.is_empty() => {}
                None => action.with_start_after(format!("{prefix}{after}")),
            }
            let reply = self.0.accept(self.0.send(action, &[], &[])?, folder)?;
            let page = ListObjectsV2::parse_response(reply.text()).map_err(|_| self.0.garbled(folder))?;
            let folders = page.common_prefixes.iter().map(|folder| &folder.prefix);
            let keys = page.contents.iter().map(|file| &file.key).chain(folders);
            names.extend(
                keys.filter_map(|key| key.strip_prefix(&prefix)).filter(|name| *name > after).map(String::from),
            );
            token = page.next_continuation_token;
            if token.is_none() {
                names.sort_unstable();
                return Ok(names);
            }
        }
    }

    fn list_root(&self) -> Result<Vec<String>> {
        self.list("", "")
    }

    fn open(&self, key: &str) -> Result<Option<Object>> {
        const EMPTY: u16 = 416;
        let reply = self.get(key, &(0..BLOCK), None)?;
        if reply.is_missing_key() {
            return Ok(None);
        }
        let version = Version(reply.header("etag").unwrap_or_default().to_owned());
        let size = reply.header("content-range").and_then(|range| range.rsplit_once('/')?.1.parse().ok());
        let (size, first) = match (reply.status, size.unwrap_or(reply.body.len() as u64)) {
            (EMPTY, _) => (0, Vec::new()),
            (_, size) => (size, self.bytes_of(reply, key, 0..size.min(BLOCK))?),
        };
        let (store, name, pinned) = (self.clone(), key.to_owned(), version.clone());
        let fetch = move |range| match store.get(&name, &range, Some(&pinned))? {
            reply if reply.is_outrun() => Err(outrun()),
            reply => store.bytes_of(reply, &name, range),
        };
        Object::remote(self.path(key), size, version, &first, Box::new(fetch)).map(Some)
    }

    fn modified(&self, key: &str) -> Result<Option<SystemTime>> {
        let (Address { bucket, credentials, .. }, whole) = (&self.0.address, self.whole(key));
        let reply = self.0.send(bucket.head_object(Some(credentials), &whole), &[], &[])?;
        if reply.is_missing_key() {
            return Ok(None);
        }
        let reply = self.0.accept(reply, key)?;
        let time = reply.header("last-modified").and_then(|time| jiff::fmt::rfc2822::parse(time).ok());
        time.and_then(|time| time.timestamp().try_into().ok()).map(Some).ok_or_else(|| self.0.garbled(key))
    }

    fn upload(&self, key: &str) -> Result<Upload> {
        Ok(Upload { key: key.to_owned(), file: tempfile::tempfile().map_err(Error::Scratch)?, hidden: None })
    }

    fn put(&self, upload: Upload, replace: bool) -> Result<bool> {
        if replace { self.send(upload, &[]) } else { self.swap(upload, None) }
    }

    fn remove(&self, key: &str) -> Result<()> {
        let (Address { bucket, credentials, .. }, whole) = (&self.0.address, self.whole(key));
        let reply = self.0.send(bucket.delete_object(Some(credentials), &whole), &[], &[])?;
        if reply.is_missing_key() { Ok(()) } else { self.0.accept(reply, key).map(drop) }
    }
}
