use std::ffi::c_char;

use glyd_sys as sys;

use crate::ffi::collect;
use crate::{Model, Options, Result};

/// A text's meaning as a vector, from [`Model::embed`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextEmbedding {
    /// The values.
    pub vector: Vec<f32>,
    /// How many tokens the model read, including its prompt and special tokens.
    pub token_count: usize,
}

impl TextEmbedding {
    /// The cosine similarity to another vector of the same model, from -1 to 1. Texts that are
    /// closer in meaning score higher. It is 0 if either vector is all zeros.
    ///
    /// # Panics
    /// If the vectors differ in size.
    pub fn similarity(&self, other: &[f32]) -> f64 {
        assert_eq!(self.vector.len(), other.len(), "the vectors differ in size");
        let lengths = (dot(&self.vector, &self.vector) * dot(other, other)).sqrt();
        (dot(&self.vector, other) / lengths.max(f64::MIN_POSITIVE)).clamp(-1.0, 1.0)
    }
}

fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

impl Model {
    /// Returns an embedding for each text, in their order, and blocks until all are done. If a text
    /// is refused, the error's fact `text` is its index.
    pub fn embed(
        &self,
        texts: &[impl AsRef<str>],
        options: &Options,
    ) -> Result<Vec<TextEmbedding>> {
        let (starts, lengths): (Vec<*const c_char>, Vec<usize>) =
            texts.iter().map(AsRef::as_ref).map(|t| (t.as_ptr().cast::<c_char>(), t.len())).unzip();
        let (mut token_counts, options) = (vec![0; texts.len()], options.to_raw()?);
        // SAFETY: it ends in a buffer, and the three arrays have an item for each text.
        let values = unsafe {
            collect(0, |out, room, count| {
                sys::glyd_embed(
                    self.raw(),
                    starts.as_ptr(),
                    lengths.as_ptr(),
                    texts.len(),
                    token_counts.as_mut_ptr(),
                    options.raw(),
                    out,
                    room,
                    count,
                )
            })?
        };
        let rows = values.chunks(values.len().checked_div(texts.len()).unwrap_or(1));
        Ok((rows.zip(token_counts))
            .map(|(row, token_count)| TextEmbedding { vector: row.into(), token_count })
            .collect())
    }
}
