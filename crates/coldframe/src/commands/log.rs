//! `coldframe log`: the workspace's tasks, latest first.

use std::process::ExitCode;

use anyhow::Result;
use coldframe_history::tasks::TaskDir;
use serde_json::json;

use super::show::past::headline;
use super::show::story::{Story, Tone};
use super::show::{BOLD, DIM, local_time};
use crate::flags::WorkspaceFlag;
use crate::output::{print, print_json};
use crate::printable::say;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// List only the latest N tasks
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON Lines, one object a task
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workspace: WorkspaceFlag,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tasks = TaskDir::list(&args.workspace.open()?)?;
    if tasks.is_empty() && !args.json {
        say("No task has run here yet. Start one with `coldframe run TASK`.");
    }
    // One damaged journal must not hide the other tasks.
    for task in tasks.iter().take(args.limit.unwrap_or(usize::MAX)) {
        match Story::of(task) {
            story if !args.json => print(&line(task, story))?,
            Ok(Story { id, created, request, model, outcome, undone, applied, worktree, spent, .. }) => {
                print_json(&json!({
                    "id": id, "created": created, "request": request, "model": model, "outcome": outcome,
                    "undone": undone, "applied": applied, "worktree": worktree, "spent": spent,
                }))?
            }
            Err(cause) => print_json(
                &json!({"id": task.id(), "created": task.created(), "damaged": cause.to_string()}),
            )?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn line(task: &TaskDir, story: Result<Story>) -> String {
    let (state, style, text) = match story {
        Ok(story) => (story.state(), story.tone().style(), headline(&story.request, 60)),
        Err(_) => ("damaged".into(), Tone::Bad.style(), format!("`coldframe show {}` says how", task.id())),
    };
    format!(
        "{BOLD}{}{BOLD:#}  {DIM}{}{DIM:#}  {style}{state:<23}{style:#}  {text}\n",
        task.id(),
        local_time(task.created())
    )
}
