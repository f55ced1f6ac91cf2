#include "core/families/experts.h"

#include "absl/strings/str_cat.h"
#include "core/families/decoder.h"

namespace glyd {
namespace {

FileTensor Stack(int layer, const char* name, size_t experts, std::vector<RowRun> runs) {
  TensorInfo info{absl::StrCat("model.layers.", layer, ".", name), layer, 0,
                  runs[0].tensor.columns};
  info.slices = static_cast<int>(experts);
  for (const RowRun& run : runs) info.rows += run.count;
  return {std::move(info), std::move(runs)};
}

}  // namespace

ExpertSizes ReadExpertSizes(const JsonField& count, const JsonField& chosen, const JsonField& width,
                            const ExpertSizes& defaults, size_t layers) {
  const ExpertSizes sizes{
      .count = static_cast<int>(count.Integer(defaults.count, 1, kMaxExperts)),
      .chosen = static_cast<int>(chosen.Integer(defaults.chosen, 1, kMaxChosenExperts)),
      .width = static_cast<int>(width.Integer(defaults.width, 1, kMaxWidth))};
  if (sizes.chosen > sizes.count) {
    chosen.Fail(errors::kDamaged, absl::StrCat("is ", sizes.chosen, ", and there are only ",
                                               sizes.count, " experts"));
  }
  if (const size_t all = layers * sizes.count; all > kMaxExpertsInModel) {
    count.Fail(errors::kPastLimit, absl::StrCat("times num_hidden_layers is ", all,
                                                ", over the limit of ", kMaxExpertsInModel));
    return {1, 1, 1};
  }
  return sizes;
}

JsonField NumberOfExperts(const JsonField& config) {
  return config[config["num_local_experts"].has_value() ? "num_local_experts" : "num_experts"];
}

ExpertsSpec& AddExperts(ModelSpec& spec, int layer, const ExpertSizes& sizes, const char* router,
                        std::string_view experts) {
  ExpertsSpec& own = spec.layers[layer].experts.emplace();
  own.chosen = sizes.chosen;
  own.router = MatrixIn(layer, router, sizes.count, spec.hidden);
  for (int expert = 0; expert < sizes.count; ++expert) {
    own.each.push_back(
        MlpIn(layer, absl::StrCat(std::string(experts), ".", expert), sizes.width, spec.hidden));
  }
  return own;
}

void StackExperts(const ModelSpec& spec, const char* gate_up, const char* down, Storage& storage) {
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    const std::optional<ExpertsSpec>& experts = spec.layers[layer].experts;
    if (!experts) continue;
    std::vector<RowRun> first;
    std::vector<RowRun> second;
    for (const MlpSpec& expert : experts->each) {
      first.push_back(Whole(expert.gate.weight));
      first.push_back(Whole(expert.up.weight));
      second.push_back(Whole(expert.down.weight));
    }
    storage.stacked.push_back(Stack(layer, gate_up, experts->each.size(), std::move(first)));
    storage.stacked.push_back(Stack(layer, down, experts->each.size(), std::move(second)));
  }
}

}  // namespace glyd
