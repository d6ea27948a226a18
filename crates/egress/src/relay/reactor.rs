//! The relay's runtime and its thread, started for the first listener.

use std::io;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Each takes two descriptors, of the 1,024 that a process usually has. Further connections wait.
const MAX_CONNECTIONS: u32 = 320;
/// How long the last bytes of a program that has ended may take to be sent.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Reactor {
    state: Mutex<State>,
    connections: Arc<Semaphore>,
}

enum State {
    Idle,
    Running { handle: Handle, stop: oneshot::Sender<()>, thread: JoinHandle<()> },
    Stopped,
}

impl Reactor {
    pub(super) fn new() -> Self {
        Self { state: Mutex::new(State::Idle), connections: Semaphore::new(MAX_CONNECTIONS as usize).into() }
    }

    pub(super) fn handle(&self) -> io::Result<Handle> {
        let mut state = self.state.lock().unwrap();
        if let State::Idle = *state {
            *state = self.start()?;
        }
        match &*state {
            State::Running { handle, .. } => Ok(handle.clone()),
            _ => Err(io::Error::other("the relay has stopped")),
        }
    }

    /// Room for one connection, held for as long as it lasts.
    pub(super) async fn admit(&self) -> OwnedSemaphorePermit {
        self.connections.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    fn start(&self) -> io::Result<State> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, connections) = (runtime.handle().clone(), self.connections.clone());
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("relay".into()).spawn(move || {
            runtime.block_on(async {
                let _ = stopped.await;
                // One turn of the reactor accepts the connections that are still queued.
                tokio::time::sleep(Duration::from_millis(1)).await;
                // On a busy machine that turn also ends the sleep, and this future is polled before the listeners.
                tokio::task::yield_now().await;
                let _ = tokio::time::timeout(DRAIN_TIMEOUT, connections.acquire_many(MAX_CONNECTIONS)).await;
            });
            // A look-up or a question may be under way, and neither can be interrupted.
            runtime.shutdown_background();
        })?;
        Ok(State::Running { handle, stop, thread })
    }

    pub(super) fn stop(&self) {
        let state = std::mem::replace(&mut *self.state.lock().unwrap(), State::Stopped);
        if let State::Running { stop, thread, .. } = state {
            drop(stop);
            let _ = thread.join();
        }
    }
}
