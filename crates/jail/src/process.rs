//! A command that runs in a jail.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::process::Signal;
use serde::Serialize;

use crate::wire::{Answer, Change, Channel, Confined};

/// A channel that threads take turns on.
#[derive(Debug)]
pub(crate) struct SharedChannel {
    pub(crate) channel: Channel,
    turn: Mutex<()>,
}

impl SharedChannel {
    pub(crate) fn new(channel: Channel) -> Self {
        Self { channel, turn: Mutex::default() }
    }

    pub(crate) fn call(&self, request: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<Answer> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.channel.call(request, descriptors)
    }

    pub(crate) fn wait_for_hang_up(&self) {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = self.channel.receive::<()>();
    }
}

/// Counts commands, so that closing a jail that is known to be empty need not wait for init to say so.
#[derive(Debug, Default)]
pub(crate) struct Launches {
    requested: AtomicU32,
    /// How many requests init had received when it last found itself alone.
    alone_after: AtomicU32,
}

impl Launches {
    /// Call it before the request is sent.
    pub(crate) fn note_request(&self) {
        self.requested.fetch_add(1, Ordering::SeqCst);
    }

    pub(crate) fn left_nothing(&self) -> bool {
        self.alone_after.load(Ordering::SeqCst) == self.requested.load(Ordering::SeqCst)
    }
}

/// Dropping it leaves the command running until the jail ends. Its descriptor becomes readable when
/// [`Self::wait`] would return at once.
#[derive(Debug)]
pub struct Process {
    pub(crate) command: u32,
    pub(crate) changes: Channel,
    pub(crate) launcher: Arc<SharedChannel>,
    pub(crate) launches: Arc<Launches>,
}

impl Process {
    /// Waits for the command's first process. Call it once.
    pub fn wait(&self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.next_change()? {
                return Ok(status);
            }
        }
    }

    /// `None` when an attached command has stopped.
    pub(crate) fn next_change(&self) -> io::Result<Option<ExitStatus>> {
        Ok(match self.changes.receive()?.0 {
            Change::Stopped => None,
            Change::Ended { status, alone_after } => {
                self.launches.alone_after.fetch_max(alone_after.unwrap_or_default(), Ordering::SeqCst);
                Some(ExitStatus::from_raw(status))
            }
        })
    }

    /// Signals the command's process group.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.launcher
            .call(&Confined::Signal { command: self.command, signal: signal.as_raw() }, &[])
            .map(drop)
    }

    /// Ends every process that the command started, daemons included.
    pub fn kill(&self) -> io::Result<()> {
        self.launcher.call(&Confined::Kill { command: self.command }, &[]).map(drop)
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.changes.as_fd()
    }
}
