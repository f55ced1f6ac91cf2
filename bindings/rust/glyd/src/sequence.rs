use std::path::Path;

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{c_text, collect, Handle};
use crate::{Model, Options, Result, Stream, Token};

/// A list of tokens and the cache computed from it: one conversation.
///
/// While it has a stream that is neither over nor dropped, its calls fail as
/// [`Busy`](crate::ErrorCode::Busy).
#[derive(Debug)]
pub struct Sequence {
    handle: Handle<sys::glyd_sequence>,
    model: Model,
}

impl Sequence {
    /// # Safety
    /// `call` returns the result of a function that stores a new sequence.
    pub(crate) unsafe fn receive(
        model: &Model,
        call: impl FnOnce(&mut *mut sys::glyd_sequence) -> *mut sys::glyd_error,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let handle = unsafe { Handle::new(sys::glyd_sequence_free, call)? };
        Ok(Self { handle, model: model.clone() })
    }

    /// The model that it belongs to.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Starts the assistant's reply to a whole conversation. `request` is a JSON object of chat
    /// template variables, such as a [`Conversation`](crate::Conversation) makes. Only what differs
    /// from the sequence's tokens is computed.
    pub fn chat(&mut self, request: &str, options: &Options) -> Result<Stream> {
        let request = c_text("the request", request)?;
        // SAFETY: it stores a new stream.
        unsafe {
            Stream::start(&self.model, options, |options, out| {
                sys::glyd_chat(self.raw(), request.as_ptr(), options, out)
            })
        }
    }

    /// Starts to continue `text`, with no template.
    pub fn complete(&mut self, text: &str, options: &Options) -> Result<Stream> {
        // SAFETY: it stores a new stream.
        unsafe {
            Stream::start(&self.model, options, |options, out| {
                sys::glyd_complete(self.raw(), text.as_ptr().cast(), text.len(), options, out)
            })
        }
    }

    /// Starts to continue the tokens that the sequence holds.
    pub fn generate(&mut self, options: &Options) -> Result<Stream> {
        // SAFETY: it stores a new stream.
        unsafe {
            Stream::start(&self.model, options, |options, out| {
                sys::glyd_generate(self.raw(), options, out)
            })
        }
    }

    /// Replaces the tokens, keeping the cache of the prefix that stays the same.
    pub fn set(&mut self, tokens: &[Token]) -> Result<()> {
        // SAFETY: the tokens are copied.
        unsafe { check(sys::glyd_sequence_set(self.raw(), tokens.as_ptr(), tokens.len())) }
    }

    /// Adds tokens, and computes nothing yet.
    pub fn append(&mut self, tokens: &[Token]) -> Result<()> {
        // SAFETY: the tokens are copied.
        unsafe { check(sys::glyd_sequence_append(self.raw(), tokens.as_ptr(), tokens.len())) }
    }

    /// Keeps the first `count` tokens.
    pub fn rewind(&mut self, count: usize) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { check(sys::glyd_sequence_rewind(self.raw(), count)) }
    }

    /// The prompt's tokens, and those that streams have delivered.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(0, |out, room, count| sys::glyd_sequence_tokens(self.raw(), out, room, count))
        }
    }

    /// Computes the cache of every token now: to prepare a prefix for forks, or for a file.
    pub fn compute(&mut self, options: &Options) -> Result<()> {
        // SAFETY: the options outlive the call.
        unsafe { check(sys::glyd_sequence_compute(self.raw(), options.to_raw()?.raw())) }
    }

    /// A second sequence that goes on exactly as this one would. They share their common cache.
    pub fn fork(&self) -> Result<Self> {
        // SAFETY: it stores a new sequence.
        unsafe { Self::receive(&self.model, |out| sys::glyd_sequence_fork(self.raw(), out)) }
    }

    /// Writes the tokens and their cache, for [`Model::restore`].
    pub fn save(&self, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let (path, options) = (c_text("the path", path.as_ref())?, options.to_raw()?);
        // SAFETY: the path and the options outlive the call.
        unsafe { check(sys::glyd_sequence_save(self.raw(), path.as_ptr(), options.raw())) }
    }

    /// The logits of the token that would follow, one for each of the vocabulary.
    pub fn logits(&mut self, options: &Options) -> Result<Vec<f32>> {
        let options = options.to_raw()?;
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(0, |out, room, count| {
                sys::glyd_sequence_logits(self.raw(), options.raw(), out, room, count)
            })
        }
    }

    /// Draws the next token and appends it. Bit `t % 32` of `mask[t / 32]` allows token `t`, and an
    /// empty mask allows all.
    pub fn sample(&mut self, mask: &[u32], options: &Options) -> Result<Token> {
        let (first, words, options) = (mask.as_ptr(), mask.len(), options.to_raw()?);
        let mut token = 0;
        // SAFETY: the mask and the options outlive the call.
        unsafe {
            check(sys::glyd_sequence_sample(self.raw(), first, words, options.raw(), &mut token))?
        };
        Ok(token)
    }

    fn raw(&self) -> *mut sys::glyd_sequence {
        self.handle.raw()
    }
}
