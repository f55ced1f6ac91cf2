use std::ffi::c_void;

use glyd_sys as sys;

use crate::error::check;
use crate::settings::{to_raw, Callback, RawOptions, Setting};
use crate::{Cancel, Result, Token};

/// Whether a reply must call one of the request's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice<'a> {
    /// The model decides.
    Auto,
    /// The model must call one of the tools.
    Required,
    /// The model must call this tool.
    Named(&'a str),
    /// The model must not call a tool.
    None,
}

impl<'a> ToolChoice<'a> {
    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Auto => "auto",
            Self::Required => "required",
            Self::Named(name) => name,
            Self::None => "none",
        }
    }
}

pub(crate) type WakeFn = dyn Fn() + Send + Sync;

/// Settings for the methods of a model or a sequence. A method ignores options that it has no use
/// for, and fails if a value is out of range.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    settings: Vec<Setting>,
    pub(crate) wake: Option<Callback<WakeFn>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias` to the token's logit in sampling. Negative infinity forbids the token.
    pub fn bias(self, token: Token, bias: f64) -> Self {
        self.with(Setting::Bias(token, bias))
    }

    /// Lets `cancel` stop the work.
    pub fn cancel(self, cancel: &Cancel) -> Self {
        self.with(Setting::Cancel(cancel.clone()))
    }

    /// Sets a callback that runs on any thread when a stream has a new piece or has finished, so
    /// that an event loop can call [`Stream::next_within`](crate::Stream::next_within) with no
    /// wait. It must not call this crate or drop its objects. If it panics, the panic hook runs and
    /// the panic is then ignored.
    pub fn on_wake(mut self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.wake = Some(Callback::new(Box::new(wake)));
        self
    }

    pub(crate) fn with(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    pub(crate) fn to_raw(&self) -> Result<RawOptions> {
        let options = to_raw(&self.settings)?;
        if let Some(callback) = &self.wake {
            // SAFETY: only a stream is woken, and it keeps a clone of the callback.
            unsafe {
                check(sys::glyd_options_on_wake(options.raw(), Some(wake), callback.context()))?
            };
        }
        Ok(options)
    }
}

unsafe extern "C" fn wake(context: *mut c_void) {
    // SAFETY: `to_raw` gave this context.
    unsafe { Callback::<WakeFn>::call(context, |wake| wake()) }
}
