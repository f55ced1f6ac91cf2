#include "core/text/jinja/loop.h"

namespace glyd::jinja {

const Items& Loop::Accepted(size_t count) {
  if (!filtered_) return items_.items();
  while (hooks_ && accepted_.size() < count && tested_ < items_.length()) {
    const Value& item = items_.items()[tested_++];
    if (hooks_->accepts(item)) accepted_.push_back(item);
  }
  return accepted_;
}

Value Loop::Advance() {
  const Items& items = Accepted(index_ + 1);
  return index_ < items.size() ? items[index_++] : Value();
}

void Loop::Finish() {
  hooks_ = nullptr;
  last_changed_ = {};
}

Value Loop::Call(const Arguments& arguments) {
  if (!hooks_ || !hooks_->recurse) Reject("only a recursive loop can be called");
  if (arguments.positional.size() != 1) Reject("loop() takes one argument");
  return hooks_->recurse(arguments[0]);
}

Value Loop::Cycle(const Arguments& arguments) const {
  if (arguments.positional.empty()) Reject("cycle() needs an item");
  return arguments[(index_ - 1) % arguments.positional.size()];
}

Value Loop::Changed(const Arguments& arguments) {
  if (!hooks_) Reject("the loop is over");
  const Value now = Value::List(arguments.positional);
  return Value::Bool(!Equal(std::exchange(last_changed_, now), now));
}

Value Loop::Attribute(const Value& self, std::string_view name) {
  const auto index = static_cast<int64_t>(index_);
  const auto length = [&] { return static_cast<int64_t>(Accepted(kNowhere).size()); };
  const auto last = [&] { return Accepted(index_ + 1).size() == index_; };
  if (name == "index") return Value::Int(index);
  if (name == "index0") return Value::Int(index - 1);
  if (name == "first") return Value::Bool(index == 1);
  if (name == "last") return Value::Bool(last());
  if (name == "length") return Value::Int(length());
  if (name == "revindex") return Value::Int(length() - index + 1);
  if (name == "revindex0") return Value::Int(length() - index);
  if (name == "depth") return Value::Int(depth_ + 1);
  if (name == "depth0") return Value::Int(depth_);
  if (name == "previtem") {
    return index == 1 ? Value::Undefined("there is no previous item") : Accepted(0)[index_ - 2];
  }
  if (name == "nextitem") {
    return last() ? Value::Undefined("there is no next item") : Accepted(0)[index_];
  }
  if (name == "cycle") {
    return Value::Function([self, this](const Arguments& items) { return Cycle(items); }, self);
  }
  if (name == "changed") {
    return Value::Function([self, this](const Arguments& items) { return Changed(items); }, self);
  }
  return {};
}

}  // namespace glyd::jinja
