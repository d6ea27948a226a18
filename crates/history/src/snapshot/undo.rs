//! Takes a task's changes back, or brings them over from its worktree.
//!
//! Both are entered in the task's history like its own work, so both can be undone, also after a kill.

use std::os::fd::AsFd;

use super::digest::TreeId;
use super::merge::{Moves, Obstacle, Options, Outcome, Plan};
use super::recorder::Recorder;
use super::timeline::{Cause, Checkpoint, Snapshot, Timeline, Track};
use super::tree::Node;
use super::writer::Writer;
use super::{Result, SnapshotError, Snapshots, repository};
use crate::tasks::TaskDir;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The workspace as it was after this step. Step 0 is the start.
    Step(u32),
    /// The workspace as it was before the last undo.
    BeforeLastUndo,
}

impl Target {
    /// The period of history to take back.
    fn period(self, checkpoints: &[Checkpoint]) -> Result<&[Checkpoint]> {
        let step = |checkpoint: &Checkpoint| {
            if let Cause::Step(number) = checkpoint.cause { Some(number) } else { None }
        };
        match self {
            Self::Step(wanted) => {
                let last = checkpoints.iter().filter_map(step).max().unwrap_or(0);
                let from = checkpoints
                    .iter()
                    .rposition(|checkpoint| step(checkpoint).is_some_and(|number| number <= wanted));
                (wanted <= last)
                    .then(|| &checkpoints[from.unwrap_or(0)..])
                    .ok_or(SnapshotError::NoSuchStep { wanted, last })
            }
            Self::BeforeLastUndo => {
                let from = checkpoints.iter().rposition(|checkpoint| checkpoint.cause == Cause::Undo);
                from.and_then(|from| checkpoints.get(from..from + 2)).ok_or(SnapshotError::NothingUndone)
            }
        }
    }
}

impl Snapshots {
    /// Takes back what the task did here, and keeps what anyone else did. The caller holds both locks.
    pub fn undo(&self, task: &TaskDir, target: Target, options: Options) -> Result<Outcome> {
        self.undo_on(Track::Work, task, target, options)
    }

    /// Takes back what [`Self::apply`] did here.
    pub fn undo_applied(&self, task: &TaskDir, target: Target, options: Options) -> Result<Outcome> {
        self.undo_on(Track::Applied, task, target, options)
    }

    /// The tree as it is now, by the ignore rules that the task began with.
    pub fn take_as(&self, task: &TaskDir) -> Result<TreeId> {
        Ok(self.look_as(task)?.1.tree)
    }

    /// Brings into this workspace all that has changed in the task's `worktree`, but for its local files.
    pub fn apply(&self, task: &TaskDir, worktree: &Self, options: Options) -> Result<Outcome> {
        let (start, end) = worktree.look_as(task)?;
        let mut moves = Moves::default();
        for found in self.objects.differences(Some(start.exact), end.exact)? {
            if !found.local && !found.after.is_some_and(Node::is_opaque) {
                moves.push(found.path, found.before, found.after);
            }
        }
        self.recording(|recorder| {
            let mut timeline = Timeline::open(task, Track::Applied)?;
            let (cause, now) = recorder.enter(self, &mut timeline)?;
            self.carry_out(recorder, &mut timeline, Checkpoint { cause, snapshot: now }, &moves, options)
        })
    }

    /// The task's first snapshot, and one taken now.
    fn look_as(&self, task: &TaskDir) -> Result<(Snapshot, Snapshot)> {
        let checkpoints = Track::Work.read(task)?;
        self.recording(|recorder| {
            recorder.start_from(self, &checkpoints)?;
            Ok((checkpoints[0].snapshot, recorder.take(self)?))
        })
    }

    fn undo_on(&self, track: Track, task: &TaskDir, target: Target, options: Options) -> Result<Outcome> {
        let root = self.root()?;
        let writer = Writer { objects: &self.objects, root: root.as_fd() };
        self.recording(|recorder| {
            let mut timeline = Timeline::open(task, track)?;
            let was_killed = timeline.cut_short().is_some();
            let mut now = recorder.reopen(self, &mut timeline)?;
            let left = timeline.checkpoints.last().filter(|_| was_killed).map_or(now, |last| last.snapshot);
            let later = self.changes(left.tree, now.tree)?;
            let moves = self.reversal(target.period(&timeline.checkpoints)?)?;
            if !options.dry_run && unlock(writer, &moves) {
                now = recorder.take(self)?;
            }
            let before = Checkpoint { cause: Cause::Undo, snapshot: now };
            let mut outcome = self.carry_out(recorder, &mut timeline, before, &moves, options)?;
            outcome.skipped.extend(later.into_iter().map(|change| (change.path, Obstacle::Later)));
            if let (Cause::Start { repositories, .. }, []) =
                (timeline.checkpoints[0].cause, &outcome.conflicts[..])
            {
                for (path, listing) in repository::missing(writer, repositories)? {
                    if !options.dry_run {
                        repository::restore(writer, &path, listing)?;
                    }
                    outcome.repositories.push(path);
                }
            }
            Ok(outcome)
        })
    }

    /// The task's own changes in `period`, backwards.
    fn reversal(&self, period: &[Checkpoint]) -> Result<Moves> {
        let mut moves = Moves::default();
        for [earlier, later] in period.array_windows().rev().filter(|[_, later]| !later.follows_a_pause()) {
            for found in self.objects.differences(Some(earlier.snapshot.exact), later.snapshot.exact)? {
                moves.push(found.path, found.after, found.before);
            }
        }
        Ok(moves)
    }

    fn carry_out(
        &self,
        recorder: &mut Recorder,
        timeline: &mut Timeline,
        before: Checkpoint,
        moves: &Moves,
        options: Options,
    ) -> Result<Outcome> {
        let plan =
            self.objects.write(|| Plan::new(&self.objects, before.snapshot.exact, moves, options.force))?;
        let is_needed = !plan.is_empty() || before.cause != Cause::Undo;
        if is_needed && plan.outcome.conflicts.is_empty() && !options.dry_run {
            recorder.start_period(self, timeline, before)?;
            let written = plan.write(Writer { objects: &self.objects, root: self.root()?.as_fd() });
            recorder.close(self, timeline)?;
            written?;
        }
        Ok(plan.outcome)
    }
}

/// Gives back their modes to the files and folders that the task made unreadable, so that they can be compared.
fn unlock(writer: Writer<'_>, moves: &Moves) -> bool {
    let mut unlocked = false;
    for (path, moves) in &moves.0 {
        if let Some(&(Some(Node::Unreadable), Some(Node::File { mode, .. } | Node::Folder { mode, .. }))) =
            moves.first()
        {
            unlocked |= writer.set_mode(path, mode).is_ok();
        }
    }
    unlocked
}
