// The list of families.
#include "core/families/family.h"

namespace glyd {

extern const Family kLlama, kQwen3, kQwen3Vl, kQwen2, kMistral, kMinistral, kMinistral3, kMistral3,
    kGranite, kSmolLm3, kPhi3, kQwen35, kQwen35Text, kGemma3, kGemma3Text, kGemma4, kGemma4Text,
    kGemma4Unified, kGemma4UnifiedText, kOlmo3, kQwen3Moe, kQwen35Moe, kQwen35MoeText, kGraniteMoe;

absl::Span<const Family* const> Families() {
  static constexpr const Family* kAll[] = {&kLlama,
                                           &kQwen3,
                                           &kQwen3Vl,
                                           &kQwen2,
                                           &kMistral,
                                           &kMinistral,
                                           &kMinistral3,
                                           &kMistral3,
                                           &kGranite,
                                           &kSmolLm3,
                                           &kPhi3,
                                           &kQwen35,
                                           &kQwen35Text,
                                           &kGemma3,
                                           &kGemma3Text,
                                           &kGemma4,
                                           &kGemma4Text,
                                           &kGemma4Unified,
                                           &kGemma4UnifiedText,
                                           &kOlmo3,
                                           &kQwen3Moe,
                                           &kQwen35Moe,
                                           &kQwen35MoeText,
                                           &kGraniteMoe};
  return kAll;
}

}  // namespace glyd
