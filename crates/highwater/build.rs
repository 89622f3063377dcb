//! Debian and Ubuntu register ODBC drivers by bare file names, in a folder that only their own driver manager knows.
//! The one that is built in looks where the binary tells it to.

use std::env::var;

fn main() {
    if var("CARGO_FEATURE_VENDORED_ODBC").is_ok() && var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        let architecture = var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
        println!("cargo::rustc-link-arg-bins=-Wl,-rpath,/usr/lib/{architecture}-linux-gnu/odbc");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
