use std::any::Any;
use std::ffi::{c_char, c_void};
use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};
use std::path::Path;
use std::ptr;
use std::str::FromStr;

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{c_text, copy_text};
use crate::settings::{to_raw, Callback, Setting};
use crate::{Cancel, Error, LogLevel, Result};

/// Where a model runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first supported GPU, or else the CPU.
    Auto,
    /// The CPU.
    Cpu,
    /// The first supported GPU, and never the CPU.
    AnyCuda,
    /// The GPU of this index.
    Cuda(usize),
}

impl Device {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Auto => "auto".into(),
            Self::Cpu => "cpu".into(),
            Self::AnyCuda => "cuda".into(),
            Self::Cuda(index) => format!("cuda:{index}"),
        }
    }
}

/// Reads `auto`, `cpu`, `cuda` or `cuda:N`, as in the fact `device`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let numbered = name.strip_prefix("cuda:").and_then(|index| index.parse().ok());
        let mut devices =
            [Self::Auto, Self::Cpu, Self::AnyCuda].into_iter().chain(numbered.map(Self::Cuda));
        devices.find(|device| device.name() == name).ok_or_else(|| {
            Error::argument(format!("the device {name:?} is not auto, cpu, cuda or cuda:N"))
        })
    }
}

type ProgressFn = dyn Fn(u64, u64) + Send + Sync;
pub(crate) type LogFn = dyn Fn(LogLevel, &str) + Send + Sync;

/// Settings for the functions that take a model's name. A value that is out of range makes that
/// function fail.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadOptions {
    settings: Vec<Setting>,
    progress: Option<Callback<ProgressFn>>,
    pub(crate) log: Option<Callback<LogFn>>,
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets `cancel` stop the work.
    pub fn cancel(self, cancel: &Cancel) -> Self {
        self.with(Setting::Cancel(cancel.clone()))
    }

    /// Sets a callback that receives the bytes read so far and their total, on the calling thread.
    /// The only function of this crate that it may call is [`Cancel::trigger`]. If it panics, the
    /// panic resumes once the library has returned.
    pub fn on_progress(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Callback::new(Box::new(progress)));
        self
    }

    /// Sets a callback that receives the model's log a line at a time, on any thread. It must not
    /// call this crate or drop its objects. If it panics, the panic hook runs and the panic is then
    /// ignored.
    pub fn on_log(mut self, log: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Self {
        self.log = Some(Callback::new(Box::new(log)));
        self
    }

    pub(crate) fn with(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Lends the name and the options, in the library's form, to a blocking call.
    pub(crate) fn lend<T>(
        &self,
        name: &Path,
        call: impl FnOnce(*const c_char, *const sys::glyd_options) -> Result<T>,
    ) -> Result<T> {
        let (name, options) = (c_text("the model's name", name)?, to_raw(&self.settings)?);
        let mut watcher =
            self.progress.as_ref().map(|report| Watcher { report: report.closure(), panic: None });
        // SAFETY: the watcher outlives the call, and a model keeps a clone of the log's callback.
        unsafe {
            if let Some(watcher) = &mut watcher {
                let context = ptr::from_mut(watcher).cast();
                check(sys::glyd_options_on_progress(options.raw(), Some(progress), context))?;
            }
            if let Some(callback) = &self.log {
                check(sys::glyd_options_on_log(options.raw(), Some(log), callback.context()))?;
            }
        }
        let result = call(name.as_ptr(), options.raw());
        match watcher.and_then(|watcher| watcher.panic) {
            Some(payload) => resume_unwind(payload),
            None => result,
        }
    }
}

struct Watcher<'a> {
    report: &'a ProgressFn,
    panic: Option<Box<dyn Any + Send>>,
}

unsafe extern "C" fn progress(context: *mut c_void, done: i64, total: i64) {
    // SAFETY: `lend` gave this context, and only the calling thread reports progress.
    let Watcher { report, panic } = unsafe { &mut *context.cast() };
    if panic.is_none() {
        *panic = catch_unwind(AssertUnwindSafe(|| report(done as u64, total as u64))).err();
    }
}

unsafe extern "C" fn log(context: *mut c_void, level: i32, line: *const c_char) {
    // SAFETY: `lend` gave this context, and the line lasts for the call.
    unsafe { Callback::<LogFn>::call(context, |log| log(level.into(), &copy_text(line))) }
}
