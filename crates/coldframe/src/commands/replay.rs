//! `coldframe replay`: feeds a journal's events to a fresh task, with no model, and compares the effects.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use coldframe_broker::usage::usage;
use coldframe_history::journal::Journal;
use coldframe_history::tasks::TaskDir;
use coldframe_protocol::{Edition, Effect, Record, Task};

use crate::flags::WorkspaceFlag;
use crate::output::print;
use crate::printable::{printable, say};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task's ID or a journal file [default: the workspace's latest task]
    #[arg(value_name = "ID|FILE")]
    task: Option<String>,
    #[command(flatten)]
    workspace: WorkspaceFlag,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let entries = match args.task.as_deref().map(Path::new).filter(|path| path.is_file()) {
        Some(file) => Journal::read_file(file),
        None => {
            Journal::verify(&TaskDir::open(&args.workspace.open()?, args.task.as_deref()).map_err(usage)?)
        }
    };
    let replayed = entries.map_err(|error| format!("{:#}", anyhow::Error::from(error)));
    match replayed.and_then(|entries| replay(entries.into_iter().map(|entry| entry.record))) {
        Ok(summary) => print(&(printable(&summary) + "\n"))?,
        Err(mismatch) => {
            say(&format!("mismatch: {mismatch}"));
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn replay(mut records: impl Iterator<Item = Record>) -> Result<String, String> {
    let Some(Record::Opened(opening)) = records.next() else {
        return Err("the journal holds no request".into());
    };
    if let Some(client) = opening.wrapped_client() {
        return Ok(format!(
            "{} is whole. {client} made its own decisions, so there are no effects to compare.",
            opening.id
        ));
    }
    if opening.is_proof() {
        return Ok(format!("{} is whole. It had no model, so there are no effects to compare.", opening.id));
    }
    let (mut task, mut effects, mut other_prompts) = (Task::open(opening), 0, false);
    for (line, record) in (2..).zip(records) {
        match (record, task.next()) {
            (Record::Event(event), _) => task.handle(event).map_err(|why| format!("line {line}: {why}"))?,
            (Record::Refused(_), _) => {}
            (Record::Call(trace), Effect::Call(request))
                if task.settings().edition != Edition::CURRENT && trace.operation == request.operation =>
            {
                (effects, other_prompts) = (effects + 1, true)
            }
            (Record::Call(trace), Effect::Call(request)) if trace.is_of(&request) => effects += 1,
            (Record::Call(_), Effect::Call(_)) => {
                return Err(format!(
                    "line {line}: the prompt has changed. Record the task again with `coldframe run`"
                ));
            }
            (Record::Effect(recorded), due) if recorded == due => effects += 1,
            _ => return Err(format!("line {line}: the task asks for another effect than the journal holds")),
        }
    }
    let standing = match task.next() {
        Effect::Close(closure) => closure.outcome.to_string(),
        Effect::Wait(wait) => wait.outcome().to_string(),
        _ => "unfinished".into(),
    };
    let caveat = if other_prompts {
        " A release with other prompts wrote it, so only its gates, tool calls and outcome were compared."
    } else {
        ""
    };
    Ok(format!(
        "{} replays with no model: all {effects} effects match, and it is {standing}.{caveat}",
        task.id()
    ))
}
