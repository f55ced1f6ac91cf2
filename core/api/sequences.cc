// Sequences, and the calls that wait for logits.
#include "core/api/boundary.h"
#include "core/model/evaluate.h"
#include "core/model/saved_sequence.h"

namespace glyd {
namespace {

using SequenceCall = absl::FunctionRef<absl::Status(Sequence&, const CallOptions&)>;

absl::Status WithLease(glyd_sequence* sequence, const glyd_options* options, SequenceCall call) {
  GLYD_REQUIRE(sequence);
  GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
  GLYD_ASSIGN_OR_RETURN(const Sequence::Lease lease, Sequence::Borrow(sequence->sequence));
  return call(*lease, *chosen);
}

glyd_error* Use(glyd_sequence* sequence, const glyd_options* options, SequenceCall call) {
  return Answer([&] { return WithLease(sequence, options, call); });
}

absl::Status CheckInput(glyd_model* model, const int32_t* tokens, size_t count) {
  GLYD_REQUIRE(model);
  GLYD_REQUIRE_ARRAY(tokens, count);
  GLYD_RETURN_IF_ERROR(model->model->CheckGenerates());
  GLYD_RETURN_IF_ERROR(model->model->CheckLength(count));
  return model->model->CheckTokens({tokens, count});
}

}  // namespace

extern "C" {

GLYD_API glyd_error* glyd_sequence_new(glyd_model* model, glyd_sequence** sequence) {
  return AnswerWith(sequence, [&](glyd_sequence& made) -> absl::Status {
    GLYD_REQUIRE(model);
    GLYD_ASSIGN_OR_RETURN(made.sequence, Sequence::New(model->model));
    return absl::OkStatus();
  });
}

GLYD_API void glyd_sequence_free(glyd_sequence* sequence) { delete sequence; }

GLYD_API glyd_error* glyd_sequence_set(glyd_sequence* sequence, const int32_t* tokens,
                                       size_t count) {
  return Use(sequence, nullptr, [&](Sequence& held, const CallOptions&) {
    GLYD_REQUIRE_ARRAY(tokens, count);
    return held.Set({tokens, count});
  });
}

GLYD_API glyd_error* glyd_sequence_append(glyd_sequence* sequence, const int32_t* tokens,
                                          size_t count) {
  return Use(sequence, nullptr, [&](Sequence& held, const CallOptions&) {
    GLYD_REQUIRE_ARRAY(tokens, count);
    return held.Append({tokens, count});
  });
}

GLYD_API glyd_error* glyd_sequence_rewind(glyd_sequence* sequence, size_t count) {
  return Use(sequence, nullptr,
             [&](Sequence& held, const CallOptions&) { return held.Rewind(count); });
}

GLYD_API glyd_error* glyd_sequence_tokens(glyd_sequence* sequence, int32_t* out, size_t capacity,
                                          size_t* count) {
  return Use(sequence, nullptr, [&](Sequence& held, const CallOptions&) {
    return CopyOut(held.contents().tokens, out, capacity, count);
  });
}

GLYD_API glyd_error* glyd_sequence_compute(glyd_sequence* sequence, const glyd_options* options) {
  return Use(sequence, options,
             [](Sequence& held, const CallOptions& chosen) { return held.Compute(chosen); });
}

GLYD_API glyd_error* glyd_sequence_fork(glyd_sequence* sequence, glyd_sequence** fork) {
  return AnswerWith(fork, [&](glyd_sequence& made) -> absl::Status {
    GLYD_REQUIRE(sequence);
    GLYD_ASSIGN_OR_RETURN(made.sequence, sequence->sequence->Fork());
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_sequence_save(glyd_sequence* sequence, const char* path,
                                        const glyd_options* options) {
  return Use(sequence, options, [&](Sequence& held, const CallOptions& chosen) {
    GLYD_REQUIRE(path);
    return SaveSequence(held, path, chosen);
  });
}

GLYD_API glyd_error* glyd_sequence_restore(glyd_model* model, const char* path,
                                           const glyd_options* options, glyd_sequence** sequence) {
  return AnswerWith(sequence, [&](glyd_sequence& made) -> absl::Status {
    GLYD_REQUIRE(model);
    GLYD_REQUIRE(path);
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    GLYD_ASSIGN_OR_RETURN(made.sequence, RestoreSequence(model->model, path, *chosen));
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_chat_save(glyd_sequence* sequence, const char* request, const char* path,
                                    const glyd_options* options) {
  return Use(sequence, options, [&](Sequence& held, const CallOptions& chosen) {
    GLYD_REQUIRE(request);
    GLYD_REQUIRE(path);
    return SaveChat(held, request, path, chosen);
  });
}

GLYD_API glyd_error* glyd_chat_restore(glyd_model* model, const char* path,
                                       const glyd_options* options, glyd_sequence** sequence,
                                       glyd_facts** facts) {
  if (facts != nullptr) *facts = nullptr;
  return AnswerWith(sequence, [&](glyd_sequence& made) -> absl::Status {
    GLYD_REQUIRE(model);
    GLYD_REQUIRE(path);
    GLYD_REQUIRE(facts);
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    GLYD_ASSIGN_OR_RETURN(SavedChat saved, RestoreChat(model->model, path, *chosen));
    auto found = std::make_unique<glyd_facts>();
    found->AddText("request", saved.request);
    made.sequence = std::move(saved.sequence);
    *facts = found.release();
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_sequence_logits(glyd_sequence* sequence, const glyd_options* options,
                                          float* out, size_t capacity, size_t* count) {
  return Use(sequence, options, [&](Sequence& held, const CallOptions& chosen) -> absl::Status {
    const size_t size = held.model().vocabulary();
    GLYD_ASSIGN_OR_RETURN(const bool wanted, OfferBuffer(size, out, capacity, count));
    return wanted ? held.Logits(chosen, {}, {out, size}) : absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_sequence_sample(glyd_sequence* sequence, const uint32_t* mask,
                                          size_t mask_words, const glyd_options* options,
                                          int32_t* token) {
  return Use(sequence, options, [&](Sequence& held, const CallOptions& chosen) -> absl::Status {
    GLYD_REQUIRE_ARRAY(mask, mask_words);
    GLYD_REQUIRE(token);
    GLYD_ASSIGN_OR_RETURN(*token, held.Sample(chosen, {mask, mask_words}));
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_logits(glyd_model* model, const int32_t* tokens, size_t token_count,
                                 size_t prompt_count, const glyd_options* options, float* out,
                                 size_t capacity, size_t* count) {
  return Answer([&]() -> absl::Status {
    GLYD_RETURN_IF_ERROR(CheckInput(model, tokens, token_count));
    if (prompt_count > token_count) {
      return errors::BadArgument("a prompt of ", prompt_count, " tokens is more than all ",
                                 token_count);
    }
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    const size_t size = token_count * model->model->vocabulary();
    GLYD_ASSIGN_OR_RETURN(const bool wanted, OfferBuffer(size, out, capacity, count));
    if (!wanted) return absl::OkStatus();
    return AllLogits(*model->model, {tokens, token_count}, prompt_count, *chosen, {out, size});
  });
}

GLYD_API glyd_error* glyd_score(glyd_model* model, const int32_t* tokens, size_t token_count,
                                const glyd_options* options, float* out, size_t capacity,
                                size_t* count) {
  return Answer([&]() -> absl::Status {
    GLYD_RETURN_IF_ERROR(CheckInput(model, tokens, token_count));
    if (token_count == 0) return errors::BadArgument("there are no tokens to score");
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    GLYD_ASSIGN_OR_RETURN(const bool wanted, OfferBuffer(token_count - 1, out, capacity, count));
    if (!wanted) return absl::OkStatus();
    return Score(*model->model, {tokens, token_count}, *chosen, {out, token_count - 1});
  });
}

}  // extern "C"
}  // namespace glyd
