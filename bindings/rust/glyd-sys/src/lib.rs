//! The declarations of `glyd.h`, which documents them. The `glyd` crate is the safe interface.

#![no_std]
#![allow(non_camel_case_types)]

use core::ffi::{c_char, c_void};
use core::marker::{PhantomData, PhantomPinned};

#[repr(C)]
struct Opaque([u8; 0], PhantomData<(*mut u8, PhantomPinned)>);

#[repr(C)]
pub struct glyd_model(Opaque);
#[repr(C)]
pub struct glyd_sequence(Opaque);
#[repr(C)]
pub struct glyd_stream(Opaque);
#[repr(C)]
pub struct glyd_piece(Opaque);
#[repr(C)]
pub struct glyd_options(Opaque);
#[repr(C)]
pub struct glyd_facts(Opaque);
#[repr(C)]
pub struct glyd_cancel(Opaque);
#[repr(C)]
pub struct glyd_error(Opaque);

pub const GLYD_CPU_NOT_USED: i32 = 0;
pub const GLYD_CPU_REQUESTED: i32 = 1;
pub const GLYD_CPU_NOT_BUILT: i32 = 2;
pub const GLYD_CPU_NO_DRIVER: i32 = 3;
pub const GLYD_CPU_OLD_DRIVER: i32 = 4;
pub const GLYD_CPU_NO_GPU: i32 = 5;
pub const GLYD_CPU_UNSUPPORTED_GPU: i32 = 6;

pub const GLYD_FOREVER: i64 = -1;

pub const GLYD_FINISH_NONE: i32 = 0;
pub const GLYD_FINISH_END: i32 = 1;
pub const GLYD_FINISH_STOP: i32 = 2;
pub const GLYD_FINISH_MAX_TOKENS: i32 = 3;
pub const GLYD_FINISH_CONTEXT: i32 = 4;
pub const GLYD_FINISH_CANCELLED: i32 = 5;
pub const GLYD_FINISH_ERROR: i32 = 6;

pub const GLYD_PIECE_ANSWER: i32 = 0;
pub const GLYD_PIECE_THINKING: i32 = 1;
pub const GLYD_PIECE_TOOL_CALL: i32 = 2;

pub const GLYD_LOG_INFO: i32 = 1;
pub const GLYD_LOG_WARNING: i32 = 2;
pub const GLYD_LOG_ERROR: i32 = 3;

pub const GLYD_TYPE_INT: i32 = 1;
pub const GLYD_TYPE_FLOAT: i32 = 2;
pub const GLYD_TYPE_TEXT: i32 = 3;

pub const GLYD_OK: i32 = 0;
pub const GLYD_ERROR_ARGUMENT: i32 = 1;
pub const GLYD_ERROR_NOT_FOUND: i32 = 2;
pub const GLYD_ERROR_DAMAGED: i32 = 3;
pub const GLYD_ERROR_UNSUPPORTED: i32 = 4;
pub const GLYD_ERROR_FILE: i32 = 5;
pub const GLYD_ERROR_MEMORY: i32 = 6;
pub const GLYD_ERROR_CONTEXT: i32 = 7;
pub const GLYD_ERROR_LIMIT: i32 = 8;
pub const GLYD_ERROR_BUFFER: i32 = 9;
pub const GLYD_ERROR_BUSY: i32 = 10;
pub const GLYD_ERROR_CANCELLED: i32 = 11;
pub const GLYD_ERROR_UNAVAILABLE: i32 = 12;
pub const GLYD_ERROR_UNLOADED: i32 = 13;
pub const GLYD_ERROR_DEVICE_LOST: i32 = 14;
pub const GLYD_ERROR_INTERNAL: i32 = 15;

pub type glyd_progress_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, done: i64, total: i64)>;
pub type glyd_log_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, level: i32, message: *const c_char)>;
pub type glyd_wake_callback = Option<unsafe extern "C" fn(context: *mut c_void)>;

extern "C" {
    pub fn glyd_model_load(
        name: *const c_char,
        options: *const glyd_options,
        model: *mut *mut glyd_model,
    ) -> *mut glyd_error;
    pub fn glyd_model_load_tokenizer(
        name: *const c_char,
        options: *const glyd_options,
        model: *mut *mut glyd_model,
    ) -> *mut glyd_error;
    pub fn glyd_model_estimate(
        name: *const c_char,
        options: *const glyd_options,
        facts: *mut *mut glyd_facts,
    ) -> *mut glyd_error;
    pub fn glyd_model_facts(model: *mut glyd_model, facts: *mut *mut glyd_facts)
        -> *mut glyd_error;
    pub fn glyd_model_draw(
        model: *mut glyd_model,
        out: *mut c_char,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_model_unload(model: *mut glyd_model);
    pub fn glyd_model_free(model: *mut glyd_model);
    pub fn glyd_model_pack(
        name: *const c_char,
        folder: *const c_char,
        options: *const glyd_options,
        facts: *mut *mut glyd_facts,
    ) -> *mut glyd_error;
    pub fn glyd_model_unpack(
        name: *const c_char,
        folder: *const c_char,
        options: *const glyd_options,
        facts: *mut *mut glyd_facts,
    ) -> *mut glyd_error;
    pub fn glyd_model_verify(
        name: *const c_char,
        options: *const glyd_options,
        facts: *mut *mut glyd_facts,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_new(
        model: *mut glyd_model,
        sequence: *mut *mut glyd_sequence,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_free(sequence: *mut glyd_sequence);
    pub fn glyd_chat(
        sequence: *mut glyd_sequence,
        request: *const c_char,
        options: *const glyd_options,
        stream: *mut *mut glyd_stream,
    ) -> *mut glyd_error;
    pub fn glyd_complete(
        sequence: *mut glyd_sequence,
        text: *const c_char,
        length: usize,
        options: *const glyd_options,
        stream: *mut *mut glyd_stream,
    ) -> *mut glyd_error;
    pub fn glyd_generate(
        sequence: *mut glyd_sequence,
        options: *const glyd_options,
        stream: *mut *mut glyd_stream,
    ) -> *mut glyd_error;
    pub fn glyd_stream_next(
        stream: *mut glyd_stream,
        timeout_ms: i64,
        piece: *mut *const glyd_piece,
    ) -> *mut glyd_error;
    pub fn glyd_stream_finish(stream: *const glyd_stream) -> i32;
    pub fn glyd_stream_facts(
        stream: *mut glyd_stream,
        facts: *mut *mut glyd_facts,
    ) -> *mut glyd_error;
    pub fn glyd_stream_message(
        stream: *mut glyd_stream,
        out: *mut c_char,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_stream_free(stream: *mut glyd_stream);
    pub fn glyd_piece_text(piece: *const glyd_piece, length: *mut usize) -> *const c_char;
    pub fn glyd_piece_token(piece: *const glyd_piece) -> i32;
    pub fn glyd_piece_kind(piece: *const glyd_piece) -> i32;
    pub fn glyd_piece_log_probability(piece: *const glyd_piece) -> f32;
    pub fn glyd_piece_call(
        piece: *const glyd_piece,
        id: *mut *const c_char,
        name: *mut *const c_char,
        arguments: *mut *const c_char,
    ) -> i32;
    pub fn glyd_piece_alternatives(
        piece: *const glyd_piece,
        tokens: *mut *const i32,
        log_probabilities: *mut *const f32,
    ) -> usize;
    pub fn glyd_sequence_set(
        sequence: *mut glyd_sequence,
        tokens: *const i32,
        count: usize,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_append(
        sequence: *mut glyd_sequence,
        tokens: *const i32,
        count: usize,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_rewind(sequence: *mut glyd_sequence, count: usize) -> *mut glyd_error;
    pub fn glyd_sequence_tokens(
        sequence: *mut glyd_sequence,
        out: *mut i32,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_compute(
        sequence: *mut glyd_sequence,
        options: *const glyd_options,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_fork(
        sequence: *mut glyd_sequence,
        fork: *mut *mut glyd_sequence,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_save(
        sequence: *mut glyd_sequence,
        path: *const c_char,
        options: *const glyd_options,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_restore(
        model: *mut glyd_model,
        path: *const c_char,
        options: *const glyd_options,
        sequence: *mut *mut glyd_sequence,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_logits(
        sequence: *mut glyd_sequence,
        options: *const glyd_options,
        out: *mut f32,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_sequence_sample(
        sequence: *mut glyd_sequence,
        mask: *const u32,
        mask_words: usize,
        options: *const glyd_options,
        token: *mut i32,
    ) -> *mut glyd_error;
    pub fn glyd_logits(
        model: *mut glyd_model,
        tokens: *const i32,
        token_count: usize,
        prompt_count: usize,
        options: *const glyd_options,
        out: *mut f32,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_score(
        model: *mut glyd_model,
        tokens: *const i32,
        token_count: usize,
        options: *const glyd_options,
        out: *mut f32,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_tokenize(
        model: *mut glyd_model,
        text: *const c_char,
        length: usize,
        options: *const glyd_options,
        out: *mut i32,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_detokenize(
        model: *mut glyd_model,
        tokens: *const i32,
        token_count: usize,
        options: *const glyd_options,
        out: *mut c_char,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_token_bytes(
        model: *mut glyd_model,
        token: i32,
        out: *mut c_char,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_chat_render(
        model: *mut glyd_model,
        request: *const c_char,
        options: *const glyd_options,
        out: *mut c_char,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_chat_tokenize(
        model: *mut glyd_model,
        request: *const c_char,
        options: *const glyd_options,
        out: *mut i32,
        capacity: usize,
        count: *mut usize,
    ) -> *mut glyd_error;
    pub fn glyd_options_new(options: *mut *mut glyd_options) -> *mut glyd_error;
    pub fn glyd_options_free(options: *mut glyd_options);
    pub fn glyd_options_set_int(
        options: *mut glyd_options,
        key: *const c_char,
        value: i64,
    ) -> *mut glyd_error;
    pub fn glyd_options_set_float(
        options: *mut glyd_options,
        key: *const c_char,
        value: f64,
    ) -> *mut glyd_error;
    pub fn glyd_options_set_text(
        options: *mut glyd_options,
        key: *const c_char,
        value: *const c_char,
    ) -> *mut glyd_error;
    pub fn glyd_options_add_text(
        options: *mut glyd_options,
        key: *const c_char,
        text: *const c_char,
        length: usize,
    ) -> *mut glyd_error;
    pub fn glyd_options_set_bias(
        options: *mut glyd_options,
        token: i32,
        bias: f64,
    ) -> *mut glyd_error;
    pub fn glyd_options_set_cancel(
        options: *mut glyd_options,
        cancel: *mut glyd_cancel,
    ) -> *mut glyd_error;
    pub fn glyd_options_on_progress(
        options: *mut glyd_options,
        callback: glyd_progress_callback,
        context: *mut c_void,
    ) -> *mut glyd_error;
    pub fn glyd_options_on_log(
        options: *mut glyd_options,
        callback: glyd_log_callback,
        context: *mut c_void,
    ) -> *mut glyd_error;
    pub fn glyd_options_on_wake(
        options: *mut glyd_options,
        callback: glyd_wake_callback,
        context: *mut c_void,
    ) -> *mut glyd_error;
    pub fn glyd_cancel_new(cancel: *mut *mut glyd_cancel) -> *mut glyd_error;
    pub fn glyd_cancel_trigger(cancel: *mut glyd_cancel);
    pub fn glyd_cancel_free(cancel: *mut glyd_cancel);
    pub fn glyd_version() -> *const c_char;
    pub fn glyd_system_facts(facts: *mut *mut glyd_facts) -> *mut glyd_error;
    pub fn glyd_device_count(count: *mut usize) -> *mut glyd_error;
    pub fn glyd_device_facts(index: usize, facts: *mut *mut glyd_facts) -> *mut glyd_error;
    pub fn glyd_facts_int(
        facts: *const glyd_facts,
        key: *const c_char,
        value: *mut i64,
    ) -> *mut glyd_error;
    pub fn glyd_facts_float(
        facts: *const glyd_facts,
        key: *const c_char,
        value: *mut f64,
    ) -> *mut glyd_error;
    pub fn glyd_facts_text(
        facts: *const glyd_facts,
        key: *const c_char,
        value: *mut *const c_char,
    ) -> *mut glyd_error;
    pub fn glyd_facts_key(
        facts: *const glyd_facts,
        index: usize,
        r#type: *mut i32,
    ) -> *const c_char;
    pub fn glyd_facts_free(facts: *mut glyd_facts);
    pub fn glyd_error_code(error: *const glyd_error) -> i32;
    pub fn glyd_error_message(error: *const glyd_error) -> *const c_char;
    pub fn glyd_error_facts(error: *const glyd_error) -> *const glyd_facts;
    pub fn glyd_error_free(error: *mut glyd_error);
}
