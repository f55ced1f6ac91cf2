// Packing and unpacking a model's files.
#include "core/packing/packing.h"

#include "core/api/boundary.h"
#include "core/checkpoint/locate.h"

namespace glyd {
namespace {

packed::PackOptions PackOptionsOf(const LoadOptions& options) {
  const auto progress = [&options](int64_t done, int64_t total) {
    if (options.executor.progress) GLYD_RETURN_IF_ERROR(options.executor.progress(done, total));
    return CheckCancellation(options.cancellation);
  };
  return {options.overwrite, options.executor.threads, progress};
}

glyd_error* AnswerConversion(decltype(packed::Pack) convert, const char* name, const char* folder,
                             const glyd_options* options, glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) -> absl::Status {
    GLYD_REQUIRE(name);
    GLYD_REQUIRE(folder);
    GLYD_ASSIGN_OR_RETURN(const LoadOptions* chosen, LoadOptionsOf(options));
    GLYD_RETURN_IF_ERROR(CheckCancellation(chosen->cancellation));
    GLYD_ASSIGN_OR_RETURN(const std::filesystem::path source, LocateModel(name));
    // Nothing may fail once the folder is in place, and these keys are too short to allocate.
    made.entries.reserve(5);
    GLYD_ASSIGN_OR_RETURN(const packed::PackFacts result,
                          convert(source, WithoutFinalSlash(folder), PackOptionsOf(*chosen)));
    made.AddInt("parameters", result.parameters);
    made.AddInt("source_bytes", result.source_bytes);
    made.AddInt("packed_bytes", result.packed_bytes);
    made.AddFloat("bits_per_weight", 8.0 * result.packed_bytes / result.parameters);
    if (result.entropy) made.AddFloat("entropy", *result.entropy);
    return absl::OkStatus();
  });
}

}  // namespace

extern "C" {

GLYD_API glyd_error* glyd_model_pack(const char* name, const char* folder,
                                     const glyd_options* options, glyd_facts** facts) {
  return AnswerConversion(packed::Pack, name, folder, options, facts);
}

GLYD_API glyd_error* glyd_model_unpack(const char* name, const char* folder,
                                       const glyd_options* options, glyd_facts** facts) {
  return AnswerConversion(packed::Unpack, name, folder, options, facts);
}

}  // extern "C"
}  // namespace glyd
