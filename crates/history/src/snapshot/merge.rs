//! Carries changes into a workspace that may have moved on. All is decided before anything is written.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::digest::Digest;
use super::outcome::{Action, Obstacle, Outcome};
use super::tree::{Node, State};
use super::writer::Writer;
use super::{Result, text_merge};

/// For each path, the changes to make in order: from the state that each expects to the one that it wants.
#[derive(Debug, Clone)]
pub(super) struct Moves<T = State>(pub BTreeMap<PathBuf, Vec<(T, T)>>);

/// Moves that are made all together or not at all, and are never merged.
pub(super) type Group = Moves;

impl<T> Default for Moves<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: PartialEq> Moves<T> {
    /// Changes that follow on from each other become one, so that a state passed through cannot conflict.
    pub fn push(&mut self, path: PathBuf, expected: T, wanted: T) {
        let moves = self.0.entry(path).or_default();
        match moves.last_mut() {
            Some(last) if last.1 == expected => last.1 = wanted,
            _ => moves.push((expected, wanted)),
        }
    }

    /// Drops the moves that change nothing.
    pub fn tidy(&mut self) {
        self.0.values_mut().for_each(|moves| moves.retain(|(expected, wanted)| expected != wanted));
        self.0.retain(|_, moves| !moves.is_empty());
    }
}

/// What is to be written, and what was there.
pub(super) struct Plan {
    now: BTreeMap<PathBuf, Node>,
    changes: BTreeMap<PathBuf, (State, Action)>,
    pub outcome: Outcome,
}

fn is_folder(state: State) -> bool {
    matches!(state, Some(Node::Folder { .. }))
}

fn is_held(contents: Contents<'_>, state: State) -> bool {
    state
        .is_none_or(|node| !node.is_opaque() && node.content().is_none_or(|digest| contents.contains(digest)))
}

impl Plan {
    /// `now` holds each path of `moves` that exists, and the folders above it. Merged files are put in the store, so
    /// the caller is its writer.
    pub fn new(
        contents: Contents<'_>,
        now: BTreeMap<PathBuf, Node>,
        moves: &Moves,
        groups: &[Group],
        force: bool,
    ) -> Result<Self> {
        let mut plan = Self { now, changes: BTreeMap::new(), outcome: Outcome::default() };
        for (path, moves) in &moves.0 {
            plan.resolve(contents, path, moves, force)?;
        }
        for group in groups {
            plan.resolve_together(contents, group, force)?;
        }
        plan.check_folders(force);
        plan.spare_only_copies(groups.iter().chain([moves]));
        let is_file = |state: State| state.is_some() && !is_folder(state);
        let files = plan
            .changes
            .iter()
            .filter(|(path, (state, _))| is_file(*state) || is_file(plan.now.get(*path).copied()));
        plan.outcome.files = files.map(|(path, (_, action))| (path.clone(), *action)).collect();
        Ok(plan)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes.keys()
    }

    fn resolve(
        &mut self,
        contents: Contents<'_>,
        path: &Path,
        moves: &[(State, State)],
        force: bool,
    ) -> Result<()> {
        let now = self.now.get(path).copied();
        let (mut state, mut action) = (now, Action::Written);
        for &(expected, wanted) in moves.iter().filter(|(expected, wanted)| expected != wanted) {
            match wanted {
                Some(Node::Ignored | Node::Unreadable) if state.is_none() => {
                    self.skip(path, Obstacle::NotKept)
                }
                Some(Node::Ignored | Node::Unreadable | Node::Generated | Node::Special) => {}
                None if state.is_some_and(Node::is_opaque) => {}
                _ if state == expected || state == wanted => state = wanted,
                _ => match Self::merge(contents, expected, state, wanted)? {
                    Some(merged) => (state, action) = (merged, Action::Merged),
                    None if force => state = wanted,
                    None => {
                        self.outcome.conflicts.push((path.into(), Obstacle::Edited));
                        return Ok(());
                    }
                },
            }
        }
        if state != now && self.is_safe(contents, path, [now, state], force) {
            self.changes.insert(path.into(), (state, if state.is_none() { Action::Removed } else { action }));
        }
        Ok(())
    }

    fn resolve_together(&mut self, contents: Contents<'_>, group: &Group, force: bool) -> Result<()> {
        let now = |path: &Path| self.now.get(path).copied();
        let ends: Vec<_> =
            group.0.iter().filter_map(|(path, moves)| Some((path, now(path), moves.last()?.1))).collect();
        let is_changed = group.0.values().flatten().any(|(expected, wanted)| expected != wanted);
        let Some(&(name, ..)) = ends.iter().find(|(_, now, wanted)| is_changed && now != wanted) else {
            return Ok(());
        };
        let is_as_left =
            group.0.iter().all(|(path, moves)| matches!(moves[..], [(expected, _)] if expected == now(path)));
        if !is_as_left && !force {
            self.skip(name, Obstacle::Edited);
        } else if !ends
            .iter()
            .all(|&(_, now, wanted)| now == wanted || is_held(contents, now) && is_held(contents, wanted))
        {
            self.skip(name, Obstacle::NotKept);
        } else {
            ends.into_iter()
                .try_for_each(|(path, now, wanted)| self.resolve(contents, path, &[(now, wanted)], force))?;
        }
        Ok(())
    }

    /// A file that the task moved stays where it is, if it cannot go back to where it was.
    fn spare_only_copies<'a>(&mut self, all: impl Iterator<Item = &'a Moves>) {
        let wanted: Vec<_> = all
            .flat_map(|moves| &moves.0)
            .filter_map(|(path, moves)| Some((path, moves.last()?.1?.content()?)))
            .collect();
        loop {
            let content =
                |state: State| state.and_then(Node::content).filter(|&digest| digest != Digest::of(&[]));
            let is_stranded = |&&(path, digest): &&(&PathBuf, Digest)| {
                !self.changes.contains_key(path) && content(self.after(path)) != Some(digest)
            };
            let stranded: HashSet<_> = wanted.iter().filter(is_stranded).map(|(_, digest)| *digest).collect();
            let is_copy = |path: &&PathBuf| {
                let now = content(self.now.get(*path).copied());
                now != content(self.after(path)) && now.is_some_and(|digest| stranded.contains(&digest))
            };
            let copies: Vec<_> = self.changes.keys().filter(is_copy).cloned().collect();
            if copies.is_empty() {
                return;
            }
            for path in copies {
                self.changes.remove(&path);
                self.skip(&path, Obstacle::OnlyCopy);
            }
        }
    }

    /// The change from `base` to `wanted`, made to `ours`. `None` is a conflict.
    fn merge(contents: Contents<'_>, base: State, ours: State, wanted: State) -> Result<Option<State>> {
        let (base_mode, base_digest) = match base {
            Some(Node::File { mode, digest }) => (Some(mode), Some(digest)),
            _ => (None, None),
        };
        let (
            Some(Node::File { mode, digest }),
            Some(Node::File { mode: wanted_mode, digest: wanted_digest }),
        ) = (ours, wanted)
        else {
            // A folder's mode is not worth a conflict, and neither is the mode of a file that is to go.
            let only_mode = is_folder(wanted) && (is_folder(ours) || is_folder(base));
            let same_thing = is_folder(base) && is_folder(ours)
                || base_digest.is_some() && base_digest == ours.and_then(Node::content);
            return Ok(only_mode.then_some(ours).or(same_thing.then_some(wanted)));
        };
        let digest = match base_digest {
            _ if digest == wanted_digest => Some(digest),
            Some(base) if base == digest => Some(wanted_digest),
            Some(base) if base == wanted_digest => Some(digest),
            Some(base) => Self::merge_text(contents, [base, digest, wanted_digest])?,
            None => None,
        };
        let mode = if base_mode == Some(mode) { wanted_mode } else { mode };
        Ok(digest.map(|digest| Some(Node::File { mode, digest })))
    }

    fn merge_text(contents: Contents<'_>, versions: [Digest; 3]) -> Result<Option<Digest>> {
        if !versions.iter().all(|&digest| contents.contains(digest)) {
            return Ok(None);
        }
        let [base, ours, wanted] = versions.map(|digest| contents.read(digest));
        let [Some(base), Some(ours), Some(wanted)] = [base?, ours?, wanted?] else { return Ok(None) };
        text_merge::merge(&base, &ours, &wanted).map(|merged| contents.objects.put(&merged)).transpose()
    }

    /// Whether the store holds both what would be written and what that would replace.
    fn is_safe(&mut self, contents: Contents<'_>, path: &Path, [now, next]: [State; 2], force: bool) -> bool {
        let only_mode =
            now.and_then(Node::content).is_some_and(|digest| Some(digest) == next.and_then(Node::content));
        match (is_held(contents, now), is_held(contents, next)) {
            (true, true) => return true,
            _ if only_mode => return true,
            (_, false) => self.skip(path, Obstacle::NotKept),
            _ if next.is_none() => self.skip(path, Obstacle::Unsaved),
            _ if force => return true,
            _ => self.outcome.conflicts.push((path.into(), Obstacle::Unsaved)),
        }
        false
    }

    fn skip(&mut self, path: &Path, why: Obstacle) {
        self.outcome.skipped.push((path.into(), why));
    }

    fn after(&self, path: &Path) -> State {
        self.changes.get(path).map_or_else(|| self.now.get(path).copied(), |(state, _)| *state)
    }

    /// A file cannot be written beneath something that is no folder, nor over a folder that still holds something.
    fn check_folders(&mut self, force: bool) {
        for path in self.changes.keys().cloned().collect::<Vec<_>>() {
            let Some(node) = self.after(&path) else { continue };
            let has_no_way = path
                .ancestors()
                .skip(1)
                .any(|above| self.after(above).is_some_and(|above| above.folder().is_none()));
            let mut inside =
                self.now.range(path.clone()..).skip(1).take_while(|(inner, _)| inner.starts_with(&path));
            let is_taken = node.folder().is_none()
                && inside.any(|(inner, _)| self.after(inner).is_some() && !inner.ends_with("__pycache__"));
            if has_no_way || is_taken {
                self.changes.remove(&path);
                let list = if force { &mut self.outcome.skipped } else { &mut self.outcome.conflicts };
                list.push((path, Obstacle::InTheWay));
            }
        }
    }

    pub fn write(&self, writer: Writer<'_>) -> Result<()> {
        for (path, (state, _)) in self.changes.iter().rev() {
            if state.is_none() || is_folder(self.now.get(path).copied()) && !is_folder(*state) {
                writer.remove(path)?;
            }
        }
        for (path, (state, _)) in &self.changes {
            match (self.now.get(path), *state) {
                (Some(Node::File { digest: now, .. }), Some(Node::File { mode, digest }))
                    if *now == digest =>
                {
                    writer.set_mode(path, mode)?;
                }
                (_, Some(node)) => writer.put(path, node)?,
                (_, None) => {}
            }
        }
        Ok(())
    }
}
