//! The caller's side of a jail.

use std::ffi::OsString;
use std::io;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use serde::{Deserialize, Serialize};

use crate::attach::Terminal;
use crate::error::{During, Step};
use crate::init::{self, Identity};
use crate::observer::{Observer, Tree, is_read_only, link_to};
use crate::process::Line;
use crate::wire::{Channel, Confined, Privileged};
use crate::{Cover, Error, Kernel, Plan, Process, Terms, Watcher, sys};

/// How a running jail holds its bounds, and whether it can explain refusals.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Enforcement {
    pub processes: Limiter,
    pub memory: Limiter,
    /// False under a supervisor that already has a seccomp listener: the floor holds, but no [`Watcher`] is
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

/// A live jail. Dropping it, or the caller's death, ends every process inside.
#[derive(Debug)]
pub struct Jail {
    privileged: Line,
    launcher: Arc<Line>,
    tree: Arc<Tree>,
    shelf: OwnedFd,
    /// Present while a command is attached to the user's terminal.
    pub(crate) terminal: Mutex<Option<Terminal>>,
    kernel: Kernel,
    enforcement: Enforcement,
}

/// A jail that init is still building. Nothing can run in it until [`Self::finish`].
#[derive(Debug)]
pub struct Frame {
    privileged: Channel,
    launcher: Channel,
    kernel: Kernel,
    init: Pid,
    /// To the thread that observes the jail and then reaps its init.
    hand_over: SyncSender<Observer>,
}

impl Frame {
    /// Returns at once. It is quickest from a process that has no other thread yet.
    pub fn raise(plan: Plan) -> Result<Self, Error> {
        Self::raise_on(Kernel::running(), plan)
    }

    pub(crate) fn raise_on(kernel: Kernel, plan: Plan) -> Result<Self, Error> {
        let identity = Identity { user: geteuid(), group: getegid() };
        let (privileged, for_init) = Channel::pair().during(Step::Init)?;
        let (launcher, for_launcher) = Channel::pair().during(Step::Init)?;
        let keep = [&for_init, &for_launcher].map(|channel| channel.as_fd().as_raw_fd());
        let run = move || init::run(&plan, kernel, identity, &for_init, &for_launcher);
        let init = sys::fork_init(keep, run).during(Step::Namespaces)?;
        let (hand_over, handed) = sync_channel(1);
        let attend = move || {
            handed.into_iter().take(1).for_each(Observer::run);
            let _ = retry_on_intr(|| waitpid(Some(init), WaitOptions::empty()));
        };
        thread::Builder::new().name("observer".into()).spawn(attend).during(Step::Init)?;
        Ok(Self { privileged, launcher, kernel, init, hand_over })
    }

    pub fn finish(self, mut terms: Terms, watcher: Arc<dyn Watcher>) -> Result<Jail, Error> {
        let Self { privileged, launcher, kernel, init, hand_over } = self;
        terms.covers.extend(kernel.reachable_sockets().into_iter().map(Cover::Hidden));
        // If init has already given up, its reason is waiting on the other channel.
        if privileged.send(&terms, &[]).is_err() {
            privileged.hang_up();
        }
        let (ready, descriptors) = launcher.receive::<Result<Enforcement, Error>>().during(Step::Init)?;
        let enforcement = ready?;
        let mut descriptors = descriptors.into_iter();
        let mut next = || descriptors.next().ok_or(Errno::MFILE).during(Step::Init);
        let (tree, shelf) = (Arc::new(Tree::new(next()?)), next()?);
        pins(&terms.covers).iter().for_each(|path| tree.note_pinned(path));
        if enforcement.observed {
            hand_over
                .send(Observer { listener: next()?, tree: tree.clone(), init, watcher })
                .during(Step::Init)?;
        }
        let (privileged, launcher) = (Line::new(privileged), Arc::new(Line::new(launcher)));
        Ok(Jail { privileged, launcher, tree, shelf, terminal: Mutex::default(), kernel, enforcement })
    }
}

impl Jail {
    pub fn enforcement(&self) -> Enforcement {
        self.enforcement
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
        let command = self.launcher.call(&request, &[&[far_end.as_fd()], streams].concat())?.number;
        Ok(Process { command, changes, launcher: self.launcher.clone() })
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

    /// A writable way to [`Plan::shelf`], for this process only.
    pub fn shelf(&self) -> PathBuf {
        link_to(&self.shelf)
    }

    /// An unbound socket in the jail's network.
    pub fn socket(&self, family: AddressFamily, kind: SocketType) -> io::Result<OwnedFd> {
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
        self.launcher.wait_for_hang_up();
    }
}

fn pins(covers: &[Cover]) -> Vec<PathBuf> {
    covers.iter().filter(|cover| matches!(cover, Cover::Pinned(_))).map(|pin| pin.path().into()).collect()
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.close();
    }
}
