// The values that two shapes have in common.
#include <algorithm>
#include <iterator>

#include "core/text/schema/resolver.h"

namespace glyd::schema {
namespace {

// Then it holds no number, such as 1e50, that is whole and yet beyond a range of integers.
bool IsModest(const NumberRange& range) {
  return range.is_of_integers() || (range.least > -1e15 && range.most < 1e15);
}

}  // namespace

std::vector<RuleId> Resolver::FactorsOf(RuleId rule) const {
  const auto found = factors_.find(rule);
  return found == factors_.end() ? std::vector<RuleId>{rule} : *found->second;
}

// There is one for each set of factors, so that intersecting recursive schemas comes to an end.
RuleId Resolver::Both(RuleId a, RuleId b) {
  if (a == kNothing || b == kNothing) return kNothing;
  if (a == b || a == kAnything || b == kAnything) return std::max(a, b);
  std::vector<RuleId> factors = FactorsOf(a);
  const std::vector<RuleId> more = FactorsOf(b);
  factors.insert(factors.end(), more.begin(), more.end());
  SortDistinct(factors);
  if (!draft_.Spend(4 * factors.size())) return kNothing;
  const auto [entry, is_new] = products_.try_emplace(std::move(factors));
  if (!is_new) return entry->second;

  // In the order that they came, which is that of their properties.
  Definition product = {.place = draft_.definitions[a].place,
                        .is_wide = draft_.definitions[a].is_wide};
  for (const RuleId rule : {a, b}) {
    const std::vector<RuleId> alone = {rule};
    const std::vector<RuleId> known = product.all;
    for (const RuleId factor : factors_.contains(rule) ? draft_.definitions[rule].all : alone) {
      draft_.Spend(known.size() / 16);
      if (std::ranges::find(known, factor) == known.end()) product.all.push_back(factor);
    }
  }
  entry->second = AddRule(std::move(product));
  factors_[entry->second] = &entry->first;
  return entry->second;
}

Shapes Resolver::Intersect(const Shapes& these, const Shapes& those) {
  Shapes both;
  for (const ShapeId a : these) {
    if (!draft_.Spend(those.size())) break;
    for (const ShapeId b : those) {
      const Shape& one = draft_.shapes[a];
      const Shape& other = draft_.shapes[b];
      if (one.kind != other.kind) continue;
      if (a == b || a < kKinds || b < kKinds) {
        both.push_back(std::max(a, b));
      } else if (draft_.Spend(SizeOf(one) + SizeOf(other))) {
        if (std::optional<Shape> shape = Intersect(one, other))
          both.push_back(Add(*std::move(shape)));
      }
    }
  }
  return both;
}

std::optional<Shape> Resolver::Intersect(const Shape& a, const Shape& b) {
  if (a.words || b.words) {
    std::vector<WordId> words = CommonWords(a, b);
    if (words.empty()) return std::nullopt;
    return Shape{.kind = a.kind, .words = std::move(words)};
  }
  const NumberRange numbers = a.numbers.Within(b.numbers);
  if (numbers.IsEmpty() || std::max(a.least, b.least) > std::min(a.most, b.most))
    return std::nullopt;
  const std::optional<Multiples> multiples = a.multiples.Within(b.multiples);
  has_too_fine_multiples_ |= !multiples;
  Shape both = {.kind = a.kind,
                .least = std::max(a.least, b.least),
                .most = std::min(a.most, b.most),
                .numbers = numbers,
                .multiples = multiples.value_or(Multiples()),
                .language = draft_.languages().Both(a.language, b.language),
                .rest = Both(a.rest, b.rest),
                .has_unique_items = a.has_unique_items || b.has_unique_items};
  for (int64_t i = 0; i < std::max(std::ssize(a.prefix), std::ssize(b.prefix)); ++i) {
    both.prefix.push_back(Both(a.Item(i), b.Item(i)));
  }
  if (IsEmpty(both.language) || !IntersectObjects(a, b, both)) return std::nullopt;
  return both;
}

// What `a` lists comes first. False if a required member can have no value.
bool Resolver::IntersectObjects(const Shape& a, const Shape& b, Shape& both) {
  std::vector<WordId> names;
  for (const Member& member : a.members) names.push_back(member.name);
  for (const Member& member : b.members) names.push_back(member.name);
  SortDistinct(names);
  std::vector<std::pair<int64_t, size_t>> listed;
  for (const WordId name : names) {
    Member member = draft_.MemberOf(a, name);
    const Member other = draft_.MemberOf(b, name);
    const RuleId value = Both(member.value, other.value);
    const bool is_new = value != member.value && value != other.value;
    member.value = value;
    member.is_required |= other.is_required;
    member.is_asked_for |= other.is_asked_for;
    if (member.is_required && (value == kNothing || (is_new && IsKnownEmpty(value)))) return false;
    member.needs.insert(member.needs.end(), other.needs.begin(), other.needs.end());
    SortDistinct(member.needs);
    if (member.is_listed() || other.is_listed()) {
      listed.emplace_back(int64_t{member.rank} + (member.is_listed() ? 0 : other.rank),
                          both.members.size());
    }
    both.members.push_back(std::move(member));
  }
  std::ranges::sort(listed);
  for (int32_t rank = 0; rank < std::ssize(listed); ++rank)
    both.members[listed[rank].second].rank = rank;

  both.lists_keys = a.lists_keys || b.lists_keys;
  for (const OtherKeys& these : a.others) {
    for (const OtherKeys& those : b.others) {
      if (!draft_.Spend(16)) return false;
      const Language common = draft_.languages().Both(these.names, those.names);
      if (IsEmpty(common)) continue;
      both.others.push_back(
          {common, Both(these.value, those.value), these.is_asked_for || those.is_asked_for});
    }
  }
  return true;
}

// At least one of the shapes lists strings.
std::vector<WordId> Resolver::CommonWords(const Shape& a, const Shape& b) {
  if (!a.words || (b.words && b.words->size() < a.words->size())) return CommonWords(b, a);
  std::vector<WordId> common;
  draft_.Spend(a.words->size());
  std::ranges::copy_if(*a.words, std::back_inserter(common),
                       [&](WordId word) { return draft_.Holds(b, word); });
  return common;
}

bool Resolver::AreDisjoint(RuleId a, RuleId b, int depth) {
  if (a == kNothing || b == kNothing) return true;
  if (a == kAnything || b == kAnything) return false;
  const Shapes* these = Peek(a);
  const Shapes* those = Peek(b);
  if (these == nullptr || those == nullptr || !draft_.Spend(these->size() * those->size()))
    return false;
  for (const ShapeId one : *these) {
    for (const ShapeId other : *those) {
      if (!AreDisjoint(draft_.shapes[one], draft_.shapes[other], depth)) return false;
    }
  }
  return true;
}

bool Resolver::AreDisjoint(const Shape& a, const Shape& b, int depth) {
  if (a.kind != b.kind) return true;
  if (a.kind == Kind::kNumber) return IsModest(a.numbers) && a.numbers.Within(b.numbers).IsEmpty();
  if (a.words || b.words) return CommonWords(a, b).empty();
  if (std::max(a.least, b.least) > std::min(a.most, b.most)) return true;
  if (a.kind == Kind::kString) return IsEmpty(draft_.languages().Both(a.language, b.language));
  if (depth == 0) return false;
  for (const Shape* shape : {&a, &b}) {
    for (const Member& member : shape->members) {
      if (!draft_.Spend(1)) return false;
      if (member.is_required && AreDisjoint(draft_.MemberOf(a, member.name).value,
                                            draft_.MemberOf(b, member.name).value, depth - 1)) {
        return true;
      }
    }
  }
  const int64_t prefix = std::max(std::ssize(a.prefix), std::ssize(b.prefix));
  for (int64_t i = 0;
       a.kind == Kind::kArray && i < std::max(a.least, b.least) && i <= prefix && draft_.Spend(1);
       ++i) {
    if (AreDisjoint(a.Item(i), b.Item(i), depth - 1)) return true;
  }
  return false;
}

}  // namespace glyd::schema
