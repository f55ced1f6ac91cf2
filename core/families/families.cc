// The list of families.
#include "core/families/family.h"

namespace glyd {

extern const Family kLlama, kQwen3, kQwen2, kMistral, kMinistral, kGranite;

absl::Span<const Family* const> Families() {
  static constexpr const Family* kAll[] = {&kLlama,   &kQwen3,     &kQwen2,
                                           &kMistral, &kMinistral, &kGranite};
  return kAll;
}

}  // namespace glyd
