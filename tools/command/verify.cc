// `glyd verify`: whether this device gives the same bits in every layout.
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"

namespace glyd::cli {

void Verify(const Call& call) {
  const Facts facts =
      MakeWithProgress<Facts>("Verifying", call.load, glyd_model_verify, call.model.c_str());
  const bool ok = IntFact(facts, "ok") != 0;
  const std::string report = TextFact(facts, "report");
  if (call.json) {
    Print(JsonObject().Bool("ok", ok).Text("report", report).str() + "\n");
  } else {
    Print(report.ends_with('\n') ? report : report + "\n");
  }
  if (!ok) throw std::runtime_error("the bits differ; the report says where");
}

}  // namespace glyd::cli
