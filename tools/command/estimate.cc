#include "tools/command/estimate.h"

#include "tools/client/console.h"

namespace glyd::cli {

Facts Estimate(const std::string& model, const Settings& settings) {
  return Make<Facts>(glyd_model_estimate, model.c_str(), MakeOptions(settings).get());
}

Settings ChooseDevice(const std::string& model, const Settings& flags) {
  const auto device = flags.find("device");
  const bool automatic = device == flags.end() || device->second == Setting("auto");
  if (!automatic || !flags.contains("memory_budget")) return flags;
  Settings on_gpu = With(flags, {{"device", "cuda"}});
  try {
    Estimate(model, on_gpu);
    return on_gpu;
  } catch (const Failure& failure) {
    if (failure.code() != GLYD_ERROR_UNAVAILABLE) throw;
    Note(std::string("glyd: these are the CPU's figures: ") + failure.what());
    return flags;
  }
}

}  // namespace glyd::cli
