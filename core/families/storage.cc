#include "core/families/storage.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace glyd {

std::vector<FileTensor> Storage::List(const ModelSpec& spec) const {
  absl::flat_hash_set<std::string_view> parts;
  for (const FileTensor& tensor : fused) {
    for (const RowRun& run : tensor.runs) parts.insert(run.tensor.name);
  }
  std::vector<FileTensor> all;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    if (!parts.contains(tensor.name)) all.push_back({tensor, {RowRun{tensor, 0, tensor.rows}}});
  }
  all.insert(all.end(), fused.begin(), fused.end());
  return all;
}

std::optional<std::string> Storage::TextName(const std::string& stored) const {
  if (!multimodal) return stored;
  // Which of these a checkpoint has depends on the version of transformers that saved it.
  constexpr std::pair<const char*, const char*> kSpellings[] = {
      {"lm_head.", "lm_head."},
      {"language_model.lm_head.", "lm_head."},
      {"language_model.model.", "model."},
      {"language_model.", "model."},
      {"model.language_model.", "model."}};
  for (const auto& [prefix, plain] : kSpellings) {
    absl::string_view rest = stored;
    if (absl::ConsumePrefix(&rest, prefix)) return absl::StrCat(plain, rest);
  }
  return std::nullopt;
}

std::string Storage::StoredName(const std::string& text_name) const {
  if (!multimodal) return text_name;
  const std::string_view prefix =
      text_name.starts_with("model.") ? multimodal->model : multimodal->head;
  return std::string(prefix) + text_name.substr(text_name.find('.') + 1);
}

}  // namespace glyd
