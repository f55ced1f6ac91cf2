// The files that a packed folder holds as they were: the config, the tokenizer and the like.
#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "core/checkpoint/manifest.h"
#include "core/files/os.h"

namespace glyd::packed {

absl::StatusOr<CopiedFile> DescribeCopy(const std::filesystem::path& folder,
                                        const std::string& name, const Visit& visit) {
  GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(folder / name));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                      XXH3_freeState);
  if (hash == nullptr) return errors::OutOfMemory("out of host memory");
  XXH3_64bits_reset(hash.get());
  GLYD_RETURN_IF_ERROR(
      ReadThrough(file, 0, file.size(), [&](int64_t done, absl::Span<const uint8_t> piece) {
        XXH3_64bits_update(hash.get(), piece.data(), piece.size());
        return visit ? visit(done, piece) : absl::OkStatus();
      }));
  return CopiedFile{name, file.size(), XXH3_64bits_digest(hash.get())};
}

absl::Status CheckCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                       const Visit& visit) {
  GLYD_ASSIGN_OR_RETURN(const CopiedFile found, DescribeCopy(folder, copy.name, visit));
  if (found.bytes == copy.bytes && found.checksum == copy.checksum) return absl::OkStatus();
  return Damaged(folder / copy.name,
                 absl::StrCat("it does not match its checksum, so it has been ",
                              found.bytes < copy.bytes ? "truncated" : "damaged",
                              " or edited since it was packed"));
}

}  // namespace glyd::packed
