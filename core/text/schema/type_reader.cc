// The keywords that describe a value of one type, and listed values.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "core/text/schema/formats.h"
#include "core/text/schema/keywords.h"
#include "core/text/schema/limits.h"
#include "core/text/schema/schema_reader.h"

namespace glyd::schema {
namespace {

int64_t Count(const Json& schema, const char* keyword, int64_t otherwise) {
  constexpr double kPastAnyText = 1e15;
  const Json* count = Find(schema, keyword);
  return count ? static_cast<int64_t>(std::min(count->get<double>(), kPastAnyText)) : otherwise;
}

bool IsPast64Bits(const Json& number) {
  return number.is_number_float() && std::abs(number.get<double>()) >= 0x1p63;
}

absl::int128 IntegerOf(const Json& integer) {
  return integer.is_number_unsigned() ? absl::int128(integer.get<uint64_t>())
                                      : absl::int128(integer.get<int64_t>());
}

std::string_view FormatOf(const Json& schema) {
  const Json* format = Find(schema, "format");
  return format != nullptr && format->is_string() ? TextOf(*format) : std::string_view();
}

bool AllowsAnyOfItsKind(const Shape& shape) {
  if (shape.kind == Kind::kObject) {
    const bool is_open = shape.others.size() == 1 && !shape.others[0].names &&
                         shape.others[0].value == kAnything && !shape.others[0].is_asked_for;
    if (!is_open || !shape.members.empty()) return false;
  }
  return shape.numbers == NumberRange() && shape.multiples.allows_all() && shape.least == 0 &&
         shape.most == kNoBound && !shape.language && shape.prefix.empty() &&
         shape.rest == kAnything && !shape.has_unique_items;
}

}  // namespace

absl::Status SchemaReader::ReadTypes(const Json& schema, Definition& definition) {
  std::vector<Shape> shapes;
  if (AllowsType(schema, "null")) shapes.push_back({.kind = Kind::kNull});
  if (AllowsType(schema, "boolean")) {
    shapes.push_back({.kind = Kind::kTrue});
    shapes.push_back({.kind = Kind::kFalse});
  }
  const bool allows_numbers = AllowsType(schema, "number") || AllowsType(schema, "integer");
  if (allows_numbers) {
    GLYD_ASSIGN_OR_RETURN(shapes.emplace_back(), NumberShape(schema));
  }
  // Such a number is written without quotes.
  const Json* pattern = Find(schema, "pattern");
  const bool is_quoted_number = pattern != nullptr && IsPatternOfQuotedNumbers(TextOf(*pattern)) &&
                                allows_numbers && Find(schema, "type") && !current_.is_wide;
  if (AllowsType(schema, "string") && !is_quoted_number) {
    GLYD_ASSIGN_OR_RETURN(shapes.emplace_back(), StringShape(schema));
  }
  if (AllowsType(schema, "array")) shapes.push_back(ArrayShape(schema));
  if (AllowsType(schema, "object")) {
    GLYD_ASSIGN_OR_RETURN(shapes.emplace_back(), ObjectShape(schema));
  }
  definition.shapes.clear();
  for (Shape& shape : shapes) {
    const ShapeId any = AnyOfKind(shape.kind);
    definition.shapes.push_back(AllowsAnyOfItsKind(shape) ? any
                                                          : draft_.AddShape(std::move(shape)));
  }
  return absl::OkStatus();
}

// `sign` is 1 for a lower bound, and -1 for an upper one.
void SchemaReader::Bound(const Json& bound, int sign, bool exclusive, Shape& shape) const {
  NumberRange range;
  if (!bound.is_number_float()) {
    range = NumberRange::AtLeast(sign * IntegerOf(bound), exclusive);
  } else if (const double value = sign * bound.get<double>(); !IsPast64Bits(bound)) {
    range = NumberRange::AtLeast(value, exclusive);
  } else if (!current_.is_wide) {
    range = NumberRange::AtLeast(
        may_hold_rounded_integers_ ? std::nextafter(value, HUGE_VAL) : value, exclusive);
  } else if (value > 0) {
    range = NumberRange::AtLeast(0x1p62, /*exclusive=*/false);  // however a parser rounds
  }
  shape.numbers = shape.numbers.Within(sign > 0 ? range : range.Negated());
}

absl::StatusOr<Shape> SchemaReader::NumberShape(const Json& schema) const {
  Shape shape = {.kind = Kind::kNumber};
  if (!current_.is_wide) shape.numbers = RangeOfFormat(FormatOf(schema));
  if (!AllowsType(schema, "number")) shape.numbers = shape.numbers.Within(NumberRange::Integers());
  for (const int sign : {1, -1}) {
    const char* exclusive = sign > 0 ? "exclusiveMinimum" : "exclusiveMaximum";
    if (const Json* bound = Find(schema, sign > 0 ? "minimum" : "maximum")) {
      Bound(*bound, sign, IsTrue(schema, exclusive), shape);
    }
    const Json* bound = Find(schema, exclusive);
    if (bound != nullptr && bound->is_number()) Bound(*bound, sign, true, shape);
  }
  const Json* divisor = Find(schema, "multipleOf");
  if (divisor == nullptr) divisor = Find(schema, "divisibleBy");
  if (divisor == nullptr) return shape;
  const std::optional<Multiples> multiples = divisor->is_number_float()
                                                 ? MultiplesOf(divisor->get<double>())
                                                 : Multiples::Of(IntegerOf(*divisor), 0);
  if (!multiples) {
    return errors::PastLimit("\"multipleOf\" has more digits than the limit of ",
                             kMaxDivisorDigits);
  }
  shape.multiples = *multiples;
  return shape;
}

absl::StatusOr<Language> SchemaReader::LanguageOf(const char* keyword, const std::string& pattern) {
  absl::StatusOr<Language> language = draft_.languages().OfPattern(Simplified(pattern));
  if (language.ok()) return language;
  const char* link = draft_.languages().Check().ok() ? "\" " : "\" is too large: ";
  return absl::Status(language.status().code(),
                      absl::StrCat("\"", keyword, link, language.status().message()));
}

absl::StatusOr<Shape> SchemaReader::StringShape(const Json& schema) {
  Shape shape = {.kind = Kind::kString,
                 .least = Count(schema, "minLength", 0),
                 .most = Count(schema, "maxLength", kNoBound)};
  if (const Json* pattern = Find(schema, "pattern")) {
    GLYD_ASSIGN_OR_RETURN(shape.language, LanguageOf("pattern", TextOf(*pattern)));
  }
  if (const StringFormat* format = FindStringFormat(FormatOf(schema))) {
    shape.language =
        draft_.languages().Both(shape.language, current_.is_wide ? format->wide : format->written);
    if (!current_.is_wide) shape.most = std::min(shape.most, format->longest);
  }
  return shape;
}

Shape SchemaReader::ArrayShape(const Json& schema) {
  Shape shape = {.kind = Kind::kArray,
                 .least = Count(schema, "minItems", 0),
                 .most = Count(schema, "maxItems", kNoBound),
                 .has_unique_items = IsTrue(schema, "uniqueItems")};
  const Json* prefix = Find(schema, "prefixItems");
  const Json* items = Find(schema, "items");
  const bool is_older_form = prefix == nullptr && items != nullptr && items->is_array();
  if (prefix) shape.prefix = InnerList(*prefix, "prefixItems");
  if (is_older_form) shape.prefix = InnerList(*items, "items");
  shape.rest = InnerOrAnything(schema, is_older_form ? "additionalItems" : "items");
  return shape;
}

// Splits all keys by the patterns that they match. Those that match none are not asked for.
absl::StatusOr<std::vector<OtherKeys>> SchemaReader::PatternKeys(const Json& patterns) {
  Languages& languages = draft_.languages();
  std::vector<OtherKeys> others(1);
  for (const auto& [pattern, schema] : patterns.get_ref<const Json::object_t&>()) {
    GLYD_ASSIGN_OR_RETURN(const Language names, LanguageOf("patternProperties", pattern));
    const RuleId value = Inner(schema, PathTo("patternProperties", pattern));
    for (size_t i = 0, end = others.size(); i < end && draft_.Spend(16); ++i) {
      OtherKeys both = {languages.Both(others[i].names, names), value, /*is_asked_for=*/true};
      if (IsEmpty(both.names)) continue;
      if (others[i].is_asked_for) {
        both.value = RuleOf(EveryKind());
        draft_.definitions[both.value].all = {others[i].value, value};
      }
      others[i].names = languages.Without(others[i].names, names);
      others.push_back(std::move(both));
    }
    std::erase_if(others, [](const OtherKeys& keys) { return IsEmpty(keys.names); });
  }
  return others;
}

absl::StatusOr<Shape> SchemaReader::ObjectShape(const Json& schema) {
  Shape shape = {.kind = Kind::kObject,
                 .least = Count(schema, "minProperties", 0),
                 .most = Count(schema, "maxProperties", kNoBound),
                 .others = {OtherKeys()}};
  if (const Json* patterns = Find(schema, "patternProperties")) {
    GLYD_ASSIGN_OR_RETURN(shape.others, PatternKeys(*patterns));
  }
  std::map<WordId, Member> members;
  if (const Json* properties = Find(schema, "properties")) {
    for (const auto& [key, inner] : properties->get_ref<const Json::object_t&>()) {
      const WordId name = draft_.AddWord(key);
      RuleId value = Inner(inner, PathTo("properties", key));
      if (const RuleId by_pattern = draft_.MemberOf(shape, name).value; by_pattern != kAnything) {
        const RuleId own = std::exchange(value, RuleOf(EveryKind()));
        draft_.definitions[value].all = {own, by_pattern};
      }
      const bool is_required =
          IsTrue(inner, "required") && (draft_number_ <= 3 || !current_.is_wide);
      members[name] = {name, value, is_required, /*is_asked_for=*/true,
                       static_cast<int32_t>(members.size())};
      shape.lists_keys |= value != kNothing;
    }
  }
  if (const Json* additional = Find(schema, "additionalProperties")) {
    for (OtherKeys& keys : shape.others) {
      if (!keys.is_asked_for) keys = {keys.names, Inner(*additional, "additionalProperties"), true};
    }
  }
  std::erase_if(shape.others, [](const OtherKeys& keys) { return keys.value == kNothing; });
  const Json* required = Find(schema, "required");
  for (size_t i = 0; required != nullptr && required->is_array() && i < required->size(); ++i) {
    const WordId name = draft_.AddWord(TextOf((*required)[i]));
    members.try_emplace(name, draft_.MemberOf(shape, name)).first->second.is_required = true;
  }
  for (auto& [name, member] : members) shape.members.push_back(std::move(member));
  return shape;
}

absl::StatusOr<RuleId> SchemaReader::Constants(const Json& values) {
  Shapes shapes;
  std::vector<WordId> words;
  for (const Json& value : values) {
    if (value.is_string()) {
      words.push_back(draft_.AddWord(TextOf(value)));
    } else {
      GLYD_ASSIGN_OR_RETURN(shapes.emplace_back(), Constant(value));
    }
  }
  SortDistinct(words);
  if (!words.empty())
    shapes.push_back(draft_.AddShape({.kind = Kind::kString, .words = std::move(words)}));
  return RuleOf(std::move(shapes));
}

absl::StatusOr<ShapeId> SchemaReader::Constant(const Json& value) {
  if (value.is_null()) return AnyOfKind(Kind::kNull);
  if (value.is_boolean()) return AnyOfKind(value.get<bool>() ? Kind::kTrue : Kind::kFalse);
  if (value.is_number()) return ConstantNumber(value);
  if (value.is_string()) {
    const std::vector<WordId> words = {draft_.AddWord(TextOf(value))};
    return draft_.AddShape({.kind = Kind::kString, .words = words});
  }
  Shape shape = {.kind = value.is_array() ? Kind::kArray : Kind::kObject};
  if (value.is_array()) shape.least = shape.most = std::ssize(value);
  for (auto item = value.begin(); item != value.end(); ++item) {
    GLYD_ASSIGN_OR_RETURN(const ShapeId inner, Constant(*item));
    if (value.is_array()) {
      shape.prefix.push_back(RuleOf({inner}));
    } else {
      shape.members.push_back(
          {.name = draft_.AddWord(item.key()), .value = RuleOf({inner}), .is_required = true});
    }
  }
  std::ranges::sort(shape.members, {}, &Member::name);
  return draft_.AddShape(std::move(shape));
}

absl::StatusOr<ShapeId> SchemaReader::ConstantNumber(const Json& value) {
  if (IsPast64Bits(value) && may_hold_rounded_integers_) {
    return errors::PastLimit("a listed integer is past the limit of 64 bits");
  }
  Shape shape = {.kind = Kind::kNumber};
  if (value.is_number_integer()) shape.numbers = NumberRange::Integers();
  Bound(value, 1, false, shape);
  Bound(value, -1, false, shape);
  return draft_.AddShape(std::move(shape));
}

}  // namespace glyd::schema
