//! Keeps hidden paths, masks and protected paths mounted while the host changes the files beneath them.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use coldframe_floor::refusal::Refusal;
use coldframe_jail::{Cover, Jail, Standby};

use super::{Options, View};
use crate::guard::Guard;
use crate::secrets::{Mask, Secrets};
use crate::workspace::Workspace;

/// For this long, what the start found still counts as current.
const HEAD_START: Duration = Duration::from_millis(50);
/// A command that ends sooner never pays for the watches.
const BEFORE_WATCHING: Duration = Duration::from_millis(100);
/// How soon the watching thread notices that its session has gone.
const WATCH_ROUND: Duration = Duration::from_secs(1);

pub(super) struct Covers {
    view: View,
    hidden: Vec<PathBuf>,
    secrets: Arc<Secrets>,
    guard: Option<Arc<Guard>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The content that each writable mask was given.
    editable: BTreeMap<PathBuf, Vec<u8>>,
    remarks: Vec<String>,
    /// When the start armed the guard, until the first piece of work.
    armed_ahead: Option<Instant>,
}

impl Covers {
    pub(super) fn new(
        workspace: &Workspace,
        options: &Options,
        secrets: Arc<Secrets>,
        guard: Option<Arc<Guard>>,
    ) -> Self {
        let own = [workspace.config_dir(), workspace.state_dir()];
        let more = own.into_iter().chain(options.hidden.iter().map(PathBuf::as_path));
        let more = more.map(|path| path.canonicalize().unwrap_or_else(|_| path.into()));
        let hidden = secrets.hidden().iter().map(|hidden| hidden.path.clone()).chain(more).collect();
        Self { view: options.view, hidden, secrets, guard, state: Mutex::default() }
    }

    pub(super) fn initial(&self) -> io::Result<Vec<Cover>> {
        let (mut state, masks) = (self.state(), self.secrets.masks());
        self.guard().map_or(Ok(()), Guard::arm)?;
        state.armed_ahead = Some(Instant::now());
        Ok(self.wanted(&mut state, masks, |_| None))
    }

    pub(super) fn before_work(&self, jail: &Jail) -> io::Result<()> {
        let mut state = self.state();
        let masks = self.secrets.masks();
        // Until something has run, whatever changed is the user's doing.
        let arm = if state.armed_ahead.take().is_some() { Guard::rearm } else { Guard::arm };
        self.guard().map_or(Ok(()), arm)?;
        self.mount(&mut state, masks, jail)
    }

    /// Whether the start has just done what [`Self::before_work`] would. True once at most.
    pub(super) fn take_head_start(&self) -> bool {
        self.state().armed_ahead.take_if(|armed| armed.elapsed() < HEAD_START).is_some()
    }

    /// Accepts the user's changes since the start, if nothing has run. Should that fail, they are quarantined.
    pub(super) fn forgive_if_unused(&self) {
        if self.state().armed_ahead.take().is_some() {
            let _ = self.guard().map(Guard::rearm);
        }
    }

    /// Saves what was written to masks, and takes back unsafe changes.
    pub(super) fn after_work(&self, jail: &Jail) -> Vec<Refusal> {
        self.save_masks(jail);
        self.guard.iter().flat_map(|guard| guard.reconcile(jail.is_idle())).collect()
    }

    pub(super) fn save_masks(&self, jail: &Jail) {
        if self.view != View::Live {
            return;
        }
        let State { editable, remarks, .. } = &mut *self.state();
        editable.retain(|path, given| {
            let Some(edited) = jail.tree().read_mask(path).filter(|now| now != given) else { return true };
            remarks.extend(self.secrets.save(path, &edited).unwrap_or_else(|error| Some(error.to_string())));
            false
        });
    }

    pub(super) fn take_remarks(&self) -> Vec<String> {
        std::mem::take(&mut self.state().remarks)
    }

    /// Covers a file again when the user saves it during a long command.
    pub(super) fn keep_in_place(self: &Arc<Self>, jail: &Arc<Jail>) -> io::Result<Standby> {
        let (covers, jail) = (Arc::downgrade(self), Arc::downgrade(jail));
        let keep = move || -> Option<()> {
            let survey = covers.upgrade()?.secrets.survey();
            // The first round sets the watches up, and then catches up with what came before them.
            survey.wait(Duration::ZERO);
            let mut changed = true;
            loop {
                let (covers, jail) = (covers.upgrade()?, jail.upgrade()?);
                if changed {
                    let mut state = covers.state();
                    // A lasting failure stops the next command.
                    let _ = covers.mount(&mut state, covers.secrets.masks(), &jail);
                }
                drop((covers, jail));
                changed = survey.wait(WATCH_ROUND);
            }
        };
        Standby::after(BEFORE_WATCHING, c"covers", move || _ = keep())
    }

    fn mount(&self, state: &mut State, masks: Vec<Mask>, jail: &Jail) -> io::Result<()> {
        jail.cover(self.wanted(state, masks, |mask| jail.tree().read_mask(&mask.path)))
    }

    fn wanted(
        &self,
        state: &mut State,
        masks: Vec<Mask>,
        shown: impl Fn(&Mask) -> Option<Vec<u8>>,
    ) -> Vec<Cover> {
        let mut covers: Vec<_> = self.hidden.iter().cloned().map(Cover::Hidden).collect();
        if let Some(guard) = &self.guard {
            covers.extend(guard.pinned().into_iter().map(Cover::Pinned));
            covers.extend(guard.read_only().into_iter().map(Cover::ReadOnly));
        }
        let given = std::mem::take(&mut state.editable);
        for mask in masks.into_iter().filter(|mask| !self.hidden.contains(&mask.path)) {
            let is_open = self.guard().is_none_or(|guard| guard.protects(&mask.path).is_none());
            let writable = mask.editable && self.view != View::ReadOnly && is_open;
            // While the real file is as it was, a command's edits stay.
            let edited =
                (writable && given.get(&mask.path) == Some(&mask.content)).then(|| shown(&mask)).flatten();
            if writable {
                state.editable.insert(mask.path.clone(), mask.content.clone());
            }
            if edited.is_none() {
                covers.push(Cover::Masked { path: mask.path, content: mask.content, writable });
            }
        }
        covers
    }

    fn guard(&self) -> Option<&Guard> {
        self.guard.as_deref()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
