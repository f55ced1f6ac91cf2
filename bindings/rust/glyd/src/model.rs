use std::ffi::c_char;
use std::path::Path;
use std::sync::Arc;

use glyd_sys as sys;

use crate::ffi::{c_text, collect, collect_text, Handle};
use crate::load_options::LogFn;
use crate::settings::Callback;
use crate::waking::Relay;
use crate::{Facts, LoadOptions, Options, Result, Sequence, Token};

/// Weights on a device, a tokenizer and a chat template. Clones share them, on any threads.
///
/// It stays loaded until its clones, sequences and streams are all dropped.
#[derive(Clone, Debug)]
pub struct Model(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    handle: Handle<sys::glyd_model>,
    // After the handle, so that it is dropped once the library no longer calls it.
    _log: Option<Callback<LogFn>>,
    relay: Relay,
}

type Loader = unsafe extern "C" fn(
    *const c_char,
    *const sys::glyd_options,
    *mut *mut sys::glyd_model,
) -> *mut sys::glyd_error;

impl Model {
    /// Loads a model, and blocks until it is ready. The name is a Hugging Face model folder, a
    /// packed model's folder, or owner/name in the Hugging Face cache.
    pub fn load(name: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        Self::open(sys::glyd_model_load, name.as_ref(), options)
    }

    /// Loads only the tokenizer and the chat template. It needs no weights, and uses no device.
    pub fn load_tokenizer(name: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        Self::open(sys::glyd_model_load_tokenizer, name.as_ref(), options)
    }

    fn open(load: Loader, name: &Path, options: &LoadOptions) -> Result<Self> {
        // SAFETY: either loader stores a new model.
        let handle = options.lend(name, |name, options| unsafe {
            Handle::new(sys::glyd_model_free, |out| load(name, options, out))
        })?;
        Ok(Self(Arc::new(Shared { handle, _log: options.log.clone(), relay: Relay::default() })))
    }

    /// Estimates the memory that [`Model::load`] would take with the same options. It reads only
    /// config.json.
    pub fn estimate(name: impl AsRef<Path>, options: &LoadOptions) -> Result<Facts> {
        // SAFETY: it stores new facts.
        options.lend(name.as_ref(), |name, options| unsafe {
            Facts::receive(|out| sys::glyd_model_estimate(name, options, out))
        })
    }

    /// Returns a snapshot of the model's device, layout, memory use and counters.
    pub fn facts(&self) -> Result<Facts> {
        // SAFETY: it stores new facts.
        unsafe { Facts::receive(|out| sys::glyd_model_facts(self.raw(), out)) }
    }

    /// Returns a diagram of the decode step, in Graphviz's DOT language.
    pub fn draw(&self) -> Result<String> {
        // SAFETY: it ends in a buffer.
        unsafe {
            collect_text(0, |out, room, count| sys::glyd_model_draw(self.raw(), out, room, count))
        }
    }

    /// Frees the weights and every KV cache now, even if the model is still in use. Tokenizing and
    /// rendering chats still work.
    pub fn unload(&self) {
        // SAFETY: the handle is alive.
        unsafe { sys::glyd_model_unload(self.raw()) }
    }

    /// Creates an empty sequence. Keep one for each conversation.
    pub fn sequence(&self) -> Result<Sequence> {
        // SAFETY: it stores a new sequence.
        unsafe { Sequence::receive(self, |out| sys::glyd_sequence_new(self.raw(), out)) }
    }

    /// Creates a sequence from a file that [`Sequence::save`] wrote.
    pub fn restore(&self, path: impl AsRef<Path>, options: &Options) -> Result<Sequence> {
        let (path, options) = (c_text("the path", path.as_ref())?, options.to_raw()?);
        // SAFETY: it stores a new sequence.
        unsafe {
            Sequence::receive(self, |out| {
                sys::glyd_sequence_restore(self.raw(), path.as_ptr(), options.raw(), out)
            })
        }
    }

    /// Returns the logits that follow each token, as one row of the vocabulary's size per token.
    /// The first `prompt_count` tokens are prefilled together, and each of the rest takes one
    /// decode step.
    pub fn logits(
        &self,
        tokens: &[Token],
        prompt_count: usize,
        options: &Options,
    ) -> Result<Vec<f32>> {
        let (first, length, options) = (tokens.as_ptr(), tokens.len(), options.to_raw()?);
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(0, |out, room, count| {
                sys::glyd_logits(
                    self.raw(),
                    first,
                    length,
                    prompt_count,
                    options.raw(),
                    out,
                    room,
                    count,
                )
            })
        }
    }

    /// Returns the log-probability of each token after the first, given the tokens before it.
    pub fn score(&self, tokens: &[Token], options: &Options) -> Result<Vec<f32>> {
        let (first, length, options) = (tokens.as_ptr(), tokens.len(), options.to_raw()?);
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(length, |out, room, count| {
                sys::glyd_score(self.raw(), first, length, options.raw(), out, room, count)
            })
        }
    }

    /// Returns the tokens of a text, exactly as [`Sequence::complete`] would make them.
    pub fn tokenize(&self, text: &str, options: &Options) -> Result<Vec<Token>> {
        let (text, length, options) = (text.as_ptr().cast(), text.len(), options.to_raw()?);
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(length / 2 + 16, |out, room, count| {
                sys::glyd_tokenize(self.raw(), text, length, options.raw(), out, room, count)
            })
        }
    }

    /// The text of `tokens`. Bytes that are not UTF-8 become U+FFFD.
    pub fn detokenize(&self, tokens: &[Token], options: &Options) -> Result<String> {
        let (first, length, options) = (tokens.as_ptr(), tokens.len(), options.to_raw()?);
        // SAFETY: it ends in a buffer.
        unsafe {
            collect_text(length * 8, |out, room, count| {
                sys::glyd_detokenize(self.raw(), first, length, options.raw(), out, room, count)
            })
        }
    }

    /// Returns the bytes that a token stands for in the middle of a text. They may be an incomplete
    /// UTF-8 character.
    pub fn token_bytes(&self, token: Token) -> Result<Vec<u8>> {
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(0, |out: *mut u8, room, count| {
                sys::glyd_token_bytes(self.raw(), token, out.cast(), room, count)
            })
        }
    }

    /// The prompt of [`Sequence::chat`], as text.
    pub fn render_chat(&self, request: &str, options: &Options) -> Result<String> {
        let (json, options) = (c_text("the request", request)?, options.to_raw()?);
        // SAFETY: it ends in a buffer.
        unsafe {
            collect_text(request.len() + 1024, |out, room, count| {
                sys::glyd_chat_render(self.raw(), json.as_ptr(), options.raw(), out, room, count)
            })
        }
    }

    /// The prompt of [`Sequence::chat`], as tokens.
    pub fn tokenize_chat(&self, request: &str, options: &Options) -> Result<Vec<Token>> {
        let (json, options) = (c_text("the request", request)?, options.to_raw()?);
        // SAFETY: it ends in a buffer.
        unsafe {
            collect(request.len() / 2 + 256, |out, room, count| {
                sys::glyd_chat_tokenize(self.raw(), json.as_ptr(), options.raw(), out, room, count)
            })
        }
    }

    pub(crate) fn relay(&self) -> &Relay {
        &self.0.relay
    }

    pub(crate) fn raw(&self) -> *mut sys::glyd_model {
        self.0.handle.raw()
    }
}
