//! Runs a command on the caller's standard streams and terminal, as if there were no jail between them.

mod streams;
mod terminal;

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, getpid, kill_process};

use self::streams::{Pump, Streams};
use self::terminal::{Interests, Terminal};
use crate::sys::CaughtSignals;
use crate::{Process, Tree};

const CAUGHT: [Signal; 9] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::TSTP,
    Signal::CONT,
    Signal::WINCH,
];

/// The user's terminal, while a command is attached to it.
#[derive(Debug, Default)]
pub(crate) struct Attachment {
    terminal: Mutex<Option<Terminal>>,
}

impl Attachment {
    /// `launch` starts the command on the three streams that it is given and, if there is a fourth, that terminal.
    pub(crate) fn run(
        &self,
        tree: &Tree,
        launch: impl FnOnce(&[BorrowedFd]) -> io::Result<Process>,
    ) -> io::Result<ExitStatus> {
        let mut signals = CaughtSignals::new(&CAUGHT)?;
        let terminal = Terminal::open(tree)?;
        let inner_terminal = terminal.as_ref().map(Terminal::inner).transpose()?;
        let (streams, mut inner) = Streams::connect(tree, inner_terminal.as_ref().map(AsFd::as_fd))?;
        inner.extend(inner_terminal);
        let process = launch(&inner.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
        drop(inner);
        *self.terminal() = terminal;
        let status = streams.pump_during(|pump| self.supervise(&process, &mut signals, pump));
        *self.terminal() = None;
        status
    }

    pub(crate) fn borrow_terminal(&self, is_borrowed: bool) {
        self.terminal().iter_mut().for_each(|terminal| terminal.set_borrowed(is_borrowed));
    }

    fn terminal(&self) -> MutexGuard<'_, Option<Terminal>> {
        self.terminal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn supervise(
        &self,
        process: &Process,
        signals: &mut CaughtSignals,
        pump: &mut Pump,
    ) -> io::Result<ExitStatus> {
        loop {
            let interests = self.terminal().as_mut().map(|terminal| {
                terminal.follow_modes();
                terminal.relay();
                terminal.interests()
            });
            let mut ready =
                vec![PollFd::new(process, PollFlags::IN), PollFd::new(&*signals.pipe, PollFlags::IN)];
            ready.extend(interests.iter().flat_map(Interests::descriptors).chain(pump.interests()));
            retry_on_intr(|| {
                poll(&mut ready, interests.as_ref().and_then(|wanted| wanted.timeout.as_ref()))
            })?;
            let [has_changed, is_signalled] = [0, 1].map(|index| !ready[index].revents().is_empty());
            pump.start_copiers();
            let mut caught = [0];
            if is_signalled && signals.pipe.read(&mut caught).is_ok() {
                match Signal::from_named_raw(caught[0].into()) {
                    Some(Signal::WINCH) | None => self.terminal().iter().for_each(Terminal::copy_size),
                    Some(signal) => process.signal(signal)?,
                }
            }
            if has_changed {
                let status = process.next_change()?;
                self.terminal().iter_mut().for_each(Terminal::release);
                match status {
                    Some(status) => return Ok(status),
                    // Stop with the command, so that the user's shell takes over. SIGCONT is passed on above.
                    None => kill_process(getpid(), Signal::STOP)?,
                }
            }
        }
    }
}
