// `glyd pull`: has Hugging Face's `hf` client download a model, if it is one that would run.
#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/show_size.h"
#include "core/files/json_writer.h"
#include "core/files/os_paths.h"
#include "tools/client/console.h"
#include "tools/client/scratch.h"
#include "tools/command/commands.h"
#include "tools/command/estimate.h"
#include "tools/command/process.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

using Words = std::vector<std::string>;

// `hf` would take any other character for a pattern's, a URL's or a flag's.
bool IsPlainPath(const std::string& path) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-_./", c); };
  return std::all_of(path.begin(), path.end(), plain) && !path.starts_with('-') &&
         !path.ends_with('/');
}

void CheckName(const std::string& name) {
  if (!IsPlainPath(name) || std::count(name.begin(), name.end(), '/') != 1 ||
      name.find_first_of("./") == 0 || absl::StrContains(name, "/.")) {
    throw Failure(GLYD_ERROR_ARGUMENT, "\"" + name +
                                           "\" is not a model's name on Hugging Face; those have "
                                           "the form owner/name, such as Qwen/Qwen3-0.6B");
  }
  if (Exists(name)) {
    throw Failure(GLYD_ERROR_ARGUMENT,
                  name +
                      " is a path in this folder, which `glyd run` would take in place of the "
                      "download; pull it from another folder");
  }
}

// Given two files or more, `hf` passes over those that the repository lacks.
void Download(const std::string& name, const Words& files_and_flags, const CtrlC& ctrl_c) {
  Words arguments = {"hf", "download", name};
  arguments.insert(arguments.end(), files_and_flags.begin(), files_and_flags.end());
  const std::optional<bool> succeeded = RunWithoutOutput(arguments);
  if (ctrl_c.pressed()) throw Failure(GLYD_ERROR_CANCELLED, "the download was cancelled");
  if (!succeeded) {
    throw Failure(GLYD_ERROR_UNAVAILABLE,
                  "downloading needs Hugging Face's `hf` command, which is not on the PATH; get it "
                  "with `pipx install huggingface_hub`");
  }
  if (!*succeeded) throw Failure(GLYD_ERROR_FILE, "`hf` could not download " + name);
}

// The files to download, judged from the config and the lists of shards and modules in `preview`.
Words ChooseFiles(const std::filesystem::path& preview, const Settings& flags) {
  const std::string folder = preview.string();
  if (!Exists(preview / "config.json")) {
    throw Failure(GLYD_ERROR_UNSUPPORTED,
                  folder +
                      " has no config.json, so it is not in transformers' format; for a GGUF "
                      "model or an adapter, pull the model that it was made from");
  }
  const Facts plan = Estimate(folder, ChooseDevice(folder, flags));
  if (!IntFact(plan, "fits")) {
    throw Failure(GLYD_ERROR_MEMORY,
                  absl::StrCat(folder, " does not fit: ", TextFact(plan, "advice"),
                               ". To get it anyway, run `hf download ", folder, "`"));
  }
  Words files =
      absl::StrSplit(TextFact(Make<Facts>(glyd_model_files, folder.c_str()), "files"), '\n');
  if (const auto odd = std::find_if_not(files.begin(), files.end(), IsPlainPath);
      odd != files.end()) {
    throw Failure(GLYD_ERROR_UNSUPPORTED,
                  absl::StrCat(folder, ": `hf` cannot be asked for the file \"", *odd,
                               "\" by name; run `hf download ", folder, "`"));
  }
  return files;
}

// Outside the cache, so that a refusal leaves nothing there, and an earlier revision stays in use.
Words Preview(const Call& call, const CtrlC& ctrl_c) {
  const Scratch preview;
  const std::string folder = preview.path().string();
  Download(call.model,
           {"config.json", "model.safetensors.index.json", "glyd-packed.json", "modules.json",
            "--local-dir", folder, "--quiet"},
           ctrl_c);
  try {
    return ChooseFiles(preview.path(), call.load);
  } catch (const Failure& failure) {
    throw Failure(failure.code(), absl::StrReplaceAll(failure.what(), {{folder, call.model}}));
  }
}

}  // namespace

void Pull(const Call& call) {
  CheckName(call.model);
  const CtrlC ctrl_c;
  Download(call.model, Preview(call, ctrl_c), ctrl_c);
  const auto files = Make<Facts>(glyd_model_files, call.model.c_str());
  if (!IntFact(files, "has_weights"))
    throw Failure(GLYD_ERROR_NOT_FOUND, TextFact(files, "advice"));
  try {
    Make<Model>(glyd_model_load_tokenizer, call.model.c_str(), nullptr);
  } catch (const Failure& failure) {
    Note(absl::StrCat("glyd: the model will take token ids, but no text: ", failure.what()));
  }
  const int64_t bytes = IntFact(files, "file_bytes");
  if (call.json) {
    JsonObject json;
    json.Text("name", call.model).Text("folder", TextFact(files, "folder")).Int("bytes", bytes);
    return Print(json.str() + "\n");
  }
  const bool embeds = IntFact(files, "is_embedding_model") != 0;
  Print(absl::StrCat("Pulled ", call.model, " (", ShowSize(bytes), "). ",
                     embeds ? "To use it: glyd embed " + call.model + " --file FILE\n"
                            : "To chat: glyd run " + call.model + "\n"));
}

}  // namespace glyd::cli
