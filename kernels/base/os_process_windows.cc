#include <windows.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "kernels/base/os_error_windows.h"
#include "kernels/base/os_process.h"

extern "C" BOOLEAN NTAPI RtlDllShutdownInProgress();

namespace glyd {
namespace {

// A host may free the library while a model's thread is still running in it.
[[gnu::constructor]] void StayLoaded() {
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&StayLoaded), &self);
}

// Never from the current folder, where anyone may have put a library of that name.
HMODULE Load(const std::filesystem::path& name) {
  HMODULE library = LoadLibraryExW(name.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  std::wstring folders(GetEnvironmentVariableW(L"PATH", nullptr, 0), 0);
  folders.resize(GetEnvironmentVariableW(L"PATH", folders.data(), folders.size()));
  for (size_t at = 0; library == nullptr && at < folders.size();) {
    const size_t end = std::min(folders.find(';', at), folders.size());
    std::filesystem::path file = folders.substr(at, end - at) / name;
    at = end + 1;
    if (!file.is_absolute()) continue;
    library = LoadLibraryExW(file.make_preferred().c_str(), nullptr,
                             LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  }
  return library;
}

}  // namespace

std::string DescribeError(unsigned long error) {
  wchar_t words[512] = {};
  FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, error, 0, words, std::size(words), nullptr);
  std::string text = std::filesystem::path(words).string();
  absl::StripTrailingAsciiWhitespace(&text);
  if (text.ends_with('.')) text.pop_back();
  return text.empty() ? absl::StrCat("Windows error ", error) : text;
}

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const char* name) {
  const HMODULE library = Load(name);
  if (library == nullptr) return errors::Unavailable(name, ": not found, or it cannot be loaded");
  return SharedLibrary(library);
}

void* SharedLibrary::Find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

const char* CudaDriverFile() { return "nvcuda.dll"; }

std::string CublasLtFile(int major) { return absl::StrCat("cublasLt64_", major, ".dll"); }

bool GpuMemorySpills() { return true; }

std::tm LocalTime(std::time_t time) {
  std::tm local{};
  localtime_s(&local, &time);
  return local;
}

// Windows ends a process's other threads before it runs a library's exit handlers. What is left is
// like the child of a fork(), and must not wait for them either.
int ProcessId() { return RtlDllShutdownInProgress() ? 0 : static_cast<int>(GetCurrentProcessId()); }

int UsableProcessors() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  // A process that spans several groups of 64 has no mask.
  return own != 0 ? std::popcount(own)
                  : static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

std::optional<int64_t> AvailableHostBytes() {
  MEMORYSTATUSEX memory{sizeof memory};
  if (!GlobalMemoryStatusEx(&memory)) return std::nullopt;
  return static_cast<int64_t>(std::min(memory.ullAvailPhys, memory.ullAvailPageFile));
}

// Pinned memory is part of the "shared GPU memory", which is half of the RAM. Other programs use
// some.
std::optional<int64_t> PinnableHostBytes() {
  MEMORYSTATUSEX memory{sizeof memory};
  if (!GlobalMemoryStatusEx(&memory)) return std::nullopt;
  return static_cast<int64_t>(memory.ullTotalPhys / 100 * 45);
}

void* MapMemory(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void UnmapMemory(void* memory, size_t) { VirtualFree(memory, 0, MEM_RELEASE); }

// Large pages need a privilege that users do not have.
bool PrepareForPinning(void*, size_t) { return false; }

}  // namespace glyd
