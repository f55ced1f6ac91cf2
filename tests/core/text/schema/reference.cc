#include "tests/core/text/schema/reference.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "absl/strings/str_replace.h"

namespace glyd::schema {
namespace {

const Json& Target(const Json& root, const Json& reference) {
  const std::string pointer = reference.get<std::string>().substr(1);
  return root.at(Json::json_pointer(absl::StrReplaceAll(pointer, {{"%20", " "}})));
}

// Exact for doubles and for integers of 64 bits.
long double Number(const Json& json) {
  if (json.is_number_unsigned()) return json.get<uint64_t>();
  if (json.is_number_integer()) return json.get<int64_t>();
  return json.get<double>();
}

bool AreEqual(const Json& a, const Json& b) {
  if (a.is_number() && b.is_number()) return Number(a) == Number(b);
  if (a.type() != b.type() || a.size() != b.size()) return false;
  if (a.is_array()) return std::equal(a.begin(), a.end(), b.begin(), AreEqual);
  if (!a.is_object()) return a == b;
  for (const auto& [key, value] : a.items()) {
    if (!b.contains(key) || !AreEqual(value, b[key])) return false;
  }
  return true;
}

bool HasType(const Json& value, const Json& type) {
  if (type != "integer") return type == value.type_name();
  return value.is_number() && Number(value) == std::floor(Number(value));
}

// Over bytes, so only for patterns that cannot tell.
bool Matches(const std::string& text, const std::string& pattern) {
  static std::map<std::string, std::regex> compiled;
  return std::regex_search(text, compiled.try_emplace(pattern, pattern).first->second);
}

// The schema that `schema` itself has for an item, or for a property.
Json ItemSchema(const Json& schema, size_t index) {
  const bool is_older = schema.contains("items") && schema["items"].is_array();
  const Json prefix = schema.value(is_older ? "items" : "prefixItems", Json::array());
  if (index < prefix.size()) return prefix[index];
  return schema.value(is_older ? "additionalItems" : "items", Json(true));
}

Json PropertySchema(const Json& schema, const std::string& key) {
  Json all = Json::array();
  if (schema.contains("properties") && schema["properties"].contains(key))
    all.push_back(schema["properties"][key]);
  const Json patterns = schema.value("patternProperties", Json::object());
  for (const auto& [pattern, inner] : patterns.items()) {
    if (Matches(key, pattern)) all.push_back(inner);
  }
  return all.empty() ? schema.value("additionalProperties", Json(true)) : Json{{"allOf", all}};
}

bool Validates(const Json& root, const Json& schema, const Json& value);

bool Satisfies(const Json& root, const std::string& keyword, const Json& argument,
               const Json& value) {
  const auto count = [&](auto test) {
    return std::count_if(argument.begin(), argument.end(), test);
  };
  const auto validates = [&](const Json& schema) { return Validates(root, schema, value); };
  if (keyword == "type") return count([&](const Json& type) { return HasType(value, type); }) > 0;
  if (keyword == "enum") return count([&](const Json& item) { return AreEqual(item, value); }) > 0;
  if (keyword == "const") return AreEqual(argument, value);
  if (keyword == "$ref") return validates(Target(root, argument));
  if (keyword == "not") return !validates(argument);
  if (keyword == "anyOf") return count(validates) > 0;
  if (keyword == "oneOf") return count(validates) == 1;
  if (keyword == "allOf") return count(validates) == std::ssize(argument);
  if (value.is_number()) {
    if (keyword == "multipleOf") return std::fmod(Number(value), Number(argument)) == 0;
    if (keyword == "minimum") return Number(value) >= Number(argument);
    if (keyword == "maximum") return Number(value) <= Number(argument);
    if (keyword == "exclusiveMinimum") return Number(value) > Number(argument);
    if (keyword == "exclusiveMaximum") return Number(value) < Number(argument);
  } else if (value.is_string()) {
    const std::string text = value;
    const auto length =
        std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
    if (keyword == "minLength") return length >= Number(argument);
    if (keyword == "maxLength") return length <= Number(argument);
    if (keyword == "pattern") return Matches(text, argument);
  } else if (value.is_array()) {
    if (keyword == "minItems") return value.size() >= Number(argument);
    if (keyword == "maxItems") return value.size() <= Number(argument);
    for (auto item = value.begin(); keyword == "uniqueItems" && item != value.end(); ++item) {
      if (std::any_of(value.begin(), item,
                      [&](const Json& other) { return AreEqual(other, *item); }))
        return false;
    }
  } else if (value.is_object()) {
    if (keyword == "minProperties") return value.size() >= Number(argument);
    if (keyword == "maxProperties") return value.size() <= Number(argument);
    if (keyword == "required")
      return count([&](const Json& key) { return !value.contains(key.get<std::string>()); }) == 0;
    for (auto entry = argument.begin(); keyword == "dependencies" && entry != argument.end();
         ++entry) {
      if (value.contains(entry.key()) &&
          !validates(entry->is_array() ? Json{{"required", *entry}} : *entry))
        return false;
    }
  }
  return true;
}

bool Validates(const Json& root, const Json& schema, const Json& value) {
  if (schema.is_boolean()) return schema;
  for (const auto& [keyword, argument] : schema.items()) {
    if (!Satisfies(root, keyword, argument, value)) return false;
  }
  if (schema.contains("if")) {
    const char* branch = Validates(root, schema["if"], value) ? "then" : "else";
    if (!Validates(root, schema.value(branch, Json(true)), value)) return false;
  }
  for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
    if (!Validates(root, ItemSchema(schema, i), value[i])) return false;
  }
  if (!value.is_object()) return true;
  for (const auto& [key, inner] : value.items()) {
    if (!Validates(root, PropertySchema(schema, key), inner) ||
        !Validates(root, schema.value("propertyNames", Json(true)), key)) {
      return false;
    }
  }
  return true;
}

class DocumentMaker {
 public:
  DocumentMaker(const Json& root, std::mt19937& random) : root_(root), random_(random) {}

  // Mostly the first guess that matches.
  Json Make(const Json& schema, int depth) {
    Json value = Guess(schema, depth);
    for (int tries = depth < 2 ? 4 : 1; tries > 0 && guesses_ < 300; --tries) {
      if (Validates(root_, schema, value) || Below(12) == 0) break;
      value = Guess(schema, depth);
    }
    return value;
  }

 private:
  int Below(size_t end) { return static_cast<int>(random_() % end); }
  const Json& Pick(const Json& list) { return list.is_array() ? list[Below(list.size())] : list; }

  // One schema with the keywords of its reference and of one branch. Validates has the last word.
  Json Flatten(const Json& schema) {
    if (schema.is_boolean()) return Json::object();
    Json flat = schema;
    const auto add = [&](const Json& other) {
      Json required = flat.value("required", Json::array());
      const Json more = Flatten(other);
      for (const Json& key : more.value("required", Json::array())) required.push_back(key);
      Json properties = flat.value("properties", Json::object());
      properties.update(more.value("properties", Json::object()));
      flat.update(more);
      flat["required"] = required;
      flat["properties"] = properties;
    };
    if (schema.contains("$ref")) add(Target(root_, schema["$ref"]));
    for (const Json& part : schema.value("allOf", Json::array())) add(part);
    if (schema.contains("anyOf")) add(Pick(schema["anyOf"]));
    if (schema.contains("oneOf")) add(Pick(schema["oneOf"]));
    return flat;
  }

  Json Guess(const Json& whole, int depth) {
    static const Json kTypes = {"null",   "boolean", "integer", "number",
                                "string", "array",   "object"};
    if (++guesses_ > 600 || depth > 5) return nullptr;
    const Json schema = Flatten(whole);
    const bool obeys = Below(15) > 0;
    if (obeys && schema.contains("const")) return schema["const"];
    if (obeys && schema.contains("enum")) return Pick(schema["enum"]);
    const Json& type = Pick(obeys && schema.contains("type") ? schema["type"] : kTypes);
    if (type == "boolean") return Below(2) == 0;
    if (type == "integer" || type == "number") return GuessNumber(schema, type == "integer");
    if (type == "string") return GuessString(schema.value("minLength", 0) + Below(6) - 1);
    if (type == "object") return GuessObject(schema, depth);
    if (type == "null") return nullptr;
    Json array = Json::array();
    for (int left = schema.value("minItems", 0) + Below(4) - 1; left > 0; --left) {
      array.push_back(Make(ItemSchema(schema, array.size()), depth + 1));
    }
    return array;
  }

  Json GuessNumber(const Json& schema, bool is_integer) {
    Json near = Json::array({Below(200) - 100});
    for (const char* bound : {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}) {
      if (schema.contains(bound)) near.push_back(schema[bound]);
    }
    const long double base = Number(Pick(near));
    const double choices[] = {static_cast<double>(base),
                              std::nextafter(static_cast<double>(base), 1e300),
                              std::nextafter(static_cast<double>(base), -1e300),
                              static_cast<double>(base) * (0.9 + Below(200) / 1000.0),
                              (Below(2000) - 1000) * std::pow(10.0, Below(20) - 16)};
    const double fraction = choices[Below(std::size(choices))];
    if (!is_integer && fraction != std::floor(fraction)) return fraction;
    const long double whole = std::clamp(std::floor(base) + Below(5) - 2, -0x1p63L, 0x1p64L - 1);
    return whole < 0 ? Json(static_cast<int64_t>(whole)) : Json(static_cast<uint64_t>(whole));
  }

  std::string GuessString(int length) {
    static const Json kCharacters = {"a",  "b",    "e", " ", "1",  "\"",  "\\",
                                     "\n", "\x01", "}", "é", "語", "🦙"};
    std::string text;
    for (int i = 0; i < length; ++i) text += Pick(kCharacters).get<std::string>();
    return text;
  }

  Json GuessObject(const Json& schema, int depth) {
    static const Json kKeys = {"a", "b", "7", "-12", "-", "", "small", "large"};
    std::vector<std::string> keys;
    for (const Json& key : schema.value("required", Json::array())) {
      if (Below(30) > 0) keys.push_back(key);
    }
    const Json properties = schema.value("properties", Json::object());
    for (const auto& property : properties.items()) {
      if (Below(2 + depth) == 0) keys.push_back(property.key());
    }
    while (Below(4) == 0)
      keys.push_back(Below(3) ? Pick(kKeys).get<std::string>() : GuessString(3));
    std::shuffle(keys.begin(), keys.end(), random_);
    Json object = Json::object();
    for (const std::string& key : keys) object[key] = Make(PropertySchema(schema, key), depth + 1);
    return object;
  }

  const Json& root_;
  std::mt19937& random_;
  int guesses_ = 0;
};

void CollectNames(const Json& json, std::set<std::string>& names) {
  if (!json.is_structured()) return;
  for (const auto& [key, value] : json.items()) {
    if (key == "required" && value.is_array()) {
      for (const Json& name : value) names.insert(name.get<std::string>());
    }
    CollectNames(value, names);
  }
}

Json RandomSchemaAt(int depth, bool has_exclusions, std::mt19937& random) {
  static const Json kLeaves = Json::parse(R"([true, false, {"type": "null"}, {"type": "integer"},
      {"type": "number"}, {"type": "string"}, {"type": "array"}, {"type": "object"},
      {"type": ["boolean", "string"]}, {"enum": ["a", "ab", "🦙", 1, 2.5, null]}, {"const": "a"},
      {"const": [1, {"a": "b"}]}, {"minimum": 1}, {"maximum": 2.5}, {"exclusiveMinimum": -0.001},
      {"exclusiveMaximum": 100}, {"minimum": 99.75}, {"maximum": -7}, {"minLength": 2},
      {"maxLength": 1}, {"minItems": 2}, {"maxItems": 1}, {"required": ["a"]},
      {"required": ["b", "7"]}, {"propertyNames": {"enum": ["a", "7"]}},
      {"patternProperties": {"^\\d+$": {"type": "null"}},  "additionalProperties": false},
      {"pattern": "^a"}, {"pattern": "b$|1"}, {"multipleOf": 3}, {"multipleOf": 0.5},
      {"minProperties": 2}, {"maxProperties": 1}, {"dependencies": {"a": ["b"], "7": ["a"]}},
      {"dependencies": {"b": {"maxProperties": 2}}}, {"propertyNames": {"pattern": "^[ab7]$"}},
      {"patternProperties": {"a": {"type": "integer"}, "^[ab]$": {"minimum": 0}}},
      {"items": {"enum": ["a", "b", 1, null]}, "uniqueItems": true}])");
  if (depth == 0) return kLeaves[random() % kLeaves.size()];
  const auto inner = [&] {
    return random() % 6 ? RandomSchemaAt(depth - 1, has_exclusions, random) : Json{{"$ref", "#"}};
  };
  const auto two = [&] {
    return Json::array({RandomSchemaAt(depth - 1, has_exclusions, random),
                        RandomSchemaAt(depth - 1, has_exclusions, random)});
  };
  switch (random() % (has_exclusions ? 12 : 7)) {
    case 0:
      return {{"type", "array"},
              {"prefixItems", Json::array({inner()})},
              {"items", inner()},
              {"minItems", random() % 3}};
    case 1:
      return {{"type", "object"},
              {"properties", {{"a", inner()}, {"b", inner()}}},
              {"required", Json::array({"a"})},
              {"additionalProperties", random() % 2 == 0}};
    case 2:
      return {{"properties", {{"b", inner()}}}, {"additionalProperties", inner()}};
    case 3:
      return {{"allOf", two()}};
    case 7:
    case 8:
      return {{"oneOf", two()}};
    case 9:
    case 10:
      return {{"not", RandomSchemaAt(depth - 1, has_exclusions, random)}};
    case 11: {
      const Json branches = two();
      return {{"if", RandomSchemaAt(depth - 1, has_exclusions, random)},
              {"then", branches[0]},
              {"else", branches[1]}};
    }
    case 5:
      return {{"anyOf", two()},
              {"allOf", Json::array({RandomSchemaAt(depth - 1, has_exclusions, random)})}};
    case 6:
      return {{"anyOf", two()}};
    default:
      return RandomSchemaAt(0, has_exclusions, random);
  }
}

void Open(Json& json) {
  if (!json.is_structured()) return;
  for (Json& inner : json) Open(inner);
  if (json.is_array()) return;
  json.erase("format");
  if (json.contains("properties")) json.emplace("additionalProperties", true);
}

using Then = std::function<bool(const Matcher&)>;

bool Takes(const Matcher& matcher, const Json& value, const Then& then);

bool TakesText(Matcher matcher, const std::string& text, const Then& then) {
  return matcher.Advance(text) && then(matcher);
}

// `left` has the keys or indexes that are yet to be written.
bool TakesRest(const Matcher& matcher, const Json& container, const std::vector<std::string>& left,
               const Then& then) {
  const bool is_array = container.is_array();
  if (left.empty()) return TakesText(matcher, is_array ? "]" : "}", then);
  for (size_t i = 0; i < (is_array ? 1 : left.size()); ++i) {
    std::vector<std::string> others = left;
    others.erase(others.begin() + static_cast<int>(i));
    const Then rest = [&](const Matcher& after) {
      return TakesRest(after, container, others, then);
    };
    const Json& value = is_array ? container[std::stoi(left[i])] : container[left[i]];
    const std::string lead =
        (left.size() < container.size() ? "," : "") + (is_array ? "" : Json(left[i]).dump() + ":");
    if (TakesText(matcher, lead, [&](const Matcher& after) { return Takes(after, value, rest); }))
      return true;
  }
  return false;
}

bool Takes(const Matcher& matcher, const Json& value, const Then& then) {
  if (!value.is_structured()) return TakesText(matcher, value.dump(), then);
  std::vector<std::string> keys;
  for (const auto& item : value.items()) keys.push_back(item.key());
  return TakesText(matcher, value.is_array() ? "[" : "{",
                   [&](const Matcher& after) { return TakesRest(after, value, keys, then); });
}

}  // namespace

Reference::Reference(std::string_view schema) : schema_(*ParseJson(schema)) {}

bool Reference::IsValid(const std::string& text) const {
  std::vector<std::set<std::string>> keys;
  bool repeats = false;
  const auto watch = [&](int, Json::parse_event_t event, Json& parsed) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key)
      repeats |= !keys.back().insert(parsed.get<std::string>()).second;
    return true;
  };
  const Json value = Json::parse(text, watch, /*allow_exceptions=*/false);
  return !value.is_discarded() && !repeats && Validates(*schema_, *schema_, value);
}

std::string Reference::RandomDocument(std::mt19937& random) const {
  const Json value = DocumentMaker(*schema_, random).Make(*schema_, 0);
  const bool is_ascii = random() % 2 == 0;
  switch (random() % 5) {
    case 0:
      return value.dump(-1, ' ', is_ascii);
    case 1:
      return absl::StrReplaceAll(value.dump(0, ' ', is_ascii), {{",\n", ", "}, {"\n", ""}});
    case 2:
      return value.dump(2, ' ', is_ascii);
    case 3:
      return absl::StrReplaceAll(value.dump(4, ' ', is_ascii), {{"\n", "\r\n"}});
    default:
      return value.dump(1, '\t', is_ascii);
  }
}

std::vector<std::string> Reference::RequiredNames() const {
  std::set<std::string> names;
  CollectNames(*schema_, names);
  return {names.begin(), names.end()};
}

std::string Opened(std::string_view schema) {
  Json json = Json::parse(schema);
  Open(json);
  return json.dump();
}

bool AcceptsInSomeOrder(const Matcher& matcher, const std::string& text) {
  return Takes(matcher, Json::parse(text), [](const Matcher& end) { return end.IsComplete(); });
}

std::string RandomSchema(bool has_exclusions, std::mt19937& random) {
  return RandomSchemaAt(3, has_exclusions, random).dump();
}

}  // namespace glyd::schema
