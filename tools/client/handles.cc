#include "tools/client/handles.h"

namespace glyd::cli {

std::vector<Facts> ListDevices() {
  size_t count = 0;
  Check(glyd_device_count(&count));
  std::vector<Facts> devices;
  while (devices.size() < count) devices.push_back(Make<Facts>(glyd_device_facts, devices.size()));
  return devices;
}

Settings With(const Settings& base, Settings changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

}  // namespace glyd::cli
