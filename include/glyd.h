/* Glyd runs language models from losslessly packed weights. This header is its reference manual.
 *
 *   glyd_model_load("HuggingFaceTB/SmolLM2-135M-Instruct", NULL, &model);
 *   glyd_sequence_new(model, &chat);
 *   glyd_chat(chat, "{\"messages\":[{\"role\":\"user\",\"content\":\"Hello\"}]}", NULL, &reply);
 *   while (!glyd_stream_next(reply, GLYD_FOREVER, &piece) && piece) {
 *     const char *text = glyd_piece_text(piece, &length);
 *     fwrite(text, 1, length, stdout);
 *   }
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Errors.     A function that can fail returns a glyd_error, which the caller frees, or NULL for
 *             success. After a failure, an output handle is NULL, other outputs hold anything, and
 *             every object is as it was and still usable.
 * Ownership.  A handle received through a pointer to non-const is the caller's, and goes to the
 *             glyd_*_free of its type, which accepts NULL. A const pointer is borrowed. Children
 *             keep their parents alive, so handles are freed in any order. Arguments are copied.
 * Threads.    Any thread may make any call, and no initialisation is needed. Models, facts, errors
 *             and cancellations serve several threads at once, and so do options that nobody is
 *             changing. Overlapping use of a sequence or a stream is GLYD_ERROR_BUSY. Freeing a
 *             handle must not overlap a call that was given that same handle.
 * Fork.       A model's threads stay in the process that loaded it. In the child of a fork(), a
 *             call that needs them is GLYD_ERROR_UNLOADED at once. The calls under "Text" go on
 *             working, and freeing returns. The child may load models of its own, but CUDA gives it
 *             no GPU if the parent has used one.
 * CUDA.       Other threads may use CUDA meanwhile: they may allocate, synchronise the device and
 *             capture streams in any mode.
 * Callbacks.  They return promptly, do not unwind, and make no call to Glyd, except that a progress
 *             callback may call glyd_cancel_trigger.
 * Null.       `options` may be NULL for the defaults, and an array may be NULL if it is empty. Any
 *             other NULL is GLYD_ERROR_ARGUMENT; a function that cannot fail gives 0, "" or NULL.
 * Text.       Text and paths are UTF-8. Text without a length ends at a NUL.
 * Buffers.    A function that ends in (out, capacity, count) stores the size of its result, in
 *             items, in *count. If `out` is NULL and `capacity` is 0, that is all it does. If the
 *             result does not fit, it sets *count, leaves `out` alone and fails with
 *             GLYD_ERROR_BUFFER. No NUL is added to text.
 * Growth.     Later versions add functions, keys, and members of any set: codes, finish reasons,
 *             kinds of piece, a text fact's values. What is here does not change.
 *
 * The library does not print, abort, use the network, or set a locale or a signal handler.
 */
#ifndef GLYD_H_
#define GLYD_H_

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define GLYD_API __attribute__((visibility("default")))
#define GLYD_CALL
#elif defined(GLYD_BUILDING)
#define GLYD_API __declspec(dllexport)
#define GLYD_CALL __cdecl
#else
#define GLYD_API __declspec(dllimport)
#define GLYD_CALL __cdecl
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct glyd_model glyd_model;       /* weights on a device, a tokenizer and a template */
typedef struct glyd_sequence glyd_sequence; /* a list of tokens, and the cache computed from it */
typedef struct glyd_stream glyd_stream;     /* a reply that is being generated */
typedef struct glyd_piece glyd_piece;       /* one token of a reply */
typedef struct glyd_options glyd_options;   /* settings, by key */
typedef struct glyd_facts glyd_facts;       /* a snapshot of figures and names, by key */
typedef struct glyd_cancel glyd_cancel;     /* a one-shot request to stop */
typedef struct glyd_error glyd_error;

/* ---- Models ---------------------------------------------------------------------------------- */

/* Loads `name`: a Hugging Face folder, a packed one, or owner/name in the Hugging Face cache.
 * Nothing is downloaded. A model that cannot fit is GLYD_ERROR_MEMORY before any weight is read.
 * A model whose tokenizer or chat template is missing or unusable still loads and serves the calls
 * that take tokens; a call that needs the missing part says what is wrong with it.
 * A file that changes while it is read, here or in packing, is GLYD_ERROR_DAMAGED.
 * A process may hold several models. Each has one thread of its own, which sleeps when idle.
 *
 * Load options:
 *   "device"          text   auto (the default), cpu, cuda or cuda:N. auto takes the first
 *                            usable GPU, or else the CPU; cuda never takes the CPU.
 *   "layout"          text   auto (the default), bf16, 12bit or smallest. All give the same logits.
 *                            auto takes the fastest that fits the free memory and the budget.
 *   "embedding"       text   auto (the default), device or host: where a GPU's model keeps an
 *                            embedding table that is not also its head. auto keeps it on the device
 *                            where it fits.
 *   "matmul"          text   glyd (the default), or cublaslt for the bits that cuBLASLt gives
 *   "graph"           int    1 (the default) replays a CUDA Graph; 0 runs launch by launch. A graph
 *                            with cuBLASLt, by "matmul" or "fallback", runs in a CUDA context that
 *                            is not the host's.
 *   "fallback"        list   matrices for cuBLASLt whatever "matmul" says: layers.3.down, or down
 *   "max_capability"  int    choose kernels as for this GPU (80 for 8.0); 0, the default, for none
 *   "threads"         int    for the CPU's work, up to 1,024; 0, the default, for the processors
 *                            that this process's affinity and CPU quota allow
 *   "context"         int    the most tokens in a sequence; 0, the default, for as many as fit, up
 *                            to the model's own
 *   "chunk"           int    the most prompt tokens computed while other streams wait, up to 2,048;
 *                            0, the default, for 2,048 on a GPU and 256 on the CPU
 *   "memory_budget"   int    the most bytes allocated on the device, cache and draft model
 *                            included; 0, the default, for what is free. The cache grows as it is
 *                            used.
 *   "round_to_bf16"   int    1 accepts float32 and float16 weights that need rounding; default 0
 *   "draft"           text   lookup, or the name of a smaller model with the same tokenizer.
 *                            Each step then also checks guesses at the tokens that follow,
 *                            from the sequence's own text or from that model. Replies are the
 *                            same, token for token.
 * It also uses the options' cancellation, and their progress and log callbacks. */
GLYD_API glyd_error* GLYD_CALL glyd_model_load(const char* name, const glyd_options* options,
                                               glyd_model** model);

/* Loads only the tokenizer and the chat template, for the calls under "Text". It needs no weights
 * and touches no device. */
GLYD_API glyd_error* GLYD_CALL glyd_model_load_tokenizer(const char* name,
                                                         const glyd_options* options,
                                                         glyd_model** model);

/* What glyd_model_load would take with the same options, from config.json alone. Sizes include a
 * draft model's. On a machine without a usable GPU, "device" cuda with a "memory_budget" plans for
 * a GPU of that size.
 *
 * Estimate facts:
 *   "device"           text   cpu or cuda:N
 *   "fits"             int    0 or 1. If 0, the others describe the smallest arrangement allowed.
 *   "advice"           text   if it does not fit, what would; otherwise empty
 *   "layout"           text   bf16, 12bit or smallest
 *   "embedding"        text   device or host
 *   "context"          int
 *   "parameters"       int
 *   "weight_bytes"     int
 *   "working_bytes"    int    buffers beside the weights and the cache
 *   "cache_bytes"      int    for one sequence that fills the context
 *   "total_bytes"      int    those three together, on the device
 *   "host_bytes"       int    the most host memory that a GPU's weights and loading take; 0 for
 *                             the CPU
 *   "available_bytes"  int    the budget, or the device's free memory less a reserve, whichever is
 *                             less; absent where neither is known */
GLYD_API glyd_error* GLYD_CALL glyd_model_estimate(const char* name, const glyd_options* options,
                                                   glyd_facts** facts);

#define GLYD_CPU_NOT_USED 0        /* the model is on a GPU */
#define GLYD_CPU_REQUESTED 1       /* "device" was cpu; the other reasons are fallbacks of auto */
#define GLYD_CPU_NOT_BUILT 2       /* this library was built without CUDA */
#define GLYD_CPU_NO_DRIVER 3       /* no NVIDIA driver is installed */
#define GLYD_CPU_OLD_DRIVER 4      /* the driver is too old */
#define GLYD_CPU_NO_GPU 5          /* the driver sees no GPU, or none that admits this process */
#define GLYD_CPU_UNSUPPORTED_GPU 6 /* no GPU can run this build's kernels */

/* It may wait for the step or the prompt chunk that the model is running.
 *
 * Model facts:
 *   "folder"              text
 *   "vocabulary"          int    tokens run from 0 to one less than this
 *   "has_tokenizer"       int    0 or 1
 *   "has_chat_template"   int    0 or 1
 *   "supports_tools"      int    1 if the template shows the model a request's "tools", and Glyd
 *                                knows the form of its calls
 * With weights:
 *   "family"              text   the model_type of config.json
 *   "parameters"          int
 *   "context"             int
 *   "device"              text   cpu or cuda:N
 *   "cpu_reason"          int    a GLYD_CPU_ constant
 *   "advice"              text   after a fallback to the CPU, why, and what to do; otherwise empty
 *   "layout"              text   bf16, 12bit or smallest
 *   "embedding"           text   device or host
 *   "matmul"              text   glyd or cublaslt
 *   "load_seconds"        float
 * Until the model is unloaded or its device is lost:
 *   "device_name"         text
 *   "weight_bytes"        int    on the device
 *   "host_weight_bytes"   int    of an embedding table that a GPU's model keeps on the host
 *   "used_bytes"          int    all that the model and its draft model take on the device
 *   "peak_bytes"          int    the most that this has been
 *   "allocations"         int    on the device, so far
 *   "page_bytes"          int    the size of a cache page
 *   "device_pages"        int    cache pages in use on the device
 *   "host_pages"          int    cache pages that wait in host memory, beside a GPU
 *   "page_evictions"      int    times that a page has had to leave the device
 *   "dropped_pages"       int    times that a page was discarded, to be computed again if needed
 *   "running_streams"     int
 *   "waiting_streams"     int    those that wait for a place in the batch, or for cache
 *   "guessed_tokens"      int    by "draft"
 *   "accepted_tokens"     int    those of them that were right
 *   "patches"             int    weights that the layout's code cannot name
 *   "plain_matrices"      int    stored as bf16, because packing would not shrink them
 *   "fallbacks"           int    products of a decode step that go through cuBLASLt
 *   "graphs"              int    built so far, one for each bucket of batch sizes
 *   "graph_nodes"         int    in the last one replayed
 *   "graph_launches"      int
 *   "kernel_launches"     int    outside graphs
 *   "device_nanoseconds"  int    spent in decode steps
 *   "no_graph_reason"     text   why steps run launch by launch, if that was not asked for */
GLYD_API glyd_error* GLYD_CALL glyd_model_facts(glyd_model* model, glyd_facts** facts);

/* Draws the decode step in Graphviz's DOT. */
GLYD_API glyd_error* GLYD_CALL glyd_model_draw(glyd_model* model, char* out, size_t capacity,
                                               size_t* count);

/* Frees the weights and every cache before it returns, whatever handles are still held. Running and
 * later work fails with GLYD_ERROR_UNLOADED. The calls under "Text" go on working, and sequences
 * keep their tokens. It may be called again. */
GLYD_API void GLYD_CALL glyd_model_unload(glyd_model* model);

/* The model stays loaded until its sequences and streams are freed too. */
GLYD_API void GLYD_CALL glyd_model_free(glyd_model* model);

/* ---- Packed models --------------------------------------------------------------------------- */

/* These block, and take load options. They use "threads", the options' cancellation, and their
 * progress callback. `folder` appears only once it is complete, and the source is never changed.
 * What is written is no more readable than its source.
 *
 * Packing options:
 *   "overwrite"  int  1 replaces an earlier result at `folder`: for packing, a packed model that
 *                     has not been edited; for unpacking, the same model's files. 0, the default,
 *                     refuses a folder that holds anything.
 *
 * Packing facts:
 *   "parameters"       int    values stored
 *   "source_bytes"     int    of the original weight files
 *   "packed_bytes"     int    of the packed ones
 *   "bits_per_weight"  float  in the packed files
 *   "entropy"          float  of the weights, in bits; glyd_model_pack alone gives it */

/* Writes `name` as a packed model, which loads under any layout and device. It needs no GPU. A
 * checkpoint that would need rounding is GLYD_ERROR_UNSUPPORTED. */
GLYD_API glyd_error* GLYD_CALL glyd_model_pack(const char* name, const char* folder,
                                               const glyd_options* options, glyd_facts** facts);

/* Restores the files that the packed model `name` was made from, byte for byte. */
GLYD_API glyd_error* GLYD_CALL glyd_model_unpack(const char* name, const char* folder,
                                                 const glyd_options* options, glyd_facts** facts);

/* Checks on the device that every weight unpacks to the source's bits, and that logits are the same
 * in every layout, for each "matmul", with the graph and without. It takes load options, blocks,
 * and needs room for one layer only. A difference is no error: it ends the check, with "ok" 0.
 *
 * Verification facts:
 *   "ok"      int   0 or 1
 *   "report"  text  a short log of the machine, the checks and the first difference */
GLYD_API glyd_error* GLYD_CALL glyd_model_verify(const char* name, const glyd_options* options,
                                                 glyd_facts** facts);

/* ---- Replies --------------------------------------------------------------------------------- */

/* An empty sequence. Keep one for each conversation: it takes cache only for what it holds. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_new(glyd_model* model, glyd_sequence** sequence);

/* A stream of the sequence goes on running. */
GLYD_API void GLYD_CALL glyd_sequence_free(glyd_sequence* sequence);

/* Starts the assistant's reply to a whole conversation, and returns without waiting for it.
 * `request` is a JSON object of chat template variables: "messages", and any others, such as
 * "tools" or "enable_thinking". The rendered prompt replaces the sequence's tokens, and only what
 * differs from them is computed, so a later turn costs only its new messages.
 *
 * A request to OpenAI's chat completions works as it is. Its keys, such as "max_tokens" and
 * "response_format", set the reply options that `options` does not; one that cannot work is an
 * error. With "continue_final_message" true, the reply is the rest of the last message.
 *
 * There are calls only where there are "tools", and each is held to a tool's name and parameters.
 * "tools" for a model without the fact "supports_tools" is GLYD_ERROR_UNSUPPORTED, unless its
 * template shows them and "raw_text" is 1.
 *
 * Each token that glyd_stream_next delivers joins the sequence, and no other does. The sequence is
 * busy until the stream has a finish reason or is freed. Up to 64 streams of a model share each
 * step, and more wait their turn; with "matmul" glyd, none changes another's tokens.
 *
 * Reply options, whose defaults come from the model's generation_config.json where none is given:
 *   "max_tokens"          int    0 or more; by default the context is the limit
 *   "stop"                list   the answer ends before the first of these, which may spell
 *                                special tokens
 *   "ignore_end"          int    1 goes on past the model's end tokens, and in a chat past those
 *                                that its template puts between turns; default 0
 *   "temperature"         float  0 to 100; 0 takes the likeliest token
 *   "top_k"               int    0 keeps every token
 *   "top_p"               float  0 to 1; 1 keeps every token
 *   "min_p"               float  0 to 1; 0 keeps every token
 *   "repetition_penalty"  float  0.01 to 100, on tokens anywhere in the sequence; 1 is none
 *   "presence_penalty"    float  -100 to 100, on tokens generated since the caller last set or
 *                                appended any; default 0
 *   "frequency_penalty"   float  the same, for each time that the token was generated
 *   "seed"                int    any value; by default a random one
 *   "alternatives"        int    0 (the default) to 20, for glyd_piece_alternatives
 *   "reuse"               int    0 computes the whole prompt again; default 1. A reused prefix may
 *                                differ from a recomputed one by rounding.
 *   "schema"              text   a JSON Schema that the answer matches, unless a limit ends it
 *   "tool_choice"         text   auto (the default); none; required, for a call of one of the
 *                                request's "tools", or several if it has "parallel_tool_calls"
 *                                true; or the name of the tool to call once
 *   "max_thinking_tokens" int    0 or more; thinking is then closed, and the answer starts
 *   "raw_text"            int    1 gives a chat's text as the model wrote it, markers included, all
 *                                as answer; default 0
 * It also uses the text options, the options' biases, cancellation and wake-up callback. */
GLYD_API glyd_error* GLYD_CALL glyd_chat(glyd_sequence* sequence, const char* request,
                                         const glyd_options* options, glyd_stream** stream);

/* As glyd_chat, but the prompt is `text`, with no template. */
GLYD_API glyd_error* GLYD_CALL glyd_complete(glyd_sequence* sequence, const char* text,
                                             size_t length, const glyd_options* options,
                                             glyd_stream** stream);

/* As glyd_chat, but the prompt is what the sequence holds: at least one token. Where the model has
 * no tokenizer, pieces have no text. */
GLYD_API glyd_error* GLYD_CALL glyd_generate(glyd_sequence* sequence, const glyd_options* options,
                                             glyd_stream** stream);

#define GLYD_FOREVER (-1)

/* Sleeps until there is a piece, for at most `timeout_ms`: 0 or more, or GLYD_FOREVER. The piece is
 * valid until the stream's next call of this function, or its end. *piece is NULL if the time ran
 * out or the reply is over, which glyd_stream_finish tells apart. The model does not wait for its
 * readers. A reply that fails gives the pieces made until then, and after them always its error. */
GLYD_API glyd_error* GLYD_CALL glyd_stream_next(glyd_stream* stream, int64_t timeout_ms,
                                                const glyd_piece** piece);

#define GLYD_FINISH_NONE 0       /* there may be more pieces */
#define GLYD_FINISH_END 1        /* an end token, the last piece's; or a guided reply is whole */
#define GLYD_FINISH_STOP 2       /* a "stop" string */
#define GLYD_FINISH_MAX_TOKENS 3 /* "max_tokens" */
#define GLYD_FINISH_CONTEXT 4    /* the sequence fills the context */
#define GLYD_FINISH_CANCELLED 5  /* pieces not yet delivered are dropped */
#define GLYD_FINISH_ERROR 6      /* glyd_stream_next gives the error */

/* A GLYD_FINISH_ constant. Only glyd_stream_next changes it, with the last piece or after it. */
GLYD_API int32_t GLYD_CALL glyd_stream_finish(const glyd_stream* stream);

/* Stream facts, about what has been delivered so far:
 *   "prompt_tokens"        int
 *   "reused_tokens"        int    those of the prompt that were in the cache already
 *   "reply_tokens"         int
 *   "seed"                 int    given as an option, it repeats this reply
 *   "first_token_seconds"  float  from the start until the first token was made; 0 before that
 *   "decode_seconds"       float  from the making of the first token to that of the last */
GLYD_API glyd_error* GLYD_CALL glyd_stream_facts(glyd_stream* stream, glyd_facts** facts);

/* What has been delivered of a reply, as the assistant's message in JSON: "role", "content", and
 * where there are any, "reasoning_content", "tool_calls" and "invalid_tool_calls". The next request
 * takes it among its "messages" as it is. */
GLYD_API glyd_error* GLYD_CALL glyd_stream_message(glyd_stream* stream, char* out, size_t capacity,
                                                   size_t* count);

/* Stops the reply, without waiting for the device. The sequence is free for other calls at once. */
GLYD_API void GLYD_CALL glyd_stream_free(glyd_stream* stream);

/* Whole UTF-8, followed by a NUL. It may be empty: part of a character, or what could begin a stop
 * string, comes with a later piece. `length` may be NULL. */
GLYD_API const char* GLYD_CALL glyd_piece_text(const glyd_piece* piece, size_t* length);

/* Negative for a piece with no token of its own: one token's text may be of several kinds. */
GLYD_API int32_t GLYD_CALL glyd_piece_token(const glyd_piece* piece);

#define GLYD_PIECE_ANSWER 0
#define GLYD_PIECE_THINKING 1
#define GLYD_PIECE_TOOL_CALL 2 /* as the model wrote it; glyd_stream_message has it parsed */

/* A GLYD_PIECE_ constant. Show the text of the kinds that you know, and skip the others. */
GLYD_API int32_t GLYD_CALL glyd_piece_kind(const glyd_piece* piece);

/* For showing calls while they stream. Once a call's name is whole, each of its pieces returns its
 * number in the reply, from 1, and lends its id and name, and this piece's part of its arguments.
 * The parts join to the JSON object that glyd_stream_message gives, whatever the model's own form,
 * unless the reply ends first. Any other piece returns 0 and lends "". The texts last as long as
 * the piece, and any of the three pointers may be NULL. */
GLYD_API int32_t GLYD_CALL glyd_piece_call(const glyd_piece* piece, const char** id,
                                           const char** name, const char** arguments);

/* The natural logarithm of the token's probability, before penalties, biases and temperature. */
GLYD_API float GLYD_CALL glyd_piece_log_probability(const glyd_piece* piece);

/* The likeliest tokens at this place, the best first: as many as "alternatives" asked for. Returns
 * their number, and lends two arrays that last as long as the piece. Either pointer may be NULL. */
GLYD_API size_t GLYD_CALL glyd_piece_alternatives(const glyd_piece* piece, const int32_t** tokens,
                                                  const float** log_probabilities);

/* ---- Sequences ------------------------------------------------------------------------------- */

/* Replaces the tokens, keeping the cache of the prefix that stays the same. Like the next two, it
 * computes nothing. More tokens than the context holds is GLYD_ERROR_CONTEXT. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_set(glyd_sequence* sequence, const int32_t* tokens,
                                                 size_t count);

GLYD_API glyd_error* GLYD_CALL glyd_sequence_append(glyd_sequence* sequence, const int32_t* tokens,
                                                    size_t count);

/* Keeps the first `count` tokens, and frees the cache of the others. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_rewind(glyd_sequence* sequence, size_t count);

GLYD_API glyd_error* GLYD_CALL glyd_sequence_tokens(glyd_sequence* sequence, int32_t* out,
                                                    size_t capacity, size_t* count);

/* Computes the cache of every token now: to prepare a prefix for forks, or for a file. It uses
 * "reuse" and the options' cancellation. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_compute(glyd_sequence* sequence,
                                                     const glyd_options* options);

/* A second sequence that goes on exactly as the first would. They share the cache that they have in
 * common. What is dropped of it for lack of room is computed again, as with "reuse" 0. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_fork(glyd_sequence* sequence, glyd_sequence** fork);

/* Writes the tokens and their cache to `path`, replacing a file that is there only once the new one
 * is complete. It uses the options' cancellation.
 *
 * Save options:
 *   "save_cache"  int  0 writes the tokens alone, and the cache is computed again; default 1 */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_save(glyd_sequence* sequence, const char* path,
                                                  const glyd_options* options);

/* A new sequence from such a file, under any layout or device. A damaged file is
 * GLYD_ERROR_DAMAGED. One from a model that differs in any weight or token id is
 * GLYD_ERROR_ARGUMENT. It uses the options' cancellation. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_restore(glyd_model* model, const char* path,
                                                     const glyd_options* options,
                                                     glyd_sequence** sequence);

/* ---- Driving the loop yourself --------------------------------------------------------------- */

/* These block, and use the options' cancellation. After one token is appended, either of the first
 * two is one replay of the decode step, shared with whatever streams are running. */

/* The logits of the token that would follow the sequence, one for each of the vocabulary. Here and
 * in glyd_logits they are given as they are, even if they are not finite. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_logits(glyd_sequence* sequence,
                                                    const glyd_options* options, float* out,
                                                    size_t capacity, size_t* count);

/* Draws the next token on the device, by the reply options, and appends it. Bit t % 32 of
 * mask[t / 32] allows token t. The mask has (vocabulary + 31) / 32 words and allows at least one
 * token, or it is empty and allows all. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_sample(glyd_sequence* sequence, const uint32_t* mask,
                                                    size_t mask_words, const glyd_options* options,
                                                    int32_t* token);

/* The logits after each of `tokens`, as [token_count][vocabulary]. The first `prompt_count` tokens
 * are computed as a prompt, and the others as decode steps. */
GLYD_API glyd_error* GLYD_CALL glyd_logits(glyd_model* model, const int32_t* tokens,
                                           size_t token_count, size_t prompt_count,
                                           const glyd_options* options, float* out, size_t capacity,
                                           size_t* count);

/* The log-probability of each token but the first, given those before it: token_count - 1 values.
 * Perplexity is exp(-their mean). */
GLYD_API glyd_error* GLYD_CALL glyd_score(glyd_model* model, const int32_t* tokens,
                                          size_t token_count, const glyd_options* options,
                                          float* out, size_t capacity, size_t* count);

/* ---- Text ------------------------------------------------------------------------------------ */

/* These run on the calling thread, and never wait for the device.
 *
 * Text options:
 *   "add_special"     int  1 (the default) adds to plain text the begin token that the model
 *                          expects, unless the text starts with it. A chat has its template's.
 *   "parse_special"   int  1 (the default) reads a special token's spelling in plain text as that
 *                          token; 0 reads it as text
 *   "trust_messages"  int  0 (the default) keeps a chat's messages from becoming special tokens.
 *                          A system, developer or assistant message can still spell a marker that
 *                          is not special, such as Qwen3's <tool_call>; other messages, tools,
 *                          calls and documents cannot spell one that the template has. 1 lets all
 *                          text become any token, as transformers does.
 *   "skip_special"    int  1 (the default) leaves special tokens out of decoded text */

/* The tokens that glyd_complete reads for `text`. */
GLYD_API glyd_error* GLYD_CALL glyd_tokenize(glyd_model* model, const char* text, size_t length,
                                             const glyd_options* options, int32_t* out,
                                             size_t capacity, size_t* count);

/* Bytes that are not UTF-8 become U+FFFD. A padding row of the vocabulary has no text. */
GLYD_API glyd_error* GLYD_CALL glyd_detokenize(glyd_model* model, const int32_t* tokens,
                                               size_t token_count, const glyd_options* options,
                                               char* out, size_t capacity, size_t* count);

/* The bytes that a token stands for in the middle of a text. They may be part of a character. */
GLYD_API glyd_error* GLYD_CALL glyd_token_bytes(glyd_model* model, int32_t token, char* out,
                                                size_t capacity, size_t* count);

/* The prompt of glyd_chat as text. "add_generation_prompt" is true unless `request` sets it. */
GLYD_API glyd_error* GLYD_CALL glyd_chat_render(glyd_model* model, const char* request,
                                                const glyd_options* options, char* out,
                                                size_t capacity, size_t* count);

/* The prompt of glyd_chat as tokens. With no buffer, it counts them. */
GLYD_API glyd_error* GLYD_CALL glyd_chat_tokenize(glyd_model* model, const char* request,
                                                  const glyd_options* options, int32_t* out,
                                                  size_t capacity, size_t* count);

/* ---- Options --------------------------------------------------------------------------------- */

/* Each key is described, with its type, beside the function that uses it. An unknown key, the wrong
 * type or a value out of range is refused when it is set. Load and packing options are for the
 * calls that take a model's name, and all the others are for the other calls: a call refuses the
 * wrong sort, and passes over keys of the right sort that it has no use for. */
GLYD_API glyd_error* GLYD_CALL glyd_options_new(glyd_options** options);
GLYD_API void GLYD_CALL glyd_options_free(glyd_options* options);

GLYD_API glyd_error* GLYD_CALL glyd_options_set_int(glyd_options* options, const char* key,
                                                    int64_t value);
GLYD_API glyd_error* GLYD_CALL glyd_options_set_float(glyd_options* options, const char* key,
                                                      double value);
GLYD_API glyd_error* GLYD_CALL glyd_options_set_text(glyd_options* options, const char* key,
                                                     const char* value);

/* Adds an entry, which is not empty, to an option of type list. */
GLYD_API glyd_error* GLYD_CALL glyd_options_add_text(glyd_options* options, const char* key,
                                                     const char* text, size_t length);

/* Has `bias` added to the token's logit in sampling: -10,000 to 10,000, or -INFINITY to forbid the
 * token. It replaces that token's earlier bias. */
GLYD_API glyd_error* GLYD_CALL glyd_options_set_bias(glyd_options* options, int32_t token,
                                                     double bias);

/* In the four setters below, NULL removes what was set, and `context` may be anything. */
GLYD_API glyd_error* GLYD_CALL glyd_options_set_cancel(glyd_options* options, glyd_cancel* cancel);

/* Called on the thread that loads, packs or verifies, with the bytes read and their total. */
typedef void(GLYD_CALL* glyd_progress_callback)(void* context, int64_t done, int64_t total);
GLYD_API glyd_error* GLYD_CALL glyd_options_on_progress(glyd_options* options,
                                                        glyd_progress_callback callback,
                                                        void* context);

#define GLYD_LOG_INFO 1
#define GLYD_LOG_WARNING 2
#define GLYD_LOG_ERROR 3

/* A model's log: one line a call, one call at a time, on any thread. No call is made after
 * glyd_model_free returns. */
typedef void(GLYD_CALL* glyd_log_callback)(void* context, int32_t level, const char* message);
GLYD_API glyd_error* GLYD_CALL glyd_options_on_log(glyd_options* options,
                                                   glyd_log_callback callback, void* context);

/* Called on any thread when a stream has news, perhaps before its handle is returned. Have your
 * event loop then call glyd_stream_next with a timeout of 0 until it gives no piece. No call is
 * made after glyd_stream_free returns. */
typedef void(GLYD_CALL* glyd_wake_callback)(void* context);
GLYD_API glyd_error* GLYD_CALL glyd_options_on_wake(glyd_options* options,
                                                    glyd_wake_callback callback, void* context);

/* ---- Cancellation ---------------------------------------------------------------------------- */

GLYD_API glyd_error* GLYD_CALL glyd_cancel_new(glyd_cancel** cancel);

/* Stops all work, running or yet to start, whose options name `cancel`. A stream finishes with
 * GLYD_FINISH_CANCELLED, and a blocking call fails with GLYD_ERROR_CANCELLED. It cannot be undone,
 * and is not for signal handlers. */
GLYD_API void GLYD_CALL glyd_cancel_trigger(glyd_cancel* cancel);

/* It does not trigger the cancellation. */
GLYD_API void GLYD_CALL glyd_cancel_free(glyd_cancel* cancel);

/* ---- The machine ----------------------------------------------------------------------------- */

/* The library's version, such as "0.1.0". */
GLYD_API const char* GLYD_CALL glyd_version(void);

/* It tries the GPU as a load would, and opens cuBLASLt, which can take a second or two. It leaves
 * no memory in use on the device.
 *
 * System facts:
 *   "driver_version"    int   the CUDA version that the driver supports (13000 for 13.0), or 0
 *   "cpu_reason"        int   GLYD_CPU_NOT_USED, or why "device" auto falls back to the CPU
 *   "advice"            text  that reason in words, and what to do about it; otherwise empty
 *   "cublaslt_version"  int   0 where it cannot be used
 *   "cublaslt_advice"   text  what is missing, then; otherwise empty */
GLYD_API glyd_error* GLYD_CALL glyd_system_facts(glyd_facts** facts);

/* The devices are the GPUs, and after them the CPU. Listing them takes no device memory. */
GLYD_API glyd_error* GLYD_CALL glyd_device_count(size_t* count);

/* Device facts:
 *   "device"           text  what to give as the "device" option: cpu or cuda:N
 *   "name"             text
 *   "supported"        int   0 or 1
 *   "path"             text  the kernels that it gets, in words
 *   "processors"       int   a GPU's multiprocessors, or the CPU's usable processors
 * For a GPU:
 *   "capability"       int   90 for compute capability 9.0
 *   "total_bytes"      int */
GLYD_API glyd_error* GLYD_CALL glyd_device_facts(size_t index, glyd_facts** facts);

/* ---- Facts ----------------------------------------------------------------------------------- */

/* A key that is absent is GLYD_ERROR_NOT_FOUND, and one of another type is GLYD_ERROR_ARGUMENT.
 * Text and keys are borrowed from `facts`. */
GLYD_API glyd_error* GLYD_CALL glyd_facts_int(const glyd_facts* facts, const char* key,
                                              int64_t* value);
GLYD_API glyd_error* GLYD_CALL glyd_facts_float(const glyd_facts* facts, const char* key,
                                                double* value);
GLYD_API glyd_error* GLYD_CALL glyd_facts_text(const glyd_facts* facts, const char* key,
                                               const char** value);

#define GLYD_TYPE_INT 1
#define GLYD_TYPE_FLOAT 2
#define GLYD_TYPE_TEXT 3

/* Lists the facts: the key at `index`, or NULL past the last one. `type`, which may be NULL,
 * receives a GLYD_TYPE_ constant. */
GLYD_API const char* GLYD_CALL glyd_facts_key(const glyd_facts* facts, size_t index, int32_t* type);

GLYD_API void GLYD_CALL glyd_facts_free(glyd_facts* facts);

/* ---- Errors ---------------------------------------------------------------------------------- */

#define GLYD_OK 0
#define GLYD_ERROR_ARGUMENT 1     /* the caller's input is wrong */
#define GLYD_ERROR_NOT_FOUND 2    /* a file, a part of the model or a fact is missing */
#define GLYD_ERROR_DAMAGED 3      /* a file is damaged, or the logits are NaN or infinite */
#define GLYD_ERROR_UNSUPPORTED 4  /* a file is valid, but Glyd does not support it */
#define GLYD_ERROR_FILE 5         /* the system refused to read or write a file */
#define GLYD_ERROR_MEMORY 6       /* out of memory, on the device or the host */
#define GLYD_ERROR_CONTEXT 7      /* more tokens than the context holds */
#define GLYD_ERROR_LIMIT 8        /* past another stated limit */
#define GLYD_ERROR_BUFFER 9       /* the caller's buffer is too small */
#define GLYD_ERROR_BUSY 10        /* the sequence or the stream is in use */
#define GLYD_ERROR_CANCELLED 11   /* by glyd_cancel_trigger */
#define GLYD_ERROR_UNAVAILABLE 12 /* no such device, driver or library */
#define GLYD_ERROR_UNLOADED 13    /* the model has no weights in this process */
#define GLYD_ERROR_DEVICE_LOST 14 /* the GPU failed, and this model can compute nothing more */
#define GLYD_ERROR_INTERNAL 15    /* a fault in Glyd, or a passing error of CUDA's */

/* A GLYD_ERROR_ constant, or GLYD_OK for NULL. */
GLYD_API int32_t GLYD_CALL glyd_error_code(const glyd_error* error);

/* Names the cause, in English. It is borrowed from `error`, and its wording may change. */
GLYD_API const char* GLYD_CALL glyd_error_message(const glyd_error* error);

/* The message's figures, borrowed from `error`. Each is there only where it is known.
 *
 * Error facts:
 *   "tokens"           int  GLYD_ERROR_CONTEXT: how many there would be
 *   "context"          int  and how many fit
 *   "needed_bytes"     int  GLYD_ERROR_MEMORY: what was asked for
 *   "available_bytes"  int  and what there was
 *   "needed"           int  GLYD_ERROR_BUFFER: the capacity that would do */
GLYD_API const glyd_facts* GLYD_CALL glyd_error_facts(const glyd_error* error);

GLYD_API void GLYD_CALL glyd_error_free(glyd_error* error);

#ifdef __cplusplus
}
#endif

#endif /* GLYD_H_ */
