#include "core/verify/logit_check.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/format.h"
#include "core/verify/weight_check.h"
#include "graphs/cpu/cpu_backend.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/base/host_buffer.h"
#include "kernels/base/host_room.h"

namespace glyd::verify {
namespace {

// A GPU's prompt starts with a chunk that takes its widest kernels, and reaches into attention's
// second split.
constexpr int kLongChunk = 536;
constexpr int kShortChunk = 40;

int32_t TokenAt(int position, int vocabulary) {
  return static_cast<int32_t>(Scramble(position + 1) % vocabulary);
}

uint32_t Bits(const float& value) { return std::bit_cast<uint32_t>(value); }

}  // namespace

LogitChecker::LogitChecker(const LoadOptions& load, ExecutorOptions device, bool gpu)
    : load_(load),
      device_(std::move(device)),
      gpu_(gpu),
      prompt_tokens_(kShortChunk + (gpu ? kLongChunk : 0)) {}

std::vector<ExecutorOptions> LogitChecker::Variants(const ModelSpec& spec, Matmul matmul) const {
  ExecutorOptions variant = device_;
  variant.context = prompt_tokens_ + kSteps;
  variant.matmul = matmul;
  std::vector<ExecutorOptions> variants;
  for (const Layout layout : kLayouts) {
    variant.layout = layout;
    for (const bool graph : {false, true}) {
      variant.graph = graph;
      if (gpu_ || !graph) variants.push_back(variant);
    }
  }
  if (gpu_ && matmul == Matmul::kGlyd) {
    variant.host_embedding = true;
    variant.offloaded_matrices = 1;
    // Two layers are enough to evict each other's experts, and need little host memory.
    const int mixtures = CountMixtureLayers(spec);
    if (mixtures > 0) variant.expert_cache_bytes = 0;
    variant.resident_expert_layers = std::max(mixtures - 2, 0);
    variants.push_back(variant);
  }
  return variants;
}

absl::Status LogitChecker::Check(const ModelPart& part, Matmul matmul, Progress& progress,
                                 LogitFindings& findings) const {
  const int vocabulary = part.spec().vocabulary;
  const size_t count = size_t(prompt_tokens_ + kSteps) * vocabulary;
  GLYD_RETURN_IF_ERROR(HostRoom().Claim(static_cast<int64_t>(2 * count * sizeof(float))));
  GLYD_ASSIGN_OR_RETURN(const auto memory, HostBuffer<float>::Allocate(2 * count, From::kSystem));
  const absl::Span<float> expected = memory.span().first(count);
  const absl::Span<float> actual = memory.span().last(count);

  const std::vector<ExecutorOptions> variants = Variants(part.spec(), matmul);
  const auto differs = [&](const std::string& name) {
    const auto same = [](const float& a, const float& b) { return Bits(a) == Bits(b); };
    const size_t at = std::mismatch(expected.begin(), expected.end(), actual.begin(), same).first -
                      expected.begin();
    if (at == count) return false;
    const auto position = static_cast<int>(at / vocabulary);
    findings.difference =
        Format("layers %d to %d, position %d (%s), token %d: 0x%08x from %s, and 0x%08x from %s",
               part.layers().first, part.layers().first + part.layers().count - 1, position,
               position < prompt_tokens_ ? "in the prompt" : "a step",
               part.tokens().first + at % vocabulary, Bits(expected[at]), Name(variants[0]),
               Bits(actual[at]), name);
    return true;
  };
  for (const ExecutorOptions& variant : variants) {
    const bool yardstick = &variant == variants.data();
    GLYD_ASSIGN_OR_RETURN(const auto executor, Load(part, variant, progress));
    GLYD_RETURN_IF_ERROR(
        Run(*executor, PromptThenSteps(), vocabulary, progress, yardstick ? expected : actual));
    if (findings.no_graph_reason.empty()) {
      findings.no_graph_reason = executor->facts().no_graph_reason;
    }
    if (!yardstick && differs(Name(variant))) return absl::OkStatus();

    if (&variant != &variants.back() || matmul != Matmul::kGlyd || !part.spec().causal) continue;
    GLYD_RETURN_IF_ERROR(Run(*executor, MixedPieces(), vocabulary, progress, actual));
    if (differs(Name(variant) + ", with the tokens cut differently")) return absl::OkStatus();
  }
  findings.logits += static_cast<int64_t>(count);
  findings.not_finite += std::count_if(expected.begin(), expected.end(),
                                       [](float logit) { return !std::isfinite(logit); });
  return absl::OkStatus();
}

std::vector<LogitChecker::Piece> LogitChecker::PromptThenSteps() const {
  std::vector<Piece> pieces;
  for (int left = prompt_tokens_; left > 0; left -= kLongChunk) {
    pieces.push_back({std::min(kLongChunk, left), true});
  }
  pieces.insert(pieces.end(), kSteps, {1, false});
  return pieces;
}

// Steps and drafts where the other run has its prompt, and prompts where it has steps. On a GPU,
// one step's rows lie on both sides of position 512.
std::vector<LogitChecker::Piece> LogitChecker::MixedPieces() const {
  constexpr Piece kCycle[] = {{1, false},  {16, false}, {7, true},  {1, false},  {9, false},
                              {37, true},  {33, true},  {3, false}, {130, true}, {64, false},
                              {201, true}, {5, false},  {8, false}, {29, false}};
  std::vector<Piece> pieces;
  for (int left = prompt_tokens_ + kSteps; left > 0; left -= pieces.back().tokens) {
    const Piece next = kCycle[pieces.size() % std::size(kCycle)];
    pieces.push_back({std::min(next.tokens, left), next.prompt});
  }
  return pieces;
}

absl::StatusOr<std::unique_ptr<Executor>> LogitChecker::Load(const ModelPart& part,
                                                             ExecutorOptions variant,
                                                             Progress& progress) const {
  const int64_t start = progress.done();
  const int64_t bytes = MatrixBytes(PlanStep(part.spec()));
  // An executor may count its vectors too, so it is what remains that is passed on.
  variant.progress = [&](int64_t done, int64_t total) {
    return progress.MoveTo(start + std::max<int64_t>(bytes - (total - done), 0));
  };
  GLYD_ASSIGN_OR_RETURN(auto executor,
                        (gpu_ ? LoadCudaExecutor : LoadCpuExecutor)(part.spec(), part, variant));
  return load_.wrap_executor ? load_.wrap_executor(std::move(executor)) : std::move(executor);
}

// The tokens are fixed rather than sampled, so that no step repeats another.
absl::Status LogitChecker::Run(Executor& executor, absl::Span<const Piece> pieces, int vocabulary,
                               const Progress& progress, absl::Span<float> logits) const {
  std::fill(logits.begin(), logits.end(), 0.0F);  // what the last run left would agree
  std::vector<int32_t> tokens;
  for (int position = 0; position < prompt_tokens_ + kSteps; ++position) {
    tokens.push_back(TokenAt(position, vocabulary));
  }
  std::vector<PageId> pages;
  for (const PageKind kind : kPageKinds) {
    if (executor.cache().page_bytes(kind) == 0) continue;
    for (int entry = 0; entry * kPagePositions < std::ssize(tokens); ++entry) {
      GLYD_ASSIGN_OR_RETURN(pages.emplace_back(), executor.AllocatePage(kind));
      GLYD_RETURN_IF_ERROR(executor.SetPages(0, kind, entry, {pages.back()}));
    }
  }
  GLYD_RETURN_IF_ERROR(executor.SetSampling(0, {}, {}, {}));
  const auto logits_of = [&](size_t first, size_t count) {
    return logits.subspan(first * vocabulary, count * vocabulary);
  };

  int position = 0;
  std::vector<Sampled> sampled;
  for (const auto [count, prompt] : pieces) {
    const int first = std::exchange(position, position + count);
    if (prompt) {
      const PromptChunk chunk{.slot = 0,
                              .position = first,
                              .tokens = absl::MakeConstSpan(tokens).subspan(first, count),
                              .logits = logits_of(first, count)};
      GLYD_RETURN_IF_ERROR(executor.Prefill({{chunk}, [&] { return !progress.Check().ok(); }}));
      continue;
    }
    GLYD_RETURN_IF_ERROR(progress.Check());
    std::vector<Row> rows;
    for (int at = first; at < position; ++at) rows.push_back({0, at, tokens[at]});
    GLYD_RETURN_IF_ERROR(executor.Decode(rows));
    GLYD_RETURN_IF_ERROR(executor.Collect(sampled));
    for (int row = 0; row < count; ++row) {
      GLYD_RETURN_IF_ERROR(executor.ReadLogits(row, logits_of(first + row, 1)));
    }
  }
  for (const PageId page : pages) executor.FreePage(page);
  return absl::OkStatus();
}

std::string LogitChecker::Name(const ExecutorOptions& variant) const {
  if (!gpu_) return LayoutName(variant.layout);
  return absl::StrCat(LayoutName(variant.layout), variant.graph ? " with" : " without",
                      " the graph", variant.host_embedding ? ", with weights on the host" : "");
}

}  // namespace glyd::verify
