use std::ptr;

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{copy_text, Handle};
use crate::{CpuReason, Result};

/// One value among [`Facts`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fact {
    /// A count, a size, or 0 or 1.
    Int(i64),
    /// A measurement.
    Float(f64),
    /// A name, or words for a person.
    Text(String),
}

/// A snapshot of read-only values, under the keys that `glyd.h` lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts(Vec<(String, Fact)>);

impl Facts {
    /// The fact at `key`, of any type.
    pub fn get(&self, key: &str) -> Option<&Fact> {
        self.iter().find(|(known, _)| *known == key).map(|(_, fact)| fact)
    }

    /// `None` if the fact is absent, or of another type.
    pub fn int(&self, key: &str) -> Option<i64> {
        let Fact::Int(value) = self.get(key)? else { return None };
        Some(*value)
    }

    /// `None` if the fact is absent, or of another type.
    pub fn float(&self, key: &str) -> Option<f64> {
        let Fact::Float(value) = self.get(key)? else { return None };
        Some(*value)
    }

    /// `None` if the fact is absent, or of another type.
    pub fn text(&self, key: &str) -> Option<&str> {
        let Fact::Text(value) = self.get(key)? else { return None };
        Some(value)
    }

    /// The `cpu_reason` of a model or of the system.
    pub fn cpu_reason(&self) -> Option<CpuReason> {
        i32::try_from(self.int("cpu_reason")?).ok().map(CpuReason::from)
    }

    /// Every key and its fact.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Fact)> {
        self.0.iter().map(|(key, fact)| (key.as_str(), fact))
    }

    /// # Safety
    /// `call` returns the result of a function that stores new facts.
    pub(crate) unsafe fn receive(
        call: impl FnOnce(&mut *mut sys::glyd_facts) -> *mut sys::glyd_error,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::copy(Handle::new(sys::glyd_facts_free, call)?.raw()) }
    }

    /// # Safety
    /// `facts` is alive.
    pub(crate) unsafe fn copy(facts: *const sys::glyd_facts) -> Result<Self> {
        let mut entries = Vec::new();
        for index in 0.. {
            let (mut kind, mut int, mut float, mut text) = (0, 0, 0.0, ptr::null());
            // SAFETY: keys and text last as long as the facts.
            unsafe {
                let key = sys::glyd_facts_key(facts, index, &mut kind);
                let fact = match kind {
                    _ if key.is_null() => break,
                    sys::GLYD_TYPE_INT => {
                        check(sys::glyd_facts_int(facts, key, &mut int))?;
                        Fact::Int(int)
                    }
                    sys::GLYD_TYPE_FLOAT => {
                        check(sys::glyd_facts_float(facts, key, &mut float))?;
                        Fact::Float(float)
                    }
                    sys::GLYD_TYPE_TEXT => {
                        check(sys::glyd_facts_text(facts, key, &mut text))?;
                        Fact::Text(copy_text(text))
                    }
                    _ => continue,
                };
                entries.push((copy_text(key), fact));
            }
        }
        Ok(Self(entries))
    }
}
