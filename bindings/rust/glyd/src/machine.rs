use glyd_sys as sys;

use crate::error::check;
use crate::ffi::copy_text;
use crate::{Facts, Result};

/// The library's version, such as "0.1.0".
pub fn version() -> String {
    // SAFETY: it is a static string.
    unsafe { copy_text(sys::glyd_version()) }
}

/// Describes the driver and cuBLASLt, and says what to do if there is no usable GPU. It can take a
/// second.
pub fn system_facts() -> Result<Facts> {
    // SAFETY: it stores new facts.
    unsafe { Facts::receive(|out| sys::glyd_system_facts(out)) }
}

/// Describes the GPUs, followed by the CPU. Listing them takes no device memory.
pub fn devices() -> Result<Vec<Facts>> {
    let mut count = 0;
    // SAFETY: they store a count, and new facts.
    unsafe {
        check(sys::glyd_device_count(&mut count))?;
        (0..count).map(|index| Facts::receive(|out| sys::glyd_device_facts(index, out))).collect()
    }
}
