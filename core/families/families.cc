// The list of families.
#include "core/families/family.h"

namespace glyd {

extern const Family kLlama, kQwen3, kQwen2, kMistral, kMinistral, kGranite, kSmolLm3;

absl::Span<const Family* const> Families() {
  static constexpr const Family* kAll[] = {&kLlama,     &kQwen3,   &kQwen2,  &kMistral,
                                           &kMinistral, &kGranite, &kSmolLm3};
  return kAll;
}

}  // namespace glyd
