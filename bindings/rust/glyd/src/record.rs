use crate::{Error, Result};

/// Any error of a JSON parser.
pub type ParseError = Box<dyn std::error::Error + Send + Sync>;

/// A type of yours that a model can write: as the answer of [`Chat::extract`](crate::Chat::extract),
/// or as the arguments of a [`Tool`](crate::Tool).
///
/// With serde, `from_json` is `Ok(serde_json::from_str(json)?)`. With no other crate, it can use
/// [`Json`](crate::Json).
pub trait Record: Sized {
    /// The JSON Schema that the model must follow.
    fn schema() -> String;

    /// Reads a document that follows the schema.
    fn from_json(json: &str) -> std::result::Result<Self, ParseError>;
}

pub(crate) fn parse<T: Record>(json: &str) -> Result<T> {
    T::from_json(json).map_err(|cause| {
        let name = std::any::type_name::<T>();
        Error::argument(format!("{name} cannot be read from what the model wrote: {cause}"))
    })
}
