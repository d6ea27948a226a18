//! Threads that start when they first have work.
//!
//! A session has five that a short command never needs, and starting them takes longer than such a command does.
//! One thread keeps watch on behalf of them all, for every session of the process.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, mem, thread};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};

/// The pause before trying again, when the process has as many threads as it may.
const RETRY: Duration = Duration::from_millis(50);

static WAITING: Mutex<Waiting> =
    Mutex::new(Waiting { events: None, watch: Watch::Vacant, jobs: BTreeMap::new(), numbered: 0 });

struct Waiting {
    /// Readable when a job is due.
    events: Option<Arc<OwnedFd>>,
    watch: Watch,
    jobs: BTreeMap<u64, Job>,
    numbered: u64,
}

#[derive(PartialEq)]
enum Watch {
    Vacant,
    LeftToAttach,
    Posted,
}

struct Job {
    name: &'static CStr,
    trigger: OwnedFd,
    work: Box<dyn FnOnce() + Send>,
}

/// A thread that is yet to start. Dropping this calls it off, unless it has started.
#[derive(Debug)]
#[must_use]
pub struct Standby(u64);

impl Standby {
    /// Spares the thread on watch, for a process whose next wait is in [`crate::Jail::attach`]. No job starts sooner.
    pub fn leave_watch_to_attach() {
        let mut waiting = waiting();
        if waiting.watch == Watch::Vacant {
            waiting.watch = Watch::LeftToAttach;
        }
    }

    pub fn after(
        delay: Duration,
        name: &'static CStr,
        work: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let trigger = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let it_value = Timespec::try_from(delay).map_err(io::Error::other)?;
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&trigger, TimerfdTimerFlags::empty(), &once)?;
        Self::enlist(Job { name, trigger, work: Box::new(work) })
    }

    pub fn until_readable(
        trigger: impl AsFd,
        name: &'static CStr,
        work: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        Self::enlist(Job { name, trigger: trigger.as_fd().try_clone_to_owned()?, work: Box::new(work) })
    }

    fn enlist(job: Job) -> io::Result<Self> {
        let mut waiting = waiting();
        if waiting.watch == Watch::Vacant {
            waiting.post_watch()?;
        }
        let number = waiting.numbered;
        let once = EventFlags::IN | EventFlags::ONESHOT;
        epoll::add(waiting.events()?, &job.trigger, EventData::new_u64(number), once)?;
        waiting.numbered += 1;
        waiting.jobs.insert(number, job);
        Ok(Self(number))
    }

    pub fn call_off(&self) {
        drop(take(self.0));
    }

    /// From now on nothing calls it off.
    pub(crate) fn detach(self) {
        mem::forget(self);
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        self.call_off();
    }
}

impl Waiting {
    fn events(&mut self) -> io::Result<Arc<OwnedFd>> {
        let create = || epoll::create(epoll::CreateFlags::CLOEXEC).map(Arc::new);
        let events = self.events.take().map_or_else(create, Ok)?;
        Ok(self.events.insert(events).clone())
    }

    fn post_watch(&mut self) -> io::Result<()> {
        if self.watch != Watch::Posted {
            let events = self.events()?;
            let watch = move || {
                loop {
                    start_due(&events, None);
                }
            };
            thread::Builder::new().name("standby".into()).spawn(watch)?;
            self.watch = Watch::Posted;
        }
        Ok(())
    }
}

/// Has a thread keep the watch from now on. Call it before any wait that a job may have to end.
pub(crate) fn post_watch() -> io::Result<()> {
    waiting().post_watch()
}

/// If the watch was left to the caller, what to wait on before each [`start_due`].
pub(crate) fn own_watch() -> Option<Arc<OwnedFd>> {
    let waiting = waiting();
    waiting.events.clone().filter(|_| waiting.watch == Watch::LeftToAttach)
}

/// Starts a job that is due. It is the new thread that takes the job, so none is lost to a thread that could not start.
pub(crate) fn start_due(events: &OwnedFd, patience: Option<&Timespec>) {
    let mut due = Vec::with_capacity(1);
    let _interrupted = epoll::wait(events, rustix::buffer::spare_capacity(&mut due), patience);
    let Some(number) = due.pop().map(|event| event.data.u64()) else { return };
    let run = move || {
        let Some(Job { name, trigger, work }) = take(number) else { return };
        drop(trigger);
        let _ = rustix::thread::set_name(name);
        work();
    };
    while thread::Builder::new().spawn(run).is_err() {
        thread::sleep(RETRY);
    }
}

fn waiting() -> MutexGuard<'static, Waiting> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The caller drops the job with the lock released, since what it holds may own another [`Standby`].
fn take(number: u64) -> Option<Job> {
    let mut waiting = waiting();
    let job = waiting.jobs.remove(&number)?;
    // Closing this copy of the descriptor would leave it in the set.
    let _ = epoll::delete(waiting.events.as_ref()?, &job.trigger);
    Some(job)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::mpsc::{RecvError, TryRecvError, channel};

    use super::*;

    #[test]
    fn a_job_waits_for_its_trigger_and_one_that_blocks_holds_up_no_other() {
        let ((pipe, mut writer), (report, reports), (release, released)) =
            (io::pipe().unwrap(), channel(), channel::<()>());
        let reporter = report.clone();
        let _reader =
            Standby::until_readable(pipe, c"reader", move || reporter.send("read").unwrap()).unwrap();
        let _timer = Standby::after(Duration::from_millis(1), c"timer", move || {
            report.send("timed").unwrap();
            let _ = released.recv();
        })
        .unwrap();
        assert_eq!(reports.recv(), Ok("timed"));
        assert_eq!(reports.try_recv(), Err(TryRecvError::Empty));
        writer.write_all(b"x").unwrap();
        assert_eq!(reports.recv(), Ok("read"));
        drop(release);
    }

    #[test]
    fn a_job_that_is_called_off_never_runs_and_lets_go_of_what_it_held() {
        let ((pipe, mut writer), (report, reports)) = (io::pipe().unwrap(), channel());
        drop(Standby::until_readable(&pipe, c"reader", move || report.send(()).unwrap()).unwrap());
        writer.write_all(b"x").unwrap();
        assert_eq!(reports.recv(), Err(RecvError));
    }
}
