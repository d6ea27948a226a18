//! The front end for editors: updates become messages and tool calls, and a gate becomes a permission request.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, PermissionOption, PermissionOptionKind, Plan, PlanEntry, PlanEntryPriority,
    PlanEntryStatus, SessionUpdate, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolKind,
};
use coldframe_floor::refusal::one_line;
use coldframe_protocol::call::Operation;
use coldframe_protocol::evidence::{Purpose, Run};
use coldframe_protocol::{Artifact, Input, Outcome, Wait};

use super::link::Link;
use super::markdown;
use crate::printable::printable;
use crate::terminal::command::confirm;
use crate::{Answer, FrontEnd, Gate, TaskResult, Update};

const REVISION: &str = "What should change?";

pub struct Editor<'a> {
    link: &'a Link,
    /// The task last opened.
    pub task: Option<String>,
    /// The user chose to revise, and will say how in their next message.
    pub revising: bool,
    operation: Option<Operation>,
    /// What the latest reply has already shown of itself.
    streamed: String,
    /// The tool call, gate or verification under way.
    open: Option<ToolCall>,
    /// The gate last shown.
    gate: Option<Gate>,
    /// The confirmed Plan's steps.
    steps: Vec<String>,
    /// What the user can do about the wait at which the turn ends.
    invitation: Option<&'static str>,
}

impl<'a> Editor<'a> {
    pub fn new(link: &'a Link) -> Self {
        Self {
            link,
            task: None,
            revising: false,
            operation: None,
            streamed: String::new(),
            open: None,
            gate: None,
            steps: Vec::new(),
            invitation: None,
        }
    }

    pub fn paragraph(&self, markdown: &str) {
        self.link
            .send(SessionUpdate::AgentMessageChunk(ContentChunk::new(format!("\n\n{markdown}\n\n").into())));
    }

    fn stream(&mut self, text: &str) {
        let chunk = ContentChunk::new(printable(text).into());
        match self.operation {
            // The gate shows the finished draft.
            Some(Operation::Prompt | Operation::Plan) => {
                self.link.send(SessionUpdate::AgentThoughtChunk(chunk))
            }
            Some(Operation::Execute | Operation::Answer) => {
                self.streamed += text;
                self.link.send(SessionUpdate::AgentMessageChunk(chunk));
            }
            _ => {}
        }
    }

    /// Shows the model's words, unless they have just streamed.
    fn say(&mut self, text: &str) {
        if !text.trim().is_empty() && mem::take(&mut self.streamed).trim() != text.trim() {
            self.paragraph(&printable(text));
        }
    }

    fn begin(&mut self, call: ToolCall) {
        self.end(ToolCallStatus::Failed);
        self.link.send(SessionUpdate::ToolCall(call.clone()));
        self.open = Some(call);
    }

    fn add(&mut self, content: impl Into<ToolCallContent>) {
        if let Some(call) = &mut self.open {
            call.content.push(content.into());
        }
    }

    fn end(&mut self, status: ToolCallStatus) {
        if let Some(call) = self.open.take() {
            self.link.send(SessionUpdate::ToolCallUpdate(call.status(status).into()));
        }
    }

    fn witness(&self, run: &Run) {
        let name = match run.purpose {
            Purpose::Red => "Red",
            Purpose::Green => "Green",
            Purpose::Check => "Check",
            Purpose::Baseline => "Check before the change",
            Purpose::Oracle => "Check with the original tests",
            Purpose::WithoutFix => "Red without the fix",
        };
        let ending = run.status.map_or_else(|| "did not finish".into(), |status| format!("exit {status}"));
        let as_expected = run.is_as_hoped() != Some(false);
        let call = tool_call(format!("{name}: {ending}"), ToolKind::Execute);
        let call = call.content(vec![markdown::verbatim(&run.command).into()]).status(status_of(as_expected));
        self.link.send(SessionUpdate::ToolCall(call));
    }

    fn show_steps(&self, status: PlanEntryStatus) {
        let entry =
            |step: &String| PlanEntry::new(printable(step), PlanEntryPriority::Medium, status.clone());
        if !self.steps.is_empty() {
            self.link.send(SessionUpdate::Plan(Plan::new(self.steps.iter().map(entry).collect())));
        }
    }

    fn conclude(&mut self, result: &TaskResult) {
        self.end(ToolCallStatus::Failed);
        if matches!(result.outcome, Outcome::Verified | Outcome::Checked | Outcome::Answered) {
            self.show_steps(PlanEntryStatus::Completed);
        }
        if result.outcome != Outcome::AwaitingInput {
            self.say(&result.summary);
        }
        match self.invitation.take() {
            _ if result.id.is_empty() => {}
            Some(invitation) => self.paragraph(invitation),
            None => self.paragraph(&markdown::result(result)),
        }
    }

    /// An answer that was not on offer counts as none.
    fn ask_at_gate(&mut self) -> Option<Answer> {
        let (gate, call) = (self.gate.clone()?, self.open.clone()?);
        let mut options = vec![
            PermissionOption::new("confirm", "Confirm", PermissionOptionKind::AllowOnce),
            PermissionOption::new("revise", "Revise", PermissionOptionKind::RejectOnce),
            PermissionOption::new("cancel", "Cancel the task", PermissionOptionKind::RejectOnce),
        ];
        if gate.draft.is_amendment() {
            options[1] = PermissionOption::new("decline", "Decline", PermissionOptionKind::RejectOnce);
        }
        let offers_hosts = !gate.offered_hosts.is_empty();
        if offers_hosts {
            options.push(PermissionOption::new(
                "allow",
                "Allow the lock files' hosts",
                PermissionOptionKind::AllowOnce,
            ));
        }
        match &*self.link.choose(call.into(), options)? {
            "confirm" => Some(confirm(&gate.draft)),
            "allow" if offers_hosts => Some(Answer::AllowOfferedHosts),
            "decline" if gate.draft.is_amendment() => Some(Answer::Input(Input::Say { text: "No.".into() })),
            "cancel" => Some(Answer::Input(Input::Cancel)),
            "revise" => {
                let text = self.link.ask(REVISION);
                self.revising = text.is_none();
                Some(Answer::Input(Input::Revise { text: text? }))
            }
            _ => None,
        }
    }
}

impl FrontEnd for Editor<'_> {
    fn show(&mut self, update: &Update) {
        match update {
            Update::Opened { id } => self.task = Some(id.clone()),
            Update::Notice { text } => self.paragraph(&markdown::verbatim(text)),
            Update::Refusal(refusal) => self.paragraph(&markdown::verbatim(&refusal.to_string())),
            Update::Calling { operation, .. } => {
                (self.operation, self.streamed) = (Some(*operation), String::new())
            }
            Update::Delta { text } => self.stream(text),
            Update::Said { text } => self.say(text),
            Update::Question { text } => self.paragraph(&printable(text)),
            Update::Tool { tool, subject } => {
                let kind = match *tool {
                    "read" => ToolKind::Read,
                    "search" => ToolKind::Search,
                    "write" | "edit" => ToolKind::Edit,
                    _ => ToolKind::Execute,
                };
                self.begin(
                    tool_call(format!("{tool} {}", one_line(subject)), kind)
                        .status(ToolCallStatus::InProgress),
                );
            }
            Update::Edited { path, before, after } => {
                self.add(Diff::new(path, after.clone().unwrap_or_default()).old_text(before.clone()));
                self.open.iter_mut().for_each(|call| call.locations.push(ToolCallLocation::new(path)));
            }
            Update::Output { text, failed } => {
                if !text.is_empty() {
                    self.add(markdown::verbatim(text));
                }
                self.end(status_of(!failed));
            }
            Update::Verifying => self.paragraph("Verifying…"),
            Update::Witness(run) => self.witness(run),
            Update::Gate(gate) => {
                let (artifact, version) = (gate.draft.artifact, gate.draft.version);
                let call =
                    tool_call(format!("{artifact} v{version}: {}", gate.draft.question()), ToolKind::Think);
                self.begin(call.content(vec![markdown::gate(gate).into()]));
                self.gate = Some(gate.clone());
            }
            Update::Confirmed { .. } => {
                self.end(ToolCallStatus::Completed);
                let has_steps =
                    |gate: &Gate| gate.draft.artifact == Artifact::Plan && !gate.draft.is_amendment();
                if let Some(gate) = self.gate.take().filter(has_steps) {
                    self.steps = gate
                        .draft
                        .text
                        .lines()
                        .filter(|line| !line.trim().is_empty())
                        .map(Into::into)
                        .collect();
                    self.show_steps(PlanEntryStatus::Pending);
                }
            }
            Update::Result(result) => self.conclude(result),
            _ => {}
        }
    }

    fn answer(&mut self, wait: &Wait) -> Option<Answer> {
        let answer = match wait {
            Wait::Gate(_) => self.ask_at_gate(),
            Wait::Question { text } => {
                self.link.ask(&printable(text)).map(|text| Answer::Input(Input::Say { text }))
            }
            _ => None,
        };
        if answer.is_none() {
            self.invitation = Some(if self.revising { REVISION } else { markdown::invitation(wait) });
        }
        answer
    }

    fn wants_edits(&self) -> bool {
        true
    }
}

/// A call whose ID no other has, in this process or the next one that loads the session.
fn tool_call(title: String, kind: ToolKind) -> ToolCall {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let id = format!("{}-{}", jiff::Timestamp::now().as_millisecond(), COUNT.fetch_add(1, Ordering::Relaxed));
    ToolCall::new(id, title).kind(kind)
}

fn status_of(succeeded: bool) -> ToolCallStatus {
    if succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}
