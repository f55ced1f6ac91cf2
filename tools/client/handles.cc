#include "tools/client/handles.h"

namespace glyd::cli {

void Check(glyd_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<glyd_error, Freer<glyd_error_free>> owned(error);
  throw Failure(glyd_error_code(error), glyd_error_message(error));
}

int64_t IntFact(const Facts& facts, const char* key) {
  int64_t value = 0;
  Check(glyd_facts_int(facts.get(), key, &value));
  return value;
}

double FloatFact(const Facts& facts, const char* key) {
  double value = 0;
  Check(glyd_facts_float(facts.get(), key, &value));
  return value;
}

std::string TextFact(const Facts& facts, const char* key) {
  const char* value = nullptr;
  Check(glyd_facts_text(facts.get(), key, &value));
  return value;
}

std::vector<Facts> ListDevices() {
  size_t count = 0;
  Check(glyd_device_count(&count));
  std::vector<Facts> devices;
  while (devices.size() < count) devices.push_back(Make<Facts>(glyd_device_facts, devices.size()));
  return devices;
}

Options MakeOptions(const Settings& settings) {
  auto options = Make<Options>(glyd_options_new);
  for (const auto& [key, setting] : settings) {
    if (const auto* whole = std::get_if<int64_t>(&setting)) {
      Check(glyd_options_set_int(options.get(), key.c_str(), *whole));
    } else if (const auto* real = std::get_if<double>(&setting)) {
      Check(glyd_options_set_float(options.get(), key.c_str(), *real));
    } else if (const auto* text = std::get_if<std::string>(&setting)) {
      Check(glyd_options_set_text(options.get(), key.c_str(), text->c_str()));
    } else {
      for (const std::string& entry : std::get<std::vector<std::string>>(setting)) {
        Check(glyd_options_add_text(options.get(), key.c_str(), entry.data(), entry.size()));
      }
    }
  }
  return options;
}

Settings With(const Settings& base, Settings changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

}  // namespace glyd::cli
