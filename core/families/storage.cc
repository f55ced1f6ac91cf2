#include "core/families/storage.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace glyd {
namespace {

std::optional<std::string> NameInTextModel(const std::string& stored, bool multimodal) {
  // Which of these a checkpoint has depends on the version of transformers that saved it.
  constexpr std::pair<const char*, const char*> kSpellings[] = {
      {"lm_head.", "lm_head."},
      {"language_model.lm_head.", "lm_head."},
      {"language_model.model.", "model."},
      {"language_model.", "model."},
      {"model.language_model.", "model."}};
  for (const auto& [prefix, plain] : kSpellings) {
    absl::string_view rest = stored;
    if (multimodal && absl::ConsumePrefix(&rest, prefix)) return absl::StrCat(plain, rest);
  }
  // A model that was saved without its head has no prefix.
  const absl::string_view bare = absl::StripPrefix(stored, "model.");
  for (const char* part : {"embed_tokens", "layers.", "norm.", "per_layer_"}) {
    if (absl::StartsWith(bare, part)) return absl::StrCat("model.", bare);
  }
  return multimodal ? std::nullopt : std::optional(stored);
}

}  // namespace

RowRun Whole(const TensorInfo& tensor) {
  return {tensor, 0, tensor.is_vector ? tensor.columns : tensor.rows};
}

void AddRotatedHead(const TensorInfo& tensor, int head, const AttentionSpec& attention,
                    std::vector<RowRun>& runs) {
  const int start = head * attention.head_size;
  const int half = attention.head_size / 2;
  const int pairs = static_cast<int>(attention.rope.frequencies.size());
  if (pairs == half) return runs.push_back({tensor, start, attention.head_size});
  for (const int first : {start, start + half}) runs.push_back({tensor, first, pairs});
  for (const int first : {start, start + half})
    runs.push_back({tensor, first + pairs, half - pairs});
}

std::vector<FileTensor> Storage::List(const ModelSpec& spec) const {
  absl::flat_hash_set<std::string_view> parts;
  for (const FileTensor& tensor : fused) {
    for (const RowRun& run : tensor.runs) parts.insert(run.tensor.name);
  }
  std::vector<FileTensor> all;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    if (!parts.contains(tensor.name)) all.push_back({tensor, {Whole(tensor)}});
  }
  all.insert(all.end(), fused.begin(), fused.end());
  return all;
}

std::optional<std::string> Storage::TextName(const std::string& stored) const {
  std::optional<std::string> name =
      NameInTextModel(absl::StrReplaceAll(stored, other_names), multimodal.has_value());
  return name && absl::c_linear_search(unused, *name) ? std::nullopt : name;
}

std::string Storage::StoredName(const std::string& text_name) const {
  if (!multimodal) return text_name;
  const std::string_view prefix =
      text_name.starts_with("model.") ? multimodal->model : multimodal->head;
  return std::string(prefix) + text_name.substr(text_name.find('.') + 1);
}

}  // namespace glyd
