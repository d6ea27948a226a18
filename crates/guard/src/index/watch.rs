//! Tells a long session that no rescan is needed, and wakes it when one is.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// A build makes thousands of events a second; they are read in batches.
const BATCH: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(super) struct Watch {
    inotify: OwnedFd,
    /// False once the kernel has refused to watch some folder.
    whole: AtomicBool,
    pending: Mutex<Pending>,
}

#[derive(Debug)]
struct Pending {
    rescan: bool,
    wake: bool,
}

impl Watch {
    pub(super) fn over<'a>(folders: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let watch = Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            whole: AtomicBool::new(true),
            // What happened before the watch began is unknown.
            pending: Mutex::new(Pending { rescan: true, wake: true }),
        };
        folders.take_while(|_| watch.is_whole()).for_each(|folder| watch.add(folder));
        watch.is_whole().then_some(watch)
    }

    pub(super) fn add(&self, folder: &Path) {
        let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
        let flags = events | WatchFlags::CLOSE_WRITE | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        match inotify::add_watch(&self.inotify, folder, flags) {
            // The folder above reports it when one of these changes.
            Ok(_) | Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Err(_) => self.whole.store(false, Ordering::Relaxed),
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole.load(Ordering::Relaxed)
    }

    /// Whether a folder or a name that matters has changed since the last call.
    pub(super) fn take_changed(&self) -> bool {
        self.take(|pending| &mut pending.rescan)
    }

    pub(super) fn wait(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        while !self.take(|pending| &mut pending.wake) {
            let Some(left) = timeout.checked_sub(start.elapsed()) else { return false };
            std::thread::sleep(BATCH.min(left));
            let left = Timespec::try_from(left).ok();
            let _interrupted =
                rustix::event::poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], left.as_ref());
        }
        true
    }

    fn take(&self, flag: fn(&mut Pending) -> &mut bool) -> bool {
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let is_relevant = event.events().contains(ReadFlags::QUEUE_OVERFLOW)
                || event.file_name().is_some_and(|name| crate::names::is_indexed(name.to_bytes()));
            pending.wake |= is_relevant;
            pending.rescan |= is_relevant || event.events().contains(ReadFlags::ISDIR);
        }
        std::mem::take(flag(&mut pending))
    }
}
