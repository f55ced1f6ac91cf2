//! Glyd runs language models from losslessly packed weights.
//!
//! ```no_run
//! use glyd::{LoadOptions, Model, Options};
//!
//! let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &LoadOptions::new())?;
//! let mut chat = model.chat()?;
//! println!("{}", chat.ask("Hello", &Options::new())?.text());
//! # Ok::<(), glyd::Error>(())
//! ```
//!
//! `glyd.h` lists the keys of [`Facts`], and explains the words used here.

mod builders;
mod cancel;
mod chat;
mod chat_stream;
mod constants;
mod conversation;
mod error;
mod facts;
mod ffi;
mod json;
mod load_options;
mod machine;
mod message;
mod model;
mod options;
mod packing;
mod record;
mod request;
mod sequence;
mod settings;
mod stream;
mod text_embedding;
mod waking;

pub use builders::*;
pub use cancel::Cancel;
pub use chat::Chat;
pub use chat_stream::{ChatStream, Response};
pub use constants::*;
pub use conversation::Conversation;
pub use error::{Error, Result};
pub use facts::{Fact, Facts};
pub use json::Json;
pub use load_options::{Device, LoadOptions};
pub use machine::{cached_models, devices, model_files, system_facts, version};
pub use message::{InvalidToolCall, Message, Tool, ToolCall};
pub use model::Model;
pub use options::{Options, ToolChoice};
pub use packing::{pack, unpack, verify};
pub use record::{ParseError, Record};
pub use sequence::Sequence;
pub use stream::{Alternative, CallPart, Piece, Stream};
pub use text_embedding::TextEmbedding;

/// An index into a model's vocabulary.
pub type Token = i32;
