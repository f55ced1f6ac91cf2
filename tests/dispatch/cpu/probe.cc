// Prints a line each for the processor's vendor, whether it has AVX2, and the kernels that it gets.
// Then come the bytes of a small model's logits, for a prompt and a decode step in each layout.
#include <cpuid.h>

#include <cstdio>

#include "graphs/cpu/cpu_backend.h"
#include "kernels/cpu/vectors.h"
#include "tests/support/random_model.h"

namespace glyd {
namespace {

void PrintProcessor() {
  unsigned highest, vendor[3];
  __cpuid(0, highest, vendor[0], vendor[2], vendor[1]);
  unsigned a, b = 0, c, d;
  __get_cpuid_count(7, 0, &a, &b, &c, &d);
  std::printf("%.12s\n%d\n%s\n", reinterpret_cast<const char*>(vendor), (b & bit_AVX2) != 0,
              cpu::InstructionSet());
}

absl::Status PrintLogits(Layout layout) {
  constexpr int kTokens = 9;
  const RandomModel model({.layers = 1, .hidden = 128, .intermediate = 192, .heads = 2});
  GLYD_ASSIGN_OR_RETURN(
      const auto executor,
      LoadCpuExecutor(model.spec(), model, {.layout = layout, .context = 64, .threads = 1}));
  GLYD_ASSIGN_OR_RETURN(const PageId page, executor->AllocatePage(PageKind::kLasting));
  GLYD_RETURN_IF_ERROR(executor->SetPages(0, PageKind::kLasting, 0, {page}));
  GLYD_RETURN_IF_ERROR(executor->SetSampling(0, {}, {}, {}));

  const size_t vocabulary = model.spec().vocabulary;
  std::vector<float> logits((kTokens + 1) * vocabulary);
  const absl::Span<float> all(logits);
  GLYD_RETURN_IF_ERROR(executor->Prefill(
      {{PromptChunk{0, 0, model.Tokens(kTokens), false, all.first(kTokens * vocabulary)}}}));
  GLYD_RETURN_IF_ERROR(executor->Decode({{0, kTokens, 1}}));
  std::vector<Sampled> sampled;
  GLYD_RETURN_IF_ERROR(executor->Collect(sampled));
  GLYD_RETURN_IF_ERROR(executor->ReadLogits(0, all.last(vocabulary)));
  std::fwrite(logits.data(), sizeof(float), logits.size(), stdout);
  return absl::OkStatus();
}

}  // namespace
}  // namespace glyd

int main() {
  using enum glyd::Layout;
  glyd::PrintProcessor();
  for (const glyd::Layout layout : {kBf16, kTwelveBit, kSmallest}) {
    if (const absl::Status status = glyd::PrintLogits(layout); !status.ok()) {
      std::fprintf(stderr, "%s\n", status.ToString().c_str());
      return 1;
    }
  }
}
