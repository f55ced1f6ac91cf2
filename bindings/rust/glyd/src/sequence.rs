use std::path::Path;
use std::ptr;

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{c_text, collect, Handle};
use crate::{Facts, Model, Options, Result, Stream, Token};

/// The tokens of one conversation, together with their KV cache.
///
/// While it has a stream that is neither finished nor dropped, its calls fail as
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

    /// Starts the assistant's reply to a conversation. The request is a JSON object of chat
    /// template variables, such as a [`Conversation`](crate::Conversation) makes, and holds the
    /// whole conversation. The KV cache of the prefix that the sequence already holds is reused.
    pub fn chat(&mut self, request: &str, options: &Options) -> Result<Stream> {
        let request = c_text("the request", request)?;
        // SAFETY: it stores a new stream.
        unsafe {
            Stream::start(&self.model, options, |options, out| {
                sys::glyd_chat(self.raw(), request.as_ptr(), options, out)
            })
        }
    }

    /// Starts generating a continuation of `text`, with no chat template.
    pub fn complete(&mut self, text: &str, options: &Options) -> Result<Stream> {
        // SAFETY: it stores a new stream.
        unsafe {
            Stream::start(&self.model, options, |options, out| {
                sys::glyd_complete(self.raw(), text.as_ptr().cast(), text.len(), options, out)
            })
        }
    }

    /// Starts generating a continuation of the tokens that the sequence holds.
    pub fn generate(&mut self, options: &Options) -> Result<Stream> {
        // SAFETY: it stores a new stream.
        unsafe {
            Stream::start(&self.model, options, |options, out| {
                sys::glyd_generate(self.raw(), options, out)
            })
        }
    }

    /// Replaces the tokens, and keeps the KV cache of the prefix that is unchanged.
    pub fn set(&mut self, tokens: &[Token]) -> Result<()> {
        // SAFETY: the tokens are copied.
        unsafe { check(sys::glyd_sequence_set(self.raw(), tokens.as_ptr(), tokens.len())) }
    }

    /// Adds tokens at the end, without running the model.
    pub fn append(&mut self, tokens: &[Token]) -> Result<()> {
        // SAFETY: the tokens are copied.
        unsafe { check(sys::glyd_sequence_append(self.raw(), tokens.as_ptr(), tokens.len())) }
    }

    /// Keeps the first `count` tokens.
    pub fn rewind(&mut self, count: usize) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { check(sys::glyd_sequence_rewind(self.raw(), count)) }
    }

    /// Returns the prompt's tokens, followed by the reply's tokens that have been read.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(0, |out, room, count| sys::glyd_sequence_tokens(self.raw(), out, room, count))
        }
    }

    /// Prefills the sequence: it computes the KV cache of every token now. Use it to prepare a
    /// prefix that you will fork or save.
    pub fn compute(&mut self, options: &Options) -> Result<()> {
        // SAFETY: the options outlive the call.
        unsafe { check(sys::glyd_sequence_compute(self.raw(), options.to_raw()?.raw())) }
    }

    /// Creates a copy that continues exactly as this sequence would. The two share the KV cache of
    /// their common tokens.
    pub fn fork(&self) -> Result<Self> {
        // SAFETY: it stores a new sequence.
        unsafe { Self::receive(&self.model, |out| sys::glyd_sequence_fork(self.raw(), out)) }
    }

    /// Writes the tokens and their KV cache to a file, for [`Model::restore`].
    pub fn save(&self, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let (path, options) = (c_text("the path", path.as_ref())?, options.to_raw()?);
        // SAFETY: the path and the options outlive the call.
        unsafe { check(sys::glyd_sequence_save(self.raw(), path.as_ptr(), options.raw())) }
    }

    /// Returns the next token's logits, one for each token in the vocabulary.
    pub fn logits(&mut self, options: &Options) -> Result<Vec<f32>> {
        let options = options.to_raw()?;
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(0, |out, room, count| {
                sys::glyd_sequence_logits(self.raw(), options.raw(), out, room, count)
            })
        }
    }

    /// Samples the next token and appends it. Token t is allowed if bit t % 32 of `mask[t / 32]` is
    /// set. An empty mask allows every token.
    pub fn sample(&mut self, mask: &[u32], options: &Options) -> Result<Token> {
        let (first, words, options) = (mask.as_ptr(), mask.len(), options.to_raw()?);
        let mut token = 0;
        // SAFETY: the mask and the options outlive the call.
        unsafe {
            check(sys::glyd_sequence_sample(self.raw(), first, words, options.raw(), &mut token))?
        };
        Ok(token)
    }

    pub(crate) fn save_chat(&self, request: &str, path: &Path, options: &Options) -> Result<()> {
        let (request, path) = (c_text("the request", request)?, c_text("the path", path)?);
        let options = options.to_raw()?;
        // SAFETY: the arguments outlive the call.
        unsafe {
            check(sys::glyd_chat_save(self.raw(), request.as_ptr(), path.as_ptr(), options.raw()))
        }
    }

    /// Also gives the saved request.
    pub(crate) fn restore_chat(
        model: &Model,
        path: &Path,
        options: &Options,
    ) -> Result<(Self, String)> {
        let (path, options) = (c_text("the path", path)?, options.to_raw()?);
        let mut found = ptr::null_mut();
        // SAFETY: on success it stores a new sequence and new facts.
        unsafe {
            let sequence = Self::receive(model, |out| {
                sys::glyd_chat_restore(model.raw(), path.as_ptr(), options.raw(), out, &mut found)
            })?;
            let facts = Facts::receive(|out| {
                *out = found;
                ptr::null_mut()
            })?;
            Ok((sequence, facts.text("request").unwrap_or_default().into()))
        }
    }

    fn raw(&self) -> *mut sys::glyd_sequence {
        self.handle.raw()
    }
}
