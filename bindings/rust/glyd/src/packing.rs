use std::path::Path;

use glyd_sys as sys;

use crate::ffi::c_text;
use crate::{Facts, LoadOptions, Result};

/// Writes the model `name` to `folder` as a packed model. It needs no GPU.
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

/// Restores in `folder` the files that the packed model `name` was made from, byte for byte.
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

/// Checks on the device that every layout gives the same bits. The fact `ok` is the verdict.
pub fn verify(name: impl AsRef<Path>, options: &LoadOptions) -> Result<Facts> {
    // SAFETY: it stores new facts.
    options.lend(name.as_ref(), |name, options| unsafe {
        Facts::receive(|out| sys::glyd_model_verify(name, options, out))
    })
}
