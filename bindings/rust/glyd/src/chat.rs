use std::collections::BTreeMap;
use std::path::Path;

use crate::{record, request};
use crate::{ChatStream, Error, ErrorCode, Finish, Json, Message, Model, Options, Record};
use crate::{Response, Result, Sequence, Tool, ToolChoice};

/// A conversation: its messages, and a KV cache that spares each turn from reading them again.
///
/// Read and edit the public fields as you like. The next reply reuses the cache up to the first
/// change. A call that fails or is cancelled, and a future that is dropped, leave the messages as
/// they were before the call. [`Chat::last`] then has what the model had written.
#[derive(Debug)]
pub struct Chat {
    /// The history, oldest first.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<Tool>,
    /// The chat template's other variables, such as `enable_thinking`.
    pub variables: BTreeMap<String, Json>,
    pub(crate) last: Option<Response>,
    sequence: Sequence,
}

impl Model {
    /// Creates a chat with no messages.
    pub fn chat(&self) -> Result<Chat> {
        self.sequence().map(Chat::new)
    }

    /// Opens a file that [`Chat::save`] wrote, in any language. If the file's KV cache is of no use
    /// to this model, the next reply computes it again.
    pub fn restore_chat(&self, path: impl AsRef<Path>, options: &Options) -> Result<Chat> {
        let (sequence, request) = Sequence::restore_chat(self, path.as_ref(), options)?;
        let (messages, tools, variables) = request::read(&request)?;
        Ok(Chat { messages, tools, variables, last: None, sequence })
    }
}

impl Chat {
    fn new(sequence: Sequence) -> Self {
        let (messages, tools, variables) = Default::default();
        Self { messages, tools, variables, last: None, sequence }
    }

    /// Waits for the whole reply to the user's `text`, and adds both to the messages.
    pub fn ask(&mut self, text: &str, options: &Options) -> Result<Response> {
        self.start(Some(text), options)?.response()
    }

    /// As [`Chat::ask`], under any executor.
    pub async fn ask_async(&mut self, text: &str, options: &Options) -> Result<Response> {
        self.start(Some(text), options)?.response_async().await
    }

    /// Waits for the whole reply to the messages as they are, such as after a tool's result, and
    /// adds it to them.
    pub fn reply(&mut self, options: &Options) -> Result<Response> {
        self.stream(options)?.response()
    }

    /// As [`Chat::reply`], under any executor.
    pub async fn reply_async(&mut self, options: &Options) -> Result<Response> {
        self.stream(options)?.response_async().await
    }

    /// As [`Chat::reply`], but piece by piece. The reply is added once it is read to its end.
    pub fn stream(&mut self, options: &Options) -> Result<ChatStream<'_>> {
        self.start(None, options)
    }

    /// As [`Chat::ask`], but the answer follows `T`'s schema, and is read as a `T`. The model does
    /// not see the schema, so say in `text` what you want. An answer that is cut short fails as
    /// [`Limit`](ErrorCode::Limit).
    pub fn extract<T: Record>(&mut self, text: &str, options: &Options) -> Result<T> {
        let kept = self.messages.len();
        let response = self.ask(text, &answering::<T>(options))?;
        self.read_or_undo(&response, kept)
    }

    /// As [`Chat::extract`], under any executor.
    pub async fn extract_async<T: Record>(&mut self, text: &str, options: &Options) -> Result<T> {
        let kept = self.messages.len();
        let response = self.ask_async(text, &answering::<T>(options)).await?;
        self.read_or_undo(&response, kept)
    }

    /// The latest reply, even if it failed or was cancelled. It is `None` if there has been none,
    /// or if the latest could not start.
    pub fn last(&self) -> Option<&Response> {
        self.last.as_ref()
    }

    /// Creates a copy that goes its own way. The two share the KV cache of what they have in common.
    pub fn fork(&self) -> Result<Self> {
        Ok(Self {
            messages: self.messages.clone(),
            tools: self.tools.clone(),
            variables: self.variables.clone(),
            ..Self::new(self.sequence.fork()?)
        })
    }

    /// Writes the messages, tools, variables and KV cache to one file, for [`Model::restore_chat`].
    /// Only its owner can read the file. If the call fails, an earlier file stays as it was.
    pub fn save(&self, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        self.sequence.save_chat(&self.request()?, path.as_ref(), options)
    }

    /// The chat as JSON, for [`Model::render_chat`] and [`Model::tokenize_chat`].
    pub fn request(&self) -> Result<String> {
        request::write(self.messages.iter(), &self.tools, &self.variables)
    }

    fn start(&mut self, text: Option<&str>, options: &Options) -> Result<ChatStream<'_>> {
        self.last = None;
        let question = text.map(Message::user);
        let messages = self.messages.iter().chain(&question);
        let request = request::write(messages, &self.tools, &self.variables)?;
        let stream = self.sequence.chat(&request, options)?;
        Ok(ChatStream::new(self, question, stream))
    }

    fn read_or_undo<T: Record>(&mut self, response: &Response, kept: usize) -> Result<T> {
        let record = match response.finish {
            Finish::End => record::parse(response.text()),
            finish => {
                Err(Error::new(ErrorCode::Limit, format!("the answer was cut short: {finish:?}")))
            }
        };
        record.inspect_err(|_| self.messages.truncate(kept))
    }
}

fn answering<T: Record>(options: &Options) -> Options {
    options.clone().schema(&T::schema()).tool_choice(ToolChoice::None)
}
