#include "core/text/schema/notations.h"

#include <bitset>
#include <map>
#include <string>
#include <utility>

#include "core/text/schema/resolver.h"

namespace glyd::schema {
namespace {

using Kinds = std::bitset<kKinds>;

// The strings in which `pattern` finds no match. It fails only once the effort is spent, which the
// resolver then reports.
Language Lacking(const std::string& pattern, Draft& draft) {
  return draft.languages().Without(nullptr, draft.languages().OfPattern(pattern).value_or(nullptr));
}

RuleId GemmaValues(PlaceId place, Draft& draft) {
  const RuleId rule = draft.AddRule({.place = place});
  Shapes& shapes = draft.definitions[rule].shapes;
  const Language keys = Lacking(R"(^$|^ | $|[\0-\x1f:,{}<"])", draft);
  shapes[AnyOfKind(Kind::kString)] =
      draft.AddShape({.kind = Kind::kString, .language = Lacking(R"(<\|"\|>)", draft)});
  shapes[AnyOfKind(Kind::kArray)] = draft.AddShape({.kind = Kind::kArray, .rest = rule});
  shapes[AnyOfKind(Kind::kObject)] =
      draft.AddShape({.kind = Kind::kObject, .others = {{keys, rule}}});
  return rule;
}

class XmlObjects {
 public:
  XmlObjects(PlaceId place, Draft& draft, Resolver& resolver)
      : place_(place), draft_(draft), resolver_(resolver) {}

  absl::StatusOr<RuleId> RuleFor(RuleId root) {
    GLYD_RETURN_IF_ERROR(resolver_.Resolve(root));
    std::map<WordId, Kinds> members;
    Kinds others;
    for (const ShapeId id : draft_.rules[root].shapes) {
      const Shape& shape = draft_.shapes[id];
      for (const Member& member : shape.members)
        GLYD_RETURN_IF_ERROR(AddKinds(member.value, members[member.name]));
      for (const OtherKeys& keys : shape.others) GLYD_RETURN_IF_ERROR(AddKinds(keys.value, others));
    }
    const Language names = Lacking(R"(^$|[\0-\x1f<>])", draft_);
    Shape object = {.kind = Kind::kObject, .others = {{names, ValuesOf(others)}}};
    for (const auto& [name, kinds] : members) {
      object.members.push_back({name, Has(names, draft_.words[name]) ? ValuesOf(kinds) : kNothing});
    }
    return draft_.AddRule({.place = place_, .shapes = {draft_.AddShape(std::move(object))}});
  }

 private:
  absl::Status AddKinds(RuleId rule, Kinds& kinds) {
    GLYD_RETURN_IF_ERROR(resolver_.Resolve(rule));
    draft_.Spend(draft_.rules[rule].shapes.size());
    for (const ShapeId id : draft_.rules[rule].shapes) kinds.set(AnyOfKind(draft_.shapes[id].kind));
    return draft_.CheckEffort(place_);
  }

  // Any value, less the strings that look like one of `kinds`.
  RuleId ValuesOf(Kinds kinds) {
    constexpr const char* kLooks[kKinds] = {
        "null", "true|false",  "true|false", R"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)",
        "[]",   R"(\[[^]*\])", R"(\{[^]*\})"};
    if (!kinds[AnyOfKind(Kind::kString)]) kinds.reset();
    RuleId& rule = rules_[kinds.to_ulong()];
    if (rule != kAnything) return rule;
    std::string looks = "[]";
    for (int kind = 0; kind < kKinds; ++kind) {
      if (kinds[kind]) looks.append("|").append(kLooks[kind]);
    }
    const Language strings =
        Lacking(R"(\n</parameter>|^[ \t\r\n]*(?:)" + looks + R"()[ \t\r\n]*$)", draft_);
    const ShapeId string = draft_.AddShape({.kind = Kind::kString, .language = strings});
    return rule = draft_.AddRule({.place = place_, .shapes = EveryKindWith(Kind::kString, string)});
  }

  const PlaceId place_;
  Draft& draft_;
  Resolver& resolver_;
  std::map<uint64_t, RuleId> rules_;
};

}  // namespace

absl::StatusOr<RuleId> WritableIn(Notation notation, RuleId root, Draft& draft,
                                  Resolver& resolver) {
  if (notation == Notation::kJson) return root;
  const PlaceId place = draft.definitions[root].place;
  if (notation == Notation::kGemma) return resolver.Both(root, GemmaValues(place, draft));
  GLYD_ASSIGN_OR_RETURN(const RuleId objects, XmlObjects(place, draft, resolver).RuleFor(root));
  return resolver.Both(root, objects);
}

}  // namespace glyd::schema
