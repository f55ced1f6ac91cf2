// `glyd list`: the models in the Hugging Face cache, and which of them would run.
#include <algorithm>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/show_size.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"
#include "tools/command/estimate.h"

namespace glyd::cli {
namespace {

struct Entry {
  std::string name;
  std::string folder;
  int64_t bytes = 0;
  bool has_weights = false;
  bool is_embedding_model = false;
  bool supported = false;
  bool fits = false;
  std::string advice;
};

// The first model that can be planned settles `settings`, which are `flags` with the device chosen.
Entry Examine(const std::string& name, const Settings& flags, std::optional<Settings>& settings) {
  Entry entry{.name = name};
  try {
    const auto files = Make<Facts>(glyd_model_files, name.c_str());
    entry.folder = TextFact(files, "folder");
    entry.bytes = IntFact(files, "file_bytes");
    entry.has_weights = IntFact(files, "has_weights") != 0;
    entry.is_embedding_model = IntFact(files, "is_embedding_model") != 0;
    entry.advice = TextFact(files, "advice");
    if (!settings) settings = ChooseDevice(name, flags);
    const Facts plan = Estimate(name, *settings);
    entry.supported = true;
    entry.fits = IntFact(plan, "fits") != 0;
    if (!entry.fits) entry.advice = TextFact(plan, "advice");
  } catch (const Failure& failure) {
    // These are about the flags or the machine, and would be the same for every model.
    if (failure.code() == GLYD_ERROR_ARGUMENT || failure.code() == GLYD_ERROR_UNAVAILABLE) throw;
    entry.supported = failure.code() == GLYD_ERROR_CONTEXT;
    // Without a config.json, the files' own advice names the format that is there instead.
    if (entry.advice.empty() || failure.code() != GLYD_ERROR_NOT_FOUND)
      entry.advice = failure.what();
  }
  return entry;
}

JsonObject EntryToJson(const Entry& entry) {
  JsonObject json;
  json.Text("name", entry.name).Text("folder", entry.folder).Int("bytes", entry.bytes);
  json.Bool("has_weights", entry.has_weights).Bool("supported", entry.supported);
  json.Bool("is_embedding_model", entry.is_embedding_model);
  return json.Bool("fits", entry.fits).Text("advice", entry.advice);
}

void PrintTable(const std::vector<Entry>& entries) {
  constexpr char kRow[] = "%-*s  %10s  %-9s  %-10s  %s\n";
  int width = 0;
  for (const Entry& entry : entries) width = std::max(width, static_cast<int>(entry.name.size()));
  std::string table =
      absl::StrFormat(kRow, std::max(width, 5), "Model", "Size", "Supported", "For", "Fits");
  for (const Entry& entry : entries) {
    std::string fits = !entry.supported ? "-" : entry.fits ? "yes" : "no";
    if (entry.supported && !entry.has_weights) fits += ", but its weights are incomplete";
    const char* use = entry.is_embedding_model ? "embeddings" : entry.supported ? "chat" : "-";
    table += absl::StrFormat(kRow, std::max(width, 5), entry.name, ShowSize(entry.bytes),
                             entry.supported ? "yes" : "no", use, fits);
  }
  Print(table);
}

}  // namespace

void List(const Call& call) {
  const auto names = Fill<std::string>(0, glyd_cached_models);
  std::optional<Settings> settings;
  std::vector<Entry> entries;
  for (const absl::string_view name : absl::StrSplit(names, '\n', absl::SkipEmpty())) {
    entries.push_back(Examine(std::string(name), call.load, settings));
  }
  if (call.json) {
    std::vector<JsonObject> models(entries.size());
    std::transform(entries.begin(), entries.end(), models.begin(), EntryToJson);
    Print(JsonObject().Objects("models", models).str() + "\n");
  } else if (entries.empty()) {
    Note("There are no models in the Hugging Face cache. Get one with `glyd pull owner/name`.");
  } else {
    PrintTable(entries);
  }
}

}  // namespace glyd::cli
