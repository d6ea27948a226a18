//! Runs a command on the caller's standard streams and terminal, as if there were no jail between them.

mod streams;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::ExitStatus;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, getpid, kill_process};

use self::streams::Streams;
use self::terminal::Terminal;
use crate::sys::CaughtSignals;
use crate::{Jail, Process};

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
        let mut terminal = Terminal::open(self.tree())?;
        let inner_terminal = terminal.as_ref().map(Terminal::inner);
        let (streams, inner) = Streams::connect(self.tree(), inner_terminal)?;
        let descriptors: Vec<_> = inner.iter().map(AsFd::as_fd).chain(inner_terminal).collect();
        let process = self.launch(argv, true, &descriptors)?;
        drop(inner);
        streams.pump_during(|| supervise(&process, &mut signals, &mut terminal))
    }
}

fn supervise(
    process: &Process,
    signals: &mut CaughtSignals,
    terminal: &mut Option<Terminal>,
) -> io::Result<ExitStatus> {
    loop {
        terminal.iter_mut().for_each(Terminal::follow_modes);
        let mut ready = vec![PollFd::new(process, PollFlags::IN), PollFd::new(&*signals.pipe, PollFlags::IN)];
        ready.extend(terminal.iter().flat_map(Terminal::interests));
        retry_on_intr(|| poll(&mut ready, terminal.as_ref().and_then(Terminal::patience)))?;
        let ready: Vec<_> = ready.iter().map(|descriptor| !descriptor.revents().is_empty()).collect();
        terminal.iter_mut().for_each(|terminal| terminal.relay(ready.get(3) == Some(&true)));
        let mut caught = [0];
        if ready[1] && signals.pipe.read(&mut caught).is_ok() {
            match Signal::from_named_raw(caught[0].into()) {
                Some(Signal::WINCH) | None => terminal.iter().for_each(Terminal::copy_size),
                Some(signal) => process.signal(signal)?,
            }
        }
        if ready[0] {
            let status = process.next_change()?;
            terminal.iter_mut().for_each(Terminal::release);
            match status {
                Some(status) => return Ok(status),
                // Stop with the command, so that the user's shell takes over. The SIGCONT is passed on above.
                None => kill_process(getpid(), Signal::STOP)?,
            }
        }
    }
}
