#include "core/text/schema/draft.h"

#include <numeric>
#include <utility>

#include "core/text/schema/limits.h"

namespace glyd::schema {

Shapes EveryKind() {
  Shapes shapes(kKinds);
  std::iota(shapes.begin(), shapes.end(), 0);
  return shapes;
}

Shapes EveryKindWith(Kind kind, ShapeId shape) {
  Shapes shapes = EveryKind();
  shapes[AnyOfKind(kind)] = shape;
  return shapes;
}

Draft::Draft() {
  for (int kind = 0; kind < kKinds; ++kind) AddShape({.kind = static_cast<Kind>(kind)});
  shapes[AnyOfKind(Kind::kObject)].others.emplace_back();
  const PlaceId place = AddPlace(std::nullopt, "the schema");
  AddRule({.place = place});                // kAnything
  AddRule({.place = place, .shapes = {}});  // kNothing
}

RuleId Draft::AddRule(Definition definition) {
  definitions.push_back(std::move(definition));
  rules.emplace_back();
  return static_cast<RuleId>(rules.size() - 1);
}

ShapeId Draft::AddShape(Shape shape) {
  shapes.push_back(std::move(shape));
  return static_cast<ShapeId>(shapes.size() - 1);
}

WordId Draft::AddWord(std::string_view utf8) {
  const auto [entry, is_new] = word_ids_.emplace(utf8, static_cast<WordId>(words.size()));
  if (is_new) words.push_back(Decoded(utf8));
  return entry->second;
}

PlaceId Draft::AddPlace(std::optional<PlaceId> parent, std::string step) {
  places_.push_back({parent, std::move(step)});
  return static_cast<PlaceId>(places_.size() - 1);
}

absl::Status Draft::At(PlaceId place, const absl::Status& status) const {
  if (status.ok()) return status;
  std::string path;
  for (std::optional<PlaceId> at = place; at; at = places_[*at].parent) {
    path.insert(0, places_[*at].step);
  }
  return WithContext(status, path);
}

bool Draft::Spend(size_t steps) {
  steps_ += static_cast<int64_t>(steps);
  return steps_ <= kMaxSteps && languages_.Spend(0);
}

absl::Status Draft::CheckEffort(PlaceId place) const {
  GLYD_RETURN_IF_ERROR(At(place, languages_.Check()));
  if (steps_ <= kMaxSteps) return absl::OkStatus();
  return At(place, errors::PastLimit("combining its parts takes more steps than the limit of ",
                                     kMaxSteps));
}

double Draft::Effort() const {
  return std::min(1.0, std::max(static_cast<double>(steps_) / kMaxSteps,
                                static_cast<double>(languages_.steps()) / kMaxAutomatonSteps));
}

Member Draft::MemberOf(const Shape& object, WordId name) {
  if (const Member* member = object.Find(name)) return *member;
  for (const OtherKeys& keys : object.others) {
    if (keys.names && !Spend(1 + words[name].size() / 4)) break;
    if (Has(keys.names, words[name]))
      return {.name = name, .value = keys.value, .is_asked_for = keys.is_asked_for};
  }
  return {.name = name, .value = kNothing};
}

bool Draft::Holds(const Shape& string, WordId word) {
  if (string.words) return Contains(*string.words, word);
  const std::u32string& text = words[word];
  return std::ssize(text) >= string.least && std::ssize(text) <= string.most &&
         (!string.language || (Spend(text.size() / 4) && string.language->Accepts(text)));
}

}  // namespace glyd::schema
