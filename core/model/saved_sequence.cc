#include "core/model/saved_sequence.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/files/json_file.h"
#include "core/files/os.h"
#include "core/files/os_paths.h"
#include "core/model/saved_cache.h"

namespace glyd {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'G', 'L', 'Y', 'D', 'S', 'E', 'Q', '\0'};
constexpr uint32_t kSequenceVersion = 2;
constexpr uint32_t kChatVersion = 3;
constexpr uint32_t kTrailingVersion = 4;  // for either, if it has trailing pages
constexpr uint32_t kBf16Cache = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kSequenceVersion;
  uint32_t cache_encoding = kBf16Cache;
  uint64_t fingerprint = 0;
  uint32_t tokens = 0;
  uint32_t cached = 0;
  uint32_t reply_start = 0;
  uint32_t position_bytes = 0;
  uint64_t vocabulary = 0;  // 0 without a tokenizer
  uint64_t arithmetic = 0;
  uint64_t request_bytes = 0;
  uint32_t trailing_pages = 0;
  uint32_t trailing_position_bytes = 0;
  uint64_t state_bytes = 0;

  SavedPageSizes sizes() const {
    return {position_bytes, trailing_position_bytes, static_cast<uint32_t>(state_bytes)};
  }
  uint64_t cache_bytes() const { return SavedCacheBytes(sizes(), cached, trailing_pages); }
};
static_assert(sizeof(Header) == 80);

constexpr size_t kFirstVersionHeaderBytes = offsetof(Header, vocabulary);

size_t HeaderBytes(const Header& header) {
  if (header.version == 1) return kFirstVersionHeaderBytes;
  if (header.version == kSequenceVersion) return offsetof(Header, request_bytes);
  return header.version == kChatVersion ? offsetof(Header, trailing_pages) : sizeof header;
}

// What a file of this model says about it.
Header HeaderFor(const Model& model) {
  const ModelInfo& info = model.info();
  const SavedPageSizes sizes = SavedPageSizes::Of(info.cache);
  return {.fingerprint = info.fingerprints.whole,
          .position_bytes = sizes.position_bytes,
          .vocabulary = info.vocabulary_fingerprint,
          .arithmetic = info.arithmetic_fingerprint,
          .trailing_position_bytes = sizes.trailing_position_bytes,
          .state_bytes = sizes.state_bytes};
}

// False if a page has been dropped meanwhile.
absl::StatusOr<bool> WriteFile(Sequence& sequence, int tokens, std::string_view request,
                               const std::filesystem::path& path, const CallOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const CacheExtent extent,
                        options.save_cache ? sequence.ExtentToSave(tokens) : CacheExtent());
  const Sequence::Contents& contents = sequence.contents();
  Header header = HeaderFor(sequence.model());
  header.tokens = tokens;
  header.cached = extent.positions;
  header.trailing_pages = extent.trailing.size();
  header.reply_start = std::min(contents.reply_start, tokens);
  header.request_bytes = request.size();
  if (!request.empty()) header.version = kChatVersion;
  if (header.trailing_pages > 0) header.version = kTrailingVersion;

  AtomicFile file(path);
  GLYD_RETURN_IF_ERROR(file.Open());
  SectionWriter writer(file);
  GLYD_RETURN_IF_ERROR(writer.Write(&header, HeaderBytes(header)));
  GLYD_RETURN_IF_ERROR(writer.Write(contents.tokens.data(), header.tokens * sizeof(int32_t)));
  GLYD_RETURN_IF_ERROR(writer.Write(request.data(), request.size()));
  GLYD_RETURN_IF_ERROR(
      writer.Write(extent.trailing.data(), header.trailing_pages * sizeof(uint32_t)));
  GLYD_RETURN_IF_ERROR(writer.EndSection());
  GLYD_ASSIGN_OR_RETURN(const bool whole, WriteCache(sequence, extent, options, writer));
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  if (whole) GLYD_RETURN_IF_ERROR(file.Commit());
  return whole;
}

// Of the first so many `tokens`.
absl::Status Save(Sequence& sequence, int tokens, std::string_view request,
                  const std::filesystem::path& path, const CallOptions& options) {
  // Each try has less of the cache to write than the last.
  for (bool saved = false; !saved;) {
    GLYD_ASSIGN_OR_RETURN(saved, WriteFile(sequence, tokens, request, path, options));
  }
  return absl::OkStatus();
}

absl::Status CheckFormat(const Header& header) {
  if (header.magic != kMagic) return errors::Damaged("not a saved sequence");
  if (header.version < 1 || header.version > kTrailingVersion) {
    return errors::Unsupported("its format is version ", header.version,
                               ", and this Glyd reads versions 1 to ", kTrailingVersion);
  }
  return absl::OkStatus();
}

// All that can be checked before the checksum, so that no size is trusted unchecked.
absl::Status CheckSizes(const Header& header, int64_t file_bytes) {
  if (header.tokens > kMaxContext || header.cached > header.tokens ||
      header.reply_start > header.tokens || header.request_bytes > INT64_MAX ||
      header.trailing_pages > PagesFor(static_cast<int>(header.cached)) ||
      header.state_bytes > UINT32_MAX) {
    return errors::Damaged("the counts in its header are impossible");
  }
  const uint64_t expected = HeaderBytes(header) + header.tokens * sizeof(int32_t) +
                            header.request_bytes + header.trailing_pages * sizeof(uint32_t) +
                            header.cache_bytes() + 2 * sizeof(uint64_t);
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

// A file's first section.
struct Front {
  Header header;
  std::vector<int32_t> tokens;
  std::string request;
  CacheExtent extent;
};

// They rise, and end with the cache's last page.
absl::Status CheckTrailingPages(const CacheExtent& extent) {
  const std::vector<uint32_t>& pages = extent.trailing;
  if (pages.empty() || (std::ranges::adjacent_find(pages, std::greater_equal()) == pages.end() &&
                        pages.back() == PagesFor(extent.positions) - 1)) {
    return absl::OkStatus();
  }
  return errors::Damaged("its list of trailing pages is impossible");
}

absl::StatusOr<Front> ReadFront(const InputFile& file, SectionReader& reader) {
  Front front;
  Header& header = front.header;
  GLYD_RETURN_IF_ERROR(reader.Read(&header, kFirstVersionHeaderBytes));
  GLYD_RETURN_IF_ERROR(reader.Named(CheckFormat(header)));
  GLYD_RETURN_IF_ERROR(reader.Read(reinterpret_cast<char*>(&header) + kFirstVersionHeaderBytes,
                                   HeaderBytes(header) - kFirstVersionHeaderBytes));
  GLYD_RETURN_IF_ERROR(reader.Named(CheckSizes(header, file.size())));

  front.tokens.resize(header.tokens);
  front.request.resize(header.request_bytes);
  GLYD_RETURN_IF_ERROR(reader.Read(front.tokens.data(), header.tokens * sizeof(int32_t)));
  GLYD_RETURN_IF_ERROR(reader.Read(front.request.data(), front.request.size()));
  front.extent = {static_cast<int>(header.cached), std::vector<uint32_t>(header.trailing_pages)};
  GLYD_RETURN_IF_ERROR(
      reader.Read(front.extent.trailing.data(), header.trailing_pages * sizeof(uint32_t)));
  GLYD_RETURN_IF_ERROR(reader.EndSection(front.request.empty() ? "tokens" : "tokens and messages"));
  GLYD_RETURN_IF_ERROR(reader.Named(CheckTrailingPages(front.extent)));
  return front;
}

absl::StatusOr<std::shared_ptr<Sequence>> ReadSequence(const std::shared_ptr<Model>& model,
                                                       const Front& front,
                                                       const CallOptions& options,
                                                       SectionReader& reader) {
  const Header& header = front.header;
  const Header own = HeaderFor(*model);
  GLYD_RETURN_IF_ERROR(reader.Named(CheckAgainstModel(header, own, front.tokens, *model)));
  GLYD_ASSIGN_OR_RETURN(std::shared_ptr<Sequence> sequence, Sequence::New(model));
  sequence->Restore(front.tokens, static_cast<int>(header.reply_start));

  const bool known = header.cache_encoding == own.cache_encoding;
  // Version 1's fingerprint could also be that of a fine-tune. The sizes differ where only one of
  // the two contexts was long enough for windows to have trailing pages.
  const bool usable = known && header.version > 1 && header.arithmetic == own.arithmetic &&
                      header.sizes() == own.sizes();
  if (known) {
    GLYD_RETURN_IF_ERROR(usable ? ReadCache(*sequence, front.extent, options, reader)
                                : CheckCache(header.cache_bytes(), options, reader));
  }
  if (!usable && header.cached > 0) {
    model->log().Write(LogLevel::kInfo, reader.path().string() +
                                            ": its cache may not be what this model would compute, "
                                            "and will be computed again");
  }
  return sequence;
}

// So that no save replaces a conversation with something that could not be read again.
absl::Status CheckRequest(std::string_view request) {
  const absl::StatusOr<JsonDocument> json = ParseJson(request);
  if (json.status().code() == errors::kDamaged) {
    return errors::BadArgument("the request: ", json.status().message());
  }
  GLYD_RETURN_IF_ERROR(json.status());
  const auto messages = (*json)->find("messages");
  if (messages != (*json)->end() && messages->is_array()) return absl::OkStatus();
  return errors::BadArgument("the request has no list of messages");
}

// How many of the sequence's tokens are in the request's prompt, so that a message that has been
// removed is not saved with them. Dropped turns leave one gap, after which the two agree again.
absl::StatusOr<int> TokensToKeep(const Sequence& sequence, std::string_view request,
                                 const CallOptions& options) {
  const absl::StatusOr<ChatRequest> chat = sequence.model().text().ReadChat(request, options.text);
  if (errors::IsOutOfMemory(chat.status())) return chat.status();
  if (!chat.ok()) return 0;
  const std::vector<int32_t>& tokens = sequence.contents().tokens;
  const auto [rest, gap] = std::ranges::mismatch(tokens, chat->prompt);
  const auto end = chat->prompt.end();
  auto found = rest;
  for (auto last = tokens.end(); found < last;) {
    const auto middle = last - (last - found) / 2;
    if (std::search(gap, end, std::boyer_moore_searcher(rest, middle)) != end) {
      found = middle;
    } else {
      last = middle - 1;
    }
  }
  return static_cast<int>(found - tokens.begin());
}

// As much of a header as the file has, unchecked, and zeros for the rest.
absl::StatusOr<Header> ReadStart(const InputFile& file) {
  Header header{.magic = {}, .version = 0};
  GLYD_RETURN_IF_ERROR(file.Read(0, std::min<int64_t>(file.size(), sizeof header), &header));
  return header;
}

// People type the names of chats, and a slip must not cost them another file.
absl::Status CheckReplaceable(const std::filesystem::path& path) {
  if (KindOf(path) != FileKind::kFile) return absl::OkStatus();
  GLYD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  GLYD_ASSIGN_OR_RETURN(const Header header, ReadStart(file));
  const bool has_request = header.version == kChatVersion ||
                           (header.version == kTrailingVersion && header.request_bytes > 0);
  if (file.size() == 0 || (header.magic == kMagic && has_request)) return absl::OkStatus();
  return errors::FileRefused(path.string(),
                             ": not a saved chat of this Glyd, so it is not replaced");
}

absl::StatusOr<InputFile> OpenToRestore(const Model& model, const std::filesystem::path& path,
                                        const CallOptions& options) {
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  GLYD_RETURN_IF_ERROR(model.CheckUsable());
  return InputFile::Open(path);
}

}  // namespace

absl::Status SaveSequence(Sequence& sequence, const std::filesystem::path& path,
                          const CallOptions& options) {
  return Save(sequence, sequence.size(), "", path, options);
}

absl::StatusOr<std::shared_ptr<Sequence>> RestoreSequence(const std::shared_ptr<Model>& model,
                                                          const std::filesystem::path& path,
                                                          const CallOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const InputFile file, OpenToRestore(*model, path, options));
  SectionReader reader(file);
  GLYD_ASSIGN_OR_RETURN(const Front front, ReadFront(file, reader));
  return ReadSequence(model, front, options, reader);
}

absl::Status SaveChat(Sequence& sequence, std::string_view request,
                      const std::filesystem::path& path, const CallOptions& options) {
  // Other JSON parsers refuse a byte-order mark.
  if (request.starts_with("\xEF\xBB\xBF")) request.remove_prefix(3);
  GLYD_RETURN_IF_ERROR(CheckRequest(request));
  GLYD_RETURN_IF_ERROR(CheckReplaceable(path));
  GLYD_ASSIGN_OR_RETURN(const int tokens, TokensToKeep(sequence, request, options));
  return Save(sequence, tokens, request, path, options);
}

absl::StatusOr<SavedChat> RestoreChat(const std::shared_ptr<Model>& model,
                                      const std::filesystem::path& path,
                                      const CallOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const InputFile file, OpenToRestore(*model, path, options));
  SectionReader reader(file);
  GLYD_ASSIGN_OR_RETURN(const Header start, ReadStart(file));
  if (start.magic != kMagic) return reader.Named(errors::Damaged("not a saved chat"));
  GLYD_ASSIGN_OR_RETURN(Front front, ReadFront(file, reader));
  if (front.request.empty()) {
    return reader.Named(errors::BadArgument("it is a saved sequence, and has no messages"));
  }

  // The next turn makes the tokens and the cache again from the messages.
  auto restored = ReadSequence(model, front, options, reader);
  const errors::Code code = restored.status().code();
  if (code == errors::kBadArgument || code == errors::kPastContext || code == errors::kDamaged) {
    model->log().Write(LogLevel::kWarning, absl::StrCat(restored.status().message(),
                                                        "; only its messages are restored"));
    restored = Sequence::New(model);
  }
  GLYD_ASSIGN_OR_RETURN(std::shared_ptr<Sequence> sequence, std::move(restored));
  return SavedChat{std::move(front.request), std::move(sequence)};
}

}  // namespace glyd
