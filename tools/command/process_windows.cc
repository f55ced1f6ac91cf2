#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/files/os_paths.h"
#include "tools/client/handles.h"
#include "tools/client/os_windows.h"
#include "tools/command/process.h"

namespace glyd::cli {
namespace {

// As the C library reads it back: backslashes are doubled only before a quotation mark.
void AppendQuoted(std::string* line, const std::string& word) {
  *line += '"';
  size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') line->append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    *line += c;
  }
  line->append(backslashes, '\\');
  *line += '"';
}

// Windows' own search would try the current folder first. A .bat or .cmd is passed over, since
// cmd.exe would read its arguments as commands.
std::optional<std::filesystem::path> FindOnPath(const std::string& name) {
  const std::string folders = EnvironmentVariable("PATH").value_or("");
  for (const absl::string_view entry : absl::StrSplit(folders, ';')) {
    const std::filesystem::path folder = absl::StrReplaceAll(entry, {{"\"", ""}});
    const std::filesystem::path file = folder / (name + ".exe");
    const bool is_on_share = folder.native().starts_with(LR"(\\)");
    if ((folder.is_absolute() || is_on_share) && Exists(file)) return file;
  }
  return std::nullopt;
}

// The job is closed when this process ends, however it ends, and that ends the job's other members.
// A child is a member from its first moment.
bool TieChildrenToThisProcess() {
  const HANDLE job = CreateJobObjectW(nullptr, nullptr);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  return job != nullptr &&
         SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits) &&
         AssignProcessToJobObject(job, GetCurrentProcess());
}

Descriptor Inheritable(HANDLE handle) {
  const HANDLE self = GetCurrentProcess();
  HANDLE copy = nullptr;
  // For a stream that is closed, the handle would mean this process.
  const bool copied = GetFileType(handle) != FILE_TYPE_UNKNOWN &&
                      DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS);
  return copied ? Descriptor(HandleToLong(copy)) : Descriptor();
}

// `arguments[0]` is the program's whole path.
Descriptor Start(const std::vector<std::string>& arguments, HANDLE output) {
  const std::string action = "cannot start " + arguments[0];
  static const bool tied = TieChildrenToThisProcess();
  if (!tied) ThrowWindowsError(GetLastError(), action);
  const Descriptor streams[] = {Inheritable(HandleOfStream(stdin)), Inheritable(output),
                                Inheritable(HandleOfStream(stderr))};
  STARTUPINFOW startup = {.cb = sizeof startup,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = HandleOf(streams[0]),
                          .hStdOutput = HandleOf(streams[1]),
                          .hStdError = HandleOf(streams[2])};
  std::wstring line = ToUtf16(absl::StrJoin(arguments, " ", AppendQuoted));
  PROCESS_INFORMATION child;
  if (!CreateProcessW(ToUtf16(arguments[0]).c_str(), line.data(), nullptr, nullptr,
                      /*bInheritHandles=*/TRUE, 0, nullptr, nullptr, &startup, &child)) {
    ThrowWindowsError(GetLastError(), action);
  }
  CloseHandle(child.hThread);
  return Descriptor(HandleToLong(child.hProcess));
}

DWORD AwaitExit(const Descriptor& child) {
  DWORD status = EXIT_FAILURE;
  WaitForSingleObject(HandleOf(child), INFINITE);
  GetExitCodeProcess(HandleOf(child), &status);
  return status;
}

// The child gets the console's events too. To return from a closing would end both at once.
BOOL WINAPI LeaveToChild(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

std::optional<bool> RunWithoutOutput(std::vector<std::string> arguments) {
  const std::optional<std::filesystem::path> program = FindOnPath(arguments[0]);
  if (!program) return std::nullopt;
  arguments[0] = program->string();
  const Descriptor nowhere = OpenFile(LR"(\\.\NUL)", GENERIC_WRITE, kShareAll, OPEN_EXISTING);
  return AwaitExit(Start(arguments, HandleOf(nowhere))) == 0;
}

// Windows cannot replace a process, so this one waits for the other.
void BecomeProgram(const char* name, char** arguments) {
  if (std::string_view(name) == "glyd-bench") {
    throw Failure(GLYD_ERROR_UNSUPPORTED,
                  "there is no `glyd bench` on Windows; `glyd run` prints each reply's speed");
  }
  std::wstring self(UNICODE_STRING_MAX_CHARS, 0);
  self.resize(GetModuleFileNameW(nullptr, self.data(), static_cast<DWORD>(self.size())));
  std::vector<std::string> words = {std::filesystem::path(self).replace_filename(name).string() +
                                    ".exe"};
  while (*++arguments != nullptr) words.emplace_back(*arguments);
  const Descriptor child = Start(words, HandleOfStream(stdout));
  SetConsoleCtrlHandler(LeaveToChild, TRUE);
  std::exit(static_cast<int>(AwaitExit(child)));
}

}  // namespace glyd::cli
