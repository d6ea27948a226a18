//! The lines of a task's journal.

use coldframe_floor::refusal::Refusal;
use serde::{Deserialize, Serialize};

use crate::artifact::digest;
use crate::call::{Message, Operation, Request, ToolSpec};
use crate::{Effect, Event, Observation, Opening};

/// Events rebuild the task. Effects are recorded before they are carried out, so one with no event after it
/// marks a crash, and a reader needs no state machine to see what was shown and how the task ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub enum Record {
    Opened(Opening),
    Event(Event),
    /// Any effect but a call.
    Effect(Effect),
    Call(Trace),
    /// A refusal that no event holds: the state machine's own, or one outside a wrapped client's tool calls.
    Refused(Refusal),
    ClientStep(ClientStep),
}

/// One tool call of a wrapped client. What the client sent to its model is not coldframe's to record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClientStep {
    /// The client's own name for the tool.
    pub tool: String,
    pub kind: ToolKind,
    /// The command, or the path.
    pub subject: String,
    pub observation: Observation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Shell,
    Write,
    Other,
}

/// A whole model request, written as its difference from the call before it so that a journal grows linearly.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub operation: Operation,
    pub hash: String,
    /// Absent when the same as in the call before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolSpec>>,
    /// How many leading messages are the same as in the call before.
    pub kept: usize,
    pub messages: Vec<Message>,
}

/// Turns effects into records.
#[derive(Debug, Default)]
pub struct Tracer {
    previous: Option<Request>,
}

impl Tracer {
    pub fn record(&mut self, effect: &Effect) -> Record {
        let Effect::Call(request) = effect else { return Record::Effect(effect.clone()) };
        let previous = self.previous.replace(request.clone());
        let previous = previous.as_ref();
        let kept = previous.map_or(0, |previous| {
            previous.messages.iter().zip(&request.messages).take_while(|(old, new)| old == new).count()
        });
        Record::Call(Trace {
            operation: request.operation,
            hash: digest(request),
            system: previous.is_none_or(|old| old.system != request.system).then(|| request.system.clone()),
            tools: previous.is_none_or(|old| old.tools != request.tools).then(|| request.tools.clone()),
            kept,
            messages: request.messages[kept..].to_vec(),
        })
    }
}

impl Trace {
    pub fn is_of(&self, request: &Request) -> bool {
        self.hash == digest(request)
    }
}
