#include "core/text/schema/draft.h"

#include <utf8proc.h>

#include <numeric>
#include <utility>

namespace glyd::schema {

std::vector<ShapeId> EveryKind() {
  std::vector<ShapeId> shapes(kKinds);
  std::iota(shapes.begin(), shapes.end(), 0);
  return shapes;
}

Draft::Draft() {
  for (int kind = 0; kind < kKinds; ++kind) AddShape({.kind = static_cast<Kind>(kind)});
  const PlaceId place = AddPlace(std::nullopt, "the schema");
  AddRule({.place = place, .shapes = EveryKind()});  // kAnything
  AddRule({.place = place});                         // kNothing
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
  if (!is_new) return entry->second;
  std::u32string& word = words.emplace_back();
  KeyClass word_class = KeyClass::kNone;
  while (!utf8.empty()) {
    utf8proc_int32_t character = 0;
    utf8.remove_prefix(utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(utf8.data()),
                                        std::ssize(utf8), &character));
    word_class = ClassAfter(word_class, word.size(), character);
    word.push_back(character);
  }
  word_classes_.push_back(ClassAtEnd(word_class, word.size()));
  return entry->second;
}

PlaceId Draft::AddPlace(std::optional<PlaceId> parent, std::string step) {
  places_.push_back({parent, std::move(step)});
  return static_cast<PlaceId>(places_.size() - 1);
}

absl::Status Draft::Refuse(absl::StatusCode code, PlaceId place, const std::string& reason) const {
  std::string message = ": " + reason;
  for (std::optional<PlaceId> at = place; at; at = places_[*at].parent) {
    message.insert(0, places_[*at].step);
  }
  return {code, message};
}

}  // namespace glyd::schema
