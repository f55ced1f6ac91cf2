use std::fmt;

use glyd_sys as sys;

use crate::ffi::copy_text;
use crate::{ErrorCode, Facts};

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. It displays as a message that names the cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    code: ErrorCode,
    message: String,
    facts: Facts,
}

impl Error {
    /// The kind of failure. Test this, since the message's wording may change.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The numbers in the message, such as `needed_bytes`.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub(crate) fn new(code: ErrorCode, message: String) -> Self {
        Self { code, message, facts: Facts::default() }
    }

    pub(crate) fn argument(message: String) -> Self {
        Self::new(ErrorCode::Argument, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// # Safety
/// `error` is what a function of the library has just returned. This frees it.
pub(crate) unsafe fn check(error: *mut sys::glyd_error) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: what is borrowed from the error is copied before it is freed.
    unsafe {
        let copy = Error {
            code: sys::glyd_error_code(error).into(),
            message: copy_text(sys::glyd_error_message(error)),
            facts: Facts::copy(sys::glyd_error_facts(error)).unwrap_or_default(),
        };
        sys::glyd_error_free(error);
        Err(copy)
    }
}
