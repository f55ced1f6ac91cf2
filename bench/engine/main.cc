// The flags of `glyd bench`.
#include "absl/strings/str_format.h"
#include "bench/engine/cases.h"
#include "bench/engine/load_case.h"
#include "bench/engine/run.h"
#include "graphs/executor.h"
#include "tools/client/option_flags.h"

namespace glyd::bench {
namespace {

// In the help's order: "all" follows the cases that it stands for.
std::vector<Case> ListCases() {
  std::vector<Case> cases, others = {{"all", "All of the above"}};
  for (const Case& each : Cases()) (each.in_all ? cases : others).push_back(each);
  cases.insert(cases.end(), others.begin(), others.end());
  return cases;
}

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
  const CLI::Validator rows = Between(1, kMaxRows);
  app.option_defaults()->group("Sizes")->always_capture_default();
  app.add_option("--step-context", plan.step_context, "The context of the cases step and batches")
      ->check(tokens);
  AddList(app, "--contexts", plan.contexts, "Tokens before a step")->check(tokens);
  AddList(app, "--sequences", plan.sequences, "Sequences in a step")->check(rows);
  AddList(app, "--prompts", plan.prompts, "Tokens in a prompt")->check(tokens);
  app.add_option("--history", plan.history, "Tokens before a turn")->check(tokens);
  app.add_option("--turn", plan.turn, "Tokens in a turn")->check(tokens);
  app.add_option("--cancelled-prompt", plan.cancelled_prompt,
                 "Tokens in the prompt that is cancelled")
      ->check(tokens);
  app.add_option("--sharers", plan.sharers, "Prompts that share a history")->check(rows);
  app.add_option("--burst", plan.burst, "Prompts in a burst")->check(rows);
  app.add_option("--burst-prompt", plan.burst_prompt, "Tokens in each of those")->check(tokens);
  AddList(app, "--drafting", plan.drafting, "Sequences in the case drafts")->check(rows);
  app.add_option("--reply", plan.reply, "Tokens in each of their replies")
      ->check(Between(2, kMaxContext));
  app.add_option("--seconds", plan.seconds, "Time for each figure")->check(Between(0, 3600));
  app.option_defaults()->always_capture_default(false);
}

int Main(int argc, char** argv) {
  CLI::App app("Measures a model's speed through the C API, beside its baselines.", "glyd bench");
  std::string help = "Cases:";
  std::vector<std::string> names;
  for (const Case& each : ListCases()) {
    absl::StrAppendFormat(&help, "\n  %-9s %s", names.emplace_back(each.name), each.help);
  }
  app.footer(help);
  Plan plan = {.arguments = {argv, argv + argc}};
  std::vector<std::string> cases = {"step"};
  std::string load_only;
  app.add_option("MODEL", plan.model, "A folder, owner/name, or with --synthetic a config.json")
      ->required();
  app.add_flag("--json", plan.json, "Print the records as JSON, and the report on stderr");
  AddList(app, "--cases", cases, "What to measure")->check(CLI::IsMember(names).description(""));
  app.add_flag_callback(
      "--no-baselines", [&] { plan.baselines = false; }, "Leave out bf16 and no-graph");
  CLI::Option* synthetic = app.add_flag("--synthetic", plan.synthetic, "Generate the weights");
  AddList(app, "--untidy-layers", plan.weights.untidy_layers,
          "Layers whose MLPs get unusually small weights, which pack less well")
      ->check(Between(0, kMaxLayers - 1))
      ->needs(synthetic);
  app.add_option("--untidy-rate", plan.weights.untidy_rate,
                 "The share of those layers' weights that are so small")
      ->check(Between(0, kMaxUntidyRate))
      ->capture_default_str()
      ->needs(synthetic);
  app.add_option("--scratch", plan.scratch, "Where load writes the synthetic checkpoint")
      ->type_name("FOLDER");
  app.add_option(kLoadOnlyFlag, load_only)->group("");
  app.add_option("--yardstick", plan.reference)->group("");
  AddSizes(app, plan);
  cli::AddLoadFlags(app, plan.load);
  if (const std::optional<int> status = cli::Parse(app, argc, argv)) return *status;

  plan.cases = {cases.begin(), cases.end()};
  for (const Case& each : Cases()) {
    if (each.in_all && plan.cases.contains("all")) plan.cases.insert(each.name);
  }
  if (load_only.empty()) return Run(plan);
  LoadOnly(load_only, plan.load);
  return 0;
}

}  // namespace
}  // namespace glyd::bench

int main(int argc, char** argv) {
  return glyd::cli::RunProgram([&] { return glyd::bench::Main(argc, argv); });
}
