// `glyd inspect`: whether a model will fit, and how fast it would be, from its config alone.
#include "absl/strings/str_format.h"
#include "core/base/show_size.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"
#include "tools/command/estimate.h"

namespace glyd::cli {
namespace {

constexpr const char* kLayouts[] = {"bf16", "12bit", "smallest"};

template <class T>
std::optional<T> FactIfKnown(auto read, const Facts& plan, const char* key) {
  T value = 0;
  glyd_error* const error = read(plan.get(), key, &value);
  const bool known = error == nullptr;
  glyd_error_free(error);
  return known ? std::optional(value) : std::nullopt;
}

// There is no figure where the system does not tell its free memory.
std::optional<int64_t> AvailableBytes(const Facts& plan) {
  return FactIfKnown<int64_t>(glyd_facts_int, plan, "available_bytes");
}

// The sizes are worth having even where the model cannot be run.
std::optional<double> MeasureSpeed(const std::string& model, const Settings& settings) {
  try {
    const Facts plan = Estimate(model, With(settings, {{"measure_speed", 1}}));
    return FactIfKnown<double>(glyd_facts_float, plan, "tokens_per_second");
  } catch (const Failure& failure) {
    Note(std::string("glyd: the speed cannot be estimated: ") + failure.what());
    return std::nullopt;
  }
}

JsonObject PlanToJson(const Facts& plan) {
  JsonObject json;
  json.Bool("fits", IntFact(plan, "fits") != 0);
  for (const char* key : {"advice", "layout", "embedding"}) json.Text(key, TextFact(plan, key));
  json.Int("device_weight_bytes", IntFact(plan, "weight_bytes"));
  for (const char* key : {"offloaded_bytes", "host_expert_bytes", "expert_cache_bytes",
                          "working_bytes", "cache_bytes", "total_bytes", "host_bytes", "context"}) {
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
    const Facts whole = Estimate(model, With(forced, {{"embedding", "device"}, {"offload", 0}}));
    weight_bytes.Int(layout, IntFact(whole, "weight_bytes") + IntFact(whole, "host_expert_bytes") -
                                 IntFact(whole, "expert_cache_bytes"));
  }
  JsonObject json = PlanToJson(plan);
  json.Text("device", TextFact(plan, "device")).Int("parameters", IntFact(plan, "parameters"));
  if (const auto available = AvailableBytes(plan)) json.Int("available_bytes", *available);
  if (const auto speed = MeasureSpeed(model, settings))
    json.Float("estimated_tokens_per_second", *speed);
  Print(json.Object("weight_bytes", weight_bytes).Object("layouts", layouts).str() + "\n");
}

constexpr char kRow[] = "%-9s%-10s%8s%12s%12s%12s%12s%12s  %s\n";

bool CachesExperts(const Facts& plan) { return IntFact(plan, "expert_cache_bytes") > 0; }

const char* Fit(const Facts& plan) {
  if (!AvailableBytes(plan)) return "?";
  if (!IntFact(plan, "fits")) return "no";
  if (CachesExperts(plan)) return "yes, experts on the host";
  return IntFact(plan, "offloaded_bytes") > 0 ? "yes, offloaded" : "yes";
}

std::string Offloading(const Facts& plan) {
  std::string text;
  if (const int64_t experts = IntFact(plan, "host_expert_bytes")) {
    const int64_t cache = IntFact(plan, "expert_cache_bytes");
    text +=
        absl::StrFormat("\n%s of experts stay on the host, and the GPU caches %d%% of them (%s).",
                        ShowSize(experts), 100 * cache / experts, ShowSize(cache));
  }
  if (const int64_t matrices = IntFact(plan, "offloaded_bytes")) {
    text += "\n" + ShowSize(matrices) +
            " of matrices stay on the host, and cross the bus for every token.";
  }
  return text;
}

std::string Row(const Facts& plan) {
  const auto size = [&](const char* key) { return ShowSize(IntFact(plan, key)); };
  return absl::StrFormat(kRow, TextFact(plan, "layout"), TextFact(plan, "embedding"),
                         std::to_string(IntFact(plan, "context")), size("weight_bytes"),
                         size("working_bytes"), size("cache_bytes"), size("total_bytes"),
                         size("host_bytes"), Fit(plan));
}

std::string Verdict(const Facts& plan) {
  if (!IntFact(plan, "fits")) return "It does not fit: " + TextFact(plan, "advice") + ".";
  const std::string arrangement =
      absl::StrFormat("layout %s%s and a context of %d", TextFact(plan, "layout"),
                      TextFact(plan, "embedding") == "host" ? ", the embedding on the host" : "",
                      IntFact(plan, "context"));
  if (AvailableBytes(plan)) return "It fits, with " + arrangement + "." + Offloading(plan);
  return "It would load with " + arrangement + ". To see if it fits, give --memory-budget.";
}

}  // namespace

void Inspect(const Call& call) {
  const Settings settings = ChooseDevice(call.model, call.load);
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
  text += "\n" + Verdict(plan) + "\n";
  if (const auto speed = MeasureSpeed(call.model, settings)) {
    text +=
        absl::StrFormat("Estimated decode speed: about %.*f tokens/s%s, from a short test here.\n",
                        *speed < 10 ? 1 : 0, *speed, CachesExperts(plan) ? " or more" : "");
  }
  Print(text);
}

}  // namespace glyd::cli
