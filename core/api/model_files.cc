// The models that are on this machine, and their files.
#include "absl/strings/str_join.h"
#include "core/api/boundary.h"
#include "core/checkpoint/inventory.h"
#include "core/checkpoint/locate.h"
#include "core/files/os.h"
#include "core/files/os_paths.h"

namespace glyd {
namespace {

absl::Status DescribeFiles(const char* name, glyd_facts& facts) {
  GLYD_ASSIGN_OR_RETURN(const std::filesystem::path folder, LocateModel(name));
  GLYD_ASSIGN_OR_RETURN(const std::set<std::string> files, FilesToLoad(folder));
  int64_t bytes = 0;
  for (const std::string& file : files) {
    if (const std::optional<FileStamp> stamp = FileStamp::Of(folder / file)) bytes += stamp->size;
  }
  const absl::Status weights = CheckWeightFiles(folder);
  if (errors::IsOutOfMemory(weights)) return weights;
  facts.AddText("folder", folder.string());
  facts.AddText("files", absl::StrJoin(files, "\n"));
  facts.AddInt("file_bytes", bytes);
  facts.AddInt("has_weights", weights.ok());
  facts.AddInt("is_embedding_model", Exists(folder / kModulesFile));
  facts.AddText("advice", std::string(weights.message()));
  return absl::OkStatus();
}

}  // namespace

extern "C" {

GLYD_API glyd_error* glyd_cached_models(char* out, size_t capacity, size_t* count) {
  return Answer(
      [&] { return CopyOut(absl::StrJoin(ListCachedModels(), "\n"), out, capacity, count); });
}

GLYD_API glyd_error* glyd_model_files(const char* name, glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) {
    GLYD_REQUIRE(name);
    return DescribeFiles(name, made);
  });
}

}  // extern "C"
}  // namespace glyd
