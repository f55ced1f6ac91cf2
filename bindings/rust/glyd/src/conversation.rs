use std::collections::BTreeMap;

use crate::json::Quoted;

/// Builds the JSON request of [`Sequence::chat`](crate::Sequence::chat). Text is escaped. For
/// typed messages that you can read, edit and save, use a [`Chat`](crate::Chat).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conversation {
    messages: Vec<String>,
    variables: BTreeMap<String, String>,
}

impl Conversation {
    /// Creates a conversation with no messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds instructions for the model.
    pub fn system(&mut self, text: &str) -> &mut Self {
        self.message("system", text)
    }

    /// Adds the user's message.
    pub fn user(&mut self, text: &str) -> &mut Self {
        self.message("user", text)
    }

    /// Adds the model's message.
    pub fn assistant(&mut self, text: &str) -> &mut Self {
        self.message("assistant", text)
    }

    /// Adds a message of any role, such as a `tool`'s result.
    pub fn message(&mut self, role: &str, text: &str) -> &mut Self {
        self.message_json(&format!(r#"{{"role":{},"content":{}}}"#, Quoted(role), Quoted(text)))
    }

    /// Adds a message that is JSON already, such as [`Stream::message`](crate::Stream::message).
    pub fn message_json(&mut self, json: &str) -> &mut Self {
        self.messages.push(json.into());
        self
    }

    /// Sets another of the template's variables, such as `tools` or `enable_thinking`.
    pub fn variable_json(&mut self, name: &str, json: &str) -> &mut Self {
        self.variables.insert(name.into(), json.into());
        self
    }

    /// The request.
    pub fn to_json(&self) -> String {
        let mut request = format!(r#"{{"messages":[{}]"#, self.messages.join(","));
        for (name, json) in &self.variables {
            request += &format!(",{}:{json}", Quoted(name));
        }
        request + "}"
    }
}
