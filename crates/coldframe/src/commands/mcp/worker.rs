//! Steps the driver with a client's calls, so that each is jailed, journalled and witnessed exactly as in
//! `run --no-review`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Receiver;

use anyhow::Result;
use coldframe_floor::policy::Layer;
use coldframe_floor::refusal::Token;
use coldframe_hostfs::workspace::Workspace;
use coldframe_protocol::call::{Message, Reply, Request, ToolCall, Turn};
use coldframe_protocol::{Draft, Input, Outcome, Wait};
use rmcp::model::CallToolResult;
use tokio::sync::oneshot;

use super::tools::result;
use crate::printable::notice;
use crate::{Answer, Driver, FrontEnd, Pending, Setup, Step, TaskResult, Update};

pub struct Job {
    pub call: ToolCall,
    pub client: String,
    /// A person's answer to the proposal that this call made, or met.
    pub answer: Option<Input>,
    pub reply: oneshot::Sender<Done>,
}

pub struct Done {
    pub result: CallToolResult,
    /// The proposal at which the task now waits.
    pub waiting: Option<Draft>,
}

/// The task between two calls.
enum Task {
    None,
    Open(Box<Pending>),
    /// At a proposal, and unlocked so that the user can answer at their own terminal.
    Waiting {
        id: String,
    },
}

/// Runs one task after another, until the client leaves. A task opens at the first call after the last ended.
pub fn work(workspace: &Workspace, flags: &Layer, inbox: Receiver<Job>, cancel: &Arc<AtomicBool>) {
    let mut task = Task::None;
    for Job { mut call, client, answer, reply } in inbox {
        let mut setup = Setup::new(workspace.clone(), flags.clone());
        (setup.stepped, setup.cancel) = (true, cancel.clone());
        let mut front = Collector::default();
        // A second `propose` only asks how the first has fared.
        let only_asks = matches!(task, Task::Waiting { .. }) && call.name == "propose";
        let step = take_up(task, setup, &client, answer, &mut front).map(|step| match step {
            Step::NeedsReply(pending) if !only_asks && !front.was_cancelled => {
                call.id = format!("call-{}", pending.request().index);
                let turn = Turn { calls: vec![call.clone()], ..Turn::default() };
                pending.reply(Reply { turn, ..Reply::default() }, &mut front)
            }
            other => other,
        });
        let outcome;
        (outcome, task) = match step {
            Ok(Step::NeedsReply(pending)) => {
                (step_result(&front, &call, pending.request()), Task::Open(pending))
            }
            Ok(Step::Ended(ended)) if ended.outcome == Outcome::AwaitingConfirmation => {
                (task_result(&front, &ended), Task::Waiting { id: ended.id })
            }
            Ok(Step::Ended(ended)) => (task_result(&front, &ended), Task::None),
            Ok(_) => unreachable!("a step ends in one of those"),
            Err(error) => (result(format!("{error:#}"), true), Task::None),
        };
        // A client that has left needs no reply.
        let _ = reply.send(Done { result: outcome, waiting: front.gate });
    }
    if let Task::Open(pending) = task {
        pending.interrupt(&mut Silent);
    }
}

/// Brings the task to where it can take a call.
fn take_up(
    task: Task,
    setup: Setup,
    client: &str,
    answer: Option<Input>,
    front: &mut Collector,
) -> Result<Step> {
    let id = match task {
        Task::Open(pending) => return Ok(Step::NeedsReply(pending)),
        Task::None => {
            return Ok(Driver::start(setup, &format!("Work by {client}, over MCP"), &mut Silent)?.step(front));
        }
        Task::Waiting { id } => id,
    };
    let mut driver = Driver::resume(setup, Some(&id), &mut Silent)?;
    answer.map_or(Ok(()), |answer| driver.give(answer))?;
    driver.carry_on()?;
    let step = driver.step(front);
    if let Step::NeedsReply(pending) = &step {
        // The client is yet to hear how its proposal was answered.
        front.notes.extend(tool_results(pending.request()).next().map(|(_, text)| text.into()));
    }
    Ok(step)
}

/// Opening a task only repeats the policy notices that the server printed when it started.
struct Silent;

impl FrontEnd for Silent {
    fn show(&mut self, _update: &Update) {}
}

/// Gathers what the reply to one call is made from.
#[derive(Default)]
struct Collector {
    /// The tool's own output, and whether it failed.
    output: Option<(String, bool)>,
    /// What else the client should be told.
    notes: Vec<String>,
    gate: Option<Draft>,
    was_cancelled: bool,
}

impl FrontEnd for Collector {
    fn show(&mut self, update: &Update) {
        match update {
            Update::Notice { text } => notice(text),
            Update::Output { text, failed } => self.output = Some((text.clone(), *failed)),
            Update::Gate(gate) => self.gate = Some(gate.draft.clone()),
            _ => {}
        }
    }

    fn answer(&mut self, wait: &Wait) -> Option<Answer> {
        let input = match wait {
            Wait::Interrupted => {
                self.was_cancelled = true;
                // Steering sets aside whatever the cancelled call had left to do.
                Input::Say { text: "The client cancelled its call.".into() }
            }
            // The user is at the client, so that is where a loop is handed over.
            Wait::Stopped { refusal } if refusal.token() == Token::DoomLoop => {
                self.notes.push(format!(
                    "{}: {}. Ask the user how to go on.",
                    refusal.token(),
                    refusal.subject()
                ));
                Input::Continue
            }
            _ => return None,
        };
        Some(Answer::Input(input))
    }
}

/// Each call's ID and result, the latest first.
fn tool_results(request: &Request) -> impl Iterator<Item = (&str, &str)> {
    request.messages.iter().rev().filter_map(|message| match message {
        Message::Tool { call_id, text, .. } => Some((call_id.as_str(), text.as_str())),
        _ => None,
    })
}

/// What a model would have been told: the output, with its refusals and any nudge.
fn step_result(front: &Collector, call: &ToolCall, request: &Request) -> CallToolResult {
    if front.was_cancelled {
        return result("The call was cancelled.".into(), true);
    }
    // A call too large for the context is compacted away at once, and only the tool's own output is left.
    let (output, failed) = front.output.clone().unwrap_or_default();
    let told = tool_results(request).find(|(id, _)| *id == call.id).map_or(output, |(_, text)| text.into());
    // The task is still open, so a finish has been refused.
    result(
        [&[told], &front.notes[..]].concat().join("\n").trim_start().into(),
        failed || call.name == "finish",
    )
}

/// The reply to the call with which a task ends.
fn task_result(front: &Collector, ended: &TaskResult) -> CallToolResult {
    let mut parts: Vec<String> = front.output.iter().map(|(text, _)| text.clone()).collect();
    if ended.outcome == Outcome::AwaitingConfirmation {
        let mut reply = result(
            format!(
                "Task {0} waits for the user, who alone can grant that, and its work is kept. Ask them to run \
             `coldframe resume {0}` in a terminal of their own. When they have answered, call propose again.",
                ended.id
            ),
            false,
        );
        reply.structured_content = serde_json::to_value(ended).ok();
        return reply;
    }
    parts.push(format!("Task {} ended as {}. {}", ended.id, ended.outcome, ended.summary));
    let succeeded = matches!(ended.outcome, Outcome::Verified | Outcome::Checked | Outcome::Answered);
    if !succeeded {
        parts.extend(ended.refusals.last().map(ToString::to_string));
    }
    let lists = ended.tests.iter().flat_map(|tests| tests.lists());
    parts.extend(lists.map(|(name, items)| format!("{name}: {}", items.join(", "))));
    parts.push(ended.diffstat.clone());
    parts.extend(ended.next.iter().map(|next| format!("For the user: {next}")));
    parts.retain(|part| !part.is_empty());
    let mut reply = result(parts.join("\n"), !succeeded && ended.outcome != Outcome::GaveUp);
    reply.structured_content = serde_json::to_value(ended).ok();
    reply
}
