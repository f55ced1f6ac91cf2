#include "bench/engine/load_case.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "absl/strings/str_format.h"
#include "bench/support/stopwatch.h"
#include "bench/synthetic/checkpoint_writer.h"
#include "tools/client/console.h"
#include "tools/client/scratch.h"

namespace glyd::bench {
namespace {

namespace fs = std::filesystem;

struct LoadCost {
  double milliseconds = 0;
  int64_t weight_bytes = 0;
  int64_t device_peak_bytes = 0;
  int64_t host_peak_bytes = 0;
};

LoadCost LoadInFreshProcess(std::vector<std::string> arguments, const fs::path& folder,
                            const fs::path& figures_file) {
  arguments.insert(arguments.begin() + 1, {kLoadOnlyFlag, folder});
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, figures_file.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int error = posix_spawn(&child, fs::read_symlink("/proc/self/exe").c_str(), &actions,
                                nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) < 0) cli::ThrowSystemError("cannot run the loader");

  LoadCost cost;
  std::ifstream figures(figures_file);
  figures >> cost.milliseconds >> cost.weight_bytes >> cost.device_peak_bytes >>
      cost.host_peak_bytes;
  if (status != 0 || !figures) throw cli::Failure(GLYD_ERROR_INTERNAL, "the loader failed");
  return cost;
}

void MeasureLoad(const Plan& plan, const Subject& subject, Record& record) {
  const cli::Scratch own_folder(plan.scratch);
  const fs::path& scratch = own_folder.path();
  const fs::path folder = subject.synthetic ? scratch : subject.config_file.parent_path();
  const auto load = [&] { return LoadInFreshProcess(plan.arguments, folder, scratch / "figures"); };

  // Either leaves the checkpoint in the page cache.
  if (subject.synthetic) {
    cli::Note("Writing the checkpoint to " + folder.string());
    Require(WriteCheckpoint(subject.config_file, subject.spec, *subject.synthetic, folder));
  } else {
    load();
  }
  LoadCost cost;
  record.Times(Sample(plan.seconds, [&] {
    cost = load();
    return cost.milliseconds;
  }));
  record.fields.Int("weight_bytes", cost.weight_bytes);
  record.fields.Int("device_peak_bytes", cost.device_peak_bytes);
  record.fields.Int("host_peak_bytes", cost.host_peak_bytes);
  record.Say(absl::StrFormat("device peak %.3f GB for %.3f GB of weights, host peak %.3f GB",
                             cost.device_peak_bytes / 1e9, cost.weight_bytes / 1e9,
                             cost.host_peak_bytes / 1e9));
}

}  // namespace

void AddLoad(Bench& bench) {
  bench.Add("load", "load from the page cache",
            [&](Record& record) { MeasureLoad(bench.plan, bench.subject, record); });
}

void LoadOnly(const std::string& folder, const cli::Settings& settings) {
  const Stopwatch stopwatch;
  const cli::Model model =
      cli::MakeWithProgress<cli::Model>("Loading", settings, glyd_model_load, folder.c_str());
  const double milliseconds = stopwatch.milliseconds();
  const auto facts = cli::Make<cli::Facts>(glyd_model_facts, model.get());
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  cli::Print(absl::StrFormat("%f %d %d %d\n", milliseconds, cli::IntFact(facts, "weight_bytes"),
                             cli::IntFact(facts, "peak_bytes"), usage.ru_maxrss * 1024));
}

}  // namespace glyd::bench
