//! What the two builders hold, and how it reaches the library.

use std::ffi::{c_void, OsString};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::Arc;
use std::{fmt, mem};

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{c_text, Handle};
use crate::{Cancel, Result, Token};

pub(crate) type RawOptions = Handle<sys::glyd_options>;

#[derive(Clone, Debug)]
pub(crate) enum Setting {
    Int(&'static str, i64),
    Float(&'static str, f64),
    Text(&'static str, OsString),
    List(&'static str, String),
    Bias(Token, f64),
    Cancel(Cancel),
}

/// A count too large for the library is as good as no limit, or else refused by it.
pub(crate) fn count(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn to_raw(settings: &[Setting]) -> Result<RawOptions> {
    // SAFETY: the options are new, and the library copies every argument.
    unsafe {
        let options = Handle::new(sys::glyd_options_free, |out| sys::glyd_options_new(out))?;
        let (raw, name) = (options.raw(), |key| c_text("a key", key));
        for setting in settings {
            check(match setting {
                Setting::Int(key, value) => {
                    sys::glyd_options_set_int(raw, name(key)?.as_ptr(), *value)
                }
                Setting::Float(key, value) => {
                    sys::glyd_options_set_float(raw, name(key)?.as_ptr(), *value)
                }
                Setting::Text(key, text) => {
                    let text = c_text(key, text)?;
                    sys::glyd_options_set_text(raw, name(key)?.as_ptr(), text.as_ptr())
                }
                Setting::List(key, text) => {
                    let (text, length) = (text.as_ptr().cast(), text.len());
                    sys::glyd_options_add_text(raw, name(key)?.as_ptr(), text, length)
                }
                Setting::Bias(token, bias) => sys::glyd_options_set_bias(raw, *token, *bias),
                Setting::Cancel(cancel) => sys::glyd_options_set_cancel(raw, cancel.raw()),
            })?;
        }
        Ok(options)
    }
}

/// A closure that the library may call while a clone of this lives. The box gives it a thin pointer.
pub(crate) struct Callback<F: ?Sized>(Arc<Box<F>>);

impl<F: ?Sized> Callback<F> {
    pub(crate) fn new(closure: Box<F>) -> Self {
        Self(Arc::new(closure))
    }

    pub(crate) fn closure(&self) -> &F {
        &self.0
    }

    pub(crate) fn context(&self) -> *mut c_void {
        Arc::as_ptr(&self.0).cast_mut().cast()
    }

    /// Calls the closure for the library. A panic ends here, after the panic hook has reported it.
    ///
    /// # Safety
    /// `context` is that of a living callback of this type.
    pub(crate) unsafe fn call(context: *mut c_void, call: impl FnOnce(&F)) {
        // SAFETY: the caller's promise.
        let closure = unsafe { &*context.cast::<Box<F>>() };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| call(closure))) {
            // Dropping a payload can panic too.
            mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
        }
    }
}

impl<F: ?Sized> Clone for Callback<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: ?Sized> fmt::Debug for Callback<F> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Callback")
    }
}
