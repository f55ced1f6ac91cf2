#include "tests/support/reference_logits.h"

#include <cmath>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace glyd {
namespace {

// Tests list the models before main(), from whichever folder they are started in.
std::filesystem::path ModelsFolder() { return GLYD_REFERENCE_MODELS; }

nlohmann::json ReadIndex() {
  return nlohmann::json::parse(std::ifstream(ModelsFolder() / "references.json"));
}

ReferenceModel ReadReference(const nlohmann::json& entry) {
  ReferenceModel model;
  entry.at("name").get_to(model.name);
  entry.at("vocabulary").get_to(model.vocabulary);
  entry.at("tokens").get_to(model.tokens);
  entry.at("bf16_error").get_to(model.bf16_error);
  entry.at("columns").get_to(model.columns);
  model.folder = ModelsFolder() / model.name;
  model.logits.resize(model.tokens.size() * model.columns.size());
  std::ifstream file(ModelsFolder() / (model.name + ".logits"), std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(model.logits.data()),
                 static_cast<std::streamsize>(model.logits.size() * sizeof(float)))) {
    throw std::runtime_error("cannot read " + model.name + ".logits");
  }
  return model;
}

}  // namespace

double ReferenceModel::RelativeError(absl::Span<const float> all_logits) const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (all_logits.size() != tokens.size() * vocabulary) return kInfinity;
  double error = 0;
  double length = 0;
  const float* recorded = logits.data();
  for (size_t position = 0; position < tokens.size(); ++position) {
    for (const int column : columns) {
      const double exact = *recorded++;
      const double difference = all_logits[position * vocabulary + column] - exact;
      error += difference * difference;
      length += exact * exact;
    }
  }
  return std::isnan(error) ? kInfinity : std::sqrt(error / length);
}

void PrintTo(const ReferenceModel& model, std::ostream* out) { *out << model.name; }

const std::vector<ReferenceModel>& ReferenceModels() {
  static const std::vector<ReferenceModel> models = [] {
    const nlohmann::json index = ReadIndex();
    std::vector<ReferenceModel> tiny;
    for (const nlohmann::json& entry : index.at("tiny")) tiny.push_back(ReadReference(entry));
    return tiny;
  }();
  return models;
}

const ReferenceModel& ReferenceModelNamed(const std::string& name) {
  for (const ReferenceModel& model : ReferenceModels()) {
    if (model.name == name) return model;
  }
  throw std::invalid_argument("no reference model is named " + name);
}

ReferenceModel RealReferenceModel(const std::filesystem::path& folder) {
  const nlohmann::json entry = ReadIndex().at("real");
  ReferenceModel model = ReadReference(entry);
  model.folder = folder;
  entry.at("prompt").get_to(model.prompt);
  entry.at("reply").get_to(model.reply);
  return model;
}

}  // namespace glyd
