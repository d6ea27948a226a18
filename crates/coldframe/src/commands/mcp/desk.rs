//! Feeds a client's calls to the driver as if a model had made them, so that each is jailed, journalled and
//! witnessed exactly as in `run --no-review`.

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use coldframe_broker::workspace::Workspace;
use coldframe_floor::policy::Layer;
use coldframe_floor::redact::Redacted;
use coldframe_floor::refusal::Token;
use coldframe_model::{Model, Progress};
use coldframe_protocol::call::{Failure, FailureKind, Message, Reply, Request, ToolCall, Turn};
use coldframe_protocol::{Input, Outcome, Wait};
use rmcp::model::CallToolResult;
use tokio::sync::oneshot;

use super::tools::result;
use crate::printable::printable;
use crate::{Answer, Driver, FrontEnd, Setup, TaskResult, Update};

pub struct Job {
    pub call: ToolCall,
    pub client: String,
    pub reply: oneshot::Sender<CallToolResult>,
}

/// Runs one task after another, until the client leaves. A task opens at the first call after the last ended.
pub fn work(workspace: &Workspace, flags: &Layer, inbox: Receiver<Job>, cancel: &Arc<AtomicBool>) {
    let mut desk = Desk(Arc::new(Mutex::new(State { inbox, current: None, client_left: false })));
    while let Some(client) = desk.wait_for_first_call() {
        let mut setup = Setup::new(workspace.clone(), flags.clone());
        setup.model = Some(Box::new(desk.clone()));
        setup.cancel = cancel.clone();
        match Driver::start(setup, &format!("Work by {client}, over MCP"), &mut Unheard) {
            Ok(driver) => _ = driver.drive(&mut desk),
            Err(error) => desk.reply(|_| result(format!("{error:#}"), true)),
        }
    }
}

/// Opening a task only repeats the policy notices that the server printed when it started.
struct Unheard;

impl FrontEnd for Unheard {
    fn show(&mut self, _update: &Update) {}
}

/// The driver's model and its front end at once.
#[derive(Clone)]
struct Desk(Arc<Mutex<State>>);

struct State {
    inbox: Receiver<Job>,
    current: Option<Current>,
    client_left: bool,
}

/// The call that has yet to get its reply.
struct Current {
    job: Job,
    /// Whether the driver has been given it.
    begun: bool,
    /// The tool's own output, and whether it failed.
    output: Option<(String, bool)>,
    /// What else the client should hear.
    notes: Vec<String>,
}

impl State {
    fn current_or_next(&mut self) -> Option<&mut Current> {
        if self.current.is_none() {
            self.current = self.inbox.recv().ok().map(|job| Current {
                job,
                begun: false,
                output: None,
                notes: Vec::new(),
            });
            self.client_left = self.current.is_none();
        }
        self.current.as_mut()
    }
}

impl Desk {
    fn wait_for_first_call(&self) -> Option<String> {
        Some(self.0.lock().unwrap().current_or_next()?.job.client.clone())
    }

    fn update(&self, change: impl FnOnce(&mut Current)) {
        self.0.lock().unwrap().current.iter_mut().next().map(change);
    }

    fn reply(&self, compose: impl FnOnce(&Current) -> CallToolResult) {
        if let Some(current) = self.0.lock().unwrap().current.take() {
            let result = compose(&current);
            // A client that has left needs no reply.
            let _ = current.job.reply.send(result);
        }
    }
}

impl Model for Desk {
    /// The request ends with the result of the last call, and the reply is the client's next.
    fn complete(
        &mut self,
        request: &Redacted<Request>,
        _progress: &mut dyn FnMut(Progress),
        _cancel: &AtomicBool,
    ) -> Result<Reply, Failure> {
        if self.0.lock().unwrap().current.as_ref().is_some_and(|current| current.begun) {
            self.reply(|current| step_result(current, request));
        }
        let mut state = self.0.lock().unwrap();
        let left = || Failure { kind: FailureKind::Interrupted, message: "the client left".into() };
        let current = state.current_or_next().ok_or_else(left)?;
        current.begun = true;
        current.job.call.id = format!("call-{}", request.index);
        Ok(Reply {
            turn: Turn { calls: vec![current.job.call.clone()], ..Turn::default() },
            ..Reply::default()
        })
    }
}

impl FrontEnd for Desk {
    fn show(&mut self, update: &Update) {
        match update {
            Update::Notice { text } => eprintln!("coldframe: {}", printable(text)),
            Update::Output { text, failed } => self.update(|it| it.output = Some((text.clone(), *failed))),
            Update::Result(ended) => self.reply(|current| task_result(current, ended)),
            _ => {}
        }
    }

    fn answer(&mut self, wait: &Wait) -> Option<Answer> {
        let input = match wait {
            Wait::Interrupted if self.0.lock().unwrap().client_left => return None,
            Wait::Interrupted => {
                self.reply(|_| result("The call was cancelled.".into(), true));
                // Steering sets aside whatever the cancelled call had left to do.
                Input::Say { text: "The client cancelled its call.".into() }
            }
            // The user is at the client, so that is where a loop is handed over.
            Wait::Stopped { refusal } if refusal.token() == Token::DoomLoop => {
                let note = format!("{}: {}. Ask the user how to go on.", refusal.token(), refusal.subject());
                self.update(|it| it.notes.push(note));
                Input::Continue
            }
            _ => return None,
        };
        Some(Answer::Input(input))
    }
}

/// What a model would have been told: the output, with its refusals and any nudge.
fn step_result(current: &Current, request: &Request) -> CallToolResult {
    let told = request.messages.iter().rev().find_map(|message| match message {
        Message::Tool { call_id, text, .. } if *call_id == current.job.call.id => Some(text.clone()),
        _ => None,
    });
    // A call too large for the context is compacted away at once, and only the tool's own output is left.
    let (output, failed) = current.output.clone().unwrap_or_default();
    let parts: Vec<_> = [told.unwrap_or(output)].into_iter().chain(current.notes.iter().cloned()).collect();
    // The task is still open, so a finish has been refused.
    result(parts.join("\n"), failed || current.job.call.name == "finish")
}

/// The reply to the call with which a task ends.
fn task_result(current: &Current, ended: &TaskResult) -> CallToolResult {
    let mut parts: Vec<String> = current.output.iter().map(|(text, _)| text.clone()).collect();
    parts.push(format!("Task {} ended as {}. {}", ended.id, ended.outcome, ended.summary));
    let succeeded = matches!(ended.outcome, Outcome::Verified | Outcome::Checked | Outcome::Answered);
    if !succeeded {
        parts.extend(ended.refusals.last().map(ToString::to_string));
    }
    parts.push(ended.diffstat.clone());
    parts.extend(ended.next.iter().map(|next| format!("For the user: {next}")));
    parts.retain(|part| !part.is_empty());
    let mut reply = result(parts.join("\n"), !succeeded && ended.outcome != Outcome::GaveUp);
    reply.structured_content = serde_json::to_value(ended).ok();
    reply
}
