//! Developer commands, run as `cargo xtask NAME`.

mod bench;
mod dist;
mod order;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Debug, Parser)]
enum Task {
    /// Measure coldframe beside its peers
    Bench(bench::Args),
    /// Pack the release archive
    Dist(dist::Args),
    /// Record which functions a jail's start runs, for the linker
    Order(order::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Order(args) => order::run(args),
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository")
}

fn build_release() -> Result<PathBuf> {
    build_release_with(&[])
}

fn build_release_with(compiler_options: &[&str]) -> Result<PathBuf> {
    let target = repository().join("target");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["rustc", "--release", "--locked", "--package", "coldframe", "--bin", "coldframe"]);
    cargo.arg("--target-dir").arg(&target).arg("--").args(compiler_options).current_dir(repository());
    ensure!(cargo.status()?.success(), "the release build failed");
    Ok(target.join("release/coldframe"))
}
