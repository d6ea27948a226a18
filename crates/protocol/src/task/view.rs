//! What the driver may read of a task.

use coldframe_floor::policy::Restrictions;
use coldframe_floor::refusal::Refusal;

use super::{Stage, Task};
use crate::evidence::Proof;
use crate::{Artifact, Confirmed, Draft, Settings, Spent, Survey};

impl Task {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn user_request(&self) -> &str {
        &self.request
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn survey(&self) -> Option<&Survey> {
        self.survey.as_ref()
    }

    pub fn confirmed(&self, artifact: Artifact) -> Option<&Confirmed> {
        match artifact {
            Artifact::Prompt => self.terms.prompt.as_ref(),
            Artifact::Plan => self.terms.plan.as_ref(),
        }
    }

    /// The draft that a confirmation would bind.
    pub fn gate(&self) -> Option<&Draft> {
        match &self.stage {
            Stage::Gate(draft) => Some(draft),
            _ => None,
        }
    }

    /// What the jail must enforce beyond policy: the confirmed exclusions, and the agent's own since.
    /// `None` for as long as the task may not write at all.
    pub fn restrictions(&self) -> Option<Restrictions> {
        match &self.stage {
            Stage::Ready => Some(self.terms.restrictions()),
            Stage::Executing(execution) => Some(execution.restrictions.clone()),
            _ => None,
        }
    }

    pub fn spent(&self) -> Spent {
        self.spent
    }

    /// Each distinct refusal so far.
    pub fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.ledger.refusals()
    }

    /// The snapshots from before execution and after its latest step.
    pub fn trees(&self) -> Option<(&str, &str)> {
        self.trees.as_ref().map(|trees| (&*trees.start, &*trees.latest))
    }

    /// The latest verification, whether or not it held.
    pub fn proof(&self) -> Option<&Proof> {
        self.proof.as_ref()
    }
}
