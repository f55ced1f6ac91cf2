// `glyd doctor`: the driver, the devices, the kernels that each gets, and what is missing.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "tools/client/console.h"
#include "tools/client/json_text.h"
#include "tools/command/commands.h"

namespace glyd::cli {
namespace {

void PrintLine(const std::string& label, const std::string& text) {
  Print(absl::StrFormat("%-9s %s\n", label, text));
}

std::string DescribeDriver(int64_t version) {
  if (version == 0) return "none in use";
  return absl::StrFormat("supports CUDA %d.%d", version / 1000, version % 1000 / 10);
}

std::string DescribeCublasLt(const Facts& system) {
  const int64_t version = IntFact(system, "cublaslt_version");
  if (version == 0) return "not in use: " + TextFact(system, "cublaslt_advice");
  return absl::StrFormat("%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

std::string DescribeDevice(const Facts& device) {
  const std::string name = TextFact(device, "name");
  const int64_t processors = IntFact(device, "processors");
  if (TextFact(device, "device") == "cpu") {
    return absl::StrFormat("%s, %d processors", name, processors);
  }
  const int64_t capability = IntFact(device, "capability");
  return absl::StrFormat("%s, capability %d.%d, %d multiprocessors, %.1f GB%s", name,
                         capability / 10, capability % 10, processors,
                         IntFact(device, "total_bytes") / 1e9,
                         IntFact(device, "supported") ? "" : ", not supported");
}

}  // namespace

void Doctor(const Call& call) {
  const auto system = Make<Facts>(glyd_system_facts);
  const std::vector<Facts> devices = ListDevices();
  if (call.json) {
    std::vector<JsonObject> listed(devices.size());
    std::transform(devices.begin(), devices.end(), listed.begin(), ToJson);
    const JsonObject result =
        ToJson(system).Text("version", glyd_version()).Objects("devices", listed);
    return Print(result.str() + "\n");
  }
  PrintLine("Glyd", glyd_version());
  PrintLine("Driver", DescribeDriver(IntFact(system, "driver_version")));
  if (devices.size() > 1) PrintLine("cuBLASLt", DescribeCublasLt(system));
  for (const Facts& device : devices) {
    PrintLine(TextFact(device, "device"), DescribeDevice(device));
    PrintLine("", TextFact(device, "path"));
  }
  const std::string advice = TextFact(system, "advice");
  Print(advice.empty() ? "\nModels run on the GPU.\n"
                       : "\nModels run on the CPU: " + advice + "\n");
}

}  // namespace glyd::cli
