//! `coldframe report`: a task written up for someone who was not there.

mod html;
mod markdown;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use coldframe_broker::usage::usage;
use coldframe_history::snapshot::Diff;

use super::show::past::Which;
use super::show::story::Story;
use crate::output::print_exactly;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Write to FILE in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: markdown if FILE ends in .md, else html]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One page that needs no other file
    Html,
    /// For the description of a pull request
    #[value(alias = "md")]
    Markdown,
}

struct Report {
    story: Story,
    /// Or why there is none to show, as when its snapshots have been pruned.
    diff: Result<Diff, String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let past = args.which.open()?;
    let report =
        Report { story: Story::of(&past.task)?, diff: past.diff().map_err(|cause| format!("{cause:#}")) };
    let names_markdown = args
        .output
        .as_ref()
        .and_then(|path| path.extension())
        .is_some_and(|end| end.eq_ignore_ascii_case("md"));
    let text = match args.format.unwrap_or(if names_markdown { Format::Markdown } else { Format::Html }) {
        Format::Html => html::Page(&report).to_string(),
        Format::Markdown => markdown::Description(&report).to_string(),
    };
    match args.output {
        Some(path) => fs::write(&path, text)
            .map_err(|cause| usage(format!("cannot write {}: {cause}", path.display())))?,
        None => print_exactly(&text)?,
    }
    Ok(ExitCode::SUCCESS)
}
