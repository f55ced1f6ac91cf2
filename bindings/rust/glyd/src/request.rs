//! A chat's parts as the JSON of a request, which is also how they are saved.

use std::collections::BTreeMap;

use crate::{Error, ErrorCode, InvalidToolCall, Json, Message, Result, Tool, ToolCall};

pub(crate) type Variables = BTreeMap<String, Json>;

const MESSAGE_KEYS: [&str; 6] =
    ["role", "content", "reasoning_content", "tool_calls", "invalid_tool_calls", "tool_call_id"];

pub(crate) fn write<'a>(
    messages: impl Iterator<Item = &'a Message>,
    tools: &[Tool],
    variables: &Variables,
) -> Result<String> {
    let messages: Vec<Json> = messages.map(write_message).collect::<Result<_>>()?;
    let own = [("messages", Json::array(messages)), ("tools", list(tools, write_tool))];
    refuse_keys("variables", variables, &["messages", "tools", "continue_final_message"])?;
    Ok(object(own, variables).to_string())
}

pub(crate) fn read(request: &str) -> Result<(Vec<Message>, Vec<Tool>, Variables)> {
    let json: Json = request.parse()?;
    let messages = items(&json, "messages", read_message)?;
    Ok((messages, items(&json, "tools", read_tool)?, others(&json, &["messages", "tools"])?))
}

fn write_message(message: &Message) -> Result<Json> {
    refuse_keys("a message's extra keys", &message.extra, &MESSAGE_KEYS)?;
    let optional = |text: &Option<String>| text.as_deref().map(Json::from).unwrap_or_default();
    let invalid =
        |call: &InvalidToolCall| Json::object([("text", &*call.text), ("reason", &call.reason)]);
    let own = [
        ("role", message.role.as_str().into()),
        ("content", message.content.as_str().into()),
        ("reasoning_content", optional(&message.thinking)),
        ("tool_calls", list(&message.tool_calls, write_call)),
        ("invalid_tool_calls", list(&message.invalid_tool_calls, invalid)),
        ("tool_call_id", optional(&message.tool_call_id)),
    ];
    Ok(object(own, &message.extra))
}

pub(crate) fn read_message(json: &Json) -> Result<Message> {
    let invalid = |call: &Json| {
        only(call, &["text", "reason"])?;
        Ok(InvalidToolCall { text: text(call, "text")?, reason: text(call, "reason")? })
    };
    Ok(Message {
        role: text(json, "role")?,
        content: text(json, "content")?,
        thinking: optional_text(json, "reasoning_content")?,
        tool_calls: items(json, "tool_calls", read_call)?,
        invalid_tool_calls: items(json, "invalid_tool_calls", invalid)?,
        tool_call_id: optional_text(json, "tool_call_id")?,
        extra: others(json, &MESSAGE_KEYS)?,
    })
}

fn write_call(call: &ToolCall) -> Json {
    let function = [("name", call.name.as_str().into()), ("arguments", call.arguments.clone())];
    let function = object(function, &Variables::new());
    Json::object([
        ("id", call.id.as_str().into()),
        ("type", "function".into()),
        ("function", function),
    ])
}

fn read_call(json: &Json) -> Result<ToolCall> {
    only(json, &["id", "type", "function"])?;
    let function = only(&json["function"], &["name", "arguments"])?;
    // OpenAI's API has them as a string of JSON.
    let arguments = &function["arguments"];
    let arguments = arguments.as_str().map_or_else(|| Ok(arguments.clone()), str::parse)?;
    Ok(ToolCall::new(text(json, "id")?, text(function, "name")?, arguments))
}

fn write_tool(tool: &Tool) -> Json {
    let function = [
        ("name", tool.name.as_str().into()),
        ("description", tool.description.as_str().into()),
        ("parameters", tool.parameters.clone()),
    ];
    Json::object([("type", "function".into()), ("function", object(function, &Variables::new()))])
}

fn read_tool(json: &Json) -> Result<Tool> {
    only(json, &["type", "function"])?;
    let function = only(&json["function"], &["name", "description", "parameters"])?;
    let (name, description) = (text(function, "name")?, text(function, "description")?);
    Ok(Tool::with_schema(name, description, function["parameters"].clone()))
}

/// Those of `own` that are not null, and then all of `others`.
fn object<const N: usize>(own: [(&str, Json); N], others: &Variables) -> Json {
    let own = own.into_iter().filter(|(_, value)| !value.is_null());
    Json::object(own.chain(others.iter().map(|(key, value)| (key.as_str(), value.clone()))))
}

/// Null if there are no items.
fn list<T>(items: &[T], write: impl Fn(&T) -> Json) -> Json {
    match items {
        [] => Json::default(),
        _ => Json::array(items.iter().map(write)),
    }
}

fn refuse_keys(what: &str, members: &Variables, reserved: &[&str]) -> Result<()> {
    match reserved.iter().find(|key| members.contains_key(**key)) {
        Some(key) => Err(Error::argument(format!("{what} must not include \"{key}\""))),
        None => Ok(()),
    }
}

fn unsupported(what: String) -> Error {
    Error::new(ErrorCode::Unsupported, format!("a Chat cannot hold {what}"))
}

fn items<T>(json: &Json, key: &str, read: impl Fn(&Json) -> Result<T>) -> Result<Vec<T>> {
    match json[key].as_array() {
        Some(items) => items.iter().map(read).collect(),
        None if json[key].is_null() => Ok(Vec::new()),
        None => Err(unsupported(format!("\"{key}\" that is not a list"))),
    }
}

fn optional_text(json: &Json, key: &str) -> Result<Option<String>> {
    match json[key].as_str() {
        None if !json[key].is_null() => Err(unsupported(format!("\"{key}\" that is not a string"))),
        text => Ok(text.map(Into::into)),
    }
}

fn text(json: &Json, key: &str) -> Result<String> {
    optional_text(json, key).map(Option::unwrap_or_default)
}

fn others(json: &Json, known: &[&str]) -> Result<Variables> {
    let not_an_object = || unsupported("a message, a tool or a call that is not an object".into());
    let members = json.as_object().ok_or_else(not_an_object)?;
    Ok(members.iter().filter(|(key, _)| !known.contains(&key.as_str())).cloned().collect())
}

/// Refuses a key that the next save would lose.
fn only<'a>(json: &'a Json, known: &[&str]) -> Result<&'a Json> {
    match others(json, known)?.into_keys().next() {
        Some(key) => Err(unsupported(format!("the key \"{key}\" of a tool or a call"))),
        None => Ok(json),
    }
}
