//! The release build that the other commands measure and pack.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::repository;

pub fn build() -> Result<PathBuf> {
    let target = repository().join("target");
    let mut cargo = cargo();
    cargo.args(["build", "--release", "--locked", "--package", "coldframe", "--bin", "coldframe"]);
    cargo.arg("--target-dir").arg(&target).current_dir(repository());
    ensure!(cargo.status()?.success(), "the release build failed");
    Ok(target.join("release/coldframe"))
}

/// Without the variables in which `cargo run` describes xtask. The build script of `ring` watches them, so this build
/// and xtask's own would each undo the other.
fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    for (name, _) in env::vars_os() {
        if ["CARGO_MANIFEST_", "CARGO_PKG_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// `cargo test` describes the package to this test as `cargo run` does to xtask.
    #[test]
    fn what_was_built_from_a_shell_is_not_built_again() {
        let package = tempfile::tempdir().unwrap();
        let manifest = "[package]\nname = 'watcher'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
        let script = r#"fn main() {
            println!("cargo::rerun-if-env-changed=CARGO_MANIFEST_DIR");
            println!("cargo::rerun-if-env-changed=CARGO_PKG_NAME");
        }"#;
        for (name, text) in [("Cargo.toml", manifest), ("build.rs", script), ("lib.rs", "")] {
            fs::write(package.path().join(name), text).unwrap();
        }
        let compiles = |mut cargo: Command| {
            let built = cargo
                .args(["build", "--offline", "--target-dir=target"])
                .current_dir(&package)
                .output()
                .unwrap();
            let said = String::from_utf8_lossy(&built.stderr);
            assert!(built.status.success(), "{said}");
            said.contains("Compiling")
        };
        let mut from_a_shell = Command::new(env!("CARGO"));
        from_a_shell.env_remove("CARGO_MANIFEST_DIR").env_remove("CARGO_PKG_NAME");

        assert!(compiles(from_a_shell));
        assert!(!compiles(cargo()));
    }
}
