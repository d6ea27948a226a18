//! What a model call's reply, or its failure, does to the task.

use std::mem;

use super::Task;
use crate::call::{Failure, FailureKind, Operation, Reply, Turn};
use crate::{Outcome, Wait};

/// Empty or truncated replies in a row that earn another try.
const UNUSABLE_REPLIES: u32 = 2;
/// Times that the context is halved for a model that holds less than policy says.
const CONTEXT_HALVINGS: u32 = 3;

impl Task {
    pub(super) fn take_reply(&mut self, operation: Operation, reply: Reply) {
        *self.replies.entry(operation).or_default() += 1;
        self.spent.calls += 1;
        self.spent.usage += reply.usage;
        match operation {
            _ if self.aside.is_some() => self.finish_aside(&reply.turn.text),
            Operation::Compare => self.take_comparison(Some(&reply.turn.text)),
            Operation::Prompt | Operation::Plan => self.take_draft_reply(reply),
            Operation::Execute => self.take_execution_reply(reply),
            Operation::Answer | Operation::Classify if reply.turn.text.trim().is_empty() => {
                self.halt(Wait::Fault { message: "the model's reply was empty".into() });
            }
            Operation::Answer | Operation::Classify => self.close(Outcome::Answered, reply.turn.text),
        }
    }

    pub(super) fn take_failure(&mut self, operation: Operation, failure: Failure) {
        match failure.kind {
            FailureKind::Interrupted => self.halt(Wait::Interrupted),
            _ if self.aside.is_some() => self.fail_aside(failure.message),
            _ if operation == Operation::Compare => self.take_comparison(None),
            FailureKind::ContextFull if self.context_halvings < CONTEXT_HALVINGS => {
                self.context_halvings += 1
            }
            _ => self.halt(Wait::Fault { message: failure.message }),
        }
    }

    /// Passes a reply that can be acted on. An empty or truncated one is set aside, and the model is asked again.
    pub(super) fn usable(&mut self, reply: Reply) -> Option<Turn> {
        let (fault, remedy) = if reply.truncated {
            (
                "cut off at its output limit",
                "Your last reply hit the output limit, so none of it was used. Send a shorter one.",
            )
        } else if reply.turn.text.trim().is_empty() && reply.turn.calls.is_empty() {
            ("empty", "Your last reply was empty. Carry on from where you were.")
        } else {
            self.unusable_replies = 0;
            return Some(reply.turn);
        };
        self.unusable_replies += 1;
        // No turn stands in for the reply, since a weak model would copy it.
        self.transcript().into_iter().for_each(|transcript| transcript.answer(remedy.into()));
        if self.unusable_replies > UNUSABLE_REPLIES {
            let times = mem::take(&mut self.unusable_replies);
            self.halt(Wait::Fault {
                message: format!("the model's reply was {fault} {times} times in a row"),
            });
        }
        None
    }
}
