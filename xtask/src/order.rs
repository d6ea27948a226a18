//! Records the functions that `exec` runs, for the build script to have them linked side by side.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use coldframe_testkit::Run;

use crate::bench::floor::{TRUE, repository};

const LIST: &str = "crates/coldframe/start-up-functions.txt";
const HEADING: &str = "# Written by `cargo xtask order`.\n";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Trace this unstripped binary in place of a fresh release build
    #[arg(long)]
    binary: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let build = || crate::release::build_with(&["-C", "strip=none"]);
    let world = repository(&args.binary.map_or_else(build, Ok)?, 100);
    // Only the first start makes the state folder.
    world.coldframe(TRUE).succeeds();
    let mut tracer = world.command("python3");
    let patterns = tracer.args(["-c", include_str!("order.py")]).arg(world.binary()).args(TRUE).succeeds();
    Ok(fs::write(crate::repository().join(LIST), [HEADING, &patterns].concat())?)
}
