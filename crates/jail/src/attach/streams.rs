//! The caller's standard streams, made safe to hand to a command.
//!
//! A descriptor keeps the host's writable mount, so a command could `chmod` the file behind it, or open it
//! again through `/proc/self/fd`. Only pipes and connected Unix sockets go in as they are; the rest is copied
//! through a pipe.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::thread::{self, Scope, ScopedJoinHandle};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, SeekFrom, Stat, fcntl_setfl, fstat, fstatfs, makedev, seek};
use rustix::io::{Errno, ioctl_fionread, read, retry_on_intr, write};
use rustix::net::{AddressFamily, SocketType, getpeername, sockopt};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;

use crate::Tree;

const PIPEFS_MAGIC: i64 = 0x5049_5045;
const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Streams {
    /// Both ends of the pipe that carries standard input.
    input: Option<(PipeReader, PipeWriter)>,
    outputs: Vec<(PipeReader, BorrowedFd<'static>)>,
}

impl Streams {
    /// Also returns the three descriptors for the command.
    pub(super) fn connect(tree: &Tree, terminal: Option<BorrowedFd>) -> io::Result<(Self, Vec<OwnedFd>)> {
        let (mut streams, mut inner) = (Self::default(), Vec::<OwnedFd>::new());
        for (number, stream) in [stdin(), stdout(), stderr()].into_iter().enumerate() {
            let found = fstat(stream)?;
            let is_null =
                FileType::from_raw_mode(found.st_mode).is_char_device() && found.st_rdev == makedev(1, 3);
            inner.push(match terminal {
                Some(terminal) if isatty(stream) => terminal.try_clone_to_owned()?,
                _ if is_null => tree.null()?,
                _ if is_safe_to_pass(stream) => stream.try_clone_to_owned()?,
                _ if number == 0 => streams.input.insert(io::pipe()?).0.try_clone()?.into(),
                // `2>&1`: one pipe keeps the two in order.
                _ if number == 2 && is_same_file(&found, &fstat(stdout())?) => inner[1].try_clone()?,
                _ => {
                    let (reader, writer) = io::pipe()?;
                    streams.outputs.push((reader, stream));
                    writer.into()
                }
            });
        }
        Ok((streams, inner))
    }

    /// Copies while `command` runs, and then what it had written by the time it ended.
    pub(super) fn pump_during<T>(self, command: impl FnOnce(&mut Pump) -> io::Result<T>) -> io::Result<T> {
        let (ended, running) = io::pipe()?;
        let (unread, input) = self.input.unzip();
        let result = thread::scope(|scope| {
            let ended = &ended;
            let feeder = input.map(|pipe| scope.spawn(move || feed(&pipe, ended)));
            let mut pump = Pump { scope, ended, silent: self.outputs, copiers: Vec::new() };
            let result = command(&mut pump);
            drop(running);
            pump.start_copiers();
            let copied = pump.copiers.into_iter().try_for_each(|copier| copier.join().unwrap_or(Ok(())));
            // Leave a file where the command stopped reading, for whoever reads it next.
            if let Some((unsent, pipe)) = feeder.and_then(|feeder| feeder.join().ok()).zip(unread) {
                let _ = seek(stdin(), SeekFrom::Current(-((unsent as u64 + ioctl_fionread(pipe)?) as i64)));
            }
            copied.and(result)
        })?;
        Ok(result)
    }
}

/// Gives each output a thread to copy it, once there is something to copy.
pub(super) struct Pump<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    ended: &'env PipeReader,
    silent: Vec<(PipeReader, BorrowedFd<'static>)>,
    copiers: Vec<ScopedJoinHandle<'scope, io::Result<()>>>,
}

impl Pump<'_, '_> {
    /// What to wait for before the next [`Self::start_copiers`].
    pub(super) fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.silent.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN))
    }

    pub(super) fn start_copiers(&mut self) {
        let ended = self.ended;
        for (pipe, stream) in std::mem::take(&mut self.silent) {
            let mut ready = [PollFd::new(&pipe, PollFlags::IN)];
            let _ = retry_on_intr(|| poll(&mut ready, Some(&Timespec::default())));
            match ready[0].revents() {
                events if events.is_empty() => self.silent.push((pipe, stream)),
                PollFlags::HUP => {}
                _ => self.copiers.push(self.scope.spawn(move || copy_out(&pipe, stream, ended))),
            }
        }
    }
}

fn is_safe_to_pass(stream: BorrowedFd) -> bool {
    let is_pipe = fstatfs(stream).is_ok_and(|system| system.f_type == PIPEFS_MAGIC);
    is_pipe
        || sockopt::socket_domain(stream) == Ok(AddressFamily::UNIX)
            && sockopt::socket_type(stream) == Ok(SocketType::STREAM)
            && getpeername(stream).is_ok()
}

fn is_same_file(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

/// Returns how many bytes it took from standard input and did not pass on.
fn feed(pipe: &PipeWriter, ended: &PipeReader) -> usize {
    let _ = fcntl_setfl(pipe, OFlags::NONBLOCK);
    let mut buffer = vec![0; CHUNK];
    while wait(PollFd::from_borrowed_fd(stdin(), PollFlags::IN), ended) {
        let Ok(length @ 1..) = read(stdin(), &mut buffer) else { break };
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            if !wait(PollFd::new(pipe, PollFlags::OUT), ended) {
                return rest.len();
            }
            rest = &rest[write(pipe, rest).unwrap_or(0)..];
        }
    }
    0
}

fn copy_out(pipe: &PipeReader, stream: BorrowedFd, ended: &PipeReader) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    let mut copy = || -> Result<usize, Errno> {
        let length = read(pipe, &mut buffer)?;
        write_all(stream, &buffer[..length]).map(|()| length)
    };
    let mut copy_all = || {
        while wait(PollFd::new(pipe, PollFlags::IN), ended) && copy()? > 0 {}
        // A process left in the background may write for ever.
        let mut left = ioctl_fionread(pipe)? as usize;
        while left > 0 {
            left = left.saturating_sub(copy()?.max(1));
        }
        Ok(())
    };
    match copy_all() {
        // The command learns of it as it would outside, from its own closed pipe.
        Err(Errno::PIPE) => Ok(()),
        result => {
            result.map_err(|errno| io::Error::other(format!("cannot write the command's output: {errno}")))
        }
    }
}

/// Waits for room if the caller's descriptor happens to be non-blocking.
pub(super) fn write_all(stream: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match write(stream, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None)),
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

/// False once the command has ended.
fn wait(descriptor: PollFd, ended: &PipeReader) -> bool {
    let mut ready = [descriptor, PollFd::new(ended, PollFlags::IN)];
    retry_on_intr(|| poll(&mut ready, None)).is_ok() && ready[1].revents().is_empty()
}
