//! Stops work at the time budget, by the same kind of flag that Ctrl-C sets.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Runs `work` with a flag that is set when `cancel` is, or when `limit` has passed.
pub(crate) fn within<T>(
    limit: Option<Duration>,
    cancel: &AtomicBool,
    work: impl FnOnce(&AtomicBool) -> T,
) -> T {
    let Some(limit) = limit else { return work(cancel) };
    let (began, stop) = (Instant::now(), &AtomicBool::new(false));
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(CANCEL_POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if cancel.load(Ordering::SeqCst) || began.elapsed() >= limit {
                    return stop.store(true, Ordering::SeqCst);
                }
            }
        });
        work(stop)
    })
}
