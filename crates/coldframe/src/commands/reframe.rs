//! `coldframe reframe`: a filter that makes negative idioms affirmative.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use coldframe_broker::policy;
use coldframe_broker::usage::usage;
use coldframe_floor::policy::{Branch, Layer};
use coldframe_floor::refusal::Refusal;
use coldframe_protocol::reframe::{Counts, reframe};

use crate::flags::WorkspaceFlag;
use crate::output::unless_closed;
use crate::printable::{notice, say};

const LARGEST: u64 = 4 << 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    workspace: WorkspaceFlag,
    /// The branch that commits go to [default: policy's]
    #[arg(long, value_name = "BRANCH")]
    trunk: Option<Branch>,
    /// Print one object with the text and the counts
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let trunk = match (args.trunk, args.workspace.open()) {
        (Some(trunk), _) => Some(trunk.to_string()),
        (None, Ok(workspace)) => policy::load(&workspace, &Layer::default())?.reporting(notice).trunk,
        (None, Err(error)) if args.workspace.dir.is_some() => return Err(error),
        // A filter also runs where there is no workspace.
        (None, Err(_)) => None,
    };
    let mut input = Vec::new();
    io::stdin().take(LARGEST + 1).read_to_end(&mut input)?;
    if input.len() as u64 > LARGEST {
        let run = format!("split -C {LARGEST} --filter 'coldframe reframe'");
        return Err(usage(Refusal::input_too_large("standard input", LARGEST, run)));
    }
    let text =
        String::from_utf8(input).map_err(|error| usage(format!("standard input is not UTF-8: {error}")))?;
    let reframed = reframe(&text, trunk.as_deref());
    let Counts { applied, kept, left } = reframed.counts;
    let output = if args.json { serde_json::to_string(&reframed)? + "\n" } else { reframed.text };
    unless_closed(io::stdout().write_all(output.as_bytes()).and_then(|()| io::stdout().flush()))?;
    if !args.json {
        say(&format!("applied {applied}, kept {kept}, left {left}"));
    }
    Ok(ExitCode::SUCCESS)
}
