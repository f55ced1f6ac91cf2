// Runs prompts launch by launch, and decode steps as graphs, and collects what they sample.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "graphs/cuda/pass_plan.h"
#include "graphs/cuda/recurrent_states.h"
#include "graphs/cuda/step_launcher.h"

namespace glyd::cuda {

// Each call is Executor's of the same name.
class StepRunner {
 public:
  StepRunner(Device& device, const Step& step, Workspace& workspace, StepLauncher& launcher,
             RecurrentStates& states)
      : device_(device), step_(step), workspace_(workspace), launcher_(launcher), states_(states) {}

  absl::Status Start(bool use_graphs);

  absl::Status Prefill(const PromptPass& pass);
  absl::Status Decode(absl::Span<const Row> rows) { return Run(rows, kWhole); }
  absl::Status ComputeLogits(absl::Span<const Row> rows) { return Run(rows, kLogits); }
  absl::Status SampleLogits(absl::Span<const Row> rows) { return Run(rows, kSampler); }
  absl::Status Collect(std::vector<Sampled>& results);
  absl::Status ReadLogits(int row, absl::Span<float> logits);

  // The counts of graphs, launches and time.
  const ExecutorFacts& facts() const { return facts_; }

 private:
  // A batch is filled up to one of these sizes, and each has its graphs.
  static constexpr std::array kBuckets = {1, 2, 4, 8, 16, 32, 48, kMaxRows};

  // How much of a step is run. Each has graphs of its own, built when first needed.
  enum Stretch { kWhole, kLogits, kSampler, kStretches };

  struct Pending {
    Event step_ended;
    // Waking takes a tenth of a millisecond, and after a prompt the device has nothing else to do.
    // So a thread sleeps until its layers end, and spins through the head and the sampler.
    Event layers_ended;
    Event prompt_ended;
    int rows = 0;
    bool decode = false;

    const Event& ended() const { return decode ? step_ended : prompt_ended; }
  };

  absl::Status RunLayers(const PassPlan& plan, const std::function<bool()>& cancelled);
  absl::Status ReadStates(int end, absl::Span<float> states);
  absl::Status ReadPromptLogits(int end, absl::Span<float> logits);
  StepForm FormOf(absl::Span<const Row> rows) const;
  absl::Status Run(absl::Span<const Row> rows, Stretch stretch);
  absl::Status BeginWork();
  absl::Status SendRows(absl::Span<const Row> rows, int bucket_rows);
  absl::Status LaunchStep(Queue& queue, const Pass& pass, Stretch stretch);
  absl::Status MarkPending(int rows, bool decode);

  Device& device_;
  const Step& step_;
  Workspace& workspace_;
  StepLauncher& launcher_;
  RecurrentStates& states_;

  bool use_graphs_ = false;
  Graph graphs_[kStretches][kStepForms][kBuckets.size()];
  std::vector<Row> rows_on_device_;  // once the queued steps have moved them on
  std::array<Pending, kMaxPending> pending_;
  std::array<Event, 2> layer_ends_;
  uint32_t queued_ = 0;
  uint32_t collected_ = 0;
  bool unfinished_ = false;  // work was begun, and not all of it was queued
  ExecutorFacts facts_;
};

}  // namespace glyd::cuda
