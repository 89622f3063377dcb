//! A MinIO, which stands in for S3, and ends that live in its buckets. Every client is given static keys.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use crate::ends::{End, Rows, kind};
use crate::{Daemon, Python, free_port, tools};

const CLIENT: &str = "
import os, shutil, minio, urllib3
def answer(address, key, secret, action, bucket, name):
    client = minio.Minio(address, access_key=key, secret_key=secret, secure=False, region='us-east-1',
                         http_client=urllib3.PoolManager(retries=False))
    if action == 'is ready':
        try:
            return client.list_buckets() is not None
        except Exception:
            return False
    if action == 'create':
        return client.make_bucket(bucket)
    keys = [found.object_name for found in client.list_objects(bucket, recursive=True)]
    if action == 'copy to':
        shutil.rmtree(name, ignore_errors=True)
        for key in keys:
            client.fget_object(bucket, key, os.path.join(name, key.split('/', 1)[1]))
    if action == 'drop':
        for key in keys:
            if key.split('/')[1] in (name, name + '.parquet'):
                client.remove_object(bucket, key)
";

pub struct MinioServer {
    _daemon: Daemon,
    client: Python,
    pub address: String,
    buckets: AtomicU32,
}

impl MinioServer {
    pub const KEY: &str = "highwater";
    pub const SECRET: &str = "not-a-real-secret";

    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<MinioServer> = LazyLock::new(MinioServer::start);
        &SERVER
    }

    fn start() -> Self {
        let (mut daemon, address) = (Daemon::new("minio"), format!("127.0.0.1:{}", free_port()));
        let client = Python::start("minio-client", &["minio>=7.2,<8"], CLIENT);
        let mut command = Command::new(tools::conda("minio", &["minio-server"]).join("bin/minio"));
        command.args(["server", "--quiet", "--address", &address, "data"]).envs([
            ("MINIO_ROOT_USER", Self::KEY),
            ("MINIO_ROOT_PASSWORD", Self::SECRET),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
        ]);
        daemon.start(&command, "KILL", || {
            client.ask(&json!([address, Self::KEY, Self::SECRET, "is ready", "", ""])) == true
        });
        Self { _daemon: daemon, client, address, buckets: AtomicU32::new(0) }
    }

    fn ask(&self, action: &str, bucket: &str, name: &str) {
        self.client.ask(&json!([self.address, Self::KEY, Self::SECRET, action, bucket, name]));
    }

    /// A new bucket for tables in `format`, which is a kind of end. To be read, they are copied to `path`.
    pub fn end(&'static self, format: &'static str, path: &Path) -> Box<dyn End> {
        let bucket = format!("test-{}", self.buckets.fetch_add(1, Ordering::Relaxed));
        self.ask("create", &bucket, "");
        Box::new(BucketEnd { server: self, format, bucket, path: path.to_owned(), copy: (kind(format).create)(path) })
    }
}

struct BucketEnd {
    server: &'static MinioServer,
    format: &'static str,
    bucket: String,
    path: PathBuf,
    copy: Box<dyn End>,
}

impl BucketEnd {
    fn fresh_copy(&mut self) -> &mut dyn End {
        self.server.ask("copy to", &self.bucket, &self.path.to_string_lossy());
        self.copy.as_mut()
    }
}

impl End for BucketEnd {
    fn url(&self) -> String {
        let Self { format, bucket, server: MinioServer { address, .. }, .. } = self;
        let (key, secret) = (MinioServer::KEY, MinioServer::SECRET);
        format!("{format}:s3://{bucket}/lake?endpoint=http://{address}&access_key_id={key}&secret_access_key={secret}")
    }

    fn sql_on(&mut self, connection: &str, script: &str) -> Rows {
        self.copy.sql_on(connection, script)
    }

    fn rows(&mut self, table: &str, columns: &[&str]) -> Rows {
        self.fresh_copy().rows(table, columns)
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        self.fresh_copy().columns(table)
    }

    fn drop_table(&mut self, table: &str) {
        self.server.ask("drop", &self.bucket, table);
    }
}
