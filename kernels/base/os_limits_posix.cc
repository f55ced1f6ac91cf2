#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/base/os_limits_posix.h"

namespace glyd {
namespace {

using Text = absl::string_view;

// Empty if it cannot be read. The kernel's files have no size, so InputFile cannot serve.
std::string ReadText(const std::string& path) {
  std::string text;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return text;
  const absl::Cleanup close_file = [descriptor] { close(descriptor); };
  std::array<char, 4096> piece;
  for (ssize_t got = 0; (got = read(descriptor, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), got);
  }
  return text;
}

// None for "max", "unlimited" and -1, which all mean that there is no limit.
std::optional<int64_t> FirstNumber(Text text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  int64_t number = 0;
  if (!absl::SimpleAtoi(text.substr(0, text.find_first_of(" \n")), &number) || number < 0) {
    return std::nullopt;
  }
  return number;
}

// From the line that starts with `label`.
std::optional<int64_t> NumberAfter(Text label, Text lines) {
  for (Text line : absl::StrSplit(lines, '\n')) {
    if (absl::ConsumePrefix(&line, label)) return FirstNumber(line);
  }
  return std::nullopt;
}

template <class T>
void KeepLeast(std::optional<T>& least, std::optional<T> other) {
  if (other && (!least || *other < *least)) least = other;
}

bool Lists(Text list, Text name) {
  const std::vector<Text> items = absl::StrSplit(list, ',');
  return std::ranges::count(items, name) > 0;
}

// This process's group in the hierarchy of version 1 that has `controller`, or of version 2 for "".
std::optional<Text> OwnGroup(Text groups, Text controller) {
  for (const Text line : absl::StrSplit(groups, '\n')) {
    const std::vector<Text> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && Lists(fields[1], controller)) return fields[2];
  }
  return std::nullopt;
}

std::string Unescaped(Text path) {
  std::string plain;
  absl::CUnescape(path, &plain);
  return plain;
}

// The folders of this process's group and of the groups above it, whose limits all apply.
std::vector<std::string> GroupFolders(const std::string& root, Text controller) {
  const std::string groups = ReadText(root + "/proc/self/cgroup");
  const std::string mounts = ReadText(root + "/proc/self/mountinfo");
  std::vector<std::string> folders;
  for (const Text mount : absl::StrSplit(mounts, '\n')) {
    const bool second_version = absl::StrContains(mount, " - cgroup2 ");
    if (!second_version && !(absl::StrContains(mount, " - cgroup ") &&
                             Lists(mount.substr(mount.rfind(' ') + 1), controller))) {
      continue;
    }
    const std::vector<Text> fields = absl::StrSplit(mount, ' ');
    std::optional<Text> group = OwnGroup(groups, second_version ? "" : controller);
    if (!group || fields.size() < 5) continue;
    // A container often has its own group mounted as the top, under a name that it cannot see.
    const std::string top = Unescaped(fields[3]);
    if (absl::StrContains(*group, "/..") || (top != "/" && !absl::ConsumePrefix(&*group, top))) {
      group = "";
    }
    folders.push_back(absl::StrCat(root, Unescaped(fields[4]), "/"));
    for (const Text name : absl::StrSplit(*group, '/', absl::SkipEmpty())) {
      folders.push_back(absl::StrCat(folders.back(), name, "/"));
    }
  }
  return folders;
}

std::optional<double> QuotaIn(const std::string& folder) {
  const std::string both = ReadText(folder + "cpu.max");
  const auto quota = FirstNumber(both.empty() ? ReadText(folder + "cpu.cfs_quota_us") : both);
  if (!quota) return std::nullopt;
  const auto period = FirstNumber(both.empty() ? ReadText(folder + "cpu.cfs_period_us")
                                               : both.substr(both.find(' ') + 1));
  if (!period || *period == 0) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

std::optional<int64_t> RoomIn(const std::string& folder) {
  std::optional<int64_t> limit = FirstNumber(ReadText(folder + "memory.limit_in_bytes"));
  const bool first_version = limit.has_value();
  if (!first_version) {
    limit = FirstNumber(ReadText(folder + "memory.max"));
    KeepLeast(limit, FirstNumber(ReadText(folder + "memory.high")));
  }
  if (!limit) return std::nullopt;
  const std::string counts = ReadText(folder + "memory.stat");
  // Version 1 also tells of the groups that a container cannot see.
  KeepLeast(limit, NumberAfter("hierarchical_memory_limit ", counts));
  int64_t used =
      FirstNumber(ReadText(folder + (first_version ? "memory.usage_in_bytes" : "memory.current")))
          .value_or(0);
  for (const Text cache : {"total_active_file ", "total_inactive_file "}) {
    used -=
        NumberAfter(first_version ? cache : absl::StripPrefix(cache, "total_"), counts).value_or(0);
  }
  return *limit - std::clamp<int64_t>(used, 0, *limit);
}

}  // namespace

std::optional<double> ReadProcessorQuota(const std::string& root) {
  std::optional<double> quota;
  for (const std::string& folder : GroupFolders(root, "cpu")) KeepLeast(quota, QuotaIn(folder));
  return quota;
}

std::optional<int64_t> ReadMemoryRoom(const std::string& root) {
  constexpr int64_t kKibibyte = 1024;
  std::optional<int64_t> room = NumberAfter("MemAvailable:", ReadText(root + "/proc/meminfo"));
  if (room) *room *= kKibibyte;
  for (const std::string& folder : GroupFolders(root, "memory")) KeepLeast(room, RoomIn(folder));

  const std::string limits = ReadText(root + "/proc/self/limits");
  for (const auto& [name, count] :
       {std::pair("Max address space", "VmSize:"), std::pair("Max data size", "VmData:")}) {
    const std::optional<int64_t> limit = NumberAfter(name, limits);
    if (!limit) continue;
    const int64_t used = NumberAfter(count, ReadText(root + "/proc/self/status")).value_or(0);
    KeepLeast<int64_t>(room, std::max<int64_t>(*limit - used * kKibibyte, 0));
  }
  return room;
}

}  // namespace glyd
