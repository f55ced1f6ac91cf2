#include "core/model/saved_sequence.h"

#define XXH_INLINE_ALL  // for a state that needs no allocation
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <utility>

#include "core/files/os.h"
#include "graphs/cache_layout.h"

namespace glyd {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'G', 'L', 'Y', 'D', 'S', 'E', 'Q', '\0'};
constexpr uint32_t kVersion = 2;
constexpr uint32_t kBf16Cache = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t cache_encoding = kBf16Cache;
  uint64_t fingerprint = 0;
  uint32_t tokens = 0;
  uint32_t cached = 0;
  uint32_t reply_start = 0;
  uint32_t position_bytes = 0;
  uint64_t vocabulary = 0;  // 0 without a tokenizer
  uint64_t arithmetic = 0;
};
static_assert(sizeof(Header) == 56);

constexpr size_t kFirstVersionHeaderBytes = offsetof(Header, vocabulary);

size_t HeaderBytes(const Header& header) {
  return header.version == 1 ? kFirstVersionHeaderBytes : sizeof header;
}

// What a file of this model says about it.
Header HeaderFor(const Model& model) {
  const ModelInfo& info = model.info();
  return {
      .fingerprint = info.fingerprints.whole,
      .position_bytes = static_cast<uint32_t>(CacheLayout(info.spec).page_bytes() / kPagePositions),
      .vocabulary = info.vocabulary_fingerprint,
      .arithmetic = ArithmeticFingerprint(info.spec)};
}

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void Add(const void* bytes, size_t size) { XXH3_64bits_update(&state_, bytes, size); }

  // Of what was added since the last call.
  uint64_t Take() {
    const uint64_t sum = XXH3_64bits_digest(&state_);
    XXH3_64bits_reset(&state_);
    return sum;
  }

 private:
  XXH3_state_t state_{};
};

// A file is two sections, each followed by its checksum.
class Writer {
 public:
  explicit Writer(AtomicFile& file) : file_(file) {}

  absl::Status Write(const void* bytes, size_t size) {
    checksum_.Add(bytes, size);
    return file_.Write(bytes, size);
  }
  absl::Status EndSection() {
    const uint64_t sum = checksum_.Take();
    return file_.Write(&sum, sizeof sum);
  }

 private:
  AtomicFile& file_;
  Checksum checksum_;
};

class Reader {
 public:
  explicit Reader(const InputFile& file) : file_(file) {}

  absl::Status Read(void* bytes, size_t size) {
    GLYD_RETURN_IF_ERROR(file_.Read(offset_, static_cast<int64_t>(size), bytes));
    offset_ += static_cast<int64_t>(size);
    checksum_.Add(bytes, size);
    return absl::OkStatus();
  }
  absl::Status EndSection(const char* name) {
    const uint64_t actual = checksum_.Take();
    uint64_t stated = 0;
    GLYD_RETURN_IF_ERROR(Read(&stated, sizeof stated));
    checksum_.Take();
    if (stated == actual) return absl::OkStatus();
    return Named(errors::Damaged("the checksum of its ", name, " is wrong"));
  }

  absl::Status Named(const absl::Status& status) const {
    return WithContext(status, file_.path().string());
  }

 private:
  const InputFile& file_;
  int64_t offset_ = 0;
  Checksum checksum_;
};

// A file holds one position after another, whatever the order in a page.
void Rearrange(const Model& model, size_t positions, absl::Span<std::byte> page, std::byte* file,
               bool to_file) {
  const CacheLayout layout(model.info().spec);
  for (size_t position = 0; position < positions; ++position) {
    layout.ForEachRun(position, [&](size_t offset, size_t size) {
      std::copy_n(to_file ? &page[offset] : file, size, to_file ? file : &page[offset]);
      file += size;
    });
  }
}

absl::StatusOr<HostBuffer<std::byte>> RoomForPage(const Header& header) {
  return HostBuffer<std::byte>::Allocate(size_t{header.position_bytes} * kPagePositions,
                                         From::kSystem);
}

size_t PositionsInPage(const Header& header, size_t page) {
  return std::min<size_t>(kPagePositions, header.cached - page * kPagePositions);
}

// False if a page has been dropped meanwhile.
absl::StatusOr<bool> WriteCache(Sequence& sequence, const Header& header,
                                const CallOptions& options, Writer& writer) {
  GLYD_ASSIGN_OR_RETURN(const auto page, RoomForPage(header));
  GLYD_ASSIGN_OR_RETURN(const auto saved, RoomForPage(header));
  for (size_t index = 0; index < PagesFor(static_cast<int>(header.cached)); ++index) {
    GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
    GLYD_ASSIGN_OR_RETURN(const bool kept, sequence.ReadPage(index, page.span()));
    if (!kept) return false;
    const size_t positions = PositionsInPage(header, index);
    Rearrange(sequence.model(), positions, page.span(), saved.data(), /*to_file=*/true);
    GLYD_RETURN_IF_ERROR(writer.Write(saved.data(), positions * header.position_bytes));
  }
  GLYD_RETURN_IF_ERROR(writer.EndSection());
  return true;
}

// As WriteCache.
absl::StatusOr<bool> WriteFile(Sequence& sequence, const std::filesystem::path& path,
                               const CallOptions& options) {
  if (options.save_cache) GLYD_RETURN_IF_ERROR(sequence.CountCached());
  const Sequence::Contents& contents = sequence.contents();
  Header header = HeaderFor(sequence.model());
  header.tokens = contents.tokens.size();
  header.cached = options.save_cache ? contents.cached : 0;
  header.reply_start = contents.reply_start;

  AtomicFile file(path);
  GLYD_RETURN_IF_ERROR(file.Open());
  Writer writer(file);
  GLYD_RETURN_IF_ERROR(writer.Write(&header, sizeof header));
  GLYD_RETURN_IF_ERROR(writer.Write(contents.tokens.data(), header.tokens * sizeof(int32_t)));
  GLYD_RETURN_IF_ERROR(writer.EndSection());
  GLYD_ASSIGN_OR_RETURN(const bool whole, WriteCache(sequence, header, options, writer));
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  if (whole) GLYD_RETURN_IF_ERROR(file.Commit());
  return whole;
}

// Hands the sequence as many pages as there is room for, if they are `usable`, and checks them all.
absl::Status ReadCache(Sequence& sequence, const Header& header, bool usable,
                       const CallOptions& options, Reader& reader) {
  GLYD_ASSIGN_OR_RETURN(const auto page, RoomForPage(header));
  GLYD_ASSIGN_OR_RETURN(const auto saved, RoomForPage(header));
  for (size_t index = 0; index < PagesFor(static_cast<int>(header.cached)); ++index) {
    GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
    const size_t positions = PositionsInPage(header, index);
    GLYD_RETURN_IF_ERROR(reader.Read(saved.data(), positions * header.position_bytes));
    if (!usable) continue;
    Rearrange(sequence.model(), positions, page.span(), saved.data(), /*to_file=*/false);
    GLYD_ASSIGN_OR_RETURN(usable, sequence.RestorePage(page.span(), static_cast<int>(positions)));
  }
  return reader.EndSection("cache");
}

// All that can be checked before the checksum, so that no size is trusted unchecked.
absl::Status CheckHeader(const Header& header, int64_t file_bytes) {
  if (header.magic != kMagic) return errors::Damaged("not a saved sequence");
  if (header.version < 1 || header.version > kVersion) {
    return errors::Unsupported("its format is version ", header.version,
                               ", and this Glyd reads versions 1 to ", kVersion);
  }
  if (header.tokens > kMaxContext || header.cached > header.tokens ||
      header.reply_start > header.tokens) {
    return errors::Damaged("the counts in its header are impossible");
  }
  const uint64_t expected = HeaderBytes(header) + header.tokens * sizeof(int32_t) +
                            uint64_t{header.cached} * header.position_bytes + 2 * sizeof(uint64_t);
  if (expected == static_cast<uint64_t>(file_bytes)) return absl::OkStatus();
  return errors::Damaged("it has ", file_bytes, " bytes, and its header describes ", expected);
}

absl::Status CheckAgainstModel(const Header& header, const Header& own,
                               absl::Span<const int32_t> tokens, const Model& model) {
  if (header.fingerprint !=
      (header.version == 1 ? model.info().fingerprints.sampled : own.fingerprint)) {
    return errors::BadArgument("it was saved from another model");
  }
  if (header.vocabulary != own.vocabulary && header.vocabulary != 0 && own.vocabulary != 0) {
    return errors::BadArgument("it was saved from another model: the token ids differ");
  }
  GLYD_RETURN_IF_ERROR(model.CheckLength(tokens.size()));
  const absl::Status known = model.CheckTokens(tokens);
  return known.ok() ? known : errors::Damaged(known.message());
}

}  // namespace

absl::Status SaveSequence(Sequence& sequence, const std::filesystem::path& path,
                          const CallOptions& options) {
  // Each try has less of the cache to write than the last.
  for (bool saved = false; !saved;) {
    GLYD_ASSIGN_OR_RETURN(saved, WriteFile(sequence, path, options));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Sequence>> RestoreSequence(std::shared_ptr<Model> model,
                                                          const std::filesystem::path& path,
                                                          const CallOptions& options) {
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  GLYD_ASSIGN_OR_RETURN(std::shared_ptr<Sequence> sequence, Sequence::New(model));
  GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  Reader reader(file);
  Header header;
  GLYD_RETURN_IF_ERROR(reader.Read(&header, kFirstVersionHeaderBytes));
  GLYD_RETURN_IF_ERROR(reader.Named(CheckHeader(header, file.size())));
  GLYD_RETURN_IF_ERROR(reader.Read(reinterpret_cast<char*>(&header) + kFirstVersionHeaderBytes,
                                   HeaderBytes(header) - kFirstVersionHeaderBytes));

  std::vector<int32_t> tokens(header.tokens);
  GLYD_RETURN_IF_ERROR(reader.Read(tokens.data(), header.tokens * sizeof(int32_t)));
  GLYD_RETURN_IF_ERROR(reader.EndSection("tokens"));
  const Header own = HeaderFor(*model);
  GLYD_RETURN_IF_ERROR(reader.Named(CheckAgainstModel(header, own, tokens, *model)));
  sequence->Restore(std::move(tokens), static_cast<int>(header.reply_start));

  const bool known =
      header.cache_encoding == own.cache_encoding && header.position_bytes == own.position_bytes;
  // Version 1's fingerprint could also be that of a fine-tune.
  const bool usable = known && header.version > 1 && header.arithmetic == own.arithmetic;
  if (known) GLYD_RETURN_IF_ERROR(ReadCache(*sequence, header, usable, options, reader));
  if (!usable && header.cached > 0) {
    model->log().Write(LogLevel::kInfo, path.string() +
                                            ": its cache may not be what this model would compute, "
                                            "and will be computed again");
  }
  return sequence;
}

}  // namespace glyd
