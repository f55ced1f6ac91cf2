#include "tools/command/estimate.h"

#include "tools/client/console.h"

namespace glyd::cli {
namespace {

bool NeedsCpu(const Facts& plan) {
  return IntFact(plan, "cpu_reason") == GLYD_CPU_UNSUPPORTED_MODEL;
}

}  // namespace

Facts Estimate(const std::string& model, const Settings& settings) {
  return Make<Facts>(glyd_model_estimate, model.c_str(), MakeOptions(settings).get());
}

void NoteWhyNoGpu(const Facts& plan) {
  if (NeedsCpu(plan)) Note("glyd: there are no GPU kernels for this model, so it runs on the CPU");
}

Settings ChooseDevice(const std::string& model, const Settings& flags) {
  const auto device = flags.find("device");
  const bool automatic = device == flags.end() || device->second == Setting("auto");
  if (!automatic || !flags.contains("memory_budget")) return flags;
  if (NeedsCpu(Estimate(model, flags))) return flags;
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
