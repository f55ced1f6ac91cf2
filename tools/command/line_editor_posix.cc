#include <histedit.h>
#include <poll.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cwchar>
#include <cwctype>
#include <optional>
#include <string_view>
#include <utility>

#include "core/base/utf8.h"
#include "tools/client/console.h"
#include "tools/command/line_editor.h"
#include "tools/command/paste_mode_posix.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

constexpr int kHistoryLines = 1000;
// A signal may go to any thread, so the reader looks for one this often.
constexpr int kPollMilliseconds = 100;
// A key that sends several bytes sends them well within this time.
constexpr int kEscapeMilliseconds = 100;
// A byte that is not UTF-8 is edited as this plus its value, which is no character.
constexpr wchar_t kStrayBytes = 0xdc00;

constexpr wchar_t Control(char letter) { return letter ^ 0x40; }

// Keys that people expect, beyond libedit's own.
constexpr std::pair<const char*, const char*> kBindings[] = {{"\\e[A", "glyd-older"},
                                                             {"\\eOA", "glyd-older"},
                                                             {"^P", "glyd-older"},
                                                             {"\\e[B", "glyd-newer"},
                                                             {"\\eOB", "glyd-newer"},
                                                             {"^N", "glyd-newer"},
                                                             {"^I", "ed-insert"},
                                                             {"^R", "glyd-search"},
                                                             {"^W", "ed-delete-prev-word"},
                                                             {"\\e[1~", "ed-move-to-beg"},
                                                             {"\\e[3~", "ed-delete-next-char"},
                                                             {"\\e[4~", "ed-move-to-end"},
                                                             {"\\e[1;5C", "em-next-word"},
                                                             {"\\e[1;5D", "ed-prev-word"},
                                                             {"\\ep", "glyd-older"},
                                                             {"\\en", "glyd-newer"}};

std::string ToUtf8(std::wstring_view line) {
  std::string text;
  for (const wchar_t character : line) {
    utf8proc_uint8_t bytes[4] = {static_cast<utf8proc_uint8_t>(character)};
    const bool stray = (character & ~0xff) == kStrayBytes;
    text.append(bytes, bytes + (stray ? 1 : utf8proc_encode_char(character, bytes)));
  }
  return text;
}

bool InputComesWithin(int milliseconds) {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, milliseconds) > 0;
}

// Stdout may be piped and stderr logged, and the line must still be seen.
FILE* OpenScreen() {
  FILE* screen = isatty(STDERR_FILENO) ? fdopen(dup(STDERR_FILENO), "w") : fopen("/dev/tty", "w");
  if (screen == nullptr) ThrowSystemError("cannot write to the terminal");
  return screen;
}

}  // namespace

const char LineEditor::kLeaveKey[] = "Ctrl-D";
const char LineEditor::kSearchKey[] = "Ctrl-R";

class LineEditor::Session {
 public:
  Session() {
    // libedit goes by the locale for the width of a character, and the text is UTF-8 in any locale.
    std::setlocale(LC_CTYPE, "C.UTF-8");
    editor_.reset(el_init("glyd", stdin, screen_.get(), screen_.get()));
    if (!editor_ || !history_) throw std::bad_alloc();
    EditLine* const editor = editor_.get();
    HistEventW event;
    history_w(history_.get(), &event, H_SETSIZE, kHistoryLines);
    history_w(history_.get(), &event, H_SETUNIQUE, 1);
    el_wset(editor, EL_HIST, history_w, history_.get());
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(
        editor, EL_PROMPT, +[](EditLine* asking) { return Of(asking).Prompt(); });
    el_wset(
        editor, EL_GETCFN,
        +[](EditLine* asking, wchar_t* key) { return Of(asking).ReadKey(*key); });
    el_wset(
        editor, EL_ADDFN, L"glyd-paste", L"Insert a bracketed paste",
        +[](EditLine* asking, wint_t) { return Of(asking).InsertPaste(); });
    el_wset(
        editor, EL_ADDFN, L"glyd-older", L"Show the line before",
        +[](EditLine* asking, wint_t) { return Of(asking).Recall(1); });
    el_wset(
        editor, EL_ADDFN, L"glyd-newer", L"Show the line after",
        +[](EditLine* asking, wint_t) { return Of(asking).Recall(-1); });
    el_wset(
        editor, EL_ADDFN, L"glyd-search", L"Search the earlier lines",
        +[](EditLine* asking, wint_t) { return Of(asking).TakeSearchKey(); });
    for (const auto& [key, action] : kBindings) el_set(editor, EL_BIND, key, action, nullptr);
    el_source(editor, nullptr);
    el_set(editor, EL_BIND, "\\e[200~", "glyd-paste", nullptr);
    // In canonical mode, the system would cut a line that is typed during a reply at 4,096 bytes.
    el_set(editor, EL_SETTY, "-x", "-icanon", "-echo", "-icrnl", nullptr);
    el_set(editor, EL_SETTY, "-d", "-icrnl", "-inlcr", nullptr);
  }

  Ending Read(const char* prompt, std::string& line) {
    const CtrlC ctrl_c;
    prompt_ = prompt;
    lines_back_ = 0;
    search_.reset();
    el_resize(editor_.get());
    mode_.TakeResumed();
    int count = 0;
    const wchar_t* const typed = el_wgets(editor_.get(), &count);
    if (ctrl_c.pressed()) unread_.clear();
    if (ctrl_c.pressed() || typed == nullptr || count <= 0) {
      std::fputc('\n', screen_.get());
      std::fflush(screen_.get());
      return ctrl_c.pressed() ? Ending::kCtrlC : Ending::kEndOfInput;
    }
    std::wstring text(typed, count);
    if (text.ends_with('\n')) text.pop_back();
    HistEventW event;
    if (!text.empty()) history_w(history_.get(), &event, H_ENTER, text.c_str());
    line = ToUtf8(text);
    return Ending::kEnter;
  }

 private:
  struct Search {
    std::wstring text;
    std::string prompt = "search: ";
  };

  static Session& Of(EditLine* editor) {
    Session* session = nullptr;
    el_get(editor, EL_CLIENTDATA, &session);
    return *session;
  }

  const char* Prompt() const { return search_ ? search_->prompt.c_str() : prompt_; }

  // One at a time, so that what follows the conversation is left for the shell.
  bool ReadByte() {
    while (!ctrl_c_.pressed()) {
      if (mode_.TakeResumed()) el_set(editor_.get(), EL_REFRESH);
      if (!InputComesWithin(kPollMilliseconds)) continue;
      char byte = 0;
      const ssize_t size = read(STDIN_FILENO, &byte, 1);
      if (size > 0) unread_ += byte;
      if (size >= 0 || (errno != EINTR && errno != EAGAIN)) return size > 0;
    }
    return false;
  }

  // If other bytes come, they stay unread.
  bool TakeBytes(std::string_view expected) {
    while (!unread_.starts_with(expected)) {
      if (!expected.starts_with(unread_) || !ReadByte()) return false;
    }
    unread_.erase(0, expected.size());
    return true;
  }

  // 1 for a key, as libedit wants it, or else -1. Its own reader drops what is not UTF-8 unseen.
  int ReadKey(wchar_t& key) {
    if (unread_.empty() && !ReadByte()) return -1;
    const auto first = static_cast<uint8_t>(unread_[0]);
    while (std::ssize(unread_) < utf8proc_utf8class[first] &&
           (unread_.size() == 1 || IsContinuationByte(unread_.back()))) {
      if (!ReadByte()) return -1;
    }
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(unread_.data()), std::ssize(unread_), &character);
    key = size > 0 ? character : kStrayBytes + first;
    unread_.erase(0, size > 0 ? size : 1);
    return 1;
  }

  // libedit's own way through the history keeps only 1,024 characters of the line being written.
  unsigned char Recall(int step) {
    const int wanted = lines_back_ + step;
    if (wanted < 0) return CC_ERROR;
    const LineInfoW line = *el_wline(editor_.get());
    if (lines_back_ == 0) draft_.assign(line.buffer, line.lastchar);
    HistEventW event = {.str = draft_.c_str()};
    for (int back = 0; back < wanted; ++back) {
      if (history_w(history_.get(), &event, back == 0 ? H_FIRST : H_NEXT) < 0) return CC_ERROR;
    }
    lines_back_ = wanted;
    el_cursor(editor_.get(), static_cast<int>(line.lastchar - line.cursor));
    el_wdeletestr(editor_.get(), static_cast<int>(line.lastchar - line.buffer));
    el_winsertstr(editor_.get(), event.str);
    return CC_REFRESH;
  }

  // Shows the latest line that holds the search's text, and is at least `first` lines back.
  void Find(int first) {
    HistEventW event;
    int back = 1, status = history_w(history_.get(), &event, H_FIRST);
    while (status >= 0 && (back < first || !std::wcsstr(event.str, search_->text.c_str()))) {
      status = history_w(history_.get(), &event, H_NEXT);
      ++back;
    }
    if (status >= 0) Recall(back - lines_back_);
    // libedit sends a prompt to the terminal as it is.
    std::wstring shown = search_->text;
    std::ranges::replace_if(
        shown, [](wchar_t character) { return !std::iswprint(character); }, L'?');
    search_->prompt = (status >= 0 ? "search '" : "not found '") + ToUtf8(shown) + "': ";
  }

  void ShortenSearch() {
    if (search_->text.size() > 1) {
      search_->text.pop_back();
      Find(1);
    } else {
      search_.emplace();
      Recall(-lines_back_);
    }
  }

  // libedit's own search loses a long line that is being written, and takes an arrow key for text.
  // To have the line drawn after each key, this takes one key and then types Ctrl-R again.
  unsigned char TakeSearchKey() {
    wchar_t key = 0;
    if (!search_) {
      search_.emplace();
    } else if (ReadKey(key) < 0) {
      return CC_EOF;
    } else if (key == Control('R')) {
      Find(lines_back_ + 1);
    } else if (key == Control('?') || key == Control('H')) {
      ShortenSearch();
    } else if (key >= ' ') {
      search_->text += key;
      Find(lines_back_);
    } else if (key == Control('[') && unread_.empty() && !InputComesWithin(kEscapeMilliseconds)) {
      search_.reset();
      return CC_REFRESH;
    } else if (key == Control('[') && TakeBytes("[200~")) {
      const std::optional<std::wstring> pasted = ReadPaste();
      if (!pasted) return CC_EOF;
      search_->text += *pasted;
      if (!pasted->empty()) Find(lines_back_);
    } else {
      search_.reset();
      if (key == Control('G')) return Recall(-lines_back_);
    }
    const wchar_t next[] = {search_ ? Control('R') : key, 0};
    if (next[0] != 0) el_wpush(editor_.get(), next);
    return CC_REFRESH;
  }

  // Terminals send a pasted line ending as CR, LF or both.
  std::optional<std::wstring> ReadPaste() {
    constexpr std::wstring_view kEnd = L"\033[201~";
    std::wstring pasted;
    for (wchar_t key = 0, last = 0; !pasted.ends_with(kEnd); last = key) {
      if (ReadKey(key) < 0) return std::nullopt;
      if (key == '\n' && last == '\r') continue;
      pasted += key == '\r' ? '\n' : key == 0 ? kStrayBytes : key;
    }
    pasted.resize(pasted.size() - kEnd.size());
    return pasted;
  }

  unsigned char InsertPaste() {
    const std::optional<std::wstring> pasted = ReadPaste();
    if (!pasted) return CC_EOF;
    if (!pasted->empty() && el_winsertstr(editor_.get(), pasted->c_str()) != 0) return CC_ERROR;
    return CC_REFRESH;
  }

  const CtrlC ctrl_c_;
  const std::unique_ptr<FILE, Freer<std::fclose>> screen_{OpenScreen()};
  PasteMode mode_{fileno(screen_.get())};
  const std::unique_ptr<HistoryW, Freer<history_wend>> history_{history_winit()};
  std::unique_ptr<EditLine, Freer<el_end>> editor_;
  const char* prompt_ = "";
  std::string unread_;
  std::wstring draft_;
  int lines_back_ = 0;
  std::optional<Search> search_;
};

LineEditor::LineEditor() : session_(std::make_unique<Session>()) {}
LineEditor::~LineEditor() = default;

LineEditor::Ending LineEditor::Read(const char* prompt, std::string& line) {
  return session_->Read(prompt, line);
}

}  // namespace glyd::cli
