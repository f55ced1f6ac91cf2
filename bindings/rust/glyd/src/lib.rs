//! Glyd runs language models from losslessly packed weights.
//!
//! ```no_run
//! use glyd::{Conversation, LoadOptions, Model, Options};
//!
//! let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &LoadOptions::new())?;
//! let request = Conversation::new().user("Hello").to_json();
//! for piece in model.sequence()?.chat(&request, &Options::new())? {
//!     print!("{}", piece?.text);
//! }
//! # Ok::<(), glyd::Error>(())
//! ```
//!
//! `glyd.h` lists the keys of [`Facts`], and explains the words used here.

mod builders;
mod cancel;
mod constants;
mod conversation;
mod error;
mod facts;
mod ffi;
mod load_options;
mod machine;
mod model;
mod options;
mod packing;
mod sequence;
mod settings;
mod stream;

pub use builders::*;
pub use cancel::Cancel;
pub use constants::*;
pub use conversation::Conversation;
pub use error::{Error, Result};
pub use facts::{Fact, Facts};
pub use load_options::{Device, LoadOptions};
pub use machine::{cached_models, devices, model_files, system_facts, version};
pub use model::Model;
pub use options::{Options, ToolChoice};
pub use packing::{pack, unpack, verify};
pub use sequence::Sequence;
pub use stream::{Alternative, CallPart, Piece, Stream};

/// An index into a model's vocabulary.
pub type Token = i32;
