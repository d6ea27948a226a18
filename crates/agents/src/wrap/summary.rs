//! How a wrapped run ended, for the journal and for the user.

use coldframe_floor::refusal::{Reader, Refusal};
use coldframe_protocol::evidence::{Purpose, Verification};
use coldframe_protocol::{Closure, Outcome};

use super::STOP_SIGNAL_STATUSES;

const REFUSALS_SHOWN: usize = 5;

pub(super) struct Summary<'a> {
    pub id: &'a str,
    pub in_worktree: bool,
    pub status: u8,
    pub said: String,
    /// Absent when nothing changed.
    pub diffstat: Option<String>,
    pub verification: Option<anyhow::Result<Verification>>,
    pub notices: Vec<String>,
}

impl Summary<'_> {
    pub fn closure(&self) -> Closure {
        let (outcome, why) = self.verdict();
        let is_done = outcome.exit_code() == 0 && !self.said.is_empty();
        Closure { outcome, summary: if is_done { self.said.clone() } else { why }, successor: None }
    }

    fn verdict(&self) -> (Outcome, String) {
        match &self.verification {
            None if STOP_SIGNAL_STATUSES.contains(&self.status) => {
                (Outcome::Interrupted, "the client was stopped".into())
            }
            None if self.status != 0 => {
                (Outcome::Failed, format!("the client exited {}, and no file changed", self.status))
            }
            None => (Outcome::Answered, "no file changed".into()),
            Some(Err(error)) => match error.downcast_ref() {
                Some(coldframe_witness::Error::Interrupted) => {
                    (Outcome::Interrupted, "the check was stopped".into())
                }
                _ => (Outcome::Error, format!("{error:#}")),
            },
            Some(Ok(seen)) if !seen.refusals.is_empty() => {
                (Outcome::Failed, "the change did not pass verification".into())
            }
            Some(Ok(Verification { cannot_run: Some(why), .. })) => {
                (Outcome::Unverified, format!("the check cannot run: {why}"))
            }
            Some(Ok(seen)) => match seen.runs.iter().find(|run| run.purpose == Purpose::Check) {
                Some(check) if check.status == Some(0) => {
                    (Outcome::Checked, format!("`{}` passes", check.command))
                }
                Some(check) => (Outcome::Checked, format!("`{}` has only its old failures", check.command)),
                None => (
                    Outcome::Unverified,
                    "files changed, and there is no check to run. Name one with --check".into(),
                ),
            },
        }
    }

    /// `earlier` are the refusals of the run itself. Only those that the operator can act on are given in full.
    pub fn text(&self, earlier: &[Refusal]) -> String {
        let mut lines: Vec<String> =
            self.notices.iter().map(|notice| format!("coldframe: {notice}")).collect();
        lines.extend(earlier.iter().take(REFUSALS_SHOWN).map(|refusal| match refusal.next().reader() {
            Reader::Operator => refusal.to_string(),
            Reader::Agent => format!("{} {}", refusal.token(), refusal.subject()),
        }));
        if earlier.len() > REFUSALS_SHOWN {
            lines.push(format!("and {} more: coldframe show {}", earlier.len() - REFUSALS_SHOWN, self.id));
        }
        lines.extend(
            self.verification.iter().flatten().flat_map(|seen| &seen.refusals).map(Refusal::to_string),
        );
        lines.extend(self.diffstat.iter().map(|stat| stat.trim_end().into()));
        let decision = if self.in_worktree { "apply" } else { "undo" };
        let (outcome, why) = self.verdict();
        lines.push(format!("coldframe: {outcome}: {why}"));
        lines.extend(
            self.diffstat
                .iter()
                .map(|_| format!("next: coldframe diff {0}, or coldframe {decision} {0}", self.id)),
        );
        lines.join("\n")
    }
}
