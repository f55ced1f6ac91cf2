// Narrows resolved shapes to what is written, and works out what a matcher needs of them.
#include <algorithm>
#include <set>

#include "core/text/schema/draft.h"
#include "core/text/schema/limits.h"
#include "core/text/schema/resolver.h"

namespace glyd::schema {
namespace {

Member& MemberNamed(Shape& object, WordId name) {
  return object.members[object.Find(name) - object.members.data()];
}

class Finisher {
 public:
  Finisher(Draft& draft, Resolver& resolver) : draft_(draft), resolver_(resolver) {}

  absl::Status Run(RuleId root) {
    Reach(root);
    for (size_t next = 0; next < queue_.size(); ++next) {
      const RuleId rule = queue_[next];
      place_ = draft_.definitions[rule].place;
      GLYD_RETURN_IF_ERROR(resolver_.Resolve(rule));
      for (const ShapeId id : draft_.rules[rule].shapes) {
        if (written_.contains(id)) continue;
        Shape& shape = written_[id] = draft_.shapes[id];
        if (shape.kind == Kind::kString) FinishString(shape);
        if (shape.kind == Kind::kArray) GLYD_RETURN_IF_ERROR(FinishArray(shape));
        if (shape.kind == Kind::kObject) GLYD_RETURN_IF_ERROR(FinishObject(shape));
        GLYD_RETURN_IF_ERROR(draft_.CheckEffort(place_));
      }
    }
    // Only now, since the resolver needs the shapes as the schema has them.
    for (ShapeId id = 0; id < std::ssize(draft_.shapes); ++id) {
      const auto found = written_.find(id);
      draft_.shapes[id] = found == written_.end() ? Shape() : std::move(found->second);
    }
    for (RuleId id = 0; id < std::ssize(draft_.rules); ++id) {
      if (!reached_.contains(id)) draft_.rules[id] = {};
    }
    return absl::OkStatus();
  }

 private:
  void Reach(RuleId rule) {
    if (reached_.insert(rule).second) queue_.push_back(rule);
  }

  void FinishString(Shape& string) {
    if (!string.language) return;
    string.shortest = draft_.languages().ShortestOfAtLeast(*string.language, string.least);
  }

  absl::Status FinishArray(Shape& array) {
    const auto end = std::ranges::find(array.prefix, kNothing);
    if (end != array.prefix.end() || array.rest == kNothing)
      array.most = std::min<int64_t>(array.most, end - array.prefix.begin());
    if (std::ssize(array.prefix) >= array.most) {
      array.prefix.resize(array.most);
      array.rest = kNothing;
    }
    array.has_unique_items &= array.most > 1;
    if (array.has_unique_items) GLYD_RETURN_IF_ERROR(SeparateItems(array));
    for (const RuleId item : array.prefix) Reach(item);
    Reach(array.rest);
    return absl::OkStatus();
  }

  // Gives the array a shape of its own for each value, which a matcher can then cross off.
  absl::Status SeparateItems(Shape& array) {
    GLYD_RETURN_IF_ERROR(resolver_.Resolve(array.rest));
    Definition items = {.place = place_, .shapes = {}};
    std::set<absl::int128> integers;
    std::set<double> fractions;
    const auto add = [&](Shape value) {
      value.is_once = true;
      items.shapes.push_back(resolver_.Add(std::move(value)));
    };
    bool are_listed = array.prefix.empty();
    for (const ShapeId id : draft_.rules[array.rest].shapes) {
      const Shape& item = draft_.shapes[id];
      const NumberRange& range = item.numbers;
      if (item.kind < Kind::kNumber) {
        add({.kind = item.kind});
      } else if (item.words) {
        for (const WordId word : *item.words)
          add({.kind = Kind::kString, .words = std::vector{word}});
      } else if (item.kind != Kind::kNumber || range.least < range.most ||
                 range.most_integer / 2 - range.least_integer / 2 > kMaxAlternatives / 2) {
        are_listed = false;
      } else if (range.least_integer > range.most_integer) {
        if (range.HasAny(item.multiples) && fractions.insert(range.least).second) add(item);
      } else {
        for (absl::int128 value = range.least_integer;
             value <= range.most_integer && draft_.Spend(8); ++value) {
          const NumberRange only = {value, value, range.least, range.most};
          if (only.HasAny(item.multiples) && integers.insert(value).second)
            add({.kind = Kind::kNumber, .numbers = only});
        }
      }
    }
    if (!are_listed) {
      return draft_.At(place_,
                       errors::Unsupported(
                           "the keyword \"uniqueItems\" is supported only where the items' values "
                           "are listed, as by \"enum\""));
    }
    array.most = std::min(array.most, std::ssize(items.shapes));
    array.rest = draft_.AddRule({.place = place_, .shapes = {}});
    // Resolving it would merge the strings again.
    reached_.insert(array.rest);
    for (const ShapeId id : items.shapes) written_[id] = draft_.shapes[id];
    draft_.rules[array.rest].shapes = std::move(items.shapes);
    return absl::OkStatus();
  }

  absl::Status FinishObject(Shape& object) {
    const bool has_needs = FollowNeeds(object);
    if (has_needs && object.least > 1 && object.most != kNoBound) {
      return draft_.At(
          place_,
          errors::Unsupported("\"dependentRequired\" is supported with both \"minProperties\" and "
                              "\"maxProperties\" only where all three are in one schema"));
    }
    // Counting what can still come then takes a pass over all the needs for each member.
    for (size_t i = 0; has_needs && object.least > 1 && i < object.members.size(); ++i) {
      draft_.Spend(object.members.size() * (1 + object.members[i].needs.size()));
    }
    const auto is_wanted = [](const Member& member) {
      return member.value != kNothing && (member.is_asked_for || member.is_required);
    };
    // To need more keys than it lists is to ask for others.
    const bool needs_others = object.least > std::ranges::count_if(object.members, is_wanted) &&
                              std::ranges::none_of(object.others, &OtherKeys::is_asked_for);
    if (object.lists_keys && !needs_others) {
      for (Member& member : object.members) {
        if (!is_wanted(member)) member.value = kNothing;
      }
      std::erase_if(object.others, [](const OtherKeys& keys) { return !keys.is_asked_for; });
    }
    for (const Member& member : object.members) Reach(member.value);
    for (OtherKeys& keys : object.others) {
      Reach(keys.value);
      if (keys.names) keys.count = keys.names->Count(keys.names->start());
      if (keys.count == Automaton::kMany) continue;
      for (const Member& member : object.members) {
        const std::u32string& name = draft_.words[member.name];
        if (draft_.Spend(1 + name.size() / 4) && keys.names->Accepts(name)) --keys.count;
      }
    }
    return absl::OkStatus();
  }

  // Adds to each member's needs what those need in turn, and says whether any has some.
  bool FollowNeeds(Shape& object) {
    bool has_needs = false;
    for (Member& member : object.members) {
      std::set<WordId> known(member.needs.begin(), member.needs.end());
      known.insert(member.name);
      std::erase(member.needs, member.name);
      for (size_t i = 0; i < member.needs.size(); ++i) {
        Member& needed = MemberNamed(object, member.needs[i]);
        needed.is_required |= member.is_required;
        needed.is_asked_for |= member.is_asked_for;
        if (!draft_.Spend(16 + 4 * needed.needs.size())) return false;
        for (const WordId further : needed.needs) {
          if (known.insert(further).second) member.needs.push_back(further);
        }
      }
      SortDistinct(member.needs);
      has_needs |= !member.needs.empty();
    }
    return has_needs;
  }

  Draft& draft_;
  Resolver& resolver_;
  PlaceId place_ = 0;
  std::vector<RuleId> queue_;
  std::set<RuleId> reached_;
  std::map<ShapeId, Shape> written_;
};

}  // namespace

absl::Status Finish(Draft& draft, Resolver& resolver, RuleId root) {
  return Finisher(draft, resolver).Run(root);
}

}  // namespace glyd::schema
