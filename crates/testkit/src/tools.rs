//! Finds the programs that tests need, and installs those that are missing.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{is_root, succeed};

/// Kept between runs, and readable by the unprivileged user that servers run as.
pub fn cache() -> PathBuf {
    let default =
        || Path::new("/var/tmp").join(format!("highwater-tools-{}", std::env::var("USER").unwrap_or("root".into())));
    let folder = std::env::var_os("HIGHWATER_TOOLS").map_or_else(default, PathBuf::from);
    std::fs::create_dir_all(&folder).expect("a folder for tools");
    folder
}

/// Whether `cargo xtask test --all` asked for the servers that only conda-forge has.
pub fn all_servers() -> bool {
    std::env::var_os("HIGHWATER_TEST_ALL").is_some()
}

/// Runs `install` unless `is_there`, while no other thread or process is installing the same thing.
fn ensure(name: &str, is_there: impl Fn() -> bool, install: impl FnOnce()) {
    if !is_there() {
        let lock = File::create(cache().join(format!("{name}.lock"))).expect("a lock file");
        lock.lock().expect("the lock");
        if !is_there() {
            eprintln!("installing {name}");
            install();
        }
    }
}

/// The program on the search path, or where Debian keeps daemons.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

/// What `find` finds, after installing Debian's `packages` if it finds nothing.
pub fn debian(packages: &[&str], find: impl Fn() -> Option<PathBuf>) -> PathBuf {
    ensure(
        "apt",
        || find().is_some(),
        || {
            let apt = || {
                let mut command = Command::new(if is_root() { "env" } else { "sudo" });
                command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"]);
                command
            };
            succeed(apt().arg("update"));
            succeed(apt().args(["install", "--no-install-recommends"]).args(packages));
        },
    );
    find().unwrap_or_else(|| panic!("{packages:?} did not bring what was needed"))
}

/// A folder that `install` fills once for each list of packages.
fn environment(name: &str, packages: &[&str], install: impl FnOnce(&Path)) -> PathBuf {
    let (folder, wanted) = (cache().join(name), packages.join("\n"));
    let receipt = folder.join("highwater-packages");
    ensure(
        name,
        || std::fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted),
        || {
            install(&folder);
            std::fs::write(&receipt, &wanted).expect("a receipt");
        },
    );
    folder
}

/// The folder of an environment with conda-forge's `packages`. Needs `micromamba`.
pub fn conda(name: &str, packages: &[&str]) -> PathBuf {
    environment(name, packages, |folder| {
        succeed(
            Command::new("micromamba")
                .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
                .arg(folder)
                .args(packages),
        );
    })
}

/// The folder of a virtual environment with PyPI's `packages`.
pub fn pypi(name: &str, packages: &[&str]) -> PathBuf {
    environment(name, packages, |folder| {
        let has_venv = |python: &PathBuf| {
            Command::new(python).args(["-c", "import ensurepip"]).output().is_ok_and(|output| output.status.success())
        };
        succeed(
            Command::new(debian(&["python3-venv"], || on_path("python3").filter(has_venv)))
                .args(["-m", "venv"])
                .arg(folder),
        );
        succeed(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages));
    })
}
