// The values of one shape that another does not have, for "not", "oneOf" and "if". There is a piece
// for each way to fail the other shape, and pieces may overlap.
#include <algorithm>

#include "core/text/schema/limits.h"
#include "core/text/schema/resolver.h"

namespace glyd::schema {
namespace {

constexpr int kTagDepth = 4;  // how far inside two shapes to look for what tells them apart
constexpr size_t kPiecesForChoice = 128;
constexpr size_t kFewestPieces = 3;

// The numbers past the upper end of a range.
std::optional<NumberRange> Above(const NumberRange& range) {
  const bool has_end = range.most_integer != absl::Int128Max();
  if (range.is_of_integers()) {
    return has_end ? std::optional(NumberRange::AtLeast(range.most_integer, /*exclusive=*/true))
                   : std::nullopt;
  }
  if (range.most == NumberRange::kLargest) return std::nullopt;
  NumberRange above = NumberRange::AtLeast(range.most, /*exclusive=*/true);
  // A large integer may lie between two doubles.
  if (has_end) above.least_integer = std::max(above.least_integer, range.most_integer + 1);
  return above;
}

void SubtractCounts(const Shape& a, const Shape& b, std::vector<Shape>& pieces) {
  if (a.least < b.least) pieces.emplace_back(a).most = std::min(a.most, b.least - 1);
  if (a.most > b.most) pieces.emplace_back(a).least = std::max(a.least, b.most + 1);
}

void Put(Member member, Shape& object) {
  const auto at = std::ranges::lower_bound(object.members, member.name, {}, &Member::name);
  if (at != object.members.end() && at->name == member.name) {
    *at = std::move(member);
  } else {
    object.members.insert(at, std::move(member));
  }
}

Member Absent(Member member) {
  member.value = kNothing;
  return member;
}

Member Present(Member member, RuleId value) {
  member.value = value;
  member.is_required = true;
  return member;
}

}  // namespace

// The pieces of arrays and objects multiply with each rival. Past a share for each branch, a narrow
// rule keeps the first, which have a tag if there is one, and a wide rule lets the rival be.
Shapes Resolver::Exclude(ShapeId shape, const Definition::Choice& choice,
                         const Definition::Choice::Branch& branch) {
  keyword_ = choice.keyword;
  const size_t share = std::max(kPiecesForChoice / choice.branches.size(), kFewestPieces);
  const bool is_container = draft_.shapes[shape].kind >= Kind::kArray;
  Shapes pieces = {shape};
  for (size_t i = 0; i < choice.rivals.size(); ++i) {
    if (i == branch.spared) continue;
    for (const ShapeId rival : draft_.rules[choice.rivals[i]].shapes) {
      if (!draft_.Spend(1 + pieces.size())) return {};
      if (draft_.shapes[rival].kind != draft_.shapes[shape].kind) continue;
      if (rival < kKinds) return {};
      Shapes left;
      for (const ShapeId piece : pieces) {
        if (!is_container || left.size() <= share) Subtract(piece, rival, left);
      }
      if (is_container && left.size() > share) {
        NoteLoss();
        if (current_->is_wide) continue;
        left.resize(share);
      }
      pieces = std::move(left);
    }
  }
  return pieces;
}

void Resolver::NoteLoss() {
  if (!draft_.loss.ok()) return;
  draft_.loss = draft_.At(current_->place,
                          errors::Unsupported("this use of \"", keyword_, "\" is not supported"));
}

void Resolver::Subtract(ShapeId a, ShapeId b, Shapes& left) {
  const Shape& one = draft_.shapes[a];
  const Shape& other = draft_.shapes[b];
  // The shallowest first, since a tag is usually at the top.
  if (AreDisjoint(one, other, 1) ||
      (one.kind >= Kind::kArray && AreDisjoint(one, other, kTagDepth))) {
    return left.push_back(a);
  }
  Remainder rest = Subtract(one, other);
  if (!rest.is_exact) NoteLoss();
  if (!rest.is_exact && current_->is_wide) return left.push_back(a);
  for (Shape& piece : rest.pieces) left.push_back(Add(std::move(piece)));
}

Resolver::Remainder Resolver::Subtract(const Shape& a, const Shape& b) {
  Remainder rest;
  if (!draft_.Spend(SizeOf(a) + SizeOf(b))) return rest;
  if (!a.words) SubtractCounts(a, b, rest.pieces);
  if (a.kind == Kind::kNumber) SubtractNumbers(a, b, rest);
  if (a.kind == Kind::kString) SubtractStrings(a, b, rest);
  if (a.kind == Kind::kArray) SubtractArrays(a, b, rest);
  if (a.kind == Kind::kObject) SubtractObjects(a, b, rest);
  return rest;
}

void Resolver::SubtractNumbers(const Shape& a, const Shape& b, Remainder& rest) {
  const auto keep = [&](const NumberRange& range) {
    if (!a.numbers.Within(range).IsEmpty())
      rest.pieces.emplace_back(a).numbers = a.numbers.Within(range);
  };
  if (const auto above = Above(b.numbers)) keep(*above);
  if (const auto below = Above(b.numbers.Negated())) keep(below->Negated());

  // Between its ends, `b` may still leave some numbers out.
  const bool is_one_integer =
      b.numbers.is_of_integers() && b.numbers.least_integer == b.numbers.most_integer;
  const bool lacks_fractions =
      b.numbers.is_of_integers() && !is_one_integer && !a.numbers.is_of_integers();
  if (!lacks_fractions && b.multiples.allows_all()) return;
  const std::optional<Multiples> excluded =
      lacks_fractions ? Multiples::Of(1, 0)->Within(b.multiples) : b.multiples;
  const std::optional<Multiples> others = excluded ? a.multiples.Without(*excluded) : std::nullopt;
  rest.is_exact = false;
  if (others && a.numbers.HasAny(*others)) rest.pieces.emplace_back(a).multiples = *others;
}

Language Resolver::LanguageOf(const Shape& string) {
  if (!string.words) return string.language;
  std::vector<std::u32string_view> texts;
  for (const WordId word : *string.words) texts.push_back(draft_.words[word]);
  return draft_.languages().OfWords(texts);
}

void Resolver::SubtractStrings(const Shape& a, const Shape& b, Remainder& rest) {
  Shape piece = a;
  if (a.words) {
    std::erase_if(*piece.words, [&](WordId word) { return draft_.Holds(b, word); });
    if (piece.words->empty()) return;
  } else {
    piece.language = draft_.languages().Without(a.language, LanguageOf(b));
    if (IsEmpty(piece.language)) return;
  }
  rest.pieces.push_back(std::move(piece));
}

// Of the items past both prefixes, only the first is tried as the one that fails.
void Resolver::SubtractArrays(const Shape& a, const Shape& b, Remainder& rest) {
  const int64_t last = std::max(std::ssize(a.prefix), std::ssize(b.prefix));
  const int64_t most = std::min(a.most, b.most);
  rest.is_exact = !b.has_unique_items || a.has_unique_items || most <= 1;
  for (int64_t i = 0; i <= last && i < most; ++i) {
    const RuleId item = Without(a.Item(i), b.Item(i));
    if (item == kNothing || !draft_.Spend(SizeOf(a) + i)) continue;
    Shape& piece = rest.pieces.emplace_back(a);
    piece.least = std::max(a.least, i + 1);
    if (std::ssize(piece.prefix) <= i) piece.prefix.resize(i + 1, a.rest);
    piece.prefix[i] = item;
    if (i == last && most > last + 1 && !AreDisjoint(a.rest, b.rest, 1)) rest.is_exact = false;
  }
}

void Resolver::SubtractObjects(const Shape& a, const Shape& b, Remainder& rest) {
  // A key is not written merely to fail `b`.
  const auto may_write = [&](const Member& member) {
    return current_->is_wide || !a.lists_keys || member.is_asked_for || member.is_required;
  };
  const auto add = [&](std::initializer_list<Member> members) {
    if (!draft_.Spend(SizeOf(a))) return;
    Shape& piece = rest.pieces.emplace_back(a);
    for (const Member& member : members) Put(member, piece);
  };
  std::vector<WordId> names;
  for (const Member& member : a.members) names.push_back(member.name);
  for (const Member& member : b.members) {
    names.push_back(member.name);
    if (const Member own = draft_.MemberOf(a, member.name); member.is_required && !may_write(own)) {
      rest.pieces.clear();
      return add({Absent(own)});
    }
  }
  SortDistinct(names);
  for (const WordId name : names) {
    const Member own = draft_.MemberOf(a, name);
    const Member other = draft_.MemberOf(b, name);
    if (other.is_required && !own.is_required) add({Absent(own)});
    if (!may_write(own)) {
      rest.is_exact &= other.value == kAnything && other.needs.empty();
      continue;
    }
    const RuleId value = Without(own.value, other.value);
    if (value != kNothing) add({Present(own, value)});
    const bool is_tag = value != kNothing && value == own.value && other.value != kNothing;
    if (is_tag && !rest.pieces.empty()) std::swap(rest.pieces.front(), rest.pieces.back());
    for (const WordId need : other.needs) {
      const Member needed = draft_.MemberOf(a, need);
      if (need != name && !needed.is_required) add({Present(own, own.value), Absent(needed)});
    }
  }
  SubtractOtherKeys(a, b, rest);
}

// A shape cannot say that some key fails `b`, but it can say that there are keys, and all do.
void Resolver::SubtractOtherKeys(const Shape& a, const Shape& b, Remainder& rest) {
  Languages& languages = draft_.languages();
  std::vector<OtherKeys> failing;
  for (const OtherKeys& these : a.others) {
    Language forbidden = these.names;
    for (const OtherKeys& those : b.others) {
      if (!draft_.Spend(16)) return;
      forbidden = languages.Without(forbidden, those.names);
      const Language common = languages.Both(these.names, those.names);
      if (!IsEmpty(common))
        failing.push_back({common, Without(these.value, those.value), these.is_asked_for});
    }
    if (!IsEmpty(forbidden)) failing.push_back({forbidden, these.value, these.is_asked_for});
  }
  std::erase_if(failing, [](const OtherKeys& keys) { return keys.value == kNothing; });
  rest.is_exact &= failing.empty();
  std::erase_if(failing, [&](const OtherKeys& keys) { return a.lists_keys && !keys.is_asked_for; });
  if (failing.empty() || current_->is_wide) return;

  Shape piece = a;
  for (const Member& member : b.members) Put(draft_.MemberOf(a, member.name), piece);
  piece.others = std::move(failing);
  // The required members stay as they are, so one more key must come.
  int64_t required = 0;
  for (Member& member : piece.members) {
    required += member.is_required ? 1 : 0;
    if (!member.is_required)
      member.value = Without(member.value, draft_.MemberOf(b, member.name).value);
  }
  piece.least = std::max(a.least, required + 1);
  if (piece.least <= piece.most) rest.pieces.push_back(std::move(piece));
}

// The schema that a rule stands for, past any that only refer to another.
const void* Resolver::SourceOf(RuleId rule) const {
  for (int i = 0; i < kMaxIndirections; ++i) {
    const Definition& definition = draft_.definitions[rule];
    const bool only_refers = definition.all.size() == 1 && definition.before.empty() &&
                             definition.choices.empty() && !definition.key_rule &&
                             !definition.or_null && definition.shapes == EveryKind();
    if (!only_refers) break;
    rule = definition.all[0];
  }
  return draft_.definitions[rule].source;
}

RuleId Resolver::Without(RuleId a, RuleId b) {
  if (a == kNothing || b == kAnything) return kNothing;
  if (AreDisjoint(a, b, 1)) return a;
  const auto [entry, is_new] = differences_.try_emplace({a, b}, kNothing);
  if (is_new) {
    const void* const source = SourceOf(b);
    for (const RuleId factor : FactorsOf(a)) {
      if (source != nullptr && SourceOf(factor) == source) return kNothing;
    }
    entry->second = AddRule({.place = current_->place,
                             .is_wide = current_->is_wide,
                             .choices = {{keyword_, {{.all = {a}}}, {b}}}});
    differences_[{entry->second, b}] = entry->second;
  }
  return IsKnownEmpty(entry->second) ? kNothing : entry->second;
}

}  // namespace glyd::schema
