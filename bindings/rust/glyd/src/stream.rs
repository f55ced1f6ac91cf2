use std::future::poll_fn;
use std::iter::FusedIterator;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{ptr, slice};

use glyd_sys as sys;

use crate::error::check;
use crate::ffi::{collect_text, copy_text, Handle};
use crate::options::WakeFn;
use crate::settings::{count, Callback};
use crate::waking::Waiter;
use crate::{Error, ErrorCode, Facts, Finish, Model, Options, PieceKind, Result, Token};

/// A token that the model could have chosen instead of a piece's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alternative {
    /// The token.
    pub token: Token,
    /// The natural logarithm of its probability.
    pub log_probability: f32,
}

/// One piece's fragment of a tool call, for showing the call while it streams.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallPart {
    /// The call's number in the reply, from 1.
    pub number: u32,
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// This piece's fragment of the arguments. Joined together, the fragments are a JSON object.
    pub arguments: String,
}

impl CallPart {
    /// # Safety
    /// `piece` is alive.
    unsafe fn copy(piece: *const sys::glyd_piece) -> Option<Self> {
        let (mut id, mut name, mut arguments) = (ptr::null(), ptr::null(), ptr::null());
        // SAFETY: the texts end at a NUL, and last as long as the piece.
        unsafe {
            let number = sys::glyd_piece_call(piece, &mut id, &mut name, &mut arguments);
            (number > 0).then(|| Self {
                number: number.unsigned_abs(),
                id: copy_text(id),
                name: copy_text(name),
                arguments: copy_text(arguments),
            })
        }
    }
}

/// What one read of a reply returns: usually one token, with its text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Piece {
    /// The text. It may be empty, because an incomplete character, or text that could be the start
    /// of a stop string, is held back for a later piece.
    pub text: String,
    /// Whether the text is answer, thinking or a tool call.
    pub kind: PieceKind,
    /// The token's id. A token that ends the thinking and begins the answer arrives as two pieces,
    /// and the first has `None`.
    pub token: Option<Token>,
    /// The log of the token's probability, before penalties, biases and temperature.
    pub log_probability: f32,
    /// The likeliest tokens, the best first: see [`Options::alternatives`].
    pub alternatives: Vec<Alternative>,
    /// `None` unless the piece belongs to a tool call, and the tool's name is complete.
    pub call: Option<CallPart>,
}

impl Piece {
    /// # Safety
    /// `piece` is alive.
    unsafe fn copy(piece: *const sys::glyd_piece) -> Self {
        let (mut length, mut tokens, mut logs) = (0, ptr::null(), ptr::null());
        // SAFETY: the text and the arrays last as long as the piece, and have the stated lengths.
        unsafe {
            let text = sys::glyd_piece_text(piece, &mut length);
            let alternatives = sys::glyd_piece_alternatives(piece, &mut tokens, &mut logs);
            Self {
                text: String::from_utf8_lossy(slice::from_raw_parts(text.cast(), length)).into(),
                kind: sys::glyd_piece_kind(piece).into(),
                token: Some(sys::glyd_piece_token(piece)).filter(|token| *token >= 0),
                log_probability: sys::glyd_piece_log_probability(piece),
                alternatives: (0..alternatives)
                    .map(|i| Alternative { token: *tokens.add(i), log_probability: *logs.add(i) })
                    .collect(),
                call: CallPart::copy(piece),
            }
        }
    }
}

/// A reply that is being generated, as an iterator over its pieces. Async code calls
/// [`Stream::next_async`] instead of `next`. Dropping it stops the work.
///
/// A reply that fails yields the pieces that were made before the failure, and then its error,
/// once.
#[derive(Debug)]
#[must_use = "dropping a stream stops the reply"]
pub struct Stream {
    handle: Handle<sys::glyd_stream>,
    // After the handle, so that they are dropped once the library no longer calls back.
    _wake: Option<Callback<WakeFn>>,
    waiter: Waiter,
    model: Model,
    failed: bool,
}

impl Stream {
    /// # Safety
    /// `call` returns the result of a function that stores a new stream.
    pub(crate) unsafe fn start(
        model: &Model,
        options: &Options,
        call: impl FnOnce(*const sys::glyd_options, &mut *mut sys::glyd_stream) -> *mut sys::glyd_error,
    ) -> Result<Self> {
        let waiter = Waiter::default();
        let (task, callback) = (waiter.clone(), options.wake.clone());
        let options = options.clone().on_wake(move || {
            task.wake();
            if let Some(callback) = &callback {
                callback.closure()();
            }
        });
        let raw = options.to_raw()?;
        // SAFETY: the caller's promise.
        let handle = unsafe { Handle::new(sys::glyd_stream_free, |out| call(raw.raw(), out))? };
        Ok(Self { handle, _wake: options.wake, waiter, model: model.clone(), failed: false })
    }

    /// As [`Iterator::next`], under any executor. Dropping the future loses no piece.
    pub async fn next_async(&mut self) -> Option<Result<Piece>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// The method of the `futures` crate's `Stream` trait, for `futures::stream::poll_fn`.
    pub fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Piece>>> {
        // Before the read, so that a piece which comes just after it still wakes the task.
        let waiting = self.waiter.set(context.waker(), self.model.relay());
        let poll = self.next_within(Duration::ZERO);
        match waiting {
            Err(cause) if poll.is_pending() => {
                self.failed = true;
                let message = format!("no thread could be started to wake the task: {cause}");
                return Poll::Ready(Some(Err(Error::new(ErrorCode::Memory, message))));
            }
            _ if poll.is_ready() => self.waiter.clear(),
            _ => {}
        }
        poll
    }

    /// As [`Iterator::next`], but `Pending` if nothing comes within `timeout`, which may be zero.
    pub fn next_within(&mut self, timeout: Duration) -> Poll<Option<Result<Piece>>> {
        match self.wait(count(timeout.as_nanos().div_ceil(1_000_000))) {
            None if !self.failed && self.finish().is_none() => Poll::Pending,
            item => Poll::Ready(item),
        }
    }

    /// Why the reply is over, or `None` while there may be more pieces.
    pub fn finish(&self) -> Option<Finish> {
        // SAFETY: the handle is alive.
        match unsafe { sys::glyd_stream_finish(self.handle.raw()) } {
            sys::GLYD_FINISH_NONE => None,
            finish => Some(finish.into()),
        }
    }

    /// Token counts, times and the seed.
    pub fn facts(&self) -> Result<Facts> {
        // SAFETY: it stores new facts.
        unsafe { Facts::receive(|out| sys::glyd_stream_facts(self.handle.raw(), out)) }
    }

    /// Returns the pieces that have been read so far as the assistant's message in JSON, with its
    /// tool calls parsed. Pass it to
    /// [`Conversation::message_json`](crate::Conversation::message_json) for the next turn.
    pub fn message(&self) -> Result<String> {
        let raw = self.handle.raw();
        // SAFETY: it ends in a buffer.
        unsafe {
            collect_text(0, |out, room, count| sys::glyd_stream_message(raw, out, room, count))
        }
    }

    fn wait(&mut self, milliseconds: i64) -> Option<Result<Piece>> {
        if self.failed {
            return None;
        }
        let mut piece = ptr::null();
        // SAFETY: the piece is copied before the stream's next call.
        let item = unsafe {
            check(sys::glyd_stream_next(self.handle.raw(), milliseconds, &mut piece))
                .map(|()| (!piece.is_null()).then(|| Piece::copy(piece)))
        };
        self.failed = item.is_err();
        item.transpose()
    }
}

impl Iterator for Stream {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        self.wait(sys::GLYD_FOREVER)
    }
}

impl FusedIterator for Stream {}
