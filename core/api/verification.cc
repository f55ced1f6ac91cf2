// Verifying a model on its device.
#include "core/api/boundary.h"
#include "core/api/model_from_source.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/locate.h"
#include "core/verify/verify.h"

namespace glyd {
namespace {

absl::Status AddVerdict(const char* name, const ModelSpec& spec, const WeightSource& source,
                        const LoadOptions& options, glyd_facts& facts) {
  GLYD_ASSIGN_OR_RETURN(const Verdict verdict,
                        Verify(spec, source, options, {.version = glyd_version(), .model = name}));
  facts.AddInt("ok", verdict.ok);
  facts.AddText("report", verdict.report);
  return absl::OkStatus();
}

}  // namespace

glyd_error* VerifyModelFromSource(const char* name, const ModelSpec& spec,
                                  const WeightSource& source, const glyd_options* options,
                                  glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) -> absl::Status {
    GLYD_ASSIGN_OR_RETURN(const LoadOptions* chosen, LoadOptionsOf(options));
    return AddVerdict(name, spec, source, *chosen, made);
  });
}

extern "C" {

GLYD_API glyd_error* glyd_model_verify(const char* name, const glyd_options* options,
                                       glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) -> absl::Status {
    GLYD_REQUIRE(name);
    GLYD_ASSIGN_OR_RETURN(const LoadOptions* chosen, LoadOptionsOf(options));
    GLYD_RETURN_IF_ERROR(CheckCancellation(chosen->cancellation));
    GLYD_ASSIGN_OR_RETURN(const std::filesystem::path folder, LocateModel(name));
    GLYD_ASSIGN_OR_RETURN(const auto checkpoint,
                          Checkpoint::Open(folder, {.round_to_bf16 = chosen->round_to_bf16}));
    GLYD_RETURN_IF_ERROR(AddVerdict(name, checkpoint->spec(), *checkpoint, *chosen, made));
    return checkpoint->CheckUnchanged();
  });
}

}  // extern "C"
}  // namespace glyd
