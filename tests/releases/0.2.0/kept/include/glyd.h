/* Glyd runs language models from losslessly compressed ("packed") weights. This header is the
 * specification of its C API. A reply, without the error checks and the freeing, takes:
 *
 *   glyd_model_load("HuggingFaceTB/SmolLM2-135M-Instruct", NULL, &model);
 *   glyd_sequence_new(model, &chat);
 *   glyd_chat(chat, "{\"messages\":[{\"role\":\"user\",\"content\":\"Hello\"}]}", NULL, &reply);
 *   while (!glyd_stream_next(reply, GLYD_FOREVER, &piece) && piece) {
 *     const char *text = glyd_piece_text(piece, &length);
 *     fwrite(text, 1, length, stdout);
 *   }
 *
 * Words used below:
 *
 *   model        Weights on a device (one GPU, or the CPU), a tokenizer and a chat template.
 *   sequence     The tokens of one conversation, together with their KV cache: the attention keys
 *                and values that were computed from those tokens.
 *   stream       One reply while it is being generated. It is not a CUDA stream.
 *   piece        What one read of a stream returns: usually one token, with its text.
 *   option       A setting that you pass by name, such as "temperature".
 *   fact         A read-only value that Glyd reports by name, such as "used_bytes".
 *   layout       A format for a model's weights in memory.
 *   kernel       A function that runs on the device, such as one matrix multiplication.
 *   prefill      Running the model over a prompt, many tokens at a time.
 *   decode step  One run of the model that adds the next token to every running stream.
 *   logits       The model's scores for the next token, one for each token in its vocabulary.
 *   host memory  Ordinary RAM, as opposed to a GPU's memory.
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Errors.     A function that can fail returns NULL on success. On failure it returns a glyd_error,
 *             which the caller frees. An output handle is then NULL, other outputs are undefined,
 *             and every object is unchanged and still usable.
 * Ownership.  The caller owns each handle that it receives as a pointer to non-const, and frees it
 *             with the glyd_*_free function of its type. Those functions accept NULL. A pointer to
 *             const is borrowed, and is not freed. A stream keeps its sequence alive and a sequence
 *             keeps its model alive, so handles can be freed in any order. Glyd copies arguments.
 * Threads.    Any thread may call any function, and no initialisation is needed. Several threads
 *             may use the same model, facts, error or cancellation at once, and the same options
 *             while no thread changes them. A sequence or a stream serves one call at a time: an
 *             overlapping call fails with GLYD_ERROR_BUSY. Do not free a handle while another call
 *             is using that same handle.
 * Fork.       A model's threads do not survive fork(). In the child process, a call that needs them
 *             fails at once with GLYD_ERROR_UNLOADED. The functions under "Text" still work, and
 *             handles can still be freed. The child may load its own models, but CUDA gives it no
 *             GPU if the parent has used one.
 * CUDA.       Your other threads may use CUDA while Glyd runs. They may allocate, synchronise the
 *             device, and capture CUDA streams in any mode.
 * Callbacks.  A callback must return promptly, must not throw or unwind, and must not call Glyd.
 *             The one exception is that a progress callback may call glyd_cancel_trigger.
 * Null.       `options` may be NULL, which gives the defaults, and an empty array may be NULL. Any
 *             other NULL argument is GLYD_ERROR_ARGUMENT. A function that cannot report an error
 *             returns 0, "" or NULL instead.
 * Text.       Text and paths are UTF-8. Text that is passed without a length ends at a NUL.
 * Buffers.    When a function's last arguments are (out, capacity, count), it sets *count to the
 *             number of items in its result. Pass NULL and 0 to get only that number. If the result
 *             does not fit, the function sets *count, leaves `out` untouched, and fails with
 *             GLYD_ERROR_BUFFER. Text in a buffer is not followed by a NUL.
 * Versions.   Later versions may add functions, options, facts, constants, and values of a text
 *             fact. What is described here does not change.
 *
 * The library never prints, aborts, uses the network, or sets a locale or a signal handler.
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

typedef struct glyd_model glyd_model;
typedef struct glyd_sequence glyd_sequence;
typedef struct glyd_stream glyd_stream;
typedef struct glyd_piece glyd_piece;
typedef struct glyd_options glyd_options; /* a set of options */
typedef struct glyd_facts glyd_facts;     /* a snapshot of facts, which never changes */
typedef struct glyd_cancel glyd_cancel;   /* a cancellation: a way to stop work from any thread */
typedef struct glyd_error glyd_error;     /* why a call failed */

/* ---- Models ---------------------------------------------------------------------------------- */

/* Loads a model, and blocks until it is ready. The caller frees it with glyd_model_free. `name` is
 * a Hugging Face model folder, a folder that glyd_model_pack wrote, or owner/name in the Hugging
 * Face cache. Nothing is downloaded. A process may load several models. Each runs on a thread of
 * its own, which sleeps when idle.
 *
 * If the model cannot fit, the call fails with GLYD_ERROR_MEMORY before it reads any weight. If a
 * file changes while it is being read, the call fails with GLYD_ERROR_DAMAGED. A missing or
 * unusable tokenizer or chat template does not fail the load: the functions that take tokens still
 * work, and a function that needs the missing part reports what is wrong with it.
 *
 * Load options:
 *   "device"          text   Where the model runs: "auto", "cpu", "cuda" or "cuda:N". "auto" takes
 *                            the first usable GPU, or the CPU if there is none. "cuda" takes the
 *                            first usable GPU, and never the CPU. Default: "auto".
 *   "layout"          text   How the weights are stored in memory. Every layout gives the same
 *                            logits.
 *                            "auto" (the default): The fastest layout that fits the free memory and
 *                            the memory budget.
 *                            "bf16": Uncompressed, 16 bits per weight.
 *                            "12bit": About 12 bits per weight.
 *                            "smallest": About 11 bits per weight.
 *   "embedding"       text   Where a model on a GPU keeps its embedding table. A table that is also
 *                            the LM head (tied embeddings) always stays on the GPU.
 *                            "auto" (the default): On the GPU if it fits there.
 *                            "device": On the GPU.
 *                            "host": In host memory.
 *   "offload"         int    Whether a model that is too large for its GPU may keep its last
 *                            matrices in host memory. They then cross the bus for every token,
 *                            which is much slower, and the logits stay the same. Experts that do
 *                            not fit are kept there even without this option. Default: 0 (no).
 *   "matmul"          text   Which kernels do the matrix multiplications. Experts always use Glyd's
 *                            own.
 *                            "glyd" (the default): Glyd's own kernels.
 *                            "cublaslt": NVIDIA's cuBLASLt library. On a GPU, the results are bit
 *                            for bit those of cuBLASLt with uncompressed weights.
 *   "graph"           int    Whether a decode step is launched as one CUDA Graph, instead of kernel
 *                            by kernel. A graph that uses cuBLASLt, through "matmul" or "fallback",
 *                            runs in a CUDA context of its own, apart from your program's. Default:
 *                            1 (yes).
 *   "fallback"        list   Matrices to multiply with cuBLASLt even if "matmul" is "glyd". A name
 *                            is "head" for the LM head, or "qkv", "output", "gate_up" or "down" for
 *                            that matrix in every layer. "layers.3.down" names the matrix of one
 *                            layer.
 *   "max_capability"  int    Use the kernels of an older GPU with this compute capability, such as
 *                            80 for 8.0. The value 0 sets no limit. Range: 0 to 1,000. Default: 0.
 *   "threads"         int    The number of threads for work on the CPU. 0 gives one for each
 *                            processor that the process may use, given its affinity and its
 *                            container's CPU quota. Range: 0 to 1,024. Default: 0.
 *   "context"         int    The context length: the most tokens in a sequence. 0 gives as many as
 *                            fit in memory, up to the model's own limit. Range: 0 to 16,777,216.
 *                            Default: 0.
 *   "chunk"           int    The most prompt tokens that are prefilled at once, while other streams
 *                            wait. 0 gives 2,048 on a GPU and 256 on the CPU. Range: 0 to 2,048.
 *                            Default: 0.
 *   "memory_budget"   int    The most bytes that the model may allocate on its device, including
 *                            the KV cache and any draft model. 0 allows all the free memory. The KV
 *                            cache is allocated as it is needed. Default: 0.
 *   "kept_tokens"     int    The most tokens whose KV cache is kept after their sequences are
 *                            freed, for later calls with the same "cache_scope". It is within the
 *                            memory budget, and is the first to go when memory is short. Range: 0
 *                            to 16,777,216. Default: 16384.
 *   "round_to_bf16"   int    Whether to accept float32 and float16 weights that must be rounded to
 *                            become bf16. Default: 0 (no).
 *   "draft"           text   Speculative decoding, in which a decode step also checks a few
 *                            predicted (draft) tokens. "lookup" takes them from the sequence's own
 *                            text, and "none" turns them off. Any other value names a smaller model
 *                            with the same tokenizer, which predicts them. Replies stay the same,
 *                            token for token. The default is "lookup" on a GPU, unless "matmul" or
 *                            "fallback" gives work to cuBLASLt or the model's experts are in host
 *                            memory, and otherwise "none".
 *   "measure_speed"   int    Whether an estimate also gives the decode speed to expect. It then
 *                            runs a few of the model's layers on the device with made-up weights,
 *                            which takes about a second. Default: 0 (no).
 * The call also uses the cancellation, the progress callback and the log callback in `options`. */
GLYD_API glyd_error* GLYD_CALL glyd_model_load(const char* name, const glyd_options* options,
                                               glyd_model** model);

/* Loads only the tokenizer and the chat template, for the functions under "Text". It needs no
 * weights, and uses no device. The caller frees the result with glyd_model_free. */
GLYD_API glyd_error* GLYD_CALL glyd_model_load_tokenizer(const char* name,
                                                         const glyd_options* options,
                                                         glyd_model** model);

/* Estimates the memory that glyd_model_load would take with the same options. It reads only
 * config.json. The caller frees the facts. Sizes include the model that "draft" names, if any. To
 * plan for a GPU on a machine without a usable one, set "device" to cuda and "memory_budget" to
 * the memory that would be free on that GPU.
 *
 * Estimate facts:
 *   "device"           text   cpu or cuda:N
 *   "cpu_reason"       int    a GLYD_CPU_ constant
 *   "fits"             int    0 or 1. If it is 0, the other facts describe the smallest
 *                             configuration that the options allow.
 *   "advice"           text   if the model does not fit, what would fit; otherwise empty
 *   "layout"           text   bf16, 12bit or smallest
 *   "embedding"        text   where the embedding table would be kept: device or host
 *   "context"          int    the most tokens that a sequence could hold
 *   "parameters"       int    the model's parameter count
 *   "weight_bytes"     int    device memory for the weights
 *   "offloaded_bytes"  int    the matrices that the option "offload" would keep in host memory
 *   "host_expert_bytes"   int  the experts that would be in host memory, if not all fit
 *   "expert_cache_bytes"  int  the part of "weight_bytes" that would cache those experts
 *   "working_bytes"    int    device memory for everything but the weights and the KV cache
 *   "cache_bytes"      int    device memory for the KV cache of one sequence that fills the context
 *   "total_bytes"      int    the sum of "weight_bytes", "working_bytes" and "cache_bytes"
 *   "host_bytes"       int    the most host memory that a model on a GPU takes, for its weights and
 *                             while it loads; 0 on the CPU
 *   "available_bytes"  int    the smaller of "memory_budget" and the device's free memory minus a
 *                             reserve; absent if neither is known
 * With the option "measure_speed", if the model fits, can decode and the device is there:
 *   "tokens_per_second"  float  the decode speed to expect, for one sequence with a short context
 *                               and without "draft". With an expert cache, it is for experts
 *                               that are chosen at random, and real text is faster. */
GLYD_API glyd_error* GLYD_CALL glyd_model_estimate(const char* name, const glyd_options* options,
                                                   glyd_facts** facts);

/* Writes the owner/name of each model in the Hugging Face cache, with a newline between them. The
 * list includes models that Glyd does not support, and those that are only partly downloaded. */
GLYD_API glyd_error* GLYD_CALL glyd_cached_models(char* out, size_t capacity, size_t* count);

/* Describes the files of the model `name`, which need not be supported or complete. It reads no
 * weights. The caller frees the facts.
 *
 * File facts:
 *   "folder"              text  where the files are
 *   "files"               text  the paths in that folder that a load looks for, with a newline
 *                               between them. No model has them all. Shards are listed once their
 *                               index is there.
 *   "file_bytes"          int   the size of those that are there
 *   "has_weights"         int   1 if the folder has one whole set of weight files, or else 0
 *   "advice"              text  if it has not, what is wrong; otherwise empty
 *   "is_embedding_model"  int   1 if it has sentence-transformers' modules.json, or else 0 */
GLYD_API glyd_error* GLYD_CALL glyd_model_files(const char* name, glyd_facts** facts);

/* Why a model runs on the CPU. All but the first two say why no GPU was used when the option
 * "device" is auto. */
#define GLYD_CPU_NOT_USED 0        /* the model is on a GPU */
#define GLYD_CPU_REQUESTED 1       /* the caller asked for the CPU */
#define GLYD_CPU_NOT_BUILT 2       /* this library was built without CUDA */
#define GLYD_CPU_NO_DRIVER 3       /* no NVIDIA driver is installed */
#define GLYD_CPU_OLD_DRIVER 4      /* the driver is too old */
#define GLYD_CPU_NO_GPU 5          /* the driver sees no GPU that this process may use */
#define GLYD_CPU_UNSUPPORTED_GPU 6 /* no GPU can run this build's kernels */

/* Takes a snapshot of the model's facts, which the caller frees. It may wait for the model to
 * finish its current decode step or prefill chunk. Glyd allocates the KV cache in pages, each of
 * which holds 64 tokens.
 *
 * Model facts:
 *   "folder"              text   where the model was loaded from
 *   "vocabulary"          int    the number of tokens; their ids start at 0
 *   "has_tokenizer"       int    0 or 1
 *   "has_chat_template"   int    0 or 1
 *   "supports_tools"      int    1 if the chat template shows a request's "tools" to the model, and
 *                                Glyd can parse the model's tool calls
 * If the model was loaded with weights:
 *   "family"              text   the model_type in config.json
 *   "parameters"          int    the model's parameter count
 *   "context"             int    the most tokens that a sequence can hold
 *   "device"              text   cpu or cuda:N
 *   "cpu_reason"          int    a GLYD_CPU_ constant
 *   "advice"              text   if no GPU could be used, why not and what to do; otherwise empty
 *   "layout"              text   bf16, 12bit or smallest
 *   "embedding"           text   where the embedding table is kept: device or host
 *   "matmul"              text   glyd or cublaslt
 *   "trailing_page_bytes" int    the size of a trailing page, which holds the cache of layers with
 *                                a sliding window or a recurrent state; 0 if there are none
 *   "load_seconds"        float  how long the load took
 *   "generates"           int    0 for a model that only gives embeddings, or else 1
 *   "pooling"             text   an embedding model's own pooling: mean, last or first; else empty
 *   "dimensions"          int    the size of glyd_embed's vectors; 0 if the model's
 *                                sentence-transformers files cannot be used
 * Until the model is unloaded or its GPU fails:
 *   "device_name"         text   the name of the GPU or the CPU
 *   "weight_bytes"        int    device memory that the weights take
 *   "host_weight_bytes"   int    the weights that a model on a GPU keeps in host memory: embedding
 *                                tables, experts and offloaded matrices
 *   "expert_cache_bytes"  int    the part of "weight_bytes" that caches experts from host memory;
 *                                0 if they are all on the device
 *   "expert_reads"        int    experts that a GPU's decode steps have read so far. One that
 *                                several tokens of a step choose counts once.
 *   "expert_misses"       int    those of them that had to be fetched from host memory
 *   "expert_hit_rate"     float  1 - expert_misses / expert_reads, or 1 before the first read
 *   "fetched_bytes"       int    bytes of experts and offloaded matrices copied to the GPU so far,
 *                                by decode steps and prefill
 *   "fetch_nanoseconds"   int    the time that decode steps have spent on those copies
 *   "used_bytes"          int    all device memory that the model and its draft model take now
 *   "peak_bytes"          int    the highest that "used_bytes" has been
 *   "allocations"         int    device allocations so far
 *   "page_bytes"          int    the size of a KV cache page, other than a trailing one
 *   "device_pages"        int    pages in use on the device
 *   "kept_pages"          int    those of them that no sequence owns; see the option "kept_tokens"
 *   "trailing_pages"      int    those of them that are trailing pages
 *   "host_pages"          int    pages that have been moved from a GPU to host memory
 *   "page_evictions"      int    how often a page has had to leave the device
 *   "dropped_pages"       int    how often a page was discarded, to be recomputed if it is needed
 *   "running_streams"     int    streams in the batch, which share each decode step
 *   "waiting_streams"     int    streams that wait for a place in the batch, for cache memory,
 *                                or for a prefix that another stream is computing
 *   "guessed_tokens"      int    draft tokens proposed so far; see the option "draft"
 *   "accepted_tokens"     int    draft tokens that turned out to be right
 *   "patches"             int    32-bit corrections that are stored apart from the packed weights,
 *                                for the rare values that the layout cannot otherwise represent
 *   "plain_matrices"      int    matrices kept as bf16, because packing would not shrink them
 *   "fallbacks"           int    matrix multiplications of a decode step that use cuBLASLt
 *   "graphs"              int    CUDA Graphs built so far; each serves many batches and contexts
 *   "graph_nodes"         int    nodes in the graph that was launched last
 *   "graph_launches"      int    graph launches so far
 *   "kernel_launches"     int    kernel launches outside graphs so far
 *   "device_nanoseconds"  int    the time that the device has spent in decode steps
 *   "no_graph_reason"     text   why no CUDA Graph is used although the option "graph" is 1 */
GLYD_API glyd_error* GLYD_CALL glyd_model_facts(glyd_model* model, glyd_facts** facts);

/* Writes a diagram of the decode step's operations, in Graphviz's DOT language. */
GLYD_API glyd_error* GLYD_CALL glyd_model_draw(glyd_model* model, char* out, size_t capacity,
                                               size_t* count);

/* Frees the weights and every KV cache before it returns, even if other handles still use the
 * model. Running and later work fails with GLYD_ERROR_UNLOADED. The functions under "Text" still
 * work, and sequences keep their tokens. Calling it again is harmless. The handle must still be
 * freed. */
GLYD_API void GLYD_CALL glyd_model_unload(glyd_model* model);

/* Frees the handle. The model stays loaded until its sequences and streams are freed too. */
GLYD_API void GLYD_CALL glyd_model_free(glyd_model* model);

/* ---- Packed models --------------------------------------------------------------------------- */

/* A packed model is a losslessly compressed copy of a model's folder. The two functions that
 * convert between the forms block until they are done, and return facts that the caller frees. They
 * accept load options, of which they use "threads", and they use the cancellation and the progress
 * callback in `options`.
 *
 * `folder` appears only once it is complete, so a failure leaves no partial result. The source is
 * never changed, and a source file that changes meanwhile is GLYD_ERROR_DAMAGED. The new files'
 * permissions let nobody read them who could not read the source.
 *
 * Packing options:
 *   "overwrite"  int    Whether packing or unpacking may replace an earlier result. Packing then
 *                       replaces a packed model that has not been edited, and unpacking replaces
 *                       the same model's files. Otherwise, a folder that is not empty is refused.
 *                       Default: 0 (no).
 *
 * Packing facts:
 *   "parameters"       int    the number of values stored
 *   "source_bytes"     int    the size of the original weight files
 *   "packed_bytes"     int    the size of the packed weight files
 *   "bits_per_weight"  float  8 * packed_bytes / parameters
 *   "entropy"          float  the weights' entropy in bits; only glyd_model_pack gives it */

/* Writes the model `name` to `folder` as a packed model, which can then be loaded with any layout
 * and on any device. It needs no GPU. If the weights would need rounding to become bf16, it fails
 * with GLYD_ERROR_UNSUPPORTED. */
GLYD_API glyd_error* GLYD_CALL glyd_model_pack(const char* name, const char* folder,
                                               const glyd_options* options, glyd_facts** facts);

/* Writes to `folder` the original files of the packed model `name`, byte for byte. */
GLYD_API glyd_error* GLYD_CALL glyd_model_unpack(const char* name, const char* folder,
                                                 const glyd_options* options, glyd_facts** facts);

/* Checks on the device that every weight unpacks to its original bits. For each "matmul", it checks
 * that neither the layout nor a CUDA Graph changes a logit, and for "glyd", that prefill and decode
 * agree. It takes load options, blocks, and needs memory for only one layer. The caller frees the
 * facts. Finding a difference is not an error: the check stops there, and "ok" is 0.
 *
 * Verification facts:
 *   "ok"      int   0 or 1
 *   "report"  text  a short log of the machine, the checks and the first difference */
GLYD_API glyd_error* GLYD_CALL glyd_model_verify(const char* name, const glyd_options* options,
                                                 glyd_facts** facts);

/* ---- Replies --------------------------------------------------------------------------------- */

/* Creates an empty sequence, which the caller frees. Keep one for each conversation. A sequence
 * takes KV cache memory only for the tokens that it holds. If the model's fact "generates" is 0,
 * this fails with GLYD_ERROR_UNSUPPORTED, as do restoring a sequence, glyd_logits and
 * glyd_score. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_new(glyd_model* model, glyd_sequence** sequence);

/* Frees the handle. If the sequence has a stream, that stream keeps running. */
GLYD_API void GLYD_CALL glyd_sequence_free(glyd_sequence* sequence);

/* Starts the assistant's reply to a conversation, and returns without waiting for it. The caller
 * reads the stream with glyd_stream_next, and frees it.
 *
 * `request` is a JSON object of chat template variables: "messages", which holds the whole
 * conversation, and any others, such as "tools" or "enable_thinking". The rendered prompt replaces
 * the sequence's tokens. The KV cache of the prefix that they share is reused, so a later turn
 * computes only its new messages. If "continue_final_message" is true, the reply continues the last
 * message instead of starting a new one.
 *
 * A request to OpenAI's chat completions API works unchanged. Its keys, such as "max_tokens" and
 * "response_format", set the matching reply options, unless `options` sets them too. A key that
 * Glyd cannot honour is an error.
 *
 * The model makes tool calls only if the request has "tools", and each call is constrained to match
 * one tool's name and parameters. If the model's fact "supports_tools" is 0, a request with "tools"
 * fails with GLYD_ERROR_UNSUPPORTED, unless the template shows them to the model and "raw_text" is
 * 1.
 *
 * A token is appended to the sequence when glyd_stream_next returns it, and not before. The
 * sequence is busy until the stream has a finish reason or is freed. Up to 64 streams of a model
 * are batched in each decode step, and any others wait their turn. Batching never changes a reply,
 * unless "matmul" or "fallback" gives work to cuBLASLt.
 *
 * Reply options:
 *   "max_tokens"           int    The most tokens in the reply. Default: no limit but the context
 *                                 length.
 *   "stop"                 list   Stop strings: the answer ends just before the first one that
 *                                 appears. A stop string may contain the text of a special token.
 *   "ignore_end"           int    Whether to keep generating after the model's end-of-sequence
 *                                 tokens. In a chat, these include the tokens that the template
 *                                 puts between turns. Default: 0 (no).
 *   "temperature"          float  The sampling temperature. 0 always takes the likeliest token.
 *                                 Range: 0 to 100. Default: from the model's
 *                                 "generation_config.json".
 *   "top_k"                int    Sample only from this many of the likeliest tokens. 0 keeps every
 *                                 token. Default: from the model's "generation_config.json".
 *   "top_p"                float  Sample only from the likeliest tokens whose probabilities add up
 *                                 to this. 1 keeps every token. Range: 0 to 1. Default: from the
 *                                 model's "generation_config.json".
 *   "min_p"                float  Drop tokens whose probability is below this fraction of the
 *                                 highest. 0 keeps every token. Range: 0 to 1. Default: from the
 *                                 model's "generation_config.json".
 *   "repetition_penalty"   float  A penalty on tokens that appear anywhere in the sequence. 1 means
 *                                 no penalty. Range: 0.01 to 100. Default: from the model's
 *                                 "generation_config.json".
 *   "presence_penalty"     float  Subtracted from the logit of each token that is already in the
 *                                 reply. The reply is whatever has been generated since the caller
 *                                 last set or appended tokens. Range: -100 to 100. Default: 0.
 *   "frequency_penalty"    float  Like "presence_penalty", but subtracted once for each time that
 *                                 the token was generated. Range: -100 to 100. Default: 0.
 *   "seed"                 int    The seed for sampling: the same seed gives the same reply.
 *                                 Default: a random seed.
 *   "alternatives"         int    How many of the likeliest tokens each piece lists, with their
 *                                 log-probabilities. Range: 0 to 20. Default: 0.
 *   "reuse"                int    Whether to reuse the KV cache of the prompt's unchanged prefix,
 *                                 instead of computing the whole prompt again. Reuse never changes
 *                                 a reply, unless "matmul" or "fallback" gives work to cuBLASLt.
 *                                 Default: 1 (yes).
 *   "cache_scope"          text   Calls that give the same text here reuse each other's KV cache
 *                                 wherever their prompts begin alike, even if their sequences
 *                                 differ or have been freed. They can tell from that what the
 *                                 others' prompts begin with, so give each user, or each group that
 *                                 trusts its members, its own scope. Empty shares nothing.
 *   "schema"               text   A JSON Schema for constrained decoding. The answer matches it,
 *                                 unless a limit on its length cuts it short.
 *   "tool_choice"          text   Whether the model calls one of the tools that it is offered.
 *                                 "auto" lets it decide, and "none" allows no call. "required"
 *                                 forces a call, and allows more if the chat request sets
 *                                 "parallel_tool_calls" to true. A tool's name forces one call of
 *                                 that tool. Default: "auto".
 *   "max_thinking_tokens"  int    The most tokens of thinking. After that many, the thinking is
 *                                 closed and the answer starts. Default: no limit.
 *   "raw_text"             int    Whether a chat's reply is given exactly as the model wrote it.
 *                                 Thinking and tool calls are then part of the answer, with markers
 *                                 such as "<think>" left in. Default: 0 (no).
 *   "drop_turns"           int    Whether a chat that is too long for the context loses its oldest
 *                                 turns, instead of failing. The system messages at its start and
 *                                 its last turn are always kept. Default: 0 (no).
 * The call also uses the text options, and the logit biases, the cancellation and the wake-up
 * callback in `options`. */
GLYD_API glyd_error* GLYD_CALL glyd_chat(glyd_sequence* sequence, const char* request,
                                         const glyd_options* options, glyd_stream** stream);

/* Like glyd_chat, but the prompt is `text` itself, with no chat template. */
GLYD_API glyd_error* GLYD_CALL glyd_complete(glyd_sequence* sequence, const char* text,
                                             size_t length, const glyd_options* options,
                                             glyd_stream** stream);

/* Like glyd_chat, but the prompt is the tokens that the sequence already holds. There must be at
 * least one. If the model has no tokenizer, the pieces have no text. */
GLYD_API glyd_error* GLYD_CALL glyd_generate(glyd_sequence* sequence, const glyd_options* options,
                                             glyd_stream** stream);

#define GLYD_FOREVER (-1)

/* Waits for the next piece, for at most `timeout_ms`, which is 0 or more, or GLYD_FOREVER. The
 * stream owns the piece, which is valid until the next call of this function on the stream, or
 * until the stream is freed. *piece is NULL if the time ran out or the reply is over;
 * glyd_stream_finish tells which.
 *
 * The model does not wait for a slow reader: unread pieces queue up. But if the batch or the memory
 * is full, streams that are being read go first. If the reply fails, this function first returns
 * the pieces that were made before the failure, and then returns the error on every call. */
GLYD_API glyd_error* GLYD_CALL glyd_stream_next(glyd_stream* stream, int64_t timeout_ms,
                                                const glyd_piece** piece);

/* Why a reply is over. */
#define GLYD_FINISH_NONE 0       /* it is not over: there may be more pieces */
#define GLYD_FINISH_END 1        /* the last piece is an EOS token, or ends a constrained reply */
#define GLYD_FINISH_STOP 2       /* the answer reached a stop string */
#define GLYD_FINISH_MAX_TOKENS 3 /* the reply reached the caller's limit of tokens */
#define GLYD_FINISH_CONTEXT 4    /* the sequence fills the model's context */
#define GLYD_FINISH_CANCELLED 5  /* it was cancelled, and unread pieces were dropped */
#define GLYD_FINISH_ERROR 6      /* it failed, and reading it gives the error */

/* Returns a GLYD_FINISH_ constant. The value changes only inside glyd_stream_next: in the call that
 * returns the last piece, or in a later one. */
GLYD_API int32_t GLYD_CALL glyd_stream_finish(const glyd_stream* stream);

/* Takes a snapshot of facts about the pieces that have been read so far. The caller frees it.
 *
 * Stream facts:
 *   "prompt_tokens"        int    the length of the prompt
 *   "reused_tokens"        int    prompt tokens that were already in the KV cache
 *   "dropped_turns"        int    how many of a chat's oldest turns "drop_turns" left out
 *   "reply_tokens"         int    the length of the reply
 *   "seed"                 int    pass it as the option "seed" to get the same reply again
 *   "first_token_seconds"  float  the time to generate the first token; 0 until then
 *   "decode_seconds"       float  the time between generating the first token and the last */
GLYD_API glyd_error* GLYD_CALL glyd_stream_facts(glyd_stream* stream, glyd_facts** facts);

/* Writes the pieces that have been read so far as the assistant's message, in JSON. It has "role"
 * and "content", and where there are any, "reasoning_content", "tool_calls" and
 * "invalid_tool_calls". Add it unchanged to the "messages" of the next request. */
GLYD_API glyd_error* GLYD_CALL glyd_stream_message(glyd_stream* stream, char* out, size_t capacity,
                                                   size_t* count);

/* Stops the reply and frees the stream, without waiting for the device. The sequence can be used
 * again at once. */
GLYD_API void GLYD_CALL glyd_stream_free(glyd_stream* stream);

/* Returns the piece's text: complete UTF-8 characters, followed by a NUL. It is valid as long as
 * the piece. The text may be empty, because an incomplete character, or text that could be the
 * start of a stop string, is held back for a later piece. `length` may be NULL. */
GLYD_API const char* GLYD_CALL glyd_piece_text(const glyd_piece* piece, size_t* length);

/* Returns the piece's token id, or a negative number if it has none. One token can end the thinking
 * and begin the answer. It then arrives as two pieces, and only the second carries the token's
 * id. */
GLYD_API int32_t GLYD_CALL glyd_piece_token(const glyd_piece* piece);

/* Which part of a reply a piece belongs to. Show the kinds that you know, and skip the others. */
#define GLYD_PIECE_ANSWER 0    /* the answer */
#define GLYD_PIECE_THINKING 1  /* the reasoning that some models write before the answer */
#define GLYD_PIECE_TOOL_CALL 2 /* a tool call as written; the reply's message has it parsed */

/* Returns a GLYD_PIECE_ constant. */
GLYD_API int32_t GLYD_CALL glyd_piece_kind(const glyd_piece* piece);

/* Lets you show a tool call while it streams. Once the tool's name is complete, each further piece
 * of the call returns the call's number in the reply, counting from 1. It also gives the call's id,
 * the tool's name, and this piece's fragment of the arguments. For any other piece, it returns 0
 * and gives three empty strings.
 *
 * Joined together, the fragments are the JSON object that glyd_stream_message gives, whatever
 * format the model wrote, unless the reply ends before the call does. The strings are valid as long
 * as the piece. Any of the three pointers may be NULL. */
GLYD_API int32_t GLYD_CALL glyd_piece_call(const glyd_piece* piece, const char** id,
                                           const char** name, const char** arguments);

/* Returns the natural logarithm of the token's probability, before penalties, logit biases and
 * temperature are applied. */
GLYD_API float GLYD_CALL glyd_piece_log_probability(const glyd_piece* piece);

/* Gives the likeliest tokens at this position and their log-probabilities, the likeliest first. It
 * returns their number, which the option "alternatives" sets. The two arrays are valid as long as
 * the piece. Either pointer may be NULL. */
GLYD_API size_t GLYD_CALL glyd_piece_alternatives(const glyd_piece* piece, const int32_t** tokens,
                                                  const float** log_probabilities);

/* ---- Sequences ------------------------------------------------------------------------------- */

/* Replaces the sequence's tokens, and keeps the KV cache of the prefix that is unchanged. It does
 * not run the model. More tokens than the context holds is GLYD_ERROR_CONTEXT. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_set(glyd_sequence* sequence, const int32_t* tokens,
                                                 size_t count);

/* Like glyd_sequence_set, but adds the tokens after those that the sequence holds. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_append(glyd_sequence* sequence, const int32_t* tokens,
                                                    size_t count);

/* Keeps the first `count` tokens, and frees the KV cache of the rest. It does not run the model. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_rewind(glyd_sequence* sequence, size_t count);

/* Copies the sequence's tokens to `out`. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_tokens(glyd_sequence* sequence, int32_t* out,
                                                    size_t capacity, size_t* count);

/* Prefills the sequence: it computes the KV cache of every token, and blocks until that is done.
 * Use it to prepare a prefix that you will fork or save. It uses "reuse", "cache_scope" and the
 * cancellation in `options`. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_compute(glyd_sequence* sequence,
                                                     const glyd_options* options);

/* Creates a copy of the sequence, which the caller frees. The copy continues exactly as the
 * original would, and the two share the KV cache of their common tokens. If memory runs short and
 * some of that cache is discarded, it is recomputed when it is needed. Several threads may fork
 * the same sequence at once, while no other call or stream is using it. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_fork(glyd_sequence* sequence, glyd_sequence** fork);

/* Writes the tokens and their KV cache to the file `path`. An existing file is replaced only once
 * the new one is complete, so a failure leaves it intact. It uses the cancellation in `options`.
 *
 * Save options:
 *   "save_cache"  int    Whether a saved sequence includes its KV cache. If not, the file holds
 *                        only the tokens, and the cache is recomputed after the sequence is
 *                        restored. Default: 1 (yes).
 */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_save(glyd_sequence* sequence, const char* path,
                                                  const glyd_options* options);

/* Creates a sequence, which the caller frees, from a file that glyd_sequence_save wrote. The layout
 * may differ, and so may the device or the build, though the KV cache is then computed again. A
 * damaged file is GLYD_ERROR_DAMAGED, and one from a model that differs in any weight or token id
 * is GLYD_ERROR_ARGUMENT. It uses the cancellation in `options`. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_restore(glyd_model* model, const char* path,
                                                     const glyd_options* options,
                                                     glyd_sequence** sequence);

/* Like glyd_sequence_save, but the file also holds `request`, so that one file has a conversation's
 * messages and their KV cache. `request` is a JSON object with a list of "messages", as for
 * glyd_chat. It need not be the one that the sequence last answered: tokens that are not in its
 * prompt are left out. It replaces only a saved chat or an empty file. Any other file at `path` is
 * GLYD_ERROR_FILE. */
GLYD_API glyd_error* GLYD_CALL glyd_chat_save(glyd_sequence* sequence, const char* request,
                                              const char* path, const glyd_options* options);

/* Creates a sequence and facts, which the caller frees, from a file that glyd_chat_save wrote. Any
 * model can restore it. If the file is from another model, has more tokens than the context holds,
 * or has a damaged KV cache, the sequence is empty and the log says why. The next glyd_chat then
 * computes the whole prompt. Any other damage is GLYD_ERROR_DAMAGED, and a file without a request
 * is GLYD_ERROR_ARGUMENT. It uses the cancellation in `options`.
 *
 * Chat facts:
 *   "request"  text  the request that was saved */
GLYD_API glyd_error* GLYD_CALL glyd_chat_restore(glyd_model* model, const char* path,
                                                 const glyd_options* options,
                                                 glyd_sequence** sequence, glyd_facts** facts);

/* ---- Driving the loop yourself --------------------------------------------------------------- */

/* These functions block until their result is ready, and use the cancellation in `options`. After
 * you append one token, glyd_sequence_logits or glyd_sequence_sample costs one decode step, which
 * is batched with any running streams. */

/* Writes the logits for the token that would follow the sequence. Here and in glyd_logits, a logit
 * that is NaN or infinite is passed on, and is not an error. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_logits(glyd_sequence* sequence,
                                                    const glyd_options* options, float* out,
                                                    size_t capacity, size_t* count);

/* Samples the next token on the device, using the reply options, and appends it to the sequence.
 * The mask limits the choice: token t is allowed if bit t % 32 of mask[t / 32] is set. It has
 * (vocabulary + 31) / 32 words, and must allow at least one token. An empty mask allows all. */
GLYD_API glyd_error* GLYD_CALL glyd_sequence_sample(glyd_sequence* sequence, const uint32_t* mask,
                                                    size_t mask_words, const glyd_options* options,
                                                    int32_t* token);

/* Writes the logits that follow each of `tokens`, as a [token_count][vocabulary] array. The first
 * `prompt_count` tokens are prefilled together, and each of the rest takes one decode step. */
GLYD_API glyd_error* GLYD_CALL glyd_logits(glyd_model* model, const int32_t* tokens,
                                           size_t token_count, size_t prompt_count,
                                           const glyd_options* options, float* out, size_t capacity,
                                           size_t* count);

/* Writes the log-probability of each token given the tokens before it. The first token has none, so
 * there are token_count - 1 values. The perplexity is exp(-mean(values)). */
GLYD_API glyd_error* GLYD_CALL glyd_score(glyd_model* model, const int32_t* tokens,
                                          size_t token_count, const glyd_options* options,
                                          float* out, size_t capacity, size_t* count);

/* ---- Embeddings ------------------------------------------------------------------------------ */

/* Writes a vector for each text, as a [text_count][dimensions] array, and blocks until it is done.
 * An embedding model's prompts, pooling, dense layers and normalisation come from its
 * sentence-transformers files. If those cannot be used, the model still loads, and this call says
 * why. Any other model needs the option "pooling". Several texts are in the model's queue at once,
 * and a text's vector never depends on the others.
 *
 * `lengths` has each text's size in bytes, or is NULL if each ends at a NUL. `token_counts` may be
 * NULL. Otherwise it receives the number of tokens that the model reads for each text, including
 * the prompt and the special tokens, even if there is no buffer.
 *
 * Every text is checked before any is computed, and the error's fact "text" says which is at fault.
 * One with more tokens than the context or the model's own limit is GLYD_ERROR_CONTEXT, unless
 * "truncate" is 1. One that is not UTF-8 is GLYD_ERROR_ARGUMENT. An empty text gets the vector of
 * the prompt and the special tokens, and is GLYD_ERROR_ARGUMENT if that leaves no token to pool.
 *
 * Embedding options:
 *   "pooling"      text   How the hidden states of a text's tokens become one vector.
 *                         "mean": The mean of all tokens.
 *                         "last": The last token.
 *                         "first": The first token, which is of use only in a model that attends
 *                         both ways. Default: the model's own. A chat model has none, and needs
 *                         this option.
 *   "prompt_name"  text   Which of the model's own prompts goes before each text, such as "query"
 *                         or "document". An empty name gives no prompt. Default: the model's
 *                         default prompt, if it has one.
 *   "truncate"     int    Whether a text that has too many tokens is cut to fit, instead of being
 *                         an error. Default: 0 (no).
 *   "dimensions"   int    How many of each vector's first values to keep, for a model that was
 *                         trained to allow it (Matryoshka). They are cut before they are
 *                         normalised. 0 keeps all. Range: 0 to 1,048,576. Default: 0.
 *   "normalize"    int    Whether each vector is scaled to a length of 1. Default: as the model's
 *                         own files say, and so not for a chat model.
 * The call also uses the text options "add_special" and "parse_special", and the cancellation and
 * the progress callback in `options`. */
GLYD_API glyd_error* GLYD_CALL glyd_embed(glyd_model* model, const char* const* texts,
                                          const size_t* lengths, size_t text_count,
                                          size_t* token_counts, const glyd_options* options,
                                          float* out, size_t capacity, size_t* count);

/* ---- Text ------------------------------------------------------------------------------------ */

/* These functions run on the calling thread, and never wait for the device. A special token is one
 * that marks structure and is not ordinary text, such as <|im_end|>.
 *
 * Text options:
 *   "add_special"     int    Whether to put the model's beginning-of-sequence token, if it expects
 *                            one, before plain text that does not already start with it. In a chat,
 *                            the template decides. Default: 1 (yes).
 *   "parse_special"   int    Whether the text of a special token becomes that token when it appears
 *                            in plain text. Default: 1 (yes).
 *   "trust_messages"  int    Whether any text in a chat request can become any token, as in
 *                            transformers. If not, no message can produce a special token. Some
 *                            templates also use markers that are not special tokens, such as
 *                            Qwen3's "<tool_call>". A system, developer or assistant message can
 *                            still produce those, but other messages, tools, tool calls and
 *                            documents cannot. Default: 0 (no).
 *   "skip_special"    int    Whether special tokens are left out when tokens are turned into text.
 *                            Default: 1 (yes).
 */

/* Writes the tokens of `text`, exactly as glyd_complete would make them. */
GLYD_API glyd_error* GLYD_CALL glyd_tokenize(glyd_model* model, const char* text, size_t length,
                                             const glyd_options* options, int32_t* out,
                                             size_t capacity, size_t* count);

/* Writes the text of `tokens`. Bytes that are not valid UTF-8 become U+FFFD. An id that only pads
 * the model's vocabulary, and that the tokenizer does not know, gives no text. */
GLYD_API glyd_error* GLYD_CALL glyd_detokenize(glyd_model* model, const int32_t* tokens,
                                               size_t token_count, const glyd_options* options,
                                               char* out, size_t capacity, size_t* count);

/* Writes the bytes that a token stands for when it is in the middle of a text. They may be an
 * incomplete UTF-8 character. */
GLYD_API glyd_error* GLYD_CALL glyd_token_bytes(glyd_model* model, int32_t token, char* out,
                                                size_t capacity, size_t* count);

/* Applies the chat template to `request`, and writes the prompt that glyd_chat would use. The
 * template's variable "add_generation_prompt" is true unless `request` sets it. No turns are
 * dropped, whatever "drop_turns" is. */
GLYD_API glyd_error* GLYD_CALL glyd_chat_render(glyd_model* model, const char* request,
                                                const glyd_options* options, char* out,
                                                size_t capacity, size_t* count);

/* Like glyd_chat_render, but writes the prompt's tokens. With no buffer, it only counts them. */
GLYD_API glyd_error* GLYD_CALL glyd_chat_tokenize(glyd_model* model, const char* request,
                                                  const glyd_options* options, int32_t* out,
                                                  size_t capacity, size_t* count);

/* ---- Options --------------------------------------------------------------------------------- */

/* Creates an empty set of options, which the caller frees. A function copies the options that it is
 * given, so they can be changed or freed as soon as it returns.
 *
 * Each option is listed, with its type, beside the function that uses it. There are two groups.
 * Load and packing options are for the functions that take a model's name. Reply, save, embedding
 * and text options are for the other functions. A function refuses an option of the wrong group,
 * and ignores one of the right group that it has no use for. */
GLYD_API glyd_error* GLYD_CALL glyd_options_new(glyd_options** options);
GLYD_API void GLYD_CALL glyd_options_free(glyd_options* options);

/* Each of these sets an option of its own type. An unknown key, the wrong type or a value out of
 * range is GLYD_ERROR_ARGUMENT. A yes-or-no option is an int that is 0 or 1. A count or a size is
 * never negative, and "seed" takes any value. */
GLYD_API glyd_error* GLYD_CALL glyd_options_set_int(glyd_options* options, const char* key,
                                                    int64_t value);
GLYD_API glyd_error* GLYD_CALL glyd_options_set_float(glyd_options* options, const char* key,
                                                      double value);
GLYD_API glyd_error* GLYD_CALL glyd_options_set_text(glyd_options* options, const char* key,
                                                     const char* value);

/* Adds an entry to an option of type list. The entry must not be empty. */
GLYD_API glyd_error* GLYD_CALL glyd_options_add_text(glyd_options* options, const char* key,
                                                     const char* text, size_t length);

/* Sets a logit bias, which is added to the token's logit before sampling. It is from -10,000 to
 * 10,000, or -INFINITY to forbid the token. It replaces any earlier bias of that token. */
GLYD_API glyd_error* GLYD_CALL glyd_options_set_bias(glyd_options* options, int32_t token,
                                                     double bias);

/* Lets `cancel` stop the work that is started with these options. NULL removes the cancellation. */
GLYD_API glyd_error* GLYD_CALL glyd_options_set_cancel(glyd_options* options, glyd_cancel* cancel);

/* In each of the three functions below, a NULL callback removes the one that was set. Glyd passes
 * `context` to the callback, and does nothing else with it. */

/* The progress callback gets the bytes read so far and their total, or from glyd_embed, the texts
 * done so far and their total. It is called on the thread that is loading, packing, verifying or
 * embedding. */
typedef void(GLYD_CALL* glyd_progress_callback)(void* context, int64_t done, int64_t total);
GLYD_API glyd_error* GLYD_CALL glyd_options_on_progress(glyd_options* options,
                                                        glyd_progress_callback callback,
                                                        void* context);

/* The severity of a line in a model's log. */
#define GLYD_LOG_INFO 1    /* nothing is wrong */
#define GLYD_LOG_WARNING 2 /* the work continues, but not in the best way */
#define GLYD_LOG_ERROR 3   /* some work has failed */

/* The log callback gets a model's log, one line in each call. It may be called on any thread, but
 * calls never overlap. It is not called after glyd_model_free returns. */
typedef void(GLYD_CALL* glyd_log_callback)(void* context, int32_t level, const char* message);
GLYD_API glyd_error* GLYD_CALL glyd_options_on_log(glyd_options* options,
                                                   glyd_log_callback callback, void* context);

/* The wake-up callback is for event loops. It is called when a stream has a new piece or has
 * finished. Your loop should then call glyd_stream_next with a timeout of 0 until it gives no
 * piece. The callback may run on any thread, even before the function that starts the stream has
 * returned. It is not called after glyd_stream_free returns. */
typedef void(GLYD_CALL* glyd_wake_callback)(void* context);
GLYD_API glyd_error* GLYD_CALL glyd_options_on_wake(glyd_options* options,
                                                    glyd_wake_callback callback, void* context);

/* ---- Cancellation ---------------------------------------------------------------------------- */

/* Creates a cancellation, which the caller frees. glyd_options_set_cancel attaches it to work. */
GLYD_API glyd_error* GLYD_CALL glyd_cancel_new(glyd_cancel** cancel);

/* Stops all work whose options have `cancel`, whether it is running or starts later. A stream
 * finishes with GLYD_FINISH_CANCELLED, and a blocking call fails with GLYD_ERROR_CANCELLED. It
 * cannot be undone. Any thread may call it, but a signal handler may not. */
GLYD_API void GLYD_CALL glyd_cancel_trigger(glyd_cancel* cancel);

/* Frees the handle, without triggering the cancellation. */
GLYD_API void GLYD_CALL glyd_cancel_free(glyd_cancel* cancel);

/* ---- The machine ----------------------------------------------------------------------------- */

/* Returns the library's version, such as "0.2.0", as a static string. */
GLYD_API const char* GLYD_CALL glyd_version(void);

/* Reports whether a GPU can be used. The caller frees the facts. It tries the GPU as a load would,
 * and opens cuBLASLt, which can take a second or two. It leaves no device memory in use.
 *
 * System facts:
 *   "driver_version"    int   the CUDA version that the driver supports (13000 for 13.0), or 0
 *   "cpu_reason"        int   GLYD_CPU_NOT_USED, or why "device" auto would choose the CPU
 *   "advice"            text  that reason in words, and what to do about it; otherwise empty
 *   "cublaslt_version"  int   0 if cuBLASLt cannot be used
 *   "cublaslt_advice"   text  if cuBLASLt cannot be used, what is missing; otherwise empty */
GLYD_API glyd_error* GLYD_CALL glyd_system_facts(glyd_facts** facts);

/* Counts the devices: the GPUs, followed by the CPU. Listing them takes no device memory. */
GLYD_API glyd_error* GLYD_CALL glyd_device_count(size_t* count);

/* Describes the device at `index` in that list. The caller frees the facts.
 *
 * Device facts:
 *   "device"           text  the value of the option "device" that selects it: cpu or cuda:N
 *   "name"             text  the name of the GPU or the CPU
 *   "supported"        int   1 if Glyd can run on it, or else 0
 *   "path"             text  which of Glyd's kernels it would run, in words
 *   "processors"       int   a GPU's multiprocessors, or the processors that this process may use
 * For a GPU:
 *   "capability"       int   its compute capability: 90 for 9.0
 *   "total_bytes"      int   the size of its memory */
GLYD_API glyd_error* GLYD_CALL glyd_device_facts(size_t index, glyd_facts** facts);

/* ---- Facts ----------------------------------------------------------------------------------- */

/* Each of these reads a fact of its own type. A missing key is GLYD_ERROR_NOT_FOUND, and a fact of
 * another type is GLYD_ERROR_ARGUMENT. Text is valid as long as `facts`. */
GLYD_API glyd_error* GLYD_CALL glyd_facts_int(const glyd_facts* facts, const char* key,
                                              int64_t* value);
GLYD_API glyd_error* GLYD_CALL glyd_facts_float(const glyd_facts* facts, const char* key,
                                                double* value);
GLYD_API glyd_error* GLYD_CALL glyd_facts_text(const glyd_facts* facts, const char* key,
                                               const char** value);

/* The type of a fact. */
#define GLYD_TYPE_INT 1   /* a 64-bit integer */
#define GLYD_TYPE_FLOAT 2 /* a double */
#define GLYD_TYPE_TEXT 3  /* a string */

/* Lists the facts. It returns the key at `index`, which is valid as long as `facts`, or NULL after
 * the last one. `type` receives a GLYD_TYPE_ constant, and may be NULL. */
GLYD_API const char* GLYD_CALL glyd_facts_key(const glyd_facts* facts, size_t index, int32_t* type);

GLYD_API void GLYD_CALL glyd_facts_free(glyd_facts* facts);

/* ---- Errors ---------------------------------------------------------------------------------- */

/* The kind of a failure. */
#define GLYD_OK 0                 /* there was no failure */
#define GLYD_ERROR_ARGUMENT 1     /* the caller's input is wrong */
#define GLYD_ERROR_NOT_FOUND 2    /* a file, a part of the model or a fact is missing */
#define GLYD_ERROR_DAMAGED 3      /* a file is damaged, or the logits are NaN or infinite */
#define GLYD_ERROR_UNSUPPORTED 4  /* the input is valid, but Glyd does not support it */
#define GLYD_ERROR_FILE 5         /* the system refused to read or write a file */
#define GLYD_ERROR_MEMORY 6       /* the device or the host is out of memory */
#define GLYD_ERROR_CONTEXT 7      /* there are more tokens than the model's context holds */
#define GLYD_ERROR_LIMIT 8        /* the input is past some other documented limit */
#define GLYD_ERROR_BUFFER 9       /* the caller's buffer is too small */
#define GLYD_ERROR_BUSY 10        /* the sequence or the stream is in use */
#define GLYD_ERROR_CANCELLED 11   /* the caller cancelled the work */
#define GLYD_ERROR_UNAVAILABLE 12 /* a device, a driver or a library is missing */
#define GLYD_ERROR_UNLOADED 13    /* the model has no weights in this process */
#define GLYD_ERROR_DEVICE_LOST 14 /* the GPU failed, and this model can compute nothing more */
#define GLYD_ERROR_INTERNAL 15    /* a bug in Glyd, or a temporary CUDA error */

/* Returns a GLYD_ERROR_ constant, or GLYD_OK if `error` is NULL. */
GLYD_API int32_t GLYD_CALL glyd_error_code(const glyd_error* error);

/* Returns the cause, in English. The string is valid as long as `error`. Its wording may change in
 * a later version, so programs should test the code instead. */
GLYD_API const char* GLYD_CALL glyd_error_message(const glyd_error* error);

/* Returns the numbers in the message as facts. `error` owns them, so do not free them. Each fact is
 * present only if it is known.
 *
 * Error facts:
 *   "tokens"           int  for GLYD_ERROR_CONTEXT, how many tokens there would be
 *   "context"          int  for GLYD_ERROR_CONTEXT, how many tokens fit
 *   "text"             int  for glyd_embed, the index of the text at fault
 *   "needed_bytes"     int  for GLYD_ERROR_MEMORY, how much memory was needed
 *   "available_bytes"  int  for GLYD_ERROR_MEMORY, how much was available
 *   "needed"           int  for GLYD_ERROR_BUFFER, the capacity that would be enough */
GLYD_API const glyd_facts* GLYD_CALL glyd_error_facts(const glyd_error* error);

GLYD_API void GLYD_CALL glyd_error_free(glyd_error* error);

#ifdef __cplusplus
}
#endif

#endif /* GLYD_H_ */
