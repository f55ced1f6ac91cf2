#include "core/verify/verify.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/format.h"
#include "core/base/show_size.h"
#include "core/planning/load_plan.h"
#include "core/verify/logit_check.h"
#include "core/verify/weight_check.h"
#include "graphs/cpu/cpu_backend.h"
#include "kernels/base/os_process.h"
#include "kernels/cpu/vectors.h"

namespace glyd {
namespace verify {
namespace {

// Without a budget on the CPU. More would check nothing more, and crowd the machine.
constexpr int64_t kCpuRoom = int64_t{4} << 30;

class Verifier {
 public:
  Verifier(const ModelSpec& spec, const WeightSource& source, const LoadOptions& load,
           const VerifyOptions& options, DeviceChoice device)
      : spec_(spec),
        source_(source),
        load_(load),
        options_(options),
        device_(std::move(device)),
        executor_{.threads = ThreadCount(load.executor.threads),
                  .device = device_.gpu.value_or(0),
                  .max_capability = load.executor.max_capability,
                  .memory_budget = load.executor.memory_budget},
        step_(PlanStep(spec)),
        checker_(load, executor_, device_.gpu.has_value()),
        cublaslt_(device_.gpu ? CublasLtVersion() : errors::Unavailable("it needs a GPU")) {
    if (cublaslt_.ok()) matmuls_.push_back(Matmul::kCublasLt);
  }

  absl::StatusOr<Verdict> Run() {
    GLYD_RETURN_IF_ERROR(CutToFit());
    Progress progress(load_, BytesToRead());
    DescribeMachine();
    GLYD_ASSIGN_OR_RETURN(bool same, ReportWeights(progress));
    if (same) DescribeRuns();
    for (size_t i = 0; same && i < matmuls_.size(); ++i) {
      GLYD_ASSIGN_OR_RETURN(same, ReportLogits(matmuls_[i], progress));
    }
    if (same && !cublaslt_.ok()) {
      Write("cublaslt", absl::StrCat("skipped: ", cublaslt_.status().message()));
    }
    if (same && !device_.gpu) Write("graph", "skipped: it needs a GPU");
    Write("result", same ? "ok" : "FAILED");
    return Verdict{same, std::move(report_)};
  }

 private:
  absl::Status CutToFit() {
    // With cuBLASLt's graph come a context and the memory that it takes.
    GLYD_ASSIGN_OR_RETURN(const Hardware hardware, Measure(device_, {.matmul = matmuls_.back()}));
    const auto needed = [&](const ModelSpec& part) {
      // Every layout is given bf16's room, since one layer may pack far worse than a whole model.
      const Step step = PlanStep(part);
      int64_t weights = 0;
      int64_t others = 0;
      for (const Matmul matmul : matmuls_) {
        for (const ExecutorOptions& variant : checker_.Variants(part, matmul)) {
          const MemoryNeeds needs = NeedsOf(step, variant, hardware);
          // Unlike a conversation, a run keeps all of its trailing pages.
          const int64_t cache =
              CeilDiv(variant.context, kPagePositions) * (needs.page_bytes + needs.trailing.bytes);
          weights = std::max(weights, needs.weight_bytes);
          others = std::max(others, needs.working_bytes + std::max(cache, needs.loading_bytes));
        }
      }
      return weights + others;
    };
    int64_t least = 0;
    for (int layer = 0; layer < std::ssize(spec_.layers); ++layer) {
      least = std::max(least, needed(LeastPart(spec_, source_, layer).spec()));
    }
    room_ = hardware.Available(executor_.memory_budget).value_or(INT64_MAX);
    if (!device_.gpu && executor_.memory_budget == 0) {
      room_ = std::min(room_, std::max(least, kCpuRoom));
    }
    if (least > room_) {
      return NoRoom(absl::StrCat("verifying a layer at a time needs ", ShowEnoughBytes(least),
                                 ", and there is room for ", ShowBytes(room_)),
                    least, room_);
    }
    parts_ = CutModel(spec_, source_, [&](const ModelSpec& part) { return needed(part) <= room_; });
    return absl::OkStatus();
  }

  int64_t BytesToRead() const {
    int64_t bytes = MatrixBytes(step_);
    for (const ModelPart& part : parts_) {
      for (const Matmul matmul : matmuls_) {
        bytes += MatrixBytes(PlanStep(part.spec())) * std::ssize(checker_.Variants(spec_, matmul));
      }
    }
    return bytes;
  }

  void DescribeMachine() {
    Write("glyd", options_.version);
    if (device_.gpu) {
      const CudaSurvey survey = SurveyCuda();
      for (const CudaDeviceInfo& gpu : survey.devices) {
        if (gpu.index != *device_.gpu) continue;
        const int most = executor_.max_capability;
        Write("device", Format("%s, %s, compute capability %d.%d%s", device_.name(), gpu.name,
                               gpu.capability / 10, gpu.capability % 10,
                               most > 0 ? absl::StrCat(", max_capability ", most) : ""));
      }
      Write("driver", Format("for CUDA %d.%d; cuBLASLt %s", survey.driver_version / 1000,
                             survey.driver_version % 1000 / 10,
                             cublaslt_.ok() ? absl::StrCat(*cublaslt_) : "is missing"));
    } else {
      Write("device", absl::StrCat("cpu, ", cpu::InstructionSet(),
                                   device_.advice.empty() ? "" : "; ", device_.advice));
    }
    Write("model", Format("%s, %d layers, %d parameters", options_.model, spec_.layers.size(),
                          CountParameters(spec_)));
  }

  absl::StatusOr<bool> ReportWeights(Progress& progress) {
    GLYD_ASSIGN_OR_RETURN(const auto pool, cpu::ThreadPool::Start(executor_.threads));
    const size_t values = PieceValues(step_);
    GLYD_ASSIGN_OR_RETURN(auto trip, device_.gpu ? OpenCudaRoundTrip(executor_, values)
                                                 : OpenCpuRoundTrip(*pool, values));
    if (options_.wrap_round_trip) trip = options_.wrap_round_trip(std::move(trip));
    GLYD_ASSIGN_OR_RETURN(const WeightFindings found,
                          CheckWeights(step_, source_, *trip, *pool, progress));
    if (!found.difference.empty()) {
      Write("weights", "DIFFERENT at " + found.difference);
      return false;
    }
    const auto weights = static_cast<double>(found.weights);
    for (size_t i = 0; i < std::size(kPackedLayouts); ++i) {
      Write("weights",
            Format("same: %d unpacked from %s, at %.3f bits a weight (entropy %.3f)", found.weights,
                   LayoutName(kPackedLayouts[i]), 8 * static_cast<double>(found.bytes[i]) / weights,
                   found.entropy_bits / weights));
    }
    return true;
  }

  void DescribeRuns() {
    int most_layers = 0;
    for (const ModelPart& part : parts_) most_layers = std::max(most_layers, part.layers().count);
    const std::string extent =
        parts_.size() == 1
            ? "the whole model"
            : Format("%d parts of up to %d %s, since bf16 does not fit in %s", parts_.size(),
                     most_layers, most_layers == 1 ? "layer" : "layers", ShowBytes(room_));
    Write("runs", Format("a prompt of %d tokens and %d steps, through %s", checker_.prompt_tokens(),
                         kSteps, extent));
  }

  absl::StatusOr<bool> ReportLogits(Matmul matmul, Progress& progress) {
    LogitFindings found;
    for (const ModelPart& part : parts_) {
      GLYD_RETURN_IF_ERROR(checker_.Check(part, matmul, progress, found));
      if (found.difference.empty()) continue;
      Write("logits",
            absl::StrCat("DIFFERENT with matmul ", MatmulName(matmul), " at ", found.difference));
      return false;
    }
    const bool graphs = device_.gpu && found.no_graph_reason.empty();
    const bool host = checker_.Variants(spec_, matmul).back().host_embedding;
    Write("logits",
          absl::StrCat("same: ", found.logits, " with matmul ", MatmulName(matmul),
                       " in bf16, 12bit and smallest", graphs ? ", with the graph and without" : "",
                       host ? ", and with weights on the host" : ""));
    if (matmul == Matmul::kGlyd) {
      Write("order", spec_.causal ? "same: with the tokens cut into other prompts, steps and drafts"
                                  : "skipped: this model reads each text whole");
    }
    if (!found.no_graph_reason.empty()) Write("graph", "skipped: " + found.no_graph_reason);
    if (found.not_finite > 0) {
      Write("warning", absl::StrCat(found.not_finite, " of them are not finite, and show little"));
    }
    return true;
  }

  void Write(const char* topic, const std::string& text) {
    report_ += Format("%-9s %s\n", topic, text);
  }

  const ModelSpec& spec_;
  const WeightSource& source_;
  const LoadOptions& load_;
  const VerifyOptions& options_;
  const DeviceChoice device_;
  const ExecutorOptions executor_;
  const Step step_;
  const LogitChecker checker_;
  const absl::StatusOr<int64_t> cublaslt_;  // its version
  std::vector<Matmul> matmuls_ = {Matmul::kGlyd};
  int64_t room_ = 0;
  std::vector<ModelPart> parts_;
  std::string report_;
};

}  // namespace
}  // namespace verify

absl::StatusOr<Verdict> Verify(const ModelSpec& spec, const WeightSource& source,
                               const LoadOptions& load, const VerifyOptions& options) {
  GLYD_RETURN_IF_ERROR(CheckCancellation(load.cancellation));
  GLYD_ASSIGN_OR_RETURN(DeviceChoice device, ChooseDevice(load.device, {}));
  return verify::Verifier(spec, source, load, options, std::move(device)).Run();
}

}  // namespace glyd
