//! The caller's side of a jail.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};

use crate::attach::Terminal;
use crate::error::{During, Step};
use crate::frame::hear;
use crate::observer::{Tree, is_read_only, link_to};
use crate::process::{Launches, Line};
use crate::wire::{Channel, Confined, Privileged};
use crate::{Cover, Error, Kernel, Process, init};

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
    pub(crate) tree: Arc<Tree>,
    pub(crate) shelf: OwnedFd,
    pub(crate) datagram_socket: OwnedFd,
}

/// A live jail. Dropping it, or the caller's death, ends every process inside.
#[derive(Debug)]
pub struct Jail {
    privileged: Line,
    launcher: Arc<Line>,
    launches: Arc<Launches>,
    tree: Arc<Tree>,
    shelf: OwnedFd,
    /// Init made this one for its own use. Handing it on spares the first caller a question and an answer.
    datagram_socket: Mutex<Option<OwnedFd>>,
    /// Present while a command is attached to the user's terminal.
    pub(crate) terminal: Mutex<Option<Terminal>>,
    kernel: Kernel,
    enforcement: OnceLock<Enforcement>,
}

impl Jail {
    pub(crate) fn new(privileged: Channel, launcher: Channel, kernel: Kernel, parts: Parts) -> Self {
        Self {
            privileged: Line::new(privileged),
            launcher: Arc::new(Line::new(launcher)),
            launches: Arc::default(),
            tree: parts.tree,
            shelf: parts.shelf,
            datagram_socket: Mutex::new(Some(parts.datagram_socket)),
            terminal: Mutex::default(),
            kernel,
            enforcement: OnceLock::new(),
        }
    }

    /// Returns the observer's descriptor, if there is one.
    pub(crate) fn wait_until_ready(&self) -> Result<Option<OwnedFd>, Error> {
        let (enforcement, mut descriptors): (Enforcement, _) = hear(&self.launcher.channel)?;
        self.enforcement.get_or_init(|| enforcement);
        enforcement.observed.then(|| descriptors.pop().ok_or(Errno::MFILE).during(Step::Init)).transpose()
    }

    pub fn enforcement(&self) -> Enforcement {
        *self.enforcement.get().expect("the jail is ready")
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
        let command = self.launcher.call(&request, &[&[far_end.as_fd()], streams].concat())?.number;
        Ok(Process { command, changes, launcher: self.launcher.clone(), launches: self.launches.clone() })
    }

    /// Opens a path as a command would, but never in `/proc`, and without waiting on a FIFO.
    pub fn open(&self, path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        let request = Confined::Open { path: path.into(), flags: flags.bits(), mode: mode.bits() };
        self.launcher.call(&request, &[])?.into_descriptor()
    }

    /// The jail's own `/dev/null`, for a command that has no input.
    pub fn null(&self) -> io::Result<OwnedFd> {
        Ok(self.tree.open("/dev/null".as_ref(), OFlags::RDWR)?)
    }

    pub fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        self.launcher.call(&Confined::CreateFolders(path.into()), &[]).map(drop)
    }

    /// The jail's paths and mounts, from outside.
    pub fn tree(&self) -> &Tree {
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
        self.launcher.call(&Confined::IsIdle, &[]).is_ok_and(|answer| answer.number == 1)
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
        let entry = match self.tree.open(cover.path(), OFlags::PATH | OFlags::NOFOLLOW) {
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
