//! What the witness is asked, and what it saw.

use std::collections::BTreeMap;

use coldframe_floor::refusal::{Refusal, quote};
use serde::{Deserialize, Serialize};

/// Why coldframe ran a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The targeted test, before the fix.
    Red,
    /// The same test, after it.
    Green,
    /// The project's check.
    Check,
    /// The check on the starting snapshot, to tell a regression from an old failure.
    Baseline,
    /// The check with the tests and their configuration as they were at the start.
    Oracle,
    /// The targeted test on a copy with the fix taken out.
    WithoutFix,
}

/// A command that coldframe itself ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub purpose: Purpose,
    pub command: String,
    /// `None` when it timed out or was interrupted.
    pub status: Option<i32>,
    /// The snapshot of the workspace at the time.
    pub tree: String,
}

/// The model's word that the work is done, with what it is to be judged by.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The snapshot taken before execution.
    pub start: String,
    pub red: Option<Run>,
    pub check: Option<String>,
    /// Globs of existing tests that the task was allowed to change.
    pub may_edit: Vec<String>,
    /// Omission rules that bind, beyond those that always do.
    pub forbid: Vec<String>,
    /// Files that the user changed while the task waited, each with the snapshot that holds their version.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub amended: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    pub tree: String,
    pub changed: Vec<String>,
    pub runs: Vec<Run>,
    /// Empty when the claim holds.
    pub refusals: Vec<Refusal>,
    /// For the model: the output and findings behind the refusals. With no refusal, advice.
    pub detail: String,
}

/// A claim with its verification: the substance of a receipt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub claim: Claim,
    pub verification: Verification,
    /// The accepted reason for having no red.
    pub no_red_because: Option<String>,
}

/// A command that shows the state of the work and succeeds whatever that state is.
pub fn look_at(test: Option<&str>) -> String {
    test.map_or_else(
        || "ls -lt | head -n 20".into(),
        |test| format!("bash -c {} 2>&1 | tail -n 40", quote(test)),
    )
}
