use std::ffi::c_void;

use glyd_sys as sys;

use crate::error::check;
use crate::settings::{count, to_raw, Callback, RawOptions, Setting};
use crate::{Cancel, Result, Token};

/// Whether a reply must call one of the request's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice<'a> {
    /// The model decides.
    Auto,
    /// It makes a valid call of any of them.
    Required,
    /// It makes a valid call of this one.
    Named(&'a str),
    /// It makes no call.
    None,
}

impl<'a> ToolChoice<'a> {
    fn name(self) -> &'a str {
        match self {
            Self::Auto => "auto",
            Self::Required => "required",
            Self::Named(name) => name,
            Self::None => "none",
        }
    }
}

pub(crate) type WakeFn = dyn Fn() + Send + Sync;

/// Settings for the calls on a model or a sequence. A call passes over those that it has no use
/// for, and refuses a value that is out of range. Sampling defaults are the model's own.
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

    /// The most tokens in the reply. By default the context is the limit.
    pub fn max_tokens(self, tokens: usize) -> Self {
        self.with(Setting::Int("max_tokens", count(tokens)))
    }

    /// Adds a string before which the answer ends.
    pub fn stop(self, text: impl Into<String>) -> Self {
        self.with(Setting::List("stop", text.into()))
    }

    /// Goes on past the model's end tokens.
    pub fn ignore_end(self, on: bool) -> Self {
        self.with(Setting::Int("ignore_end", on.into()))
    }

    /// From 0 to 100; 0 takes the likeliest token.
    pub fn temperature(self, value: f64) -> Self {
        self.with(Setting::Float("temperature", value))
    }

    /// Keeps that many of the likeliest tokens; 0 keeps all.
    pub fn top_k(self, tokens: usize) -> Self {
        self.with(Setting::Int("top_k", count(tokens)))
    }

    /// Keeps the likeliest tokens up to this total probability; 1 keeps all.
    pub fn top_p(self, value: f64) -> Self {
        self.with(Setting::Float("top_p", value))
    }

    /// Keeps the tokens with at least this share of the likeliest one's probability.
    pub fn min_p(self, value: f64) -> Self {
        self.with(Setting::Float("min_p", value))
    }

    /// On tokens anywhere in the sequence; 1 is none.
    pub fn repetition_penalty(self, value: f64) -> Self {
        self.with(Setting::Float("repetition_penalty", value))
    }

    /// On tokens that have been generated; 0 is none.
    pub fn presence_penalty(self, value: f64) -> Self {
        self.with(Setting::Float("presence_penalty", value))
    }

    /// On a token, for each time that it was generated; 0 is none.
    pub fn frequency_penalty(self, value: f64) -> Self {
        self.with(Setting::Float("frequency_penalty", value))
    }

    /// Makes sampling repeatable. By default it is random.
    pub fn seed(self, seed: i64) -> Self {
        self.with(Setting::Int("seed", seed))
    }

    /// How many of the likeliest tokens each piece lists, up to 20.
    pub fn alternatives(self, tokens: usize) -> Self {
        self.with(Setting::Int("alternatives", count(tokens)))
    }

    /// Whether the cache of a prompt's unchanged prefix is used, as it is by default.
    pub fn reuse(self, on: bool) -> Self {
        self.with(Setting::Int("reuse", on.into()))
    }

    /// A JSON Schema that the answer matches, unless a limit ends it.
    pub fn schema(self, json: &str) -> Self {
        self.with(Setting::Text("schema", json.into()))
    }

    /// Whether the reply must call one of the request's tools.
    pub fn tool_choice(self, choice: ToolChoice) -> Self {
        self.with(Setting::Text("tool_choice", choice.name().into()))
    }

    /// After that many tokens thinking is closed, and the answer starts.
    pub fn max_thinking_tokens(self, tokens: usize) -> Self {
        self.with(Setting::Int("max_thinking_tokens", count(tokens)))
    }

    /// Gives a chat's text as the model wrote it, markers included, all as answer.
    pub fn raw_text(self, on: bool) -> Self {
        self.with(Setting::Int("raw_text", on.into()))
    }

    /// Whether a saved sequence holds its cache, as it does by default.
    pub fn save_cache(self, on: bool) -> Self {
        self.with(Setting::Int("save_cache", on.into()))
    }

    /// Whether plain text gets the model's begin token, as it does by default.
    pub fn add_special(self, on: bool) -> Self {
        self.with(Setting::Int("add_special", on.into()))
    }

    /// Whether a special token's spelling in plain text is that token, as it is by default.
    pub fn parse_special(self, on: bool) -> Self {
        self.with(Setting::Int("parse_special", on.into()))
    }

    /// Lets the text of chat messages become control tokens.
    pub fn trust_messages(self, on: bool) -> Self {
        self.with(Setting::Int("trust_messages", on.into()))
    }

    /// Whether decoded text leaves special tokens out, as it does by default.
    pub fn skip_special(self, on: bool) -> Self {
        self.with(Setting::Int("skip_special", on.into()))
    }

    /// Adds `bias` to the token's logit in sampling. Negative infinity forbids the token.
    pub fn bias(self, token: Token, bias: f64) -> Self {
        self.with(Setting::Bias(token, bias))
    }

    /// Lets `cancel` stop the work.
    pub fn cancel(self, cancel: &Cancel) -> Self {
        self.with(Setting::Cancel(cancel.clone()))
    }

    /// Is called on any thread when a stream has news, so that an event loop can call
    /// [`Stream::next_within`](crate::Stream::next_within) with no wait. It must not call this
    /// crate or drop its objects. Its panic goes no further than the panic hook.
    pub fn on_wake(mut self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.wake = Some(Callback::new(Box::new(wake)));
        self
    }

    fn with(mut self, setting: Setting) -> Self {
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
