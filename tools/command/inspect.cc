// `glyd inspect`: whether a model will fit, from its config alone.

#include "absl/strings/str_format.h"
#include "core/base/show_size.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"

namespace glyd::cli {
namespace {

constexpr const char* kLayouts[] = {"bf16", "12bit", "smallest"};

Facts Estimate(const std::string& model, const Settings& settings) {
  return Make<Facts>(glyd_model_estimate, model.c_str(), MakeOptions(settings).get());
}

// A budget asks about a GPU of that size, even on a machine that has none.
Settings ChooseDevice(const Call& call) {
  const auto device = call.load.find("device");
  const bool automatic = device == call.load.end() || device->second == Setting("auto");
  if (!automatic || !call.load.contains("memory_budget")) return call.load;
  Settings on_gpu = With(call.load, {{"device", "cuda"}});
  try {
    Estimate(call.model, on_gpu);
    return on_gpu;
  } catch (const Failure& failure) {
    if (failure.code() != GLYD_ERROR_UNAVAILABLE) throw;
    Note(std::string("glyd: these are the CPU's figures: ") + failure.what());
    return call.load;
  }
}

// There is no figure where the system does not tell its free memory.
std::optional<int64_t> AvailableBytes(const Facts& plan) {
  int64_t bytes = 0;
  glyd_error* const error = glyd_facts_int(plan.get(), "available_bytes", &bytes);
  const bool known = error == nullptr;
  glyd_error_free(error);
  return known ? std::optional(bytes) : std::nullopt;
}

JsonObject PlanToJson(const Facts& plan) {
  JsonObject json;
  json.Bool("fits", IntFact(plan, "fits") != 0);
  for (const char* key : {"advice", "layout", "embedding"}) json.Text(key, TextFact(plan, key));
  json.Int("device_weight_bytes", IntFact(plan, "weight_bytes"));
  for (const char* key : {"working_bytes", "cache_bytes", "total_bytes", "host_bytes", "context"}) {
    json.Int(key, IntFact(plan, key));
  }
  return json;
}

void PrintJson(const std::string& model, const Settings& settings, const Facts& plan) {
  JsonObject weight_bytes;
  JsonObject layouts;
  for (const char* layout : kLayouts) {
    const Settings forced = With(settings, {{"layout", layout}});
    layouts.Object(layout, PlanToJson(Estimate(model, forced)));
    const Facts all_on_device = Estimate(model, With(forced, {{"embedding", "device"}}));
    weight_bytes.Int(layout, IntFact(all_on_device, "weight_bytes"));
  }
  JsonObject json = PlanToJson(plan);
  json.Text("device", TextFact(plan, "device")).Int("parameters", IntFact(plan, "parameters"));
  if (const auto available = AvailableBytes(plan)) json.Int("available_bytes", *available);
  Print(json.Object("weight_bytes", weight_bytes).Object("layouts", layouts).str() + "\n");
}

constexpr char kRow[] = "%-9s%-10s%8s%12s%12s%12s%12s%12s  %s\n";

std::string Row(const Facts& plan) {
  const auto size = [&](const char* key) { return ShowSize(IntFact(plan, key)); };
  return absl::StrFormat(kRow, TextFact(plan, "layout"), TextFact(plan, "embedding"),
                         std::to_string(IntFact(plan, "context")), size("weight_bytes"),
                         size("working_bytes"), size("cache_bytes"), size("total_bytes"),
                         size("host_bytes"),
                         !AvailableBytes(plan)   ? "?"
                         : IntFact(plan, "fits") ? "yes"
                                                 : "no");
}

std::string Verdict(const Facts& plan) {
  if (!IntFact(plan, "fits")) return "It does not fit: " + TextFact(plan, "advice") + ".";
  const std::string arrangement =
      absl::StrFormat("layout %s%s and a context of %d", TextFact(plan, "layout"),
                      TextFact(plan, "embedding") == "host" ? ", the embedding on the host" : "",
                      IntFact(plan, "context"));
  if (AvailableBytes(plan)) return "It fits, with " + arrangement + ".";
  return "It would load with " + arrangement + ". To see if it fits, give --memory-budget.";
}

}  // namespace

void Inspect(const Call& call) {
  const Settings settings = ChooseDevice(call);
  const Facts plan = Estimate(call.model, settings);
  if (call.json) return PrintJson(call.model, settings, plan);
  const std::optional<int64_t> available = AvailableBytes(plan);
  std::string text = absl::StrFormat(
      "%d parameters, on %s%s\n\n", IntFact(plan, "parameters"), TextFact(plan, "device"),
      available ? " with " + ShowSize(*available) + " available" : "");
  text += absl::StrFormat(kRow, "Layout", "Embedding", "Context", "Weights", "Working", "Cache",
                          "On device", "On host", "Fits");
  for (const char* layout : kLayouts) {
    text += Row(Estimate(call.model, With(settings, {{"layout", layout}})));
  }
  Print(text + "\n" + Verdict(plan) + "\n");
}

}  // namespace glyd::cli
