#include "tools/command/input.h"

#include <utf8proc.h>

#include <algorithm>
#include <codecvt>
#include <cstdint>
#include <cstdio>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/utf8.h"
#include "tools/client/console.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 28;

std::string Name(const std::string& path) { return path == "-" ? "standard input" : path; }

[[noreturn]] void RefuseEncoding(const std::string& source, const char* fault) {
  throw Failure(GLYD_ERROR_DAMAGED,
                absl::StrCat(source, ": the text ", fault,
                             "; if it is in UTF-16 or another encoding, save it as UTF-8"));
}

// Without its mark, UTF-16 of most alphabets is valid UTF-8 in which every other byte is a control.
bool IsUnmarkedUtf16(std::string_view text) {
  size_t controls[2] = {};
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    controls[at % 2] += byte < '\t' || (byte > '\r' && byte < '\033');
  }
  const size_t most = std::max(controls[0], controls[1]);
  return most > 1 && most > text.size() / 4;
}

void RequireUtf8(std::string_view text, const std::string& source) {
  if (ValidUtf8Prefix(text) < text.size() || IsUnmarkedUtf16(text)) {
    RefuseEncoding(source, "is not UTF-8");
  }
}

// `text` starts with its byte-order mark, whose place is the spare one that utf8proc_reencode
// needs.
std::string FromUtf16(std::string_view text, const std::string& path) {
  std::u32string characters(text.size() / 2, 0);
  std::mbstate_t state = {};
  const char* read = nullptr;
  char32_t* written = nullptr;
  std::codecvt_utf16<char32_t, 0x10ffff, std::consume_header>().in(
      state, text.data(), text.data() + text.size(), read, characters.data(),
      characters.data() + characters.size(), written);
  if (read != text.data() + text.size()) {
    RefuseFile(path, absl::StrCat("the text is not valid UTF-16 at byte ", read - text.data()));
  }
  const size_t size = utf8proc_reencode(reinterpret_cast<utf8proc_int32_t*>(characters.data()),
                                        written - characters.data(), {});
  return {reinterpret_cast<const char*>(characters.data()), size};
}

}  // namespace

void RequireText(std::string_view text, const std::string& source) {
  RequireUtf8(text, source);
  if (text.find('\0') != text.npos) RefuseEncoding(source, "holds a NUL");
}

std::string WithoutByteOrderMark(std::string text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (text.starts_with(kMark)) text.erase(0, kMark.size());
  return text;
}

std::string ReadText(const std::string& path) {
  const std::unique_ptr<FILE, Freer<std::fclose>> file(path == "-" ? stdin
                                                                   : OpenStream(path, "rb"));
  if (!file) ThrowSystemError("cannot read " + path);
  std::string text;
  for (std::string block; !(block = ReadBlock(file.get())).empty();) {
    text += block;
    if (text.size() > kMaxFileBytes) {
      RefuseFile(path, absl::StrCat("larger than the limit of ", kMaxFileBytes >> 20, " MiB"));
    }
  }
  if (std::ferror(file.get())) ThrowSystemError("cannot read " + Name(path));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = FromUtf16(text, path);
  }
  RequireUtf8(text, Name(path));
  return WithoutByteOrderMark(std::move(text));
}

std::string ReadProse(const std::string& path) {
  std::string text = absl::StrReplaceAll(ReadText(path), {{"\r\n", "\n"}, {"\r", "\n"}});
  RequireText(text, Name(path));
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

void RefuseFile(const std::string& path, const std::string& cause) {
  throw Failure(GLYD_ERROR_DAMAGED, Name(path) + ": " + cause);
}

}  // namespace glyd::cli
