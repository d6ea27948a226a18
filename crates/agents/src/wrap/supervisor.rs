//! Answers a wrapped client's hooks: journals each step, and blocks a stop while the check fails.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;
use coldframe_broker::session::{Options, Session};
use coldframe_history::snapshot::{Snapshots, TreeId};
use coldframe_protocol::evidence::{Claim, Verification};
use coldframe_protocol::{Event as TaskEvent, ToolKind};
use coldframe_witness::{Memory, Witness};

use super::journal::WrapJournal;
use crate::feedback::Feedback;
use crate::hook::{Adviser, Call, Event};

/// How often a stop is blocked between two of the user's messages.
const MOST_BLOCKED_STOPS: u32 = 3;
/// Some clients report a blocked stop's reason as the user's next message.
const BLOCKED_STOP: &str = "coldframe verified the workspace, and the work is not done yet.";

/// What judges the work, in any jail.
pub(super) struct Verifier<'a> {
    pub claim: Claim,
    pub options: &'a Options,
    pub snapshots: &'a Arc<Snapshots>,
    pub memory: Memory,
}

impl Verifier<'_> {
    pub fn verify(
        &self,
        session: &Session,
        cancel: &AtomicBool,
        journal: &mut WrapJournal,
    ) -> Result<Verification> {
        let began = Instant::now();
        let mut witness = Witness {
            session,
            options: self.options,
            snapshots: self.snapshots,
            memory: &self.memory,
            cancel,
            on_run: &mut |_| (),
        };
        let verification = session.redactor().value(witness.verify(&self.claim)?).into_inner();
        let millis = began.elapsed().as_millis().try_into()?;
        journal.event(TaskEvent::Verified { verification: verification.clone(), millis })?;
        Ok(verification)
    }
}

pub(super) struct Supervisor<'a> {
    session: &'a Session,
    verifier: &'a Verifier<'a>,
    journal: &'a mut WrapJournal,
    feedback: Feedback<'a>,
    steps: u32,
    blocked_stops: u32,
    /// The workspace when a stop was last let through. A turn that leaves it so has nothing to prove.
    accepted_tree: TreeId,
    /// The model's last words.
    pub said: String,
    pub hooks_were_called: bool,
    /// Notices of what undo cannot bring back.
    pub losses: Vec<String>,
    /// The first thing that went wrong in a hook. Hooks fail open.
    pub fault: Option<anyhow::Error>,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        session: &'a Session,
        verifier: &'a Verifier<'a>,
        journal: &'a mut WrapJournal,
        start: TreeId,
    ) -> Result<Self> {
        let feedback = Feedback::new(session, verifier.snapshots, start)?;
        Ok(Self {
            session,
            verifier,
            journal,
            feedback,
            steps: 0,
            blocked_stops: 0,
            accepted_tree: start,
            said: String::new(),
            hooks_were_called: false,
            losses: Vec::new(),
            fault: None,
        })
    }

    /// The text for the model, if any. `cancel` is set when the client has gone.
    pub fn answer(&mut self, event: Event, cancel: &AtomicBool) -> Option<String> {
        self.hooks_were_called |= !matches!(event, Event::Stop { .. });
        let answer = match event {
            Event::Prompt { text } if text.contains(BLOCKED_STOP) => Ok(None),
            Event::Prompt { text } => self.prompt(text).map(|()| None),
            Event::Before { call, directory } if call.kind == ToolKind::Write => {
                self.before_write(&call, directory)
            }
            Event::Before { .. } => Ok(None),
            Event::After(call) => self.step(&call),
            Event::Stop { said } => self.stop(said, cancel),
        };
        answer.unwrap_or_else(|error| {
            if !matches!(error.downcast_ref(), Some(coldframe_witness::Error::Interrupted)) {
                self.fault.get_or_insert(error);
            }
            None
        })
    }

    fn prompt(&mut self, text: String) -> Result<()> {
        self.blocked_stops = 0;
        self.feedback.reset_for_new_message();
        self.journal.user_said(text)?;
        // No tool has run since the last turn, so these are the client's own and nothing for the model to mend.
        self.journal.refused(self.session.around(|| ())?.1)
    }

    /// Codex and OpenCode call no hook after a file tool has failed, so its refusal is given beforehand.
    fn before_write(&mut self, call: &Call, directory: Option<PathBuf>) -> Result<Option<String>> {
        let workspace = self.session.workspace().clone();
        let directory = workspace.root().join(directory.unwrap_or_default());
        let refusal = Adviser { workspace, policy: self.session.policy(), directory }.predict(call);
        let reason = refusal.as_ref().map(|refusal| refusal.for_agent().to_string());
        self.journal.refused(refusal.into_iter().collect())?;
        Ok(reason)
    }

    fn step(&mut self, call: &Call) -> Result<Option<String>> {
        let (snapshots, number) = (self.verifier.snapshots, self.steps + 1);
        let report = self.feedback.after(call, || Ok(snapshots.step(number)?))?;
        self.journal.step(call, report.refusals, self.feedback.tree.to_string())?;
        self.steps = number;
        let Some(loss) = snapshots.take_losses() else { return Ok(report.for_the_model) };
        // The terminal is the client's, so the model is the quickest way to the user.
        let warning =
            self.session.redactor().text(&format!("coldframe: {loss}. Tell the user now.")).into_inner();
        self.losses.push(loss);
        Ok(Some(report.for_the_model.into_iter().chain([warning]).collect::<Vec<_>>().join("\n")))
    }

    fn stop(&mut self, said: String, cancel: &AtomicBool) -> Result<Option<String>> {
        self.said = said;
        self.journal.refused(self.session.around(|| ())?.1)?;
        let tree = self.verifier.snapshots.take()?;
        if tree == self.accepted_tree
            || tree.to_string() == self.verifier.claim.start
            || self.blocked_stops == MOST_BLOCKED_STOPS
        {
            self.accepted_tree = tree;
            return Ok(None);
        }
        let Verification { refusals, detail, tree, .. } =
            self.verifier.verify(self.session, cancel, self.journal)?;
        self.feedback.tree = tree.parse()?;
        if refusals.is_empty() {
            self.accepted_tree = self.feedback.tree;
            return Ok(None);
        }
        self.blocked_stops += 1;
        let refusals: String = refusals.iter().map(|refusal| format!("{}\n", refusal.for_agent())).collect();
        Ok(Some(format!(
            "{BLOCKED_STOP}\n{detail}{refusals}Here, to finish is to end your turn, and to propose is to ask the user. If the user asked for exactly this state, \
             or it cannot be mended, keep it and tell the user so."
        )))
    }
}
