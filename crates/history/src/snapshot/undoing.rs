//! An undo or an apply under way. What it writes is entered in the task's history, so that it can be undone too.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use coldframe_hostfs::nofollow;
use rustix::fs::OFlags;

use super::contents::Contents;
use super::digest::Digest;
use super::keeper::Depth;
use super::merge::{Group, Moves, Plan};
use super::outcome::{Options, Outcome};
use super::recorder::Recorder;
use super::timeline::{Cause, Checkpoint, Timeline};
use super::tree::{Node, State};
use super::writer::{self, Writer};
use super::{Result, Snapshots};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    /// An undo that ends here leaves no trace.
    Nothing,
    WroteInGit,
    WroteFiles,
}

pub(super) struct Undoing<'a> {
    pub store: &'a Snapshots,
    pub options: Options,
    recorder: &'a mut Recorder,
    timeline: &'a mut Timeline,
    /// The workspace beforehand.
    first: Checkpoint,
    progress: Progress,
}

impl<'a> Undoing<'a> {
    pub fn run<T>(
        store: &'a Snapshots,
        recorder: &'a mut Recorder,
        timeline: &'a mut Timeline,
        first: Checkpoint,
        options: Options,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut undoing = Self { store, options, recorder, timeline, first, progress: Progress::Nothing };
        let result = work(&mut undoing);
        let Self { recorder, timeline, progress, .. } = undoing;
        match progress {
            Progress::Nothing => {}
            Progress::WroteInGit => _ = recorder.close_at(store, timeline, first.snapshot)?,
            Progress::WroteFiles => _ = recorder.close(store, timeline)?,
        }
        result
    }

    /// Makes `moves`, unless one that `must_merge` conflicts. What is there now is known from the snapshot `tree`,
    /// but for the paths to `look_at`.
    pub fn carry_out(
        &mut self,
        moves: &Moves,
        groups: &[Group],
        tree: Option<Digest>,
        look_at: &BTreeSet<PathBuf>,
        must_merge: impl Fn(&Path) -> bool,
    ) -> Result<Outcome> {
        let (store, now) = (self.store, self.now(tree, look_at)?);
        let mut plan =
            store.objects.write(|| Plan::new(self.contents(), now, moves, groups, self.options.force))?;
        let Outcome { conflicts, skipped, .. } = &mut plan.outcome;
        skipped.extend(conflicts.extract_if(.., |(path, _)| !must_merge(path)));
        let is_needed = plan.paths().next().is_some() || self.first.cause != Cause::Undo;
        if is_needed && plan.outcome.conflicts.is_empty() && !self.options.dry_run {
            if self.progress == Progress::Nothing {
                self.recorder.start_period(store, self.timeline, self.first)?;
            }
            self.progress =
                self.progress.max(if tree.is_some() { Progress::WroteFiles } else { Progress::WroteInGit });
            for path in plan.paths().filter(|path| look_at.contains(*path)) {
                self.timeline.keeper.note(store, path, Depth::Content);
            }
            plan.write(Writer { contents: self.contents(), root: store.root()?.as_fd() })?;
        }
        Ok(plan.outcome)
    }

    fn now(&mut self, tree: Option<Digest>, look_at: &BTreeSet<PathBuf>) -> Result<BTreeMap<PathBuf, Node>> {
        let all = tree.map(|tree| self.store.objects.differences(None, tree)).transpose()?;
        let mut now: BTreeMap<_, _> =
            all.into_iter().flatten().filter_map(|it| Some((it.path, it.after?))).collect();
        let (root, mut looked_at) = (self.store.root()?, BTreeSet::new());
        for path in look_at {
            for place in path.ancestors().take_while(|&it| it.file_name().is_some() && looked_at.insert(it)) {
                match self.look(place) {
                    Some(node) => now.insert(place.into(), node),
                    None => now.remove(place),
                };
            }
            // What a folder holds keeps a file from taking its place.
            let names = writer::open(&root, path, OFlags::DIRECTORY).and_then(nofollow::entries);
            for (name, _) in names.into_iter().flatten() {
                now.entry(path.join(name)).or_insert(Node::Ignored);
            }
        }
        Ok(now)
    }

    /// What is at `path` now. It is saved, if there is room.
    pub fn look(&mut self, path: &Path) -> State {
        self.timeline.keeper.look(self.store, path, Depth::Content)
    }

    pub fn contents(&self) -> Contents<'_> {
        self.timeline.keeper.contents(&self.store.objects)
    }
}
