// A hash map as fast as abseil's, that survives a failed allocation.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace glyd {

// absl::flat_hash_map cannot even be destroyed after an exception in a copy, in `reserve`, in its
// own growth or in an element's constructor. So here it allocates only as it is constructed, and
// takes elements only by moving them.
template <class Key, class Value>
class FlatMap {
 public:
  static_assert(std::is_nothrow_move_constructible_v<Key> && std::is_scalar_v<Value>);

  FlatMap() = default;
  explicit FlatMap(size_t room) : map_(room / 3 * 4 + 8) {}
  FlatMap(FlatMap&&) noexcept = default;
  FlatMap& operator=(FlatMap&&) noexcept = default;

  // A new key's value is zero.
  Value& operator[](Key key) {
    // abseil itself would grow at seven eighths.
    if (map_.size() >= map_.bucket_count() / 4 * 3) Grow();
    return map_[std::move(key)];
  }

  // Null where there is none.
  template <class Like>
  const Value* Find(const Like& key) const {
    const auto found = map_.find(key);
    return found == map_.end() ? nullptr : &found->second;
  }

  size_t size() const { return map_.size(); }
  auto begin() const { return map_.begin(); }
  auto end() const { return map_.end(); }

 private:
  void Grow() {
    FlatMap larger(map_.bucket_count());
    for (const auto& [key, value] : map_) larger.map_[Key(key)] = value;
    map_.swap(larger.map_);
  }

  absl::flat_hash_map<Key, Value> map_;
};

}  // namespace glyd
