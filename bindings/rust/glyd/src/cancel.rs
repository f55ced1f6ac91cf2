use std::sync::Arc;

use glyd_sys as sys;

use crate::ffi::Handle;
use crate::Result;

/// A one-shot request to stop. Its clones are the same request.
#[derive(Clone, Debug)]
pub struct Cancel(Arc<Handle<sys::glyd_cancel>>);

impl Cancel {
    /// It is not yet triggered, and dropping it does not trigger it.
    pub fn new() -> Result<Self> {
        // SAFETY: these two functions are a pair.
        let handle = unsafe { Handle::new(sys::glyd_cancel_free, |out| sys::glyd_cancel_new(out)) };
        Ok(Self(Arc::new(handle?)))
    }

    /// Stops all work, running or yet to start, whose options name it. A stream ends with
    /// [`Finish::Cancelled`](crate::Finish::Cancelled), and a blocking call fails.
    pub fn trigger(&self) {
        // SAFETY: the handle is alive.
        unsafe { sys::glyd_cancel_trigger(self.raw()) }
    }

    pub(crate) fn raw(&self) -> *mut sys::glyd_cancel {
        self.0.raw()
    }
}
