use std::future::poll_fn;
use std::iter::FusedIterator;
use std::pin::Pin;
use std::task::{ready, Context, Poll};

use crate::{request, Chat, Error, ErrorCode, Facts, Finish, Message, Piece, Result, Stream};

/// A reply of a [`Chat`], once it is over.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The answer, the thinking and the tool calls.
    pub message: Message,
    /// Why it is over.
    pub finish: Finish,
    /// Token counts, times and the seed.
    pub facts: Facts,
}

impl Response {
    /// The answer.
    pub fn text(&self) -> &str {
        &self.message.content
    }
}

/// The pieces of a [`Chat`]'s reply. Reading past the last one adds the reply to the chat. Dropping
/// it before then stops the reply, and adds nothing.
///
/// A reply that fails or is cancelled yields its error, once.
#[derive(Debug)]
#[must_use = "dropping a stream stops the reply"]
pub struct ChatStream<'a> {
    chat: &'a mut Chat,
    question: Option<Message>,
    stream: Stream,
    outcome: Option<Result<Response>>,
}

impl<'a> ChatStream<'a> {
    pub(crate) fn new(chat: &'a mut Chat, question: Option<Message>, stream: Stream) -> Self {
        Self { chat, question, stream, outcome: None }
    }

    /// Reads any pieces that are left, and returns the whole reply.
    pub fn response(mut self) -> Result<Response> {
        loop {
            match &self.outcome {
                Some(outcome) => return outcome.clone(),
                None => drop(self.next()),
            }
        }
    }

    /// As [`ChatStream::response`], under any executor.
    pub async fn response_async(mut self) -> Result<Response> {
        while self.next_async().await.is_some() {}
        self.response()
    }

    /// As [`Stream::next_async`].
    pub async fn next_async(&mut self) -> Option<Result<Piece>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// As [`Stream::poll_next`].
    pub fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Piece>>> {
        let item = ready!(Pin::new(&mut self.stream).poll_next(context));
        Poll::Ready(self.pass_on(item))
    }

    fn pass_on(&mut self, item: Option<Result<Piece>>) -> Option<Result<Piece>> {
        let outcome = match item {
            Some(Ok(piece)) => return Some(Ok(piece)),
            _ if self.outcome.is_some() => return None,
            Some(Err(error)) => {
                let _ = self.record(Finish::Error);
                Err(error)
            }
            None => self.conclude(),
        };
        self.outcome.insert(outcome).as_ref().err().cloned().map(Err)
    }

    fn conclude(&mut self) -> Result<Response> {
        let response = self.record(self.stream.finish().unwrap_or(Finish::Error))?;
        if response.finish == Finish::Cancelled {
            return Err(Error::new(ErrorCode::Cancelled, "the reply was cancelled".into()));
        }
        self.chat.messages.extend(self.question.take());
        self.chat.messages.push(response.message.clone());
        Ok(response)
    }

    /// Makes what has been read the chat's latest reply.
    fn record(&mut self, finish: Finish) -> Result<Response> {
        let message = request::read_message(&self.stream.message()?.parse()?)?;
        let response = Response { message, finish, facts: self.stream.facts()? };
        Ok(self.chat.last.insert(response).clone())
    }
}

impl Iterator for ChatStream<'_> {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        let item = self.stream.next();
        self.pass_on(item)
    }
}

impl FusedIterator for ChatStream<'_> {}

impl Drop for ChatStream<'_> {
    fn drop(&mut self) {
        if self.outcome.is_none() {
            // It fails only for lack of memory, which there is nobody to tell.
            let _ = self.record(Finish::Cancelled);
        }
    }
}
