//! As much JSON as a chat needs, so that the crate depends on no other.

use std::fmt::{self, Write};
use std::ops::Index;
use std::str::FromStr;

use crate::{Error, Result};

/// As in the library.
const MAX_DEPTH: usize = 128;

/// A JSON value. `parse` reads one, and `to_string` writes it. Keys keep their order, and numbers
/// keep their digits.
///
/// ```
/// let json: glyd::Json = r#"{"city": "Oslo", "days": [1, 2]}"#.parse()?;
/// assert_eq!(json["city"].as_str(), Some("Oslo"));
/// assert!(json["country"].is_null());
/// # Ok::<(), glyd::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Json(Value);

#[derive(Clone, Default, PartialEq, Eq)]
enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Whether it is `null`, which is also the default.
    pub fn is_null(&self) -> bool {
        self.0 == Value::Null
    }

    /// The value, if it is `true` or `false`.
    pub fn as_bool(&self) -> Option<bool> {
        match self.0 {
            Value::Bool(value) => Some(value),
            _ => None,
        }
    }

    /// The value, if it is a number that `T` can parse, as in `as_number::<u8>()`.
    pub fn as_number<T: FromStr>(&self) -> Option<T> {
        match &self.0 {
            Value::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.0 {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The items, if it is an array.
    pub fn as_array(&self) -> Option<&[Json]> {
        match &self.0 {
            Value::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The keys and their values, if it is an object.
    pub fn as_object(&self) -> Option<&[(String, Json)]> {
        match &self.0 {
            Value::Object(members) => Some(members),
            _ => None,
        }
    }

    /// Makes an array.
    pub fn array(items: impl IntoIterator<Item = impl Into<Json>>) -> Self {
        Self(Value::Array(items.into_iter().map(Into::into).collect()))
    }

    /// Makes an object.
    pub fn object(members: impl IntoIterator<Item = (impl Into<String>, impl Into<Json>)>) -> Self {
        let members = members.into_iter().map(|(key, value)| (key.into(), value.into()));
        Self(Value::Object(members.collect()))
    }
}

/// Gives an object's member, or `null` if there is none.
impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        static NULL: Json = Json(Value::Null);
        let members = self.as_object().unwrap_or_default();
        members.iter().rfind(|member| member.0 == key).map_or(&NULL, |member| &member.1)
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self(Value::Bool(value))
    }
}

impl From<i64> for Json {
    fn from(value: i64) -> Self {
        Self(Value::Number(value.to_string()))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self(Value::Text(text.into()))
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self(Value::Text(text))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match &self.0 {
            Value::Null => out.write_str("null"),
            Value::Bool(value) => write!(out, "{value}"),
            Value::Number(digits) => out.write_str(digits),
            Value::Text(text) => write!(out, "{}", Quoted(text)),
            Value::Array(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", comma(index))?;
                }
                out.write_char(']')
            }
            Value::Object(members) => {
                out.write_char('{')?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(out, "{}{}:{value}", comma(index), Quoted(key))?;
                }
                out.write_char('}')
            }
        }
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Displays text as a JSON string.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' => write!(out, "\\{character}")?,
                '\0'..='\x1f' => write!(out, "\\u{:04x}", u32::from(character))?,
                _ => out.write_char(character)?,
            }
        }
        out.write_char('"')
    }
}

impl FromStr for Json {
    type Err = Error;

    /// A byte-order mark, as a schema's file may have, is skipped.
    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text.strip_prefix('\u{feff}').unwrap_or(text) };
        parser.value(0).filter(|_| parser.rest.is_empty()).ok_or_else(|| {
            let at = text.len() - parser.rest.len();
            Error::argument(format!("not JSON of at most {MAX_DEPTH} levels, at byte {at}"))
        })
    }
}

/// A method that gives `None` leaves `rest` at the fault.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Also takes the white space around it.
    fn value(&mut self, depth: usize) -> Option<Json> {
        self.space();
        let value = match self.rest.chars().next()? {
            '[' | '{' if depth == MAX_DEPTH => return None,
            '[' => Value::Array(self.list("[", "]", |parser| parser.value(depth + 1))?),
            '{' => Value::Object(self.list("{", "}", |parser| parser.member(depth + 1))?),
            '"' => Value::Text(self.string()?),
            't' => self.take("true").map(|()| Value::Bool(true))?,
            'f' => self.take("false").map(|()| Value::Bool(false))?,
            'n' => self.take("null").map(|()| Value::Null)?,
            _ => Value::Number(self.number()?.into()),
        };
        self.space();
        Some(Json(value))
    }

    fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.take(open)?;
        self.space();
        let mut items = Vec::new();
        while self.take(close).is_none() {
            self.take(if items.is_empty() { "" } else { "," })?;
            items.push(item(self)?);
        }
        Some(items)
    }

    fn member(&mut self, depth: usize) -> Option<(String, Json)> {
        self.space();
        let key = self.string()?;
        self.space();
        self.take(":")?;
        Some((key, self.value(depth)?))
    }

    fn string(&mut self) -> Option<String> {
        self.take("\"")?;
        let mut text = String::new();
        loop {
            text += self.run(|next| !matches!(next, '"' | '\\' | '\0'..='\x1f'));
            if self.take("\"").is_some() {
                return Some(text);
            }
            text.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Option<char> {
        if let Some(unit) = self.utf16_unit() {
            return char::from_u32(unit.into())
                .or_else(|| char::decode_utf16([unit, self.utf16_unit()?]).next()?.ok());
        }
        self.take("\\")?;
        let index = "\"\\/bfnrt".find(self.rest.chars().next()?)?;
        self.rest = &self.rest[1..];
        Some(b"\"\\/\x08\x0c\n\r\t"[index].into())
    }

    fn utf16_unit(&mut self) -> Option<u16> {
        // from_str_radix would accept a sign.
        let digits = self.rest.strip_prefix("\\u")?.get(..4).filter(|hex| !hex.starts_with('+'))?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.rest = &self.rest[6..];
        Some(unit)
    }

    fn number(&mut self) -> Option<&'a str> {
        let start = self.rest;
        self.take("-");
        self.take("0").or_else(|| self.digits())?;
        if self.take(".").is_some() {
            self.digits()?;
        }
        if self.take("e").or_else(|| self.take("E")).is_some() {
            self.take("+").or_else(|| self.take("-"));
            self.digits()?;
        }
        Some(&start[..start.len() - self.rest.len()])
    }

    fn digits(&mut self) -> Option<()> {
        (!self.run(|next| next.is_ascii_digit()).is_empty()).then_some(())
    }

    fn space(&mut self) {
        self.run(|next| matches!(next, ' ' | '\t' | '\n' | '\r'));
    }

    fn run(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.len() - self.rest.trim_start_matches(belongs).len();
        let (run, rest) = self.rest.split_at(length);
        self.rest = rest;
        run
    }

    fn take(&mut self, word: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(word)?;
        Some(())
    }
}
