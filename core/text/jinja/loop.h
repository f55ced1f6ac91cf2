// The `loop` variable of a for statement.
#pragma once

#include <functional>

#include "core/text/jinja/value.h"

namespace glyd::jinja {

class Loop final : public Object {
 public:
  // What a loop can ask of its statement, for as long as that runs. Either may be empty.
  struct Hooks {
    std::function<bool(const Value& item)> accepts;
    std::function<Value(const Value& items)> recurse;
  };

  Loop(Value items, int depth, const Hooks& hooks)
      : items_(std::move(items)), depth_(depth), hooks_(&hooks) {}

  // The next item, or absent at the end.
  Value Advance();
  // The statement is over, though a namespace may still hold this object.
  void Finish();

  std::string_view type_name() const override { return "loop"; }
  bool callable() const override { return true; }
  Value Call(const Arguments& arguments) override;
  Value Attribute(const Value& self, std::string_view name) override;

 private:
  // The accepted items, at least `count` if there are so many. The condition is tested no sooner
  // than it has to be, since it may read what the body sets.
  const Items& Accepted(size_t count);
  Value Cycle(const Arguments& arguments) const;
  Value Changed(const Arguments& arguments);

  Value items_;
  int depth_;
  const Hooks* hooks_;
  bool filtered_ = hooks_->accepts != nullptr;
  Items accepted_;
  size_t tested_ = 0;
  size_t index_ = 0;  // counted from 1
  Value last_changed_;
};

}  // namespace glyd::jinja
