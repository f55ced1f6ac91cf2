// `glyd pack` and `glyd unpack`: from a model's files to packed ones, and back.
#include "absl/strings/str_format.h"
#include "core/base/show_size.h"
#include "tools/client/console.h"
#include "tools/client/json_text.h"
#include "tools/command/commands.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

// Ctrl-C cancels, so that the library removes what it has written.
Facts Convert(const char* activity, decltype(glyd_model_pack) convert, const Call& call) {
  const Options options = MakeOptions(call.load);
  const auto cancel = Make<Cancel>(glyd_cancel_new);
  Check(glyd_options_set_cancel(options.get(), cancel.get()));
  const CtrlC ctrl_c;
  ProgressBar bar(activity, options.get(), [&] {
    if (ctrl_c.pressed()) glyd_cancel_trigger(cancel.get());
  });
  return Make<Facts>(convert, call.model.c_str(), call.output.c_str(), options.get());
}

void PrintJson(const Call& call, const Facts& facts) {
  Print(ToJson(facts).Text("folder", call.output).str() + "\n");
}

}  // namespace

void Pack(const Call& call) {
  const Facts facts = Convert("Packing", glyd_model_pack, call);
  if (call.json) return PrintJson(call, facts);
  Print(absl::StrFormat("Packed %s of weights into %s in %s: %.2f bits a weight (entropy %.2f)\n",
                        ShowSize(IntFact(facts, "source_bytes")),
                        ShowSize(IntFact(facts, "packed_bytes")), call.output,
                        FloatFact(facts, "bits_per_weight"), FloatFact(facts, "entropy")));
}

void Unpack(const Call& call) {
  const Facts facts = Convert("Unpacking", glyd_model_unpack, call);
  if (call.json) return PrintJson(call, facts);
  Print(absl::StrFormat("Restored %s of weights in %s\n", ShowSize(IntFact(facts, "source_bytes")),
                        call.output));
}

}  // namespace glyd::cli
