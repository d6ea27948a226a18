//! Notices effort spent while observed progress stays flat.
//!
//! Progress is a tree not seen before, a step of the witness, or an observation with something new in it.
//! Repeating a command is no signal, and neither is anything that the model says of itself.

mod news;

use news::{Memory, fingerprint};
use serde::{Deserialize, Serialize};

/// Flat steps in a row. Four lets a job be polled four times, since the first poll is never flat.
const NUDGE_AT: u32 = 4;
const HAND_OVER_AT: u32 = 8;
/// Different commands that may succeed in silence between two signs of progress: work on ignored files, say.
const QUIET_ALLOWANCE: u32 = 16;
/// Bytes in an observation that only reports success.
const QUIET_LENGTH: usize = 80;

/// One tool call, as coldframe saw it.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    /// The tree's id after the step.
    pub tree: &'a str,
    /// The tool and its arguments.
    pub action: &'a str,
    pub observation: &'a str,
    /// It was refused, or ended in an error or a status other than 0.
    pub failed: bool,
    /// The witness advanced.
    pub witnessed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    /// Flat, for too few steps to tell.
    Unknown,
    Healthy,
    /// Commands succeed and leave nothing to observe.
    Idle,
    /// One call, repeated to no effect.
    Wedged,
    /// Varied effort to no effect.
    DoomLoop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    None,
    Nudge,
    HandOver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Assessment {
    pub verdict: Verdict,
    pub advice: Advice,
}

#[derive(Debug, Clone, Default)]
pub struct Watch {
    /// Trees, actions and witness steps. Kept apart so that a flood of output cannot push them out.
    deeds: Memory,
    observations: Memory,
    flat: u32,
    quiet: u32,
    last_action: u64,
    repeats: u32,
}

impl Watch {
    pub fn step(&mut self, step: Step<'_>) -> Assessment {
        let new_tree = self.deeds.learn(("tree", step.tree));
        let new_action = self.deeds.learn(("action", step.action));
        let new_witness = step.witnessed && self.deeds.learn((step.tree, step.action));
        let news = self.observations.learn_observation(step.action, step.observation, step.failed);

        let action = fingerprint(step.action);
        self.repeats = if action == self.last_action { self.repeats + 1 } else { 0 };
        self.last_action = action;

        if new_tree || new_witness || news {
            self.reset();
            return Assessment { verdict: Verdict::Healthy, advice: Advice::None };
        }
        if new_action
            && !step.failed
            && step.observation.len() <= QUIET_LENGTH
            && self.quiet < QUIET_ALLOWANCE
        {
            self.quiet += 1;
            return Assessment { verdict: Verdict::Idle, advice: Advice::None };
        }
        self.flat += 1;
        let verdict = match self.flat {
            ..NUDGE_AT => Verdict::Unknown,
            _ if self.repeats + 1 >= NUDGE_AT => Verdict::Wedged,
            _ => Verdict::DoomLoop,
        };
        let advice = match self.flat {
            NUDGE_AT => Advice::Nudge,
            HAND_OVER_AT.. => Advice::HandOver,
            _ => Advice::None,
        };
        Assessment { verdict, advice }
    }

    /// Starts the count again, as when the user has spoken. What was seen stays seen.
    pub fn reset(&mut self) {
        self.flat = 0;
        self.quiet = 0;
    }
}

#[cfg(test)]
mod tests;
