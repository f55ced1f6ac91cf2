// Reads a schema's keywords into definitions, and follows its references.
#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/files/json_file.h"
#include "core/text/schema/draft.h"
#include "core/text/schema/keywords.h"

namespace glyd::schema {
namespace {

using Code = absl::StatusCode;

const std::string& TextOf(const Json& json) { return json.get_ref<const std::string&>(); }

const Json* Find(const Json& schema, const char* keyword) {
  const auto found = schema.find(keyword);
  return found == schema.end() ? nullptr : &*found;
}

bool HasForm(const Json& value, Form form) {
  const auto are_strings = [&] {
    return value.is_array() && std::all_of(value.begin(), value.end(),
                                           [](const Json& item) { return item.is_string(); });
  };
  switch (form) {
    case Form::kAny:
      return true;
    case Form::kString:
      return value.is_string();
    case Form::kStrings:
      return are_strings();
    case Form::kStringOrStrings:
      return value.is_string() || are_strings();
    case Form::kNumber:
      return value.is_number();
    case Form::kCount:
      return value.is_number() && value.get<double>() >= 0 &&
             value.get<double>() == std::floor(value.get<double>());
    case Form::kArray:
      return value.is_array();
    case Form::kObject:
      return value.is_object();
  }
  return false;
}

int64_t Count(const Json& schema, const char* keyword, int64_t otherwise) {
  constexpr double kPastAnyText = 1e15;
  const Json* count = Find(schema, keyword);
  return count ? static_cast<int64_t>(std::min(count->get<double>(), kPastAnyText)) : otherwise;
}

// The parser rounds an integer that does not fit 64 bits, and gives no sign of it.
bool MayHoldRoundedIntegers(std::string_view text) {
  int run = 0;
  return std::any_of(text.begin(), text.end(), [&](char byte) {
    run = absl::ascii_isdigit(byte) ? run + 1 : 0;
    return run >= 19;
  });
}

bool IsPast64Bits(const Json& number) {
  return number.is_number_float() && std::abs(number.get<double>()) >= 0x1p63;
}

std::string WithoutPercents(std::string_view uri) {
  std::string text;
  for (size_t i = 0; i < uri.size(); ++i) {
    const bool is_escape = uri[i] == '%' && i + 2 < uri.size() &&
                           absl::ascii_isxdigit(uri[i + 1]) && absl::ascii_isxdigit(uri[i + 2]);
    text += is_escape ? absl::HexStringToBytes({&uri[i + 1], 2})[0] : uri[i];
    if (is_escape) i += 2;
  }
  return text;
}

class SchemaReader {
 public:
  SchemaReader(const Json& root, bool may_hold_rounded_integers, Draft& draft)
      : root_(root), may_hold_rounded_integers_(may_hold_rounded_integers), draft_(draft) {}

  absl::StatusOr<RuleId> ReadAll(const std::string& title) {
    root_place_ = draft_.AddPlace(std::nullopt, title + " at ");
    const RuleId rule = RuleFor(root_, draft_.AddPlace(root_place_, "#"), false);
    // A queue, because a chain of references may be far longer than a stack is deep.
    for (size_t next = 0; next < queue_.size(); ++next) {
      current_ = queue_[next];
      GLYD_RETURN_IF_ERROR(Read(*current_.schema, draft_.definitions[current_.rule]));
    }
    return rule;
  }

 private:
  struct Task {
    const Json* schema;
    RuleId rule;
    PlaceId place;
    bool has_other_base;  // it is inside an "$id" other than the root's
  };

  bool SetsBase(const Json& schema) const {
    const Json* id = &schema == &root_ ? nullptr : Find(schema, "$id");
    return id != nullptr && id->is_string() && !TextOf(*id).starts_with('#');
  }

  RuleId RuleFor(const Json& schema, PlaceId place, bool has_other_base) {
    RuleId& rule = rules_[&schema];
    if (rule == kAnything) {
      rule = draft_.AddRule({.place = place});
      queue_.push_back({&schema, rule, place, has_other_base || SetsBase(schema)});
    }
    return rule;
  }

  RuleId Inner(const Json& schema, const std::string& path) {
    return RuleFor(schema, draft_.AddPlace(current_.place, "/" + path), current_.has_other_base);
  }

  std::vector<RuleId> InnerList(const Json& schemas, const char* keyword) {
    std::vector<RuleId> rules;
    for (const Json& item : schemas)
      rules.push_back(Inner(item, absl::StrCat(keyword, "/", rules.size())));
    return rules;
  }

  RuleId InnerOrAnything(const Json& schema, const char* keyword) {
    const Json* inner = Find(schema, keyword);
    return inner ? Inner(*inner, keyword) : kAnything;
  }

  RuleId RuleOf(std::vector<ShapeId> shapes) {
    return draft_.AddRule({.place = current_.place, .shapes = std::move(shapes)});
  }

  absl::Status Refuse(Code code, const std::string& reason) const {
    return draft_.Refuse(code, current_.place, reason);
  }

  absl::Status Unsupported(const std::string& keyword) const {
    return Refuse(Code::kUnimplemented, "the keyword \"" + keyword + "\" is not supported");
  }

  absl::Status Read(const Json& schema, Definition& definition) {
    if (schema.is_boolean()) {
      if (schema.get<bool>()) definition.shapes = EveryKind();
      return absl::OkStatus();
    }
    GLYD_RETURN_IF_ERROR(CheckKeywords(schema));
    if (Find(schema, "not")) return absl::OkStatus();
    GLYD_RETURN_IF_ERROR(ReadTypes(schema, definition));
    if (const Json* all = Find(schema, "allOf")) {
      for (const RuleId rule : InnerList(*all, "allOf")) definition.all.push_back(rule);
    }
    if (const Json* reference = Find(schema, "$ref")) {
      GLYD_ASSIGN_OR_RETURN(const RuleId target, Follow(TextOf(*reference)));
      definition.all.push_back(target);
    }
    if (const Json* value = Find(schema, "const")) {
      GLYD_ASSIGN_OR_RETURN(const ShapeId shape, Constant(*value));
      definition.all.push_back(RuleOf({shape}));
    }
    if (const Json* values = Find(schema, "enum")) {
      GLYD_ASSIGN_OR_RETURN(const RuleId rule, Constants(*values));
      definition.all.push_back(rule);
    }
    if (const Json* any = Find(schema, "anyOf")) {
      definition.choices.push_back({InnerList(*any, "anyOf"), /*is_exclusive=*/false});
    }
    if (const Json* one = Find(schema, "oneOf")) {
      definition.choices.push_back({InnerList(*one, "oneOf"), /*is_exclusive=*/true});
    }
    if (const Json* keys = Find(schema, "propertyNames")) {
      definition.key_rule = Inner(*keys, "propertyNames");
    }
    return absl::OkStatus();
  }

  absl::Status CheckKeywords(const Json& schema) const {
    if (!schema.is_object()) {
      return Refuse(Code::kInvalidArgument, "a schema must be an object, true or false");
    }
    for (const auto& [keyword, value] : schema.get_ref<const Json::object_t&>()) {
      const std::optional<Form> form = FormOf(keyword);
      if (!form || !IsSupportedUse(schema, keyword, value)) return Unsupported(keyword);
      if (!HasForm(value, *form)) {
        return Refuse(Code::kInvalidArgument, "\"" + keyword + "\" must be " + Describe(*form));
      }
    }
    return absl::OkStatus();
  }

  // Some keywords are taken only as the generators use them for plain types.
  static bool IsSupportedUse(const Json& schema, std::string_view keyword, const Json& value) {
    if (keyword == "uniqueItems") return value.is_boolean() && !value.get<bool>();
    if (keyword == "not")
      return value.is_boolean() ? value.get<bool>() : value.is_object() && value.empty();
    if (keyword == "pattern") {
      return value.is_string() && IsPatternOfQuotedNumbers(TextOf(value)) && Find(schema, "type") &&
             (AllowsType(schema, "integer") || AllowsType(schema, "number"));
    }
    if (keyword != "patternProperties") return true;
    if (!value.is_object() || value.size() != 1 || Find(schema, "properties")) return false;
    const KeyClass keys = ClassOfPattern(value.begin().key());
    const Json* others = Find(schema, "additionalProperties");
    const bool is_closed = others != nullptr && others->is_boolean() && !others->get<bool>();
    return keys == KeyClass::kText || (keys != KeyClass::kNone && is_closed);
  }

  static bool AllowsType(const Json& schema, std::string_view name) {
    const Json* types = Find(schema, "type");
    // Iterating over a lone string gives that string.
    return types == nullptr || std::any_of(types->begin(), types->end(), [&](const Json& type) {
             return type.is_string() && TextOf(type) == name;
           });
  }

  absl::Status ReadTypes(const Json& schema, Definition& definition) {
    if (const Json* types = Find(schema, "type")) {
      for (const Json& type : *types) {
        if (IsTypeName(TextOf(type))) continue;
        return Refuse(Code::kInvalidArgument, "\"" + TextOf(type) + "\" is not a \"type\"");
      }
    }
    const auto add = [&](Shape shape) {
      const bool is_plain = !shape.is_narrowed && shape.numbers == NumberRange() &&
                            shape.least == 0 && shape.most == kNoBound && shape.members.empty() &&
                            shape.prefix.empty() && shape.rest == kAnything;
      definition.shapes.push_back(is_plain ? AnyOfKind(shape.kind)
                                           : draft_.AddShape(std::move(shape)));
    };
    if (AllowsType(schema, "null")) add({.kind = Kind::kNull});
    if (AllowsType(schema, "boolean")) {
      add({.kind = Kind::kTrue});
      add({.kind = Kind::kFalse});
    }
    if (AllowsType(schema, "number") || AllowsType(schema, "integer")) add(NumberShape(schema));
    if (AllowsType(schema, "string")) add(StringShape(schema));
    if (AllowsType(schema, "array")) add(ArrayShape(schema));
    if (AllowsType(schema, "object")) add(ObjectShape(schema));
    return absl::OkStatus();
  }

  // `sign` is 1 for a lower bound, and -1 for an upper one.
  void Bound(const Json& bound, int sign, bool exclusive, Shape& shape) const {
    NumberRange range;
    if (bound.is_number_float()) {
      const bool is_unsure = IsPast64Bits(bound) && may_hold_rounded_integers_;
      const double value = sign * bound.get<double>();
      range = NumberRange::AtLeast(is_unsure ? std::nextafter(value, HUGE_VAL) : value, exclusive);
    } else {
      const absl::int128 value = bound.is_number_unsigned() ? absl::int128(bound.get<uint64_t>())
                                                            : absl::int128(bound.get<int64_t>());
      range = NumberRange::AtLeast(sign * value, exclusive);
    }
    shape.numbers = shape.numbers.Within(sign > 0 ? range : range.Negated());
    shape.is_narrowed |= IsPast64Bits(bound);
  }

  Shape NumberShape(const Json& schema) const {
    Shape shape = {.kind = Kind::kNumber};
    if (!AllowsType(schema, "number")) shape.numbers = NumberRange::Integers();
    if (const Json* bound = Find(schema, "minimum")) Bound(*bound, 1, false, shape);
    if (const Json* bound = Find(schema, "maximum")) Bound(*bound, -1, false, shape);
    if (const Json* bound = Find(schema, "exclusiveMinimum")) Bound(*bound, 1, true, shape);
    if (const Json* bound = Find(schema, "exclusiveMaximum")) Bound(*bound, -1, true, shape);
    return shape;
  }

  static Shape StringShape(const Json& schema) {
    // The pattern is one for a number in quotes, and the number is written without them.
    if (Find(schema, "pattern")) return {.kind = Kind::kString, .is_narrowed = true, .most = -1};
    return {.kind = Kind::kString,
            .least = Count(schema, "minLength", 0),
            .most = Count(schema, "maxLength", kNoBound)};
  }

  Shape ArrayShape(const Json& schema) {
    Shape shape = {.kind = Kind::kArray,
                   .least = Count(schema, "minItems", 0),
                   .most = Count(schema, "maxItems", kNoBound)};
    const Json* prefix = Find(schema, "prefixItems");
    const Json* items = Find(schema, "items");
    const bool is_older_form = prefix == nullptr && items != nullptr && items->is_array();
    if (prefix) shape.prefix = InnerList(*prefix, "prefixItems");
    if (is_older_form) shape.prefix = InnerList(*items, "items");
    shape.rest = InnerOrAnything(schema, is_older_form ? "additionalItems" : "items");
    return shape;
  }

  static std::string Escaped(const std::string& key) {
    return absl::StrReplaceAll(key, {{"~", "~0"}, {"/", "~1"}});
  }

  Shape ObjectShape(const Json& schema) {
    Shape shape = {.kind = Kind::kObject};
    if (const Json* patterns = Find(schema, "patternProperties")) {
      shape.other_keys = ClassOfPattern(patterns->begin().key());
      shape.rest =
          Inner(patterns->front(), "patternProperties/" + Escaped(patterns->begin().key()));
    } else {
      shape.rest = InnerOrAnything(schema, "additionalProperties");
    }
    std::map<WordId, Member> members;
    if (const Json* properties = Find(schema, "properties")) {
      for (const auto& [key, value] : properties->get_ref<const Json::object_t&>()) {
        const WordId name = draft_.AddWord(key);
        members[name] = {name, Inner(value, "properties/" + Escaped(key)), false};
      }
    }
    if (const Json* required = Find(schema, "required")) {
      for (const Json& key : *required) {
        const WordId name = draft_.AddWord(TextOf(key));
        const Member unlisted = {name, shape.ValueOf(name, draft_.ClassOf(name)), true};
        members.emplace(name, unlisted).first->second.required = true;
      }
    }
    for (const auto& [name, member] : members) shape.members.push_back(member);
    return shape;
  }

  absl::StatusOr<RuleId> Constants(const Json& values) {
    std::vector<ShapeId> shapes;
    std::vector<WordId> words;
    for (const Json& value : values) {
      if (value.is_string()) {
        words.push_back(draft_.AddWord(TextOf(value)));
      } else {
        GLYD_ASSIGN_OR_RETURN(shapes.emplace_back(), Constant(value));
      }
    }
    SortDistinct(words);
    if (!words.empty()) {
      shapes.push_back(draft_.AddShape({.kind = Kind::kString, .words = std::move(words)}));
    }
    return RuleOf(std::move(shapes));
  }

  absl::StatusOr<ShapeId> Constant(const Json& value) {
    if (value.is_null()) return AnyOfKind(Kind::kNull);
    if (value.is_boolean()) return AnyOfKind(value.get<bool>() ? Kind::kTrue : Kind::kFalse);
    if (value.is_number()) return ConstantNumber(value);
    if (value.is_string()) {
      const std::vector<WordId> words = {draft_.AddWord(TextOf(value))};
      return draft_.AddShape({.kind = Kind::kString, .words = words});
    }
    Shape shape = {.kind = value.is_array() ? Kind::kArray : Kind::kObject, .rest = kNothing};
    for (auto item = value.begin(); item != value.end(); ++item) {
      GLYD_ASSIGN_OR_RETURN(const ShapeId inner, Constant(*item));
      if (value.is_array()) shape.prefix.push_back(RuleOf({inner}));
      if (value.is_object())
        shape.members.push_back({draft_.AddWord(item.key()), RuleOf({inner}), true});
    }
    shape.least = std::ssize(shape.prefix);
    std::sort(shape.members.begin(), shape.members.end(),
              [](const Member& a, const Member& b) { return a.name < b.name; });
    return draft_.AddShape(std::move(shape));
  }

  absl::StatusOr<ShapeId> ConstantNumber(const Json& value) {
    if (IsPast64Bits(value) && may_hold_rounded_integers_) {
      return Refuse(Code::kFailedPrecondition, "a listed integer is past the limit of 64 bits");
    }
    Shape shape = {.kind = Kind::kNumber};
    if (value.is_number_integer()) shape.numbers = NumberRange::Integers();
    Bound(value, 1, false, shape);
    Bound(value, -1, false, shape);
    return draft_.AddShape(std::move(shape));
  }

  absl::StatusOr<RuleId> Follow(const std::string& reference) {
    const std::string pointer = WithoutPercents(reference);
    if (!reference.starts_with('#') || (pointer != "#" && !pointer.starts_with("#/"))) {
      return Refuse(Code::kUnimplemented,
                    "\"$ref\" must be a pointer into this schema, such as "
                    "\"#/$defs/Name\", and is \"" +
                        reference + "\"");
    }
    if (current_.has_other_base) {
      return Refuse(Code::kUnimplemented, "\"$ref\" is not supported inside an inner \"$id\"");
    }
    const std::vector<std::string> steps = absl::StrSplit(pointer, '/');
    const Json* target = &root_;
    bool has_other_base = false;
    for (size_t i = 1; i < steps.size(); ++i) {
      if (Child(*target, "$id")) has_other_base |= SetsBase(*target);
      target = Child(*target, absl::StrReplaceAll(steps[i], {{"~1", "/"}, {"~0", "~"}}));
      if (target == nullptr) {
        return Refuse(Code::kInvalidArgument, "\"$ref\" points to nothing: \"" + reference + "\"");
      }
    }
    return RuleFor(*target, draft_.AddPlace(root_place_, reference), has_other_base);
  }

  // Json would search the whole of "$defs" for each reference.
  const Json* Child(const Json& parent, const std::string& key) {
    if (parent.is_array()) {
      size_t index = 0;
      return absl::SimpleAtoi(key, &index) && index < parent.size() ? &parent[index] : nullptr;
    }
    if (!parent.is_object()) return nullptr;
    auto& children = children_[&parent];
    if (children.empty()) {
      for (const auto& [name, value] : parent.get_ref<const Json::object_t&>())
        children[name] = &value;
    }
    const auto found = children.find(key);
    return found == children.end() ? nullptr : found->second;
  }

  const Json& root_;
  const bool may_hold_rounded_integers_;
  Draft& draft_;
  PlaceId root_place_ = 0;
  std::vector<Task> queue_;
  Task current_ = {};
  std::unordered_map<const Json*, RuleId> rules_;
  std::unordered_map<const Json*, std::unordered_map<std::string_view, const Json*>> children_;
};

}  // namespace

absl::StatusOr<RuleId> ReadSchema(std::string_view text, const std::string& name, Draft& draft) {
  const std::string title = name.empty() ? "the schema" : name + ": the schema";
  const absl::StatusOr<JsonDocument> json = ParseJson(text);
  if (!json.ok()) {
    const std::string reason(json.status().message());
    const bool is_too_deep = reason.starts_with("JSON nested deeper");
    return absl::Status(is_too_deep ? Code::kFailedPrecondition : Code::kInvalidArgument,
                        title + " is " + reason);
  }
  return SchemaReader(**json, MayHoldRoundedIntegers(text), draft).ReadAll(title);
}

}  // namespace glyd::schema
