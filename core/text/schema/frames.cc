// What opening and ending a value does to the shapes that are still possible, in any notation.
#include <algorithm>
#include <utility>

#include "core/text/schema/limits.h"
#include "core/text/schema/notations.h"
#include "core/text/schema/value_reader.h"

namespace glyd::schema {
namespace {

// For a Meter.
constexpr int kFrameSteps = 64;
constexpr int kShapeSteps = 4;    // testing a shape, a member or a word
constexpr int kNumberSteps = 64;  // testing a number against a shape

template <class Test>
Shapes Select(const Frame& frame, Test test) {
  Shapes selected;
  for (const ShapeId id : frame.shapes) {
    if (test(frame.shape(id))) selected.push_back(id);
  }
  return selected;
}

bool Overlap(const Shapes& a, const Shapes& b) {
  if (a.size() > b.size()) return Overlap(b, a);
  return std::ranges::any_of(a, [&](ShapeId id) { return Contains(b, id); });
}

bool Fits(const Frame& container, RuleId rule) {
  return container.schema->rules[rule].height <= kMaxDepth - container.depth;
}

// For the container's shape at `index`.
RuleId CurrentRule(const Frame& container, size_t index) {
  if (container.kind == Kind::kObject) return container.values[index];
  return container.shape(container.shapes[index]).Item(container.slot);
}

bool IsWritten(const Frame& container, int64_t key) {
  return container.written && Contains(container.written->all, key);
}

std::shared_ptr<WrittenKeys> CopyOfWritten(const Frame& container, Meter& meter) {
  if (const auto& written = container.written) {
    meter.Spend(written->all.size() + kFrameSteps * written->texts.size());
  }
  return std::make_shared<WrittenKeys>(container.written ? *container.written : WrittenKeys());
}

void Insert(int64_t key, std::vector<int64_t>& sorted) {
  sorted.insert(std::ranges::lower_bound(sorted, key), key);
}

// With the current one.
std::shared_ptr<const WrittenKeys> KeysOf(const Frame& object, Meter& meter) {
  const std::shared_ptr<WrittenKeys> keys = CopyOfWritten(object, meter);
  if (object.has_key) Insert(keys->last.emplace(object.slot), keys->all);
  if (object.key_text) keys->texts.emplace_back(object.slot, *object.key_text);
  return keys;
}

// Null where the text is a JSON string.
const char* EndMark(const Frame& container, bool is_key) {
  const Notation notation = container.schema->notation;
  if (notation == Notation::kGemma) return is_key ? ":" : kGemmaQuote;
  if (notation == Notation::kXml && container.depth == 1) return is_key ? kXmlKeyEnd : kXmlValueEnd;
  return nullptr;
}

void AllowOtherKeys(const Shape& object, const Language& names, Frame& key, Meter& meter) {
  Texts& texts = key.texts;
  if (!names) {
    texts.free_length = kNoBound;
    return;
  }
  Track track = {names.get()};
  if (names->is_scarce()) {
    const CompiledSchema& schema = *key.schema;
    meter.Spend(kFrameSteps * (key.written->texts.size() + object.members.size()));
    for (const auto& [id, text] : key.written->texts) track.taken.push_back(text);
    for (const Member& member : object.members) {
      track.taken.push_back(schema.dictionary[schema.place_in_dictionary[member.name]].text);
    }
    std::erase_if(track.taken, [&](const std::u32string& text) { return !names->Accepts(text); });
    SortDistinct(track.taken);
  }
  const auto is_same = [&](const Track& other) {
    return other.automaton == track.automaton && other.taken == track.taken;
  };
  meter.Spend(texts.tracks.size());
  if (std::ranges::none_of(texts.tracks, is_same)) texts.tracks.push_back(std::move(track));
}

}  // namespace

Frame& ValueReader::NewFrame(const Frame& parent, Kind kind) {
  meter_.Spend(kFrameSteps);
  Frame& frame = *frames_.emplace_back(std::make_shared<Frame>());
  frame.schema = parent.schema;
  frame.parent = parent.shared_from_this();
  frame.kind = kind;
  frame.depth = parent.depth + (kind >= Kind::kArray ? 1 : 0);
  return frame;
}

Frame* ValueReader::Open(const Frame& container, Kind kind) {
  std::vector<RuleId> rules;
  for (size_t i = 0; i < container.shapes.size(); ++i) rules.push_back(CurrentRule(container, i));
  SortDistinct(rules);
  Shapes shapes;
  meter_.Spend(kShapeSteps * container.shapes.size());
  for (const RuleId rule : rules) {
    meter_.Spend(kShapeSteps * container.schema->rules[rule].shapes.size());
    for (const ShapeId id : container.schema->rules[rule].shapes) {
      const Shape& shape = container.shape(id);
      if (shape.kind != kind || shape.height > kMaxDepth - container.depth) continue;
      if (!shape.is_once || !IsWritten(container, id)) shapes.push_back(id);
    }
  }
  if (shapes.empty()) return nullptr;
  SortDistinct(shapes);
  Frame& frame = NewFrame(container, kind);
  frame.shapes = std::move(shapes);
  return &frame;
}

Frame& ValueReader::Copy(const Frame& old, Shapes shapes) {
  meter_.Spend(kFrameSteps + kShapeSteps * old.shapes.size());
  Frame& frame = *frames_.emplace_back(std::make_shared<Frame>(old));
  frame.shapes = std::move(shapes);
  return frame;
}

const Frame* ValueReader::OpenString(const Frame& container) {
  Frame* const string = Open(container, Kind::kString);
  if (string == nullptr) return nullptr;
  Texts& texts = string->texts;
  texts.end_mark = EndMark(container, /*is_key=*/false);
  for (const ShapeId id : string->shapes) {
    const Shape& shape = string->shape(id);
    if (shape.words) {
      meter_.Spend(shape.words->size());
      for (const WordId word : *shape.words) texts.AllowWord(*string->schema, word);
    } else if (shape.language) {
      texts.tracks.push_back({shape.language.get(), &shape});
    } else {
      texts.free_length = std::max(texts.free_length, shape.most);
    }
  }
  return string;
}

const Frame* ValueReader::OpenKey(const Frame& object) {
  Frame& key = NewFrame(object, Kind::kString);
  key.written = KeysOf(object, meter_);
  key.texts.is_key = true;
  key.texts.end_mark = EndMark(object, /*is_key=*/true);
  for (const ShapeId id : object.shapes) {
    const Shape& shape = object.shape(id);
    if (!meter_.Spend(kFrameSteps + kShapeSteps * TestsToForesee(shape, *key.written)))
      return nullptr;
    Prospects prospects =
        Foresee(shape, *key.written, [&](RuleId rule) { return Fits(object, rule); });
    if (!prospects.may_grow()) continue;
    for (const WordId name : prospects.members) key.texts.AllowWord(*key.schema, name);
    for (const OtherKeys* others : prospects.others) {
      AllowOtherKeys(shape, others->names, key, meter_);
      if (meter_.left() < 0) return nullptr;
    }
    key.texts.is_recorded |= HasScarceKeys(shape);
    key.shapes.push_back(id);
    key.prospects.push_back(std::move(prospects));
  }
  return key.shapes.empty() ? nullptr : &key;
}

const Frame* ValueReader::EndKey(const Frame& key, const Text& text) {
  const std::optional<WordId> word = text.Word(*key.schema);
  const int64_t id = word ? *word : ~static_cast<int64_t>(text.hash() >> 1);
  if (IsWritten(key, id)) return nullptr;
  Shapes shapes;
  std::vector<RuleId> values;
  for (size_t i = 0; i < key.shapes.size(); ++i) {
    meter_.Spend(kShapeSteps + key.prospects[i].others.size() * (1 + key.texts.tracks.size() / 4));
    RuleId value = kNothing;
    if (const Member* member = key.shape(key.shapes[i]).Find(id)) {
      if (Contains(key.prospects[i].members, member->name)) value = member->value;
    } else {
      for (const OtherKeys* others : key.prospects[i].others) {
        if (!others->names || text.IsAcceptedBy(key.texts, others->names.get()))
          value = others->value;
      }
    }
    if (value == kNothing) continue;
    shapes.push_back(key.shapes[i]);
    values.push_back(value);
  }
  if (shapes.empty()) return nullptr;
  Frame& object = NewFrame(*key.parent->parent, Kind::kObject);
  object.shapes = std::move(shapes);
  object.slot = id;
  object.written = key.written;
  object.has_key = true;
  if (key.texts.is_recorded) object.key_text = text.recorded();
  object.values = std::move(values);
  return &object;
}

const Frame* ValueReader::NextItem(const Frame& array) {
  Shapes shapes =
      Select(array, [&](const Shape& shape) { return Fits(array, shape.Item(array.slot + 1)); });
  if (shapes.empty()) return nullptr;
  Frame& next = Copy(array, std::move(shapes));
  ++next.slot;
  return &next;
}

const Frame* ValueReader::EndString(const Frame& string, const Text& text) {
  const std::optional<WordId> word = text.Word(*string.schema);
  meter_.Spend(string.shapes.size() * (kShapeSteps + string.texts.tracks.size() / 4));
  const auto holds = [&](const Shape& shape) {
    if (shape.words) return word && Contains(*shape.words, *word);
    return text.length() >= shape.least && text.length() <= shape.most &&
           (!shape.language || text.IsAcceptedBy(string.texts, shape.language.get()));
  };
  return EndValue(*string.parent, Select(string, holds));
}

const Frame* ValueReader::ExtendNumber(const Frame& number, uint8_t byte) {
  NumberText text = number.number;
  if (!text.Append(static_cast<char>(byte))) return nullptr;
  meter_.Spend(kNumberSteps * number.shapes.size());
  Shapes shapes = Select(
      number, [&](const Shape& shape) { return text.CanReach(shape.numbers, shape.multiples); });
  if (shapes.empty()) return nullptr;
  Frame& longer = Copy(number, std::move(shapes));
  longer.number = std::move(text);
  return &longer;
}

const Frame* ValueReader::EndNumber(const Frame& number) {
  meter_.Spend(kNumberSteps * number.shapes.size());
  const auto holds = [&](const Shape& shape) {
    return number.number.Matches(shape.numbers, shape.multiples);
  };
  return EndValue(*number.parent, Select(number, holds));
}

const Frame* ValueReader::Close(const Frame& frame) {
  for (const ShapeId id : frame.shapes) {
    meter_.Spend(kShapeSteps * (1 + frame.shape(id).members.size()));
  }
  if (frame.kind == Kind::kArray) {
    return EndValue(*frame.parent, Select(frame, [&](const Shape& shape) {
      return shape.least <= frame.slot + 1;
    }));
  }
  const std::shared_ptr<const WrittenKeys> keys = KeysOf(frame, meter_);
  return EndValue(*frame.parent,
                  Select(frame, [&](const Shape& shape) { return MayClose(shape, *keys); }));
}

const Frame* ValueReader::CloseEmptyArray(const Frame& array) {
  return EndValue(*array.parent,
                  Select(array, [](const Shape& shape) { return shape.least == 0; }));
}

const Frame* ValueReader::EndValue(const Frame& container, const Shapes& matched) {
  if (matched.empty()) return nullptr;
  const auto is_once = [&](ShapeId id) { return container.shape(id).is_once; };
  const bool crosses_off = std::ranges::any_of(matched, is_once);
  if (container.shapes.size() == 1 && !crosses_off) return &container;
  Shapes shapes;
  std::vector<RuleId> values;
  for (size_t i = 0; i < container.shapes.size(); ++i) {
    const RuleId rule = CurrentRule(container, i);
    const Shapes& wanted = container.schema->rules[rule].shapes;
    meter_.Spend(kShapeSteps * std::min(wanted.size(), matched.size()));
    if (!Overlap(wanted, matched)) continue;
    shapes.push_back(container.shapes[i]);
    values.push_back(rule);
  }
  if (shapes.size() == container.shapes.size() && !crosses_off) return &container;
  Frame& frame = Copy(container, std::move(shapes));
  frame.values = std::move(values);
  if (!crosses_off) return &frame;
  const std::shared_ptr<WrittenKeys> written = CopyOfWritten(container, meter_);
  for (const ShapeId id : matched) {
    if (is_once(id)) Insert(id, written->all);
  }
  frame.written = written;
  return &frame;
}

}  // namespace glyd::schema
