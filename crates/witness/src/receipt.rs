//! A task's proof, in a form that anyone with the same tree can run again.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use base64::prelude::{BASE64_STANDARD, Engine};
use coldframe_broker::snapshot::{Snapshots, TreeId};
use coldframe_floor::policy::Policy;
use coldframe_floor::redact::{Redacted, Redactor};
use coldframe_protocol::evidence::{Claim, Run, Verification};
use coldframe_protocol::{Artifact, Confirmed, Confirmer, Effect, Event, Outcome, Record, Task, Wait};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::change::{Change, File, Mode};
use crate::{Error, Witness};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    version: u32,
    pub id: String,
    pub outcome: Outcome,
    model: String,
    request: String,
    review: Review,
    prompt: Option<Confirmed>,
    plan: Option<Confirmed>,
    #[serde(flatten)]
    claim: Claim,
    no_red_because: Option<String>,
    tree: TreeId,
    runs: Vec<Run>,
    hosts: Vec<String>,
    services: Vec<String>,
    opaque_hosts: Vec<String>,
    /// Enough to turn `tree` back into the start, which another clone may never have seen.
    changes: Vec<Reversal>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Review {
    Person,
    /// `--yes` confirmed at least one draft.
    Unseen,
    /// `--no-review`.
    Skipped,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Reversal {
    path: Bytes,
    /// `None` for a file that the task made.
    was: Option<Mode>,
    hunks: Vec<Hunk>,
}

/// The `lines` lines from `at` (counted from 0) used to be `were`.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Hunk {
    at: usize,
    lines: usize,
    were: Bytes,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Bytes {
    Text(String),
    Other { base64: String },
}

/// Why a receipt does not hold.
#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("the receipt was altered or damaged: {0}")]
    Altered(String),
    #[error("the receipt has format version {0}, which takes a newer coldframe")]
    Newer(u64),
    #[error("the tree is not the one that was proven: the receipt names {expected}, and this is {found}")]
    Tree { expected: TreeId, found: TreeId },
    #[error("the receipt is for a task that ended {0}, so it proves nothing")]
    Unproven(Outcome),
    #[error("the rerun does not bear the receipt out\n{0}")]
    Rerun(String),
}

impl Receipt {
    /// Its name in the task's folder.
    pub const FILE_NAME: &str = "receipt.json";

    /// The receipt's JSON, or `None` for a task that never reached verification.
    pub fn issue(
        task: &Task,
        outcome: Outcome,
        policy: &Policy,
        snapshots: &Snapshots,
        redactor: &Redactor,
    ) -> Result<Option<Redacted<Value>>, Error> {
        let Some(proof) = task.proof() else { return Ok(None) };
        let tree: TreeId = proof.verification.tree.parse()?;
        let [prompt, plan] =
            [Artifact::Prompt, Artifact::Plan].map(|artifact| task.confirmed(artifact).cloned());
        let review = match (&prompt, &plan) {
            (Some(prompt), Some(plan)) if [prompt.by, plan.by] == [Confirmer::Person; 2] => Review::Person,
            (Some(_), Some(_)) => Review::Unseen,
            _ => Review::Skipped,
        };
        fn names(items: &[impl ToString]) -> Vec<String> {
            items.iter().map(ToString::to_string).collect()
        }
        let changes = Change::between(snapshots, &proof.claim, tree)?;
        let receipt = Self {
            version: VERSION,
            id: task.id().into(),
            outcome,
            model: task.settings().model.clone(),
            request: task.user_request().into(),
            review,
            prompt,
            plan,
            claim: proof.claim.clone(),
            no_red_because: proof.no_red_because.clone(),
            tree,
            runs: proof.claim.red.iter().chain(&proof.verification.runs).cloned().collect(),
            hosts: names(&policy.allow_hosts),
            services: names(&policy.services),
            opaque_hosts: names(&policy.opaque_hosts),
            changes: changes.iter().map(|change| Reversal::of(change, redactor)).collect(),
        };
        let mut json = redactor
            .value(serde_json::to_value(receipt).expect("a receipt has only string keys"))
            .into_inner();
        json["digest"] = digest(&json).into();
        Ok(Some(redactor.value(json)))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Mismatch> {
        let altered = |error: serde_json::Error| Mismatch::Altered(error.to_string());
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut json: serde_json::Map<String, Value> = serde_json::from_slice(bytes).map_err(altered)?;
        if let Some(version) =
            json.get("version").and_then(Value::as_u64).filter(|&version| version > VERSION.into())
        {
            return Err(Mismatch::Newer(version));
        }
        let claimed = json.remove("digest");
        let json = Value::Object(json);
        if claimed != Some(digest(&json).into()) {
            return Err(Mismatch::Altered("its digest does not match its content".into()));
        }
        serde_json::from_value(json).map_err(altered)
    }

    /// Checks the receipt against its task's journal.
    pub fn agrees_with(&self, records: &[Record]) -> Result<(), Mismatch> {
        let holds = |wanted: &dyn Fn(&Record) -> bool| records.iter().any(wanted);
        let was_shown = |confirmed: &Confirmed| {
            records.contains(&Record::Effect(Effect::Wait(Wait::Gate(confirmed.draft.clone()))))
        };
        let agrees = holds(
            &|record| matches!(record, Record::Opened(it) if it.id == self.id && it.request == self.request),
        ) && holds(
            &|record| matches!(record, Record::Effect(Effect::Verify(claim)) if *claim == self.claim),
        ) && holds(&|record| {
            matches!(record, Record::Event(Event::Verified { verification: it, .. })
                    if it.tree == self.tree.to_string() && self.runs.ends_with(&it.runs))
        }) && holds(
            &|record| matches!(record, Record::Effect(Effect::Close(it)) if it.outcome == self.outcome),
        ) && self.prompt.iter().chain(&self.plan).all(was_shown);
        agrees.then_some(()).ok_or_else(|| Mismatch::Altered("it differs from the task's journal".into()))
    }

    /// Runs the proof again on `tree`, which `witness` must see as the workspace.
    pub fn rerun(&self, witness: &mut Witness, tree: TreeId) -> Result<Result<(), Mismatch>, Error> {
        let proven = match self.outcome {
            Outcome::Verified => self.claim.check.is_some() && self.claim.red.is_some(),
            Outcome::Checked => self.claim.check.is_some(),
            outcome => outcome == Outcome::Answered,
        };
        if !proven {
            return Ok(Err(Mismatch::Unproven(self.outcome)));
        }
        if tree != self.tree {
            return Ok(Err(Mismatch::Tree { expected: self.tree, found: tree }));
        }
        let mut changes = Vec::new();
        for reversal in &self.changes {
            let path = std::path::PathBuf::from(OsString::from_vec(reversal.path.decode()));
            let after = File::read(witness.snapshots, tree, &path)?;
            changes.push(Change { path, before: reversal.apply(after.as_ref()), after });
        }
        let Verification { refusals, detail, .. } = witness.reverify(&self.claim, &changes, tree)?;
        let causes: Vec<_> =
            refusals.iter().map(|refusal| format!("{}: {}", refusal.token(), refusal.subject())).collect();
        Ok(if causes.is_empty() { Ok(()) } else { Err(Mismatch::Rerun(detail + &causes.join("\n"))) })
    }
}

/// Covers the values and not their layout, so a reformatted receipt still holds.
fn digest(json: &Value) -> String {
    let mut json = json.clone();
    json.sort_all_objects();
    hex::encode(Sha256::digest(json.to_string()))
}

fn lines(file: Option<&File>) -> Vec<&[u8]> {
    file.iter().flat_map(|file| file.bytes.split_inclusive(|&byte| byte == b'\n')).collect()
}

impl Reversal {
    fn of(change: &Change, redactor: &Redactor) -> Self {
        let (old, new) = (lines(change.before.as_ref()), lines(change.after.as_ref()));
        let operations = if change.before.is_some() {
            capture_diff_slices(Algorithm::Myers, &old, &new)
        } else {
            Vec::new()
        };
        let hunks =
            operations.iter().filter(|operation| operation.tag() != DiffTag::Equal).map(|operation| {
                // Redacted here, while it is still bytes: base64 would hide a secret from a later pass.
                let (mut stream, mut were) = (redactor.stream(), Vec::new());
                stream.push(&old[operation.old_range()].concat(), &mut were);
                stream.finish(&mut were);
                Hunk {
                    at: operation.new_range().start,
                    lines: operation.new_range().len(),
                    were: Bytes::encode(&were),
                }
            });
        let path = Bytes::encode(change.path.as_os_str().as_bytes());
        Self { path, was: change.before.as_ref().map(|file| file.mode), hunks: hunks.collect() }
    }

    fn apply(&self, after: Option<&File>) -> Option<File> {
        let mut new = lines(after).into_iter().enumerate().peekable();
        let mut bytes = Vec::new();
        for hunk in &self.hunks {
            while let Some((number, line)) =
                new.next_if(|(number, _)| *number < hunk.at.saturating_add(hunk.lines))
            {
                bytes.extend(if number < hunk.at { line } else { &[] });
            }
            bytes.extend(hunk.were.decode());
        }
        bytes.extend(new.flat_map(|(_, line)| line));
        Some(File { mode: self.was?, bytes })
    }
}

impl Bytes {
    fn encode(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(
            |_| Self::Other { base64: BASE64_STANDARD.encode(bytes) },
            |text| Self::Text(text.into()),
        )
    }

    fn decode(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into(),
            Self::Other { base64 } => BASE64_STANDARD.decode(base64).unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn file() -> impl Strategy<Value = Option<File>> {
        let bytes = prop::collection::vec(prop::sample::select(b"ab\n\n\r\xff".to_vec()), 0..30);
        prop::option::of(bytes.prop_map(|bytes| File { mode: Mode::Plain, bytes }))
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_reversal_gives_back_the_old_bytes(before in file(), after in file()) {
            let change = Change { path: "a".into(), before, after };
            let json = serde_json::to_string(&Reversal::of(&change, &Redactor::default())).unwrap();
            prop_assert_eq!(serde_json::from_str::<Reversal>(&json).unwrap().apply(change.after.as_ref()), change.before);
        }
    }
}
