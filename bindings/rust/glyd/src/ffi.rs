//! The header's conventions for handles, text and buffers.

use std::ffi::{c_char, CStr, CString, OsStr};
use std::{fmt, ptr};

use glyd_sys as sys;

use crate::error::check;
use crate::{Error, ErrorCode, Result};

/// An owned handle. Any thread may use it and free it.
pub(crate) struct Handle<T> {
    raw: *mut T,
    free: unsafe extern "C" fn(*mut T),
}

// SAFETY: no handle is tied to a thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: the library refuses overlapping use where it cannot serve it. Options are changed, and
// streams advanced, only through `&mut`.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// # Safety
    /// `make` returns the result of a function that stores a new handle, which `free` frees.
    pub(crate) unsafe fn new(
        free: unsafe extern "C" fn(*mut T),
        make: impl FnOnce(&mut *mut T) -> *mut sys::glyd_error,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the caller's promise.
        unsafe { check(make(&mut raw))? };
        Ok(Self { raw, free })
    }

    pub(crate) fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and no call that borrows it is running.
        unsafe { (self.free)(self.raw) }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.raw.fmt(out)
    }
}

/// Refuses a NUL, at which the library would stop reading.
pub(crate) fn c_text(what: &str, text: impl AsRef<OsStr>) -> Result<CString> {
    CString::new(text.as_ref().as_encoded_bytes())
        .map_err(|_| Error::argument(format!("{what} holds a NUL")))
}

/// # Safety
/// `text` points to a string that ends at a NUL.
pub(crate) unsafe fn copy_text(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Collects a result of unknown size. A `guess` that is large enough saves a second call.
///
/// # Safety
/// `call` returns the result of a function that ends in (out, capacity, count).
pub(crate) unsafe fn collect<T: Copy + Default>(
    guess: usize,
    mut call: impl FnMut(*mut T, usize, &mut usize) -> *mut sys::glyd_error,
) -> Result<Vec<T>> {
    let mut count = guess;
    loop {
        let mut items = vec![T::default(); count];
        let out = if count == 0 { ptr::null_mut() } else { items.as_mut_ptr() };
        // SAFETY: the caller's promise.
        match unsafe { check(call(out, items.len(), &mut count)) } {
            Err(error) if error.code() != ErrorCode::Buffer => return Err(error),
            _ if count > items.len() => continue,
            result => {
                items.truncate(count);
                return result.map(|()| items);
            }
        }
    }
}

/// # Safety
/// As for [`collect`].
pub(crate) unsafe fn collect_text(
    guess: usize,
    mut call: impl FnMut(*mut c_char, usize, &mut usize) -> *mut sys::glyd_error,
) -> Result<String> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { collect::<u8>(guess, |out, room, count| call(out.cast(), room, count))? };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
