// Vectors for texts.
#include <cstdint>
#include <cstring>

#include "core/api/boundary.h"
#include "core/model/embed.h"

namespace glyd {

extern "C" {

GLYD_API glyd_error* glyd_embed(glyd_model* model, const char* const* texts, const size_t* lengths,
                                size_t text_count, size_t* token_counts,
                                const glyd_options* options, float* out, size_t capacity,
                                size_t* count) {
  return Answer([&]() -> absl::Status {
    GLYD_REQUIRE(model);
    GLYD_REQUIRE_ARRAY(texts, text_count);
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    GLYD_ASSIGN_OR_RETURN(Embedding embedding, Embedding::For(*model->model, *chosen));
    if (text_count > SIZE_MAX / sizeof(float) / embedding.dimensions()) {
      return errors::BadArgument("the vectors of ", text_count, " texts cannot fit in memory");
    }
    const size_t size = text_count * embedding.dimensions();
    GLYD_ASSIGN_OR_RETURN(const bool wanted, OfferBuffer(size, out, capacity, count));
    if (!wanted && token_counts == nullptr) return absl::OkStatus();

    for (size_t i = 0; i < text_count; ++i) {
      const bool is_empty = lengths != nullptr && lengths[i] == 0;
      GLYD_RETURN_IF_ERROR(OfText(Require(texts[i] != nullptr || is_empty, "the text"), i));
      GLYD_ASSIGN_OR_RETURN(
          const size_t tokens,
          embedding.Add({texts[i], lengths ? lengths[i] : std::strlen(texts[i])}));
      if (token_counts != nullptr) token_counts[i] = tokens;
    }
    if (!wanted) return absl::OkStatus();
    return embedding.Compute(options ? options->load.executor.progress : nullptr, {out, size});
  });
}

}  // extern "C"
}  // namespace glyd
