//! Starts a jail. Init builds it in stages, each as soon as the caller has worked out what it needs.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, WaitOptions, getegid, geteuid, pidfd_open, waitpid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cgroup::{Birthplace, Site};
use crate::error::{During, Step};
use crate::handle::{Parts, pins};
use crate::init::{self, Identity, Origin};
use crate::observer::{Observer, Tree};
use crate::process::Line;
use crate::wire::Channel;
use crate::{Cover, Enforcement, Error, Jail, Kernel, Plan, Standby, Terms, Watcher, sys};

static AHEAD: Mutex<Option<Frame>> = Mutex::new(None);

/// A jail that init is still building. Nothing can run in it until [`Self::finish`].
#[derive(Debug)]
pub struct Frame {
    privileged: Channel,
    launcher: Channel,
    kernel: Kernel,
    cores: Option<CpuSet>,
    /// Last, since init ends only when the channels have closed.
    init: Unreaped,
}

/// Dropping it waits for the process to end.
#[derive(Debug)]
struct Unreaped {
    pid: Pid,
    _birthplace: Option<Birthplace>,
}

impl Drop for Unreaped {
    fn drop(&mut self) {
        let _ = retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
    }
}

impl Frame {
    /// Has the next [`Self::raise`] find its namespaces made. If that fails, `raise` tries again and says why.
    pub fn begin_ahead() {
        *AHEAD.lock().unwrap_or_else(PoisonError::into_inner) = Self::begin(Kernel::running()).ok();
    }

    /// Returns at once. It is quickest from a process that has no other thread yet.
    pub fn raise(plan: Plan) -> Result<Self, Error> {
        let ahead = AHEAD.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(ahead.map_or_else(|| Self::begin(Kernel::running()), Ok)?.following(&plan))
    }

    pub(crate) fn begin(kernel: Kernel) -> Result<Self, Error> {
        let identity = Identity { user: geteuid(), group: getegid() };
        let (privileged, for_init) = Channel::pair().during(Step::Init)?;
        let (launcher, for_launcher) = Channel::pair().during(Step::Init)?;
        let keep = [&for_init, &for_launcher].map(|channel| channel.as_fd().as_raw_fd());
        let (cores, sites) = (sched_getaffinity(None).ok(), Site::all());
        let birthplace = sites.iter().find_map(Site::make_birthplace);
        let origin = Origin { kernel, identity, cores, sites };
        let run = move |was_born_in_cgroup| init::run(origin, was_born_in_cgroup, &for_init, &for_launcher);
        let cgroup = birthplace.as_ref().map(|group| group.folder.as_fd());
        let pid = sys::fork_init(keep, cgroup, run).during(Step::Namespaces)?;
        cores.inspect(|cores| move_to(pid, &other_cores(cores), cores));
        let init = Unreaped { pid, _birthplace: birthplace };
        Ok(Self { privileged, launcher, kernel, cores, init })
    }

    pub(crate) fn following(self, plan: &Plan) -> Self {
        tell(&self.launcher, &plan.bounds);
        tell(&self.privileged, plan);
        self
    }

    /// Returns while init does the last of its work, so that the caller can fill the shelf and bind sockets. Any other
    /// use of the jail waits for that work, and nothing runs if it fails: see [`Jail::wait_until_ready`].
    pub fn finish(self, mut terms: Terms, watcher: Arc<dyn Watcher>) -> Result<Jail, Error> {
        terms.covers.extend(self.kernel.reachable_sockets().into_iter().map(Cover::Hidden));
        tell(&self.privileged, &terms);

        // From here this thread mostly waits, while init's two threads may be sharing the other core.
        self.cores.inspect(|cores| move_to(self.init.pid, &this_core(), cores));
        let ((), descriptors) = hear(&self.launcher)?;
        let [root, shelf, datagram_socket] =
            descriptors.try_into().or(Err(Errno::MFILE)).during(Step::Init)?;
        let [privileged, launcher] = [self.privileged, self.launcher].map(Line::new).map(Arc::new);
        let parts = Parts { privileged, launcher, tree: Arc::new(Tree::new(root)), shelf, datagram_socket };
        let last_stage = LastStage {
            privileged: parts.privileged.clone(),
            launcher: parts.launcher.clone(),
            tree: parts.tree.clone(),
            pins: pins(&terms.covers),
            watcher,
            init: Arc::new(self.init),
        };
        Ok(Jail::new(parts, self.kernel, Box::new(|| last_stage.await_end())))
    }
}

/// What the caller has left to do once init is ready.
struct LastStage {
    privileged: Arc<Line>,
    launcher: Arc<Line>,
    tree: Arc<Tree>,
    pins: Vec<PathBuf>,
    watcher: Arc<dyn Watcher>,
    init: Arc<Unreaped>,
}

impl LastStage {
    fn await_end(self) -> Result<Enforcement, Error> {
        // Init must be ending before it is dropped.
        self.observe().inspect_err(|_| {
            [&self.privileged, &self.launcher].iter().for_each(|line| line.channel.hang_up())
        })
    }

    fn observe(&self) -> Result<Enforcement, Error> {
        let (enforcement, mut descriptors): (Enforcement, _) = hear(&self.launcher.channel)?;
        self.pins.iter().for_each(|path| self.tree.note_pinned(path));
        let init = self.init.clone();
        let attendant = if enforcement.observed {
            let listener = Arc::new(descriptors.pop().ok_or(Errno::MFILE).during(Step::Init)?);
            let (tree, watcher) = (self.tree.clone(), self.watcher.clone());
            let observer = Observer { listener: listener.clone(), tree, init: init.pid, watcher };
            // The listener also wakes its reader when the jail ends.
            Standby::until_readable(listener, c"observer", move || {
                observer.run();
                drop(init);
            })
        } else {
            let end = pidfd_open(init.pid, PidfdFlags::empty()).during(Step::Init)?;
            Standby::until_readable(end, c"reaper", move || drop(init))
        };
        attendant.during(Step::Init)?.detach();
        Ok(enforcement)
    }
}

fn this_core() -> CpuSet {
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    core
}

fn other_cores(cores: &CpuSet) -> CpuSet {
    let mut others = *cores;
    others.unset(sched_getcpu());
    others
}

/// A scheduler that keeps cores idle would leave init queued behind a busy thread, for some milliseconds.
fn move_to(init: Pid, now: &CpuSet, afterwards: &CpuSet) {
    let _ = sched_setaffinity(Some(init), now).and_then(|()| sched_setaffinity(Some(init), afterwards));
}

/// Init's word that it has finished a stage, or its reason for giving up.
fn hear<T: DeserializeOwned>(launcher: &Channel) -> Result<(T, Vec<OwnedFd>), Error> {
    let (outcome, descriptors) = launcher.receive::<Result<T, Error>>().during(Step::Init)?;
    Ok((outcome?, descriptors))
}

/// If init has already given up, its reason is waiting on the launcher's channel.
fn tell(channel: &Channel, message: &impl Serialize) {
    if channel.send(message, &[]).is_err() {
        channel.hang_up();
    }
}
