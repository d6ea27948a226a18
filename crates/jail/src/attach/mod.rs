//! Runs a command on the caller's standard streams and terminal, as if there were no jail between them.

mod streams;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::sync::{MutexGuard, PoisonError};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, getpid, kill_process};

use self::streams::{Pump, Streams};
use self::terminal::Interests;
pub(crate) use self::terminal::Terminal;
use crate::sys::CaughtSignals;
use crate::{Jail, Process, standby};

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

impl Jail {
    /// Runs a command with the caller's standard streams, terminal and signals, and waits for it.
    pub fn attach(&self, argv: &[OsString]) -> io::Result<ExitStatus> {
        let mut signals = CaughtSignals::new(&CAUGHT)?;
        let terminal = Terminal::open(&self.tree)?;
        if terminal.is_some() {
            // Relaying to a stopped screen would hold up the watch.
            standby::post_watch()?;
        }
        let inner_terminal = terminal.as_ref().map(Terminal::inner).transpose()?;
        let (streams, mut inner) = Streams::connect(&self.tree, inner_terminal.as_ref().map(AsFd::as_fd))?;
        inner.extend(inner_terminal);
        let process = self.launch(argv, true, &inner.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
        drop(inner);
        *self.terminal() = terminal;
        let status = streams.pump_during(|pump| {
            let status = self.supervise(&process, &mut signals, pump);
            // What the command left running goes on while a slow reader takes the last of the output.
            if self.launches.left_nothing() { status } else { standby::post_watch().and(status) }
        });
        *self.terminal() = None;
        status
    }

    /// Takes the user's terminal back from an attached command while `dialogue` runs.
    pub fn with_terminal<T>(&self, dialogue: impl FnOnce() -> T) -> T {
        self.terminal().iter_mut().for_each(|terminal| terminal.set_lent(true));
        let answer = dialogue();
        self.terminal().iter_mut().for_each(|terminal| terminal.set_lent(false));
        answer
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
        let watch = standby::own_watch();
        loop {
            let interests = self.terminal().as_mut().map(|terminal| {
                terminal.follow_modes();
                terminal.relay();
                terminal.interests()
            });
            let mut ready =
                vec![PollFd::new(process, PollFlags::IN), PollFd::new(&*signals.pipe, PollFlags::IN)];
            ready.extend(watch.iter().map(|events| PollFd::new(events, PollFlags::IN)));
            ready.extend(interests.iter().flat_map(Interests::descriptors).chain(pump.interests()));
            retry_on_intr(|| {
                poll(&mut ready, interests.as_ref().and_then(|wanted| wanted.patience.as_ref()))
            })?;
            let [has_changed, is_signalled] = [0, 1].map(|index| !ready[index].revents().is_empty());
            if let Some(events) = watch.as_ref().filter(|_| !ready[2].revents().is_empty()) {
                standby::start_due(events, Some(&Timespec::default()));
            }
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
