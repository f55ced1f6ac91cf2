use std::path::Path;

use glyd_sys as sys;

use crate::ffi::c_text;
use crate::{Facts, LoadOptions, Result};

/// Writes a losslessly compressed (packed) copy of a model to a folder. It needs no GPU.
pub fn pack(
    name: impl AsRef<Path>,
    folder: impl AsRef<Path>,
    options: &LoadOptions,
) -> Result<Facts> {
    let folder = c_text("the folder's name", folder.as_ref())?;
    // SAFETY: it stores new facts.
    options.lend(name.as_ref(), |name, options| unsafe {
        Facts::receive(|out| sys::glyd_model_pack(name, folder.as_ptr(), options, out))
    })
}

/// Writes the original files of a packed model to a folder, byte for byte.
pub fn unpack(
    name: impl AsRef<Path>,
    folder: impl AsRef<Path>,
    options: &LoadOptions,
) -> Result<Facts> {
    let folder = c_text("the folder's name", folder.as_ref())?;
    // SAFETY: it stores new facts.
    options.lend(name.as_ref(), |name, options| unsafe {
        Facts::receive(|out| sys::glyd_model_unpack(name, folder.as_ptr(), options, out))
    })
}

/// Checks on the device that every layout gives identical weights and logits. The fact `ok` is 1 if
/// they do.
pub fn verify(name: impl AsRef<Path>, options: &LoadOptions) -> Result<Facts> {
    // SAFETY: it stores new facts.
    options.lend(name.as_ref(), |name, options| unsafe {
        Facts::receive(|out| sys::glyd_model_verify(name, options, out))
    })
}
