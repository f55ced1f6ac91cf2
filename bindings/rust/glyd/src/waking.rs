//! Wakes the task that awaits a stream.
//!
//! The library's callback must not call the library. But a waker runs an executor's own code, which
//! may poll the task at once, or drop it together with its stream. So the callback only passes the
//! waker to a thread of ours, of which a model has at most one.

use std::io;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{mpsc, Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread;

/// A thread that starts at its first use, and ends with its model.
#[derive(Debug, Default)]
pub(crate) struct Relay(Mutex<Option<mpsc::Sender<Waker>>>);

impl Relay {
    fn sender(&self) -> io::Result<mpsc::Sender<Waker>> {
        let mut running = lock(&self.0);
        if let Some(sender) = &*running {
            return Ok(sender.clone());
        }
        let (sender, wakers) = mpsc::channel::<Waker>();
        thread::Builder::new().name("glyd-waker".into()).spawn(|| {
            for waker in wakers {
                // The panic hook has reported it, and other tasks still wait.
                let _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
            }
        })?;
        Ok(running.insert(sender).clone())
    }
}

/// The task that waits for a stream's next piece, if any does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Waiter(Arc<Mutex<Option<Waiting>>>);

type Waiting = (Waker, mpsc::Sender<Waker>);

impl Waiter {
    pub(crate) fn set(&self, waker: &Waker, relay: &Relay) -> io::Result<()> {
        let waiting = (waker.clone(), relay.sender()?);
        // The earlier waker is dropped after the lock is released.
        let _earlier = lock(&self.0).replace(waiting);
        Ok(())
    }

    pub(crate) fn clear(&self) {
        let _earlier = lock(&self.0).take();
    }

    pub(crate) fn wake(&self) {
        if let Some((waker, relay)) = lock(&self.0).take() {
            // The thread receives for as long as there is a sender.
            let _ = relay.send(waker);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
