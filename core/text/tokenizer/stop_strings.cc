#include "core/text/tokenizer/stop_strings.h"

#include <algorithm>

namespace glyd {

size_t StopStrings::Stop::Advance(size_t length, char next) const {
  while (length > 0 && text[length] != next) length = border[length];
  return text[length] == next ? length + 1 : 0;
}

StopStrings::StopStrings(const std::vector<std::string>& stops) {
  for (const std::string& text : stops) {
    if (text.empty()) continue;
    Stop& stop = stops_.emplace_back(Stop{text, {0, 0}});
    for (size_t n = 1; n < text.size(); ++n) {
      stop.border.push_back(stop.Advance(stop.border[n], text[n]));
    }
  }
}

std::string_view StopStrings::Held() const {
  std::string_view held;
  for (const Stop& stop : stops_) {
    if (stop.matched > held.size()) held = {stop.text.data(), stop.matched};
  }
  return held;
}

std::string StopStrings::Push(std::string_view text, bool hidden) {
  if (stopped_) return {};
  const std::string_view held = Held();
  size_t used = 0;
  size_t completed = 0;
  for (; used < text.size() && completed == 0; ++used) {
    for (Stop& stop : stops_) {
      stop.matched = stop.Advance(stop.matched, text[used]);
      if (stop.matched == stop.text.size()) completed = std::max(completed, stop.matched);
    }
  }
  stopped_ = completed > 0;
  const size_t safe = held.size() + used - (stopped_ ? completed : Held().size());
  std::string delivered(held.substr(0, safe));
  delivered.append(text.substr(0, safe - delivered.size()));
  hidden_.insert(hidden_.end(), used, hidden);
  return Release(delivered);
}

std::string StopStrings::Release(std::string_view text) {
  std::string shown;
  for (const char byte : text) {
    if (!hidden_.front()) shown += byte;
    hidden_.pop_front();
  }
  return shown;
}

bool StopStrings::AnyContains(std::string_view text) const {
  const auto contains = [&](const Stop& stop) { return stop.text.find(text) != text.npos; };
  return !text.empty() && std::any_of(stops_.begin(), stops_.end(), contains);
}

std::string StopStrings::Flush() {
  std::string held = Release(stopped_ ? "" : Held());
  for (Stop& stop : stops_) stop.matched = 0;
  return held;
}

}  // namespace glyd
