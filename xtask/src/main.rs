//! Developer commands, run as `cargo xtask NAME`.

mod bench;
mod dist;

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
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::Dist(args) => dist::run(args),
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository")
}

fn build_release() -> Result<PathBuf> {
    let target = repository().join("target");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--target-dir"]).arg(&target).current_dir(repository());
    ensure!(cargo.status()?.success(), "the release build failed");
    Ok(target.join("release/coldframe"))
}
