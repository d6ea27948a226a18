//! The caller's side of a jail.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};

use crate::attach::Terminal;
use crate::observer::{Tree, is_read_only, link_to};
use crate::process::{Launches, Line};
use crate::wire::{Answer, Channel, Confined, Privileged};
use crate::{Cover, Error, Kernel, Process, init, standby};

/// How a running jail holds its bounds, and whether it can explain refusals.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Enforcement {
    pub processes: Limiter,
    pub memory: Limiter,
    /// False under a supervisor that already has a seccomp listener: the floor holds, but no [`crate::Watcher`] is
    /// called.
    pub observed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limiter {
    Cgroup,
    ResourceLimit,
    /// Init measures five times a second, and kills what is over.
    Watchdog,
    Nothing,
}

/// What init hands over shortly before it is ready.
pub(crate) struct Parts {
    pub(crate) privileged: Arc<Line>,
    pub(crate) launcher: Arc<Line>,
    pub(crate) tree: Arc<Tree>,
    pub(crate) shelf: OwnedFd,
    pub(crate) datagram_socket: OwnedFd,
}

type AwaitReady = Box<dyn FnOnce() -> Result<Enforcement, Error> + Send>;

/// A live jail. Dropping it, or the caller's death, ends every process inside.
#[derive(Debug)]
pub struct Jail {
    privileged: Arc<Line>,
    launcher: Arc<Line>,
    pub(crate) launches: Arc<Launches>,
    /// Its `/dev` is whole from the start. For any other path, use [`Self::tree`].
    pub(crate) tree: Arc<Tree>,
    shelf: OwnedFd,
    /// Init made this one for its own use. Handing it on spares the first caller a question and an answer.
    datagram_socket: Mutex<Option<OwnedFd>>,
    /// Present while a command is attached to the user's terminal.
    pub(crate) terminal: Mutex<Option<Terminal>>,
    kernel: Kernel,
    ready: LazyLock<Result<Enforcement, Error>, AwaitReady>,
}

impl Jail {
    pub(crate) fn new(parts: Parts, kernel: Kernel, await_ready: AwaitReady) -> Self {
        Self {
            privileged: parts.privileged,
            launcher: parts.launcher,
            launches: Arc::default(),
            tree: parts.tree,
            shelf: parts.shelf,
            datagram_socket: Mutex::new(Some(parts.datagram_socket)),
            terminal: Mutex::default(),
            kernel,
            ready: LazyLock::new(await_ready),
        }
    }

    /// Waits until the floor is whole, or init has given up.
    pub fn wait_until_ready(&self) -> Result<Enforcement, Error> {
        self.ready.clone()
    }

    /// Starts a command in a session of its own. The streams must not be files on the host, whose modes the
    /// command could change through them: use pipes, or files from [`Self::open`].
    pub fn spawn(&self, argv: &[OsString], streams: [BorrowedFd; 3]) -> io::Result<Process> {
        self.launch(argv, false, &streams)
    }

    pub(crate) fn launch(
        &self,
        argv: &[OsString],
        attached: bool,
        streams: &[BorrowedFd],
    ) -> io::Result<Process> {
        let (changes, far_end) = Channel::pair()?;
        let request = Confined::Spawn { argv: argv.to_vec(), attached };
        self.launches.note_request();
        let command = self.ask_launcher(&request, &[&[far_end.as_fd()], streams].concat())?.number;
        Ok(Process { command, changes, launcher: self.launcher.clone(), launches: self.launches.clone() })
    }

    /// The request goes first, so that a launcher that is still getting ready finds it waiting.
    fn ask_launcher(&self, request: &Confined, descriptors: &[BorrowedFd]) -> io::Result<Answer> {
        self.launcher
            .call_after(request, descriptors, || self.wait_until_ready().map(drop).map_err(io::Error::other))
    }

    /// For a request that the launcher cannot finish without the observer.
    fn ask_observed(&self, request: &Confined) -> io::Result<Answer> {
        standby::post_watch()?;
        self.ask_launcher(request, &[])
    }

    /// Opens a path as a command would, but never in `/proc`, and without waiting on a FIFO.
    pub fn open(&self, path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        let request = Confined::Open { path: path.into(), flags: flags.bits(), mode: mode.bits() };
        self.ask_observed(&request)?.into_descriptor()
    }

    /// The jail's own `/dev/null`, for a command that has no input.
    pub fn null(&self) -> io::Result<OwnedFd> {
        Ok(self.tree.open("/dev/null".as_ref(), OFlags::RDWR)?)
    }

    pub fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        self.ask_observed(&Confined::CreateFolders(path.into())).map(drop)
    }

    /// The jail's paths and mounts, from outside.
    pub fn tree(&self) -> &Tree {
        LazyLock::force(&self.ready);
        &self.tree
    }

    /// A writable way to [`crate::Plan::shelf`], for this process only.
    pub fn shelf(&self) -> PathBuf {
        link_to(&self.shelf)
    }

    /// An unbound socket in the jail's network.
    pub fn socket(&self, family: AddressFamily, kind: SocketType) -> io::Result<OwnedFd> {
        let is_wanted = |_: &mut OwnedFd| (family, kind) == (AddressFamily::INET, SocketType::DGRAM);
        if let Some(socket) =
            self.datagram_socket.lock().unwrap_or_else(PoisonError::into_inner).take_if(is_wanted)
        {
            return Ok(socket);
        }
        self.privileged
            .call(&Privileged::Socket { family: family.as_raw(), kind: kind.as_raw() }, &[])?
            .into_descriptor()
    }

    /// Whether nothing at all is running inside.
    pub fn is_idle(&self) -> bool {
        self.ask_launcher(&Confined::IsIdle, &[]).is_ok_and(|answer| answer.number == 1)
    }

    /// Adds whichever of `covers` are not in place. The kernel drops a cover when the host replaces the file
    /// beneath it, so call this before each command.
    pub fn cover(&self, mut covers: Vec<Cover>) -> io::Result<()> {
        covers.extend(self.kernel.reachable_sockets().into_iter().map(Cover::Hidden));
        covers.retain(|cover| self.lacks(cover));
        if covers.is_empty() {
            return Ok(());
        }
        let pins = pins(&covers);
        self.privileged.call(&Privileged::Cover(covers), &[])?;
        pins.iter().for_each(|path| self.tree.note_pinned(path));
        Ok(())
    }

    fn lacks(&self, cover: &Cover) -> bool {
        let entry = match self.tree().open(cover.path(), OFlags::PATH | OFlags::NOFOLLOW) {
            Ok(entry) => entry,
            Err(errno) => return !init::is_absence(errno),
        };
        match cover {
            Cover::Pinned(_) => !self.tree.is_fixed(&entry),
            Cover::ReadOnly(_) => !is_read_only(&entry),
            Cover::Hidden(_) => !self.tree.is_cover(&entry),
            Cover::Masked { path, content, .. } => self.tree.read_mask(path).as_ref() != Some(content),
        }
    }

    /// Ends every process inside and waits for that, but not for the kernel to take the namespaces apart.
    pub fn close(&self) {
        self.privileged.channel.hang_up();
        self.launcher.channel.hang_up();
        if !self.launches.left_nothing() {
            self.launcher.wait_for_hang_up();
        }
    }

    /// After [`Self::close`], waits until init has done with the folders that hold copy-on-write changes.
    pub fn wait_until_tidy(&self) {
        self.privileged.wait_for_hang_up();
    }
}

pub(crate) fn pins(covers: &[Cover]) -> Vec<PathBuf> {
    covers.iter().filter(|cover| matches!(cover, Cover::Pinned(_))).map(|pin| pin.path().into()).collect()
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.close();
        self.wait_until_tidy();
    }
}
