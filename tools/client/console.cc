#include "tools/client/console.h"

#include <utf8proc.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/show_size.h"
#include "tools/client/os.h"

namespace glyd::cli {
namespace {

// Whoever read stdout has gone, as `head` does, and needs no message.
struct ReaderLeft {};

}  // namespace

int RunProgram(const std::function<int()>& body) {
  PrepareStreams();
  try {
    return body();
  } catch (const ReaderLeft&) {
    return kExitFailure;
  } catch (const Failure& failure) {
    Note(std::string("glyd: ") + failure.what());
    return failure.code() == GLYD_ERROR_ARGUMENT ? kExitWrongCall : kExitFailure;
  } catch (const std::bad_alloc&) {
    std::fputs("glyd: out of memory\n", stderr);
    return kExitFailure;
  } catch (const std::exception& exception) {
    Note(std::string("glyd: ") + exception.what());
    return kExitFailure;
  }
}

std::string WithControlsSpelt(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes, std::ssize(text), &character);
    const bool is_layout = text[0] == '\t' || text[0] == '\n' || text.starts_with("\r\n");
    if (size < 0) {
      // Some terminals take a stray byte such as 0x9b for the start of an escape sequence.
      absl::StrAppendFormat(&shown, "\\x%02x", bytes[0]);
    } else if (utf8proc_category(character) == UTF8PROC_CATEGORY_CC && !is_layout) {
      absl::StrAppendFormat(&shown, "\\u%04x", character);
    } else {
      shown += text.substr(0, size);
    }
    text.remove_prefix(size < 0 ? 1 : size);
  }
  return shown;
}

void Print(std::string_view text) {
  std::string shown;
  if (IsTerminal(stdout)) text = shown = WithControlsSpelt(text);
  if (!WriteToStdout(text)) throw ReaderLeft();
}

void Note(const std::string& line) { WriteToStderr(WithControlsSpelt(line) + "\n"); }

void PrintAside(std::string_view text) {
  IsTerminal(stderr) ? WriteDimmed(WithControlsSpelt(text)) : WriteToStderr(text);
}

void ThrowSystemError(const std::string& action) {
  throw Failure(GLYD_ERROR_FILE, action + ": " + std::strerror(errno));
}

ProgressBar::ProgressBar(const char* activity, glyd_options* options, std::function<void()> poll)
    : activity_(activity), poll_(std::move(poll)), shown_(IsTerminal(stderr)) {
  const auto advance = [](void* bar, int64_t done, int64_t total) {
    static_cast<ProgressBar*>(bar)->Advance(done, total);
  };
  Check(glyd_options_on_progress(options, advance, this));
}

ProgressBar::ProgressBar(const char* activity, const char* units)
    : activity_(activity), units_(units), shown_(IsTerminal(stderr)) {}

ProgressBar::~ProgressBar() {
  if (percent_ >= 0) EraseLine();
}

void ProgressBar::Advance(int64_t done, int64_t total) {
  constexpr int kWidth = 25;
  if (poll_) poll_();
  const int percent = total > 0 ? static_cast<int>(100 * done / total) : 0;
  if (!shown_ || percent == percent_) return;
  percent_ = percent;
  WriteToStderr(absl::StrFormat(
      "\r%s [%-*s] %3d%% of %s", activity_, kWidth, std::string(percent * kWidth / 100, '#'),
      percent, units_ ? absl::StrFormat("%d %s", total, units_) : ShowSize(total)));
}

Model LoadModel(const std::string& name, const Settings& settings) {
  Model model = MakeWithProgress<Model>("Loading", settings, glyd_model_load, name.c_str());
  const auto facts = Make<Facts>(glyd_model_facts, model.get());
  const std::string advice = TextFact(facts, "advice");
  if (!advice.empty()) Note("glyd: running on the CPU: " + advice);
  if (const int64_t cache = IntFact(facts, "expert_cache_bytes")) {
    Note(
        "glyd: the experts do not all fit on the GPU, which fetches them from RAM into a cache "
        "of " +
        ShowSize(cache));
  }
  return model;
}

}  // namespace glyd::cli
