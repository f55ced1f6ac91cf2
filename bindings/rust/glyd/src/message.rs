use std::collections::BTreeMap;

use crate::{record, Json, Record, Result};

/// One message of a [`Chat`](crate::Chat).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Such as "system", "user", "assistant" or "tool".
    pub role: String,
    /// The text.
    pub content: String,
    /// The reasoning that the model wrote before its answer.
    pub thinking: Option<String>,
    /// The tools that the model asks you to run.
    pub tool_calls: Vec<ToolCall>,
    /// Calls that cannot be run, such as one that a limit on tokens cut short.
    pub invalid_tool_calls: Vec<InvalidToolCall>,
    /// In a tool's result, the id of the call that it answers.
    pub tool_call_id: Option<String>,
    /// Any other keys. They are saved with the message, and the chat template can read them.
    pub extra: BTreeMap<String, Json>,
}

impl Message {
    /// A message of any role.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into(), ..Self::default() }
    }

    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new("system", text)
    }

    /// The user's message.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new("user", text)
    }

    /// The model's message.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new("assistant", text)
    }

    /// What a tool gave for `call`.
    pub fn tool_result(call: &ToolCall, text: impl Into<String>) -> Self {
        Self { tool_call_id: Some(call.id.clone()), ..Self::new("tool", text) }
    }
}

/// A function of yours that the model may ask you to run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// The name that its calls have.
    pub name: String,
    /// What it does, for the model to read.
    pub description: String,
    /// The JSON Schema of its arguments, or `null` if it takes none.
    pub parameters: Json,
}

impl Tool {
    /// A tool whose arguments are a `T`. It fails if `T`'s schema is not JSON.
    pub fn new<T: Record>(name: impl Into<String>, description: impl Into<String>) -> Result<Self> {
        Ok(Self::with_schema(name, description, T::schema().parse()?))
    }

    /// A tool whose schema is known only at run time.
    pub fn with_schema(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Json,
    ) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

/// The model's request that you run a tool. Answer it with [`Message::tool_result`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// What ties the result to the call.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// An object that follows the tool's schema.
    pub arguments: Json,
}

impl ToolCall {
    /// A call for a history that you build yourself.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Json) -> Self {
        Self { id: id.into(), name: name.into(), arguments }
    }

    /// Reads the arguments as a `T`.
    pub fn parse<T: Record>(&self) -> Result<T> {
        record::parse(&self.arguments.to_string())
    }
}

/// A tool call that cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InvalidToolCall {
    /// The call as the model wrote it.
    pub text: String,
    /// What is wrong with it.
    pub reason: String,
}
