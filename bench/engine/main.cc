// The flags of `glyd bench`.
#include "bench/engine/load_case.h"
#include "bench/engine/suite.h"
#include "graphs/executor.h"
#include "tools/client/option_flags.h"

namespace glyd::bench {
namespace {

constexpr char kCases[] = R"(Cases:
  step      A decode step of one sequence (the default)
  sampling  The same, and greedy beside it
  contexts  A step at each of --contexts
  batches   A step of each of --sequences
  prompts   The first token after each of --prompts
  turn      The first token of a turn after a cached history
  cancel    Cancelling a long prompt
  schema    A step under a JSON Schema beside a free one, and compiling a schema
  load      Loading from the page cache in a fresh process, with peak memory
  portable  The step and the prompts with the kernels of capability 8.0
  all       All of the above
  fit       The estimate of memory, beside the peak with the context full
  verify    The checks of `glyd verify`, which --synthetic weights can take too)";

template <class T>
CLI::Option* AddList(CLI::App& app, const char* flag, std::vector<T>& list, const char* help) {
  return app.add_option(flag, list, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->capture_default_str();
}

// CLI::Range lets NaN through.
CLI::Validator Between(double least, double most) {
  const auto judge = [=](const std::string& word) {
    double value = 0;
    if (absl::SimpleAtod(word, &value) && value >= least && value <= most) return std::string();
    return (std::ostringstream() << word << " is not from " << least << " to " << most).str();
  };
  return CLI::Validator(judge, "");
}

void AddSizes(CLI::App& app, Plan& plan) {
  const CLI::Validator tokens = Between(1, kMaxContext);
  app.option_defaults()->group("Sizes")->always_capture_default();
  app.add_option("--step-context", plan.step_context, "For step and batches")->check(tokens);
  AddList(app, "--contexts", plan.contexts, "Tokens before a step")->check(tokens);
  AddList(app, "--sequences", plan.sequences, "Sequences in a step")->check(Between(1, kMaxRows));
  AddList(app, "--prompts", plan.prompts, "Tokens in a prompt")->check(tokens);
  app.add_option("--history", plan.history, "Tokens before a turn")->check(tokens);
  app.add_option("--turn", plan.turn, "Tokens in a turn")->check(tokens);
  app.add_option("--cancelled-prompt", plan.cancelled_prompt, "Tokens in it")->check(tokens);
  app.add_option("--seconds", plan.seconds, "Time for each figure")->check(Between(0, 3600));
  app.option_defaults()->always_capture_default(false);
}

int Main(int argc, char** argv) {
  CLI::App app("Measures a model's speed through the C ABI, beside its baselines.", "glyd bench");
  app.footer(kCases);
  Plan plan = {.arguments = {argv, argv + argc}};
  std::string load_only;
  app.add_option("MODEL", plan.model, "A folder, owner/name, or with --synthetic a config.json")
      ->required();
  app.add_flag("--json", plan.json, "Print the records as JSON, and the report on stderr");
  AddList(app, "--cases", plan.cases, "What to measure")
      ->check(CLI::IsMember({"step", "sampling", "contexts", "batches", "prompts", "turn", "cancel",
                             "schema", "load", "portable", "all", "fit", "verify"})
                  .description(""));
  app.add_flag_callback(
      "--no-baselines", [&] { plan.baselines = false; }, "Leave out bf16 and no-graph");
  CLI::Option* synthetic = app.add_flag("--synthetic", plan.synthetic, "Generate the weights");
  AddList(app, "--untidy-layers", plan.weights.untidy_layers, "Layers whose MLPs need many patches")
      ->check(Between(0, kMaxLayers - 1))
      ->needs(synthetic);
  app.add_option("--untidy-rate", plan.weights.untidy_rate, "The share of their weights that do")
      ->check(Between(0, kMaxUntidyRate))
      ->capture_default_str()
      ->needs(synthetic);
  app.add_option("--scratch", plan.scratch, "Where load writes the synthetic checkpoint")
      ->type_name("FOLDER");
  app.add_option(kLoadOnlyFlag, load_only)->group("");
  app.add_option("--yardstick", plan.yardstick)->group("");
  AddSizes(app, plan);
  cli::AddLoadFlags(app, plan.load);
  if (const std::optional<int> status = cli::Parse(app, argc, argv)) return *status;

  if (load_only.empty()) return RunSuite(plan);
  LoadOnly(load_only, plan.load);
  return 0;
}

}  // namespace
}  // namespace glyd::bench

int main(int argc, char** argv) {
  return glyd::cli::RunProgram([&] { return glyd::bench::Main(argc, argv); });
}
