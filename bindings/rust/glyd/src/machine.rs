use std::path::Path;

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{collect_text, copy_text};
use crate::{Facts, LoadOptions, Result};

/// The library's version, such as "0.2.0".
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

/// Lists the `owner/name` of each model in the Hugging Face cache, supported or not.
pub fn cached_models() -> Result<Vec<String>> {
    // SAFETY: it ends in a buffer.
    let names =
        unsafe { collect_text(0, |out, room, count| sys::glyd_cached_models(out, room, count)) }?;
    Ok(names.lines().map(String::from).collect())
}

/// Describes a model's files: where they are, their size, and whether the weights are all there.
pub fn model_files(name: impl AsRef<Path>) -> Result<Facts> {
    // SAFETY: it stores new facts.
    LoadOptions::new().lend(name.as_ref(), |name, _| unsafe {
        Facts::receive(|out| sys::glyd_model_files(name, out))
    })
}
