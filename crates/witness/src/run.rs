//! Runs one command that counts.

use coldframe_broker::session::{End, Ran, Session, Shell};
use coldframe_broker::snapshot::TreeId;
use coldframe_floor::refusal::Refusal;
use coldframe_protocol::evidence::{Purpose, Run};

use crate::change::Edit;
use crate::{Error, Witness, scratch};

/// A project's whole check may take this many times as long as one command.
const CHECK_PATIENCE: u32 = 6;

/// A run with what it printed.
pub(crate) struct Seen {
    pub run: Run,
    pub output: String,
    pub refusals: Vec<Refusal>,
}

impl Seen {
    pub fn passed(&self) -> bool {
        self.run.status == Some(0)
    }

    /// Whether the test ran and failed. A shell says 126 or 127 for a command that it cannot find or start, and
    /// pytest 4 or 5 for a test that it cannot find.
    pub fn is_red(&self) -> bool {
        let not_found = |status| {
            matches!(status, 126 | 127) || (matches!(status, 4 | 5) && self.run.command.contains("pytest"))
        };
        self.run.status.is_some_and(|status| status != 0 && !not_found(status))
    }
}

impl Witness<'_> {
    pub(crate) fn run_on_copy(
        &mut self,
        edits: &[Edit],
        purpose: Purpose,
        command: &str,
        tree: TreeId,
    ) -> Result<Seen, Error> {
        let copy = scratch::open(self.session.workspace(), &self.session.policy(), self.options, edits)?;
        self.run(&copy, purpose, command, tree)
    }

    pub(crate) fn run(
        &mut self,
        session: &Session,
        purpose: Purpose,
        command: &str,
        tree: TreeId,
    ) -> Result<Seen, Error> {
        let patience = if matches!(purpose, Purpose::Check | Purpose::Baseline | Purpose::Oracle) {
            CHECK_PATIENCE
        } else {
            1
        };
        let shell = Shell {
            command: command.into(),
            timeout: session.policy().command_timeout.saturating_mul(patience),
            background: false,
        };
        let Ran { end, output, refusals } = session.run(&shell, self.cancel)?;
        let status = match end {
            End::Exited(status) => Some(status),
            End::Signalled(signal) => Some(128 + signal),
            End::Interrupted => return Err(Error::Interrupted),
            _ => None,
        };
        let run = Run { purpose, command: command.into(), status, tree: tree.to_string() };
        (self.on_run)(&run);
        Ok(Seen { run, output: output.into_inner().trim_end().into(), refusals })
    }
}
