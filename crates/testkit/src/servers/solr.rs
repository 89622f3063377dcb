//! A Solr from conda-forge, which is spoken to with curl.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use crate::{Daemon, free_port, succeed, tools};

/// The one user is `crawler`, with the password `open sesame`.
const SECURITY: &str = r#"{"authentication": {"class": "solr.BasicAuthPlugin", "blockUnknown": true,
  "credentials": {"crawler": "f/Vip+Jh9rkpma8SGmMvliaXmSGJ2xpLrxqI2wNkies= aGlnaHdhdGVy"}}}"#;
const STORE_PASSWORD: &str = "throw-away";

/// Nothing shows before a commit, and no field is guessed.
const STRICT_CONFIG: &str = r#"<config><luceneMatchVersion>LATEST</luceneMatchVersion>
  <updateHandler class="solr.DirectUpdateHandler2"><updateLog/></updateHandler>
  <requestHandler name="/select" class="solr.SearchHandler"/></config>"#;
const STRICT_SCHEMA: &str = r#"<schema name="strict" version="1.7"><uniqueKey>id</uniqueKey>
  <fieldType name="string" class="solr.StrField"/><fieldType name="boolean" class="solr.BoolField"/>
  <fieldType name="pint" class="solr.IntPointField"/><fieldType name="plong" class="solr.LongPointField"/>
  <fieldType name="pfloat" class="solr.FloatPointField"/><fieldType name="pdouble" class="solr.DoublePointField"/>
  <fieldType name="pdate" class="solr.DatePointField"/><fieldType name="binary" class="solr.BinaryField"/>
  <fieldType name="location" class="solr.LatLonPointSpatialField"/>
  <fieldType name="text_general" class="solr.TextField">
    <analyzer><tokenizer name="standard"/><filter name="lowercase"/></analyzer></fieldType>
  <field name="id" type="string" required="true"/><field name="_version_" type="plong" indexed="false" stored="false"/>"#;

#[derive(Clone, Copy, PartialEq)]
pub enum SolrSetup {
    /// Cores, behind a password.
    Guarded,
    /// Cores over TLS, in a home that has no configuration sets.
    Encrypted,
    /// Collections.
    Cloud,
    /// Cores, with the memory and the compiler for a benchmark.
    Fast,
}

pub struct SolrServer {
    pub daemon: Daemon,
    port: u16,
    setup: SolrSetup,
    cores: AtomicU32,
}

fn environment() -> PathBuf {
    tools::conda("solr-10", &["apache-solr=10"])
}

fn installation() -> PathBuf {
    environment().join("libexec/apache-solr")
}

fn configuration_sets() -> PathBuf {
    installation().join("server/solr/configsets")
}

impl SolrServer {
    /// For tests that do not disturb the server.
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<SolrServer> = LazyLock::new(|| SolrServer::start(SolrSetup::Guarded));
        &SERVER
    }

    pub fn start(setup: SolrSetup) -> Self {
        let mut server = Self { daemon: Daemon::new("solr"), port: free_port(), setup, cores: AtomicU32::new(0) };
        let daemon = &server.daemon;
        match setup {
            SolrSetup::Guarded => server.write("security.json", SECURITY),
            SolrSetup::Cloud => {
                let client = format!("clientPortAddress=127.0.0.1\nclientPort={}", free_port());
                server.write("zoo.cfg", &format!("tickTime=2000\nadmin.enableServer=false\n{client}\n"));
            }
            SolrSetup::Encrypted => {
                for arguments in [
                    "-genkeypair -keyalg EC -dname CN=solr -ext SAN=IP:127.0.0.1",
                    "-exportcert -rfc -file certificate.pem",
                ] {
                    let mut keytool = daemon.command(environment().join("bin/keytool"));
                    succeed(keytool.args(arguments.split(' ')).args([
                        "-keystore",
                        "keys.p12",
                        "-storepass",
                        STORE_PASSWORD,
                    ]));
                }
            }
            SolrSetup::Fast => {}
        }
        if matches!(setup, SolrSetup::Guarded | SolrSetup::Fast) {
            succeed(daemon.command("cp").arg("-r").arg(configuration_sets()).arg("."));
        }
        server.restart();
        server
    }

    /// Stops the server as a crash would, if it is running, and starts it.
    pub fn restart(&mut self) {
        self.daemon.stop();
        let (home, installation) = (self.daemon.folder.display().to_string(), installation());
        let server = installation.join("server").display().to_string();
        let mut properties = vec![
            "solr.host.bind=127.0.0.1".to_owned(),
            "solr.host.advertise=127.0.0.1".to_owned(),
            format!("solr.port.listen={}", self.port),
            format!("solr.solr.home={home}"),
            format!("solr.logs.dir={home}/logs"),
            format!("java.io.tmpdir={home}"),
            format!("solr.install.dir={}", installation.display()),
            format!("jetty.home={server}"),
            format!("jetty.base={server}"),
        ];
        let mut java = Command::new(environment().join("bin/java"));
        java.args(match self.setup {
            SolrSetup::Fast => &["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"],
            _ => &["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
        });
        let mut modules = vec!["--module=http".to_owned()];
        if self.setup == SolrSetup::Cloud {
            properties.push("solr.zookeeper.server.enabled=true".to_owned());
        } else if self.setup == SolrSetup::Encrypted {
            properties.push(format!("solr.jetty.https.port={}", self.port));
            for (store, variable) in [("keystore", "KEY"), ("truststore", "TRUST")] {
                properties.push(format!("solr.jetty.{store}={home}/keys.p12"));
                java.env(format!("SOLR_SSL_{variable}_STORE_PASSWORD"), STORE_PASSWORD);
            }
            modules = vec!["--module=https".to_owned(), format!("--lib={server}/solr-webapp/webapp/WEB-INF/lib/*")];
        }
        java.args(properties.iter().map(|property| format!("-D{property}")));
        java.args(["-jar", &format!("{server}/start.jar")]).args(modules);
        let (ready, ask) = match self.setup {
            SolrSetup::Cloud => ("\"OK\"", self.curl("admin/info/health")),
            _ => ("\"initFailures\"", self.curl("admin/cores?action=STATUS")),
        };
        self.daemon.start(&java, "KILL", || {
            let answer = Command::new(ask.get_program()).args(ask.get_args()).output().expect("curl").stdout;
            let answer = String::from_utf8_lossy(&answer);
            answer.contains(ready) && !answer.contains("isLoading")
        });
    }

    /// As Highwater takes it.
    pub fn url(&self) -> String {
        match self.setup {
            SolrSetup::Guarded => format!("solr://crawler:open%20sesame@127.0.0.1:{}", self.port),
            SolrSetup::Encrypted => format!("solrs://127.0.0.1:{}?sslrootcert={}", self.port, self.certificate()),
            SolrSetup::Cloud | SolrSetup::Fast => format!("solr://127.0.0.1:{}", self.port),
        }
    }

    pub fn http_url(&self, path: &str) -> String {
        let scheme = if self.setup == SolrSetup::Encrypted { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}/solr/{path}", self.port)
    }

    fn certificate(&self) -> String {
        self.daemon.folder.join("certificate.pem").display().to_string()
    }

    fn curl(&self, path: &str) -> Command {
        let mut curl = Command::new(tools::debian(&["curl"], || tools::on_path("curl")));
        curl.args([
            "--silent",
            "--show-error",
            "--fail-with-body",
            "--globoff",
            "--noproxy",
            "*",
            &self.http_url(path),
        ]);
        match self.setup {
            SolrSetup::Guarded => curl.args(["--user", "crawler:open sesame"]),
            SolrSetup::Encrypted => curl.args(["--cacert", &self.certificate()]),
            SolrSetup::Cloud | SolrSetup::Fast => &mut curl,
        };
        curl
    }

    /// `path` is what follows `/solr/`.
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&succeed(&mut self.curl(path))).expect("JSON from Solr")
    }

    pub fn post(&self, path: &str, body: &Value) {
        let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
        file.write_all(body.to_string().as_bytes()).expect("a request's body");
        let body = format!("@{}", file.path().display());
        succeed(self.curl(path).args(["--header", "Content-Type: application/json", "--data-binary", &body]));
    }

    /// Writes a file of the server's own.
    fn write(&self, path: &str, text: &str) {
        let script = r#"mkdir -p "$(dirname "$0")" && printf %s "$1" >"$0""#;
        succeed(self.daemon.command("sh").args(["-c", script, path, text]));
    }

    fn new_name(&self) -> String {
        format!("core_{}", self.cores.fetch_add(1, Ordering::Relaxed))
    }

    /// A core that has the key `id` and these fields, each written as `NAME TYPE [ATTRIBUTE=VALUE…]`. A name with a
    /// `*` is a dynamic field's. Returns its name.
    pub fn strict_core(&self, fields: &[&str]) -> String {
        let declare = |field: &&str| {
            let words: Vec<_> = field.split(' ').collect();
            let element = if words[0].contains('*') { "dynamicField" } else { "field" };
            let attributes = words[2..].iter().map(|attribute| format!("{}\" ", attribute.replace('=', "=\"")));
            format!("<{element} name=\"{}\" type=\"{}\" {}/>", words[0], words[1], attributes.collect::<String>())
        };
        let (name, fields) = (self.new_name(), fields.iter().map(declare).collect::<String>());
        self.write(&format!("{name}/conf/solrconfig.xml"), STRICT_CONFIG);
        self.write(&format!("{name}/conf/managed-schema.xml"), &format!("{STRICT_SCHEMA}{fields}</schema>"));
        self.get(&format!("admin/cores?action=CREATE&name={name}"));
        name
    }

    /// A core, or a collection of two shards, as `bin/solr create` makes it.
    pub fn default_core(&self, name: &str) {
        if self.setup == SolrSetup::Cloud {
            self.get(&format!("admin/collections?action=CREATE&name={name}&numShards=2"));
        } else {
            succeed(self.daemon.command("cp").arg("-r").arg(configuration_sets().join("_default")).arg(name));
            self.get(&format!("admin/cores?action=CREATE&name={name}"));
        }
    }
}
