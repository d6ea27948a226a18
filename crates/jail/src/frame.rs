//! Starts a jail. Init builds it in stages, each as soon as the caller has worked out what it needs.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cgroup::{Birthplace, Site};
use crate::error::{During, Step};
use crate::handle::{Parts, pins};
use crate::init::{self, Identity, Origin};
use crate::observer::{Observer, Tree};
use crate::wire::Channel;
use crate::{Cover, Error, Jail, Kernel, Plan, Terms, Watcher, sys};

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

    /// `furnish` runs while init does the last of its work, so of the jail it may use only the shelf and sockets.
    pub fn finish<T>(
        self,
        mut terms: Terms,
        watcher: Arc<dyn Watcher>,
        furnish: impl FnOnce(&Arc<Jail>) -> T,
    ) -> Result<(Arc<Jail>, T), Error> {
        terms.covers.extend(self.kernel.reachable_sockets().into_iter().map(Cover::Hidden));
        tell(&self.privileged, &terms);
        let (hand_over, handed) = sync_channel::<(Option<Observer>, Unreaped)>(1);
        let attend = move || {
            if let Ok((observer, _init)) = handed.recv() {
                observer.into_iter().for_each(Observer::run);
            }
        };
        thread::Builder::new().name("observer".into()).spawn(attend).during(Step::Init)?;

        // From here this thread mostly waits, while init's two threads may be sharing the other core.
        self.cores.inspect(|cores| move_to(self.init.pid, &this_core(), cores));
        let ((), descriptors) = hear(&self.launcher)?;
        let [root, shelf, datagram_socket] =
            descriptors.try_into().or(Err(Errno::MFILE)).during(Step::Init)?;
        let tree = Arc::new(Tree::new(root));
        let parts = Parts { tree: tree.clone(), shelf, datagram_socket };
        let jail = Arc::new(Jail::new(self.privileged, self.launcher, self.kernel, parts));
        let furnished = furnish(&jail);

        let listener = jail.wait_until_ready().inspect_err(|_| jail.close())?;
        pins(&terms.covers).iter().for_each(|path| tree.note_pinned(path));
        let observer = listener.map(|listener| Observer { listener, tree, init: self.init.pid, watcher });
        hand_over.send((observer, self.init)).expect("the observer's thread waits for this");
        Ok((jail, furnished))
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
pub(crate) fn hear<T: DeserializeOwned>(launcher: &Channel) -> Result<(T, Vec<OwnedFd>), Error> {
    let (outcome, descriptors) = launcher.receive::<Result<T, Error>>().during(Step::Init)?;
    Ok((outcome?, descriptors))
}

/// If init has already given up, its reason is waiting on the launcher's channel.
fn tell(channel: &Channel, message: &impl Serialize) {
    if channel.send(message, &[]).is_err() {
        channel.hang_up();
    }
}
