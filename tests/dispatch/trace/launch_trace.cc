// Prints every launch that Glyd makes on each fake card, with its argument's bytes. The builds for
// Linux and Windows share their GPU code, so they must print the same.
#include <cstdio>
#include <cstring>
#include <string_view>
#include <typeinfo>

#include "absl/strings/str_cat.h"
#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/experts/expert_kernels.h"
#include "kernels/cuda/offload/fetch_kernels.h"
#include "kernels/cuda/packing/pack_kernels.h"
#include "kernels/cuda/pointwise/pointwise_kernels.h"
#include "kernels/cuda/products/embed.h"
#include "kernels/cuda/products/gather_kernels.h"
#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/wide_kernels.h"
#include "kernels/cuda/recurrent/recurrence_kernels.h"
#include "kernels/cuda/sampling/sampler_kernels.h"
#include "tests/dispatch/gpu/cards.h"

namespace glyd::cuda {
namespace {

// In hexadecimal. Padding holds anything, so it is dots where the compiler can tell which it is.
template <class Args>
std::string Show(const void* argument) {
  Args used = *static_cast<const Args*>(argument);
  std::memset(static_cast<void*>(&used), 0xff, sizeof used);
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&used);
#endif
  uint8_t bytes[sizeof(Args)];
  std::memcpy(bytes, argument, sizeof bytes);
  for (size_t at = 0; at + sizeof(uint64_t) <= sizeof bytes; at += sizeof(uint64_t)) {
    uint64_t word;
    std::memcpy(&word, &bytes[at], sizeof word);
    if (const int64_t offset = OffsetInPinnedMemory(word); offset >= 0) {
      std::memcpy(&bytes[at], &offset, sizeof offset);
    }
  }
  std::string shown;
  for (size_t at = 0; at < sizeof bytes; ++at) {
    const bool is_padding = reinterpret_cast<const uint8_t*>(&used)[at] == 0;
    shown += is_padding ? ".." : absl::StrCat(absl::Hex(bytes[at], absl::kZeroPad2));
  }
  return shown;
}

// A kernel's mangled name has that of its argument's type.
template <class... Kinds>
std::string ShowAny(const std::string& kernel, const void* argument) {
  std::string shown;
  const auto show_if = [&]<class Args>(const Args*) {
    std::string_view name = typeid(Args).name();
    name.remove_prefix(std::strlen("N4glyd4cuda"));
    if (kernel.ends_with(name)) shown = Show<Args>(argument);
  };
  (show_if(static_cast<const Kinds*>(nullptr)), ...);
  if (shown.empty()) throw std::runtime_error(kernel + " takes a type that is not listed here");
  return shown;
}

void Print(const Launch& launch, const void* argument) {
  const std::string bytes =
      ShowAny<AddNormedArgs, AdmitArgs, AttentionArgs, EmbedArgs, ExpertProductArgs, ExpertSumArgs,
              FetchArgs, FinishArgs, GateLayerInputArgs, GatherArgs, MixLayerInputsArgs, NarrowArgs,
              NormScalesArgs, PackArgs, PromptArgs, RecurrenceArgs, RouteArgs, SamplerArgs,
              SoftCapArgs, StepArgs, UnpackArgs, WgmmaArgs, WideArgs>(launch.kernel, argument);
  std::printf("%s %u,%u,%u %u %u %d %s\n", launch.kernel.c_str(), launch.grid[0], launch.grid[1],
              launch.grid[2], launch.threads, static_cast<unsigned>(launch.shared_bytes),
              launch.dependent, bytes.c_str());
}

}  // namespace
}  // namespace glyd::cuda

int main() {  // NOLINT(bugprone-exception-escape): it ends the program, with its message
  glyd::WatchArguments(glyd::cuda::Print);
  for (const glyd::Card& card : {glyd::kAmpere, glyd::kHopper, std::end(glyd::kCards)[-1]}) {
    glyd::LaunchesOn(card);
  }
}
