#include "tools/command/input.h"

#include <utf8proc.h>

#include <cstdio>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/client/console.h"

namespace glyd::cli {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 28;

std::string Name(const std::string& path) { return path == "-" ? "standard input" : path; }

}  // namespace

void RequireUtf8(std::string_view text, const std::string& source) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  if (utf8proc_decompose(bytes, std::ssize(text), nullptr, 0, {}) < 0) {
    throw Failure(GLYD_ERROR_DAMAGED, source + ": the text is not UTF-8");
  }
}

std::string WithoutByteOrderMark(std::string text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (text.starts_with(kMark)) text.erase(0, kMark.size());
  return text;
}

std::string ReadText(const std::string& path) {
  const std::unique_ptr<FILE, Freer<std::fclose>> file(
      path == "-" ? stdin : std::fopen(path.c_str(), "rb"));
  if (!file) ThrowSystemError("cannot read " + path);
  std::string text;
  char block[1 << 16];
  while (const size_t size = std::fread(block, 1, sizeof block, file.get())) {
    text.append(block, size);
    if (text.size() > kMaxFileBytes) {
      RefuseFile(path, absl::StrCat("larger than the limit of ", kMaxFileBytes >> 20, " MiB"));
    }
  }
  if (std::ferror(file.get())) ThrowSystemError("cannot read " + Name(path));
  RequireUtf8(text, Name(path));
  return WithoutByteOrderMark(std::move(text));
}

std::string ReadProse(const std::string& path) {
  std::string text = absl::StrReplaceAll(ReadText(path), {{"\r\n", "\n"}, {"\r", "\n"}});
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

void RefuseFile(const std::string& path, const std::string& cause) {
  throw Failure(GLYD_ERROR_DAMAGED, Name(path) + ": " + cause);
}

}  // namespace glyd::cli
