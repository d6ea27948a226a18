//! The rules by which a receipt of version 1 was issued, and so is judged: exit statuses alone, and no trials.

use coldframe_broker::session::Shell;
use coldframe_history::snapshot::TreeId;
use coldframe_protocol::evidence::{Claim, Purpose, Run};

use crate::change::{Change, Edit};
use crate::memory::check_timeout;
use crate::oracle::{self, Oracles};
use crate::role::Rules;
use crate::run::status;
use crate::{Error, Witness, findings};

/// Empty if the receipt holds.
pub(super) fn objections(
    witness: &mut Witness,
    claim: &Claim,
    changes: &[Change],
    tree: TreeId,
) -> Result<Vec<String>, Error> {
    let (oracles, lab) = (Oracles::by(Rules::Version1, claim, changes), witness.lab(claim, tree, 0));
    let (root, files) = (lab.workspace.root(), witness.snapshots.files(tree)?);
    let mut objections: Vec<_> = oracles.weakened().into_iter().map(|weakened| weakened.how).collect();
    let (omissions, _) = findings::review(root, &lab.policy, &claim.forbid, changes)?;
    objections.extend(omissions.iter().map(ToString::to_string));

    let mut originals = oracles.as_at_start(oracles.had_tests(&files));
    originals.extend(oracle::ignored_plugins(root, &files));
    let (red, check) = (claim.red.as_ref().map(|red| &red.command), claim.check.as_ref());
    let runs: [(_, _, Vec<Edit>); 4] = [
        (Purpose::Green, red, Vec::new()),
        (Purpose::Check, check, Vec::new()),
        (Purpose::Oracle, check.filter(|_| !originals.is_empty()), originals),
        (Purpose::WithoutFix, red, oracles.without_fix()),
    ];
    for (purpose, command, edits) in runs {
        let Some(command) = command else { continue };
        let shell =
            Shell { command: command.clone(), timeout: check_timeout(&lab.policy), background: false };
        let ran = lab.open(&edits)?.run(&shell, witness.cancel)?;
        let status = status(&ran.end)?;
        (witness.on_run)(&Run { purpose, command: command.clone(), status, tree: tree.to_string() });
        if status.is_none_or(|status| (status == 0) == (purpose == Purpose::WithoutFix)) {
            objections.push(format!("{}\n`{command}` does not end as it did", ran.output.trim_end()));
        }
    }
    Ok(objections)
}
