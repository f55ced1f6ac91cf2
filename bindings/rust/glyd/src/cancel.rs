use std::sync::Arc;

use glyd_sys as sys;

use crate::ffi::Handle;
use crate::Result;

/// A way to stop work from any thread. It can be triggered once, through any of its clones.
#[derive(Clone, Debug)]
pub struct Cancel(Arc<Handle<sys::glyd_cancel>>);

impl Cancel {
    /// Creates one that is not triggered. Dropping it does not trigger it.
    pub fn new() -> Result<Self> {
        // SAFETY: these two functions are a pair.
        let handle = unsafe { Handle::new(sys::glyd_cancel_free, |out| sys::glyd_cancel_new(out)) };
        Ok(Self(Arc::new(handle?)))
    }

    /// Stops all work, running or started later, that has it in its options. A stream ends with
    /// [`Finish::Cancelled`](crate::Finish::Cancelled), and a blocking call fails.
    pub fn trigger(&self) {
        // SAFETY: the handle is alive.
        unsafe { sys::glyd_cancel_trigger(self.raw()) }
    }

    pub(crate) fn raw(&self) -> *mut sys::glyd_cancel {
        self.0.raw()
    }
}
