//! `coldframe [TASK]`: one task after another, for as long as the user stays.

use std::process::ExitCode;

use anyhow::Result;
use coldframe_broker::usage::UsageError;

use crate::console::{self, Base, Console};
use crate::output::print;
use crate::printable::notice;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// The first task of an interactive session
    task: Option<String>,
    #[command(flatten)]
    console: console::Args,
}

const HINT: &str = "Describe a task. Alt-Enter or a closing \\ adds a line; Ctrl-D leaves.";

pub fn run(args: Args) -> Result<ExitCode> {
    let mut console = Console::open(args.console, Base::Nothing)?;
    if console.keyboard().is_none() {
        return console.run(&args.task.map_or_else(super::run::read_request, Ok)?);
    }
    if !console.ensure_model()? {
        return Ok(ExitCode::SUCCESS);
    }
    let mut status = args.task.map_or(Ok(ExitCode::SUCCESS), |task| console.run(&task))?;
    print(&format!("\n{HINT}\n"))?;
    while let Some(entry) = console.keyboard().and_then(|keyboard| keyboard.read("task> ")) {
        match entry.trim() {
            "/quit" | "/exit" => break,
            word if word.is_empty() || (word.starts_with('/') && !word.contains(char::is_whitespace)) => {
                print(&format!("{HINT}\n"))?
            }
            _ => match console.run(&entry) {
                Ok(last) => status = last,
                Err(error) if error.is::<UsageError>() => notice(error),
                Err(error) => return Err(error),
            },
        }
    }
    Ok(status)
}
