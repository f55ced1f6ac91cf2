#include "graphs/cuda/step_runner.h"

#include <algorithm>
#include <utility>

#include "kernels/cpu/vectors.h"

namespace glyd::cuda {
namespace {

// A chunk of more tokens is queued only this many layers ahead of the device, so that cancelling
// finds little to wait for.
constexpr int kUnpacedTokens = 256;
constexpr int kLayersPerPace = 4;

}  // namespace

absl::Status StepRunner::Start(bool use_graphs) {
  use_graphs_ = use_graphs;
  rows_on_device_.reserve(kMaxRows);
  for (Pending& pending : pending_) {
    GLYD_ASSIGN_OR_RETURN(pending.step_ended, NewEvent());
    GLYD_ASSIGN_OR_RETURN(pending.layers_ended, NewEvent());
    GLYD_ASSIGN_OR_RETURN(pending.prompt_ended, NewEvent(EventKind::kSpinning));
  }
  for (Event& event : layer_ends_) {
    GLYD_ASSIGN_OR_RETURN(event, NewEvent());
  }
  return absl::OkStatus();
}

absl::Status StepRunner::Prefill(const PromptPass& pass) {
  GLYD_RETURN_IF_ERROR(workspace_.ReserveSplits(device_, SplitsOfSingleTokens(pass.chunks)));
  const PassPlan plan = PlanPass(pass.chunks, step_, workspace_.splits());
  if (std::ssize(plan.rows) > workspace_.pass_tokens()) return errors::Bug("a pass is too long");
  std::vector<Row> rows = plan.rows;
  rows.insert(rows.end(), plan.kept_rows.begin(), plan.kept_rows.end());
  Row* const sampled_rows = workspace_.prompt_rows + rows.size();
  rows.insert(rows.end(), plan.sampled_rows.begin(), plan.sampled_rows.end());
  GLYD_RETURN_IF_ERROR(device_.Copy(workspace_.prompt_rows, rows.data(), rows.size()));

  GLYD_RETURN_IF_ERROR(states_.BeginPrompt(plan.rows));
  GLYD_RETURN_IF_ERROR(RunLayers(plan, pass.cancelled));
  states_.End(plan.rows);
  for (size_t i = 0; i < pass.chunks.size(); ++i) {
    GLYD_RETURN_IF_ERROR(ReadStates(plan.ends[i], pass.chunks[i].states));
    GLYD_RETURN_IF_ERROR(ReadPromptLogits(plan.ends[i], pass.chunks[i].logits));
  }
  if (plan.sampled.empty()) return absl::OkStatus();

  const auto samples = static_cast<int>(plan.sampled.size());
  GLYD_RETURN_IF_ERROR(device_.Record(pending_[queued_ % kMaxPending].layers_ended));
  GLYD_RETURN_IF_ERROR(BeginWork());
  Queue queue(device_);
  GLYD_RETURN_IF_ERROR(launcher_.LaunchHead(queue, plan.sampled));
  GLYD_RETURN_IF_ERROR(launcher_.LaunchSampler(queue, sampled_rows, samples));
  facts_.kernel_launches += queue.launches();
  return MarkPending(samples, false);
}

absl::Status StepRunner::RunLayers(const PassPlan& plan, const std::function<bool()>& cancelled) {
  const Pass pass{workspace_.prompt_rows, static_cast<int>(plan.rows.size()), plan.runs,
                  FormOf(absl::MakeSpan(plan.rows).subspan(CountTokens(plan.runs))),
                  static_cast<int>(plan.ends.size())};
  Narrowing narrowing{
      plan.kept,
      {pass.rows + pass.tokens, static_cast<int>(plan.kept.size()), {}, FormOf(plan.kept_rows)}};
  Queue queue(device_);
  GLYD_RETURN_IF_ERROR(launcher_.LaunchEmbed(queue, pass));
  for (size_t layer = 0; layer < step_.layers.size(); ++layer) {
    if (cancelled) {
      if (pass.tokens > kUnpacedTokens && layer % kLayersPerPace == 0) {
        const size_t pace = layer / kLayersPerPace;
        GLYD_RETURN_IF_ERROR(device_.Record(layer_ends_[pace % 2]));
        GLYD_RETURN_IF_ERROR(Await(layer_ends_[(pace + 1) % 2]));
      }
      if (cancelled()) return errors::Cancelled("cancelled");
    }
    GLYD_RETURN_IF_ERROR(plan.narrows ? launcher_.LaunchLayer(queue, layer, pass, narrowing)
                                      : launcher_.LaunchLayer(queue, layer, pass));
  }
  facts_.kernel_launches += queue.launches();
  return absl::OkStatus();
}

// The kernels never write the final norm's result, so the host works it out.
absl::Status StepRunner::ReadStates(int end, absl::Span<float> states) {
  if (states.empty()) return absl::OkStatus();
  const size_t width = step_.hidden();
  const int count = static_cast<int>(states.size() / width);
  const TokenRows<float>& residual = workspace_.floats[kResidual];
  std::vector<float> norm(width);
  GLYD_RETURN_IF_ERROR(
      device_.ReadRows(norm.data(), width, launcher_.final_norm(), width, width, 1));
  GLYD_RETURN_IF_ERROR(device_.ReadRows<float>(states.data(), width, residual[end - count],
                                               residual.stride, width, count));
  for (; !states.empty(); states.remove_prefix(width)) {
    cpu::RmsNorm(states.first(width), norm.data(), step_.norm_epsilon, states.data());
  }
  return absl::OkStatus();
}

absl::Status StepRunner::ReadPromptLogits(int end, absl::Span<float> logits) {
  const size_t vocabulary = step_.vocabulary();
  for (int left = static_cast<int>(logits.size() / vocabulary); left > 0; left -= kMaxRows) {
    const int count = std::min(left, kMaxRows);
    Queue queue(device_);
    GLYD_RETURN_IF_ERROR(launcher_.LaunchHead(queue, end - left, count));
    facts_.kernel_launches += queue.launches();
    GLYD_RETURN_IF_ERROR(ReadLogits(0, logits.last(left * vocabulary).first(count * vocabulary)));
  }
  return absl::OkStatus();
}

StepForm StepRunner::FormOf(absl::Span<const Row> rows) const {
  return ChooseStepForm(rows, workspace_.busiest_heads, device_.capabilities());
}

absl::Status StepRunner::Run(absl::Span<const Row> rows, Stretch stretch) {
  const auto bucket = std::ranges::lower_bound(kBuckets, std::ssize(rows)) - kBuckets.begin();
  const Pass pass{workspace_.step_rows,
                  kBuckets[bucket],
                  {},
                  stretch == kSampler ? StepForm::kShort : FormOf(rows)};
  GLYD_RETURN_IF_ERROR(workspace_.ReserveSplits(device_, CountSplits(rows)));

  Graph& graph = graphs_[stretch][static_cast<int>(pass.form)][bucket];
  if (use_graphs_ && !graph.built()) {
    const auto launch = [&](Queue& queue) { return LaunchStep(queue, pass, stretch); };
    GLYD_ASSIGN_OR_RETURN(graph, Graph::Build(device_, launch));
    ++facts_.graphs;
  }
  GLYD_RETURN_IF_ERROR(BeginWork());
  GLYD_RETURN_IF_ERROR(SendRows(rows, pass.tokens));
  if (stretch != kSampler) GLYD_RETURN_IF_ERROR(states_.BeginStep(rows));
  if (use_graphs_) {
    GLYD_RETURN_IF_ERROR(graph.Launch(device_));
    ++facts_.graph_launches;
    facts_.graph_nodes = graph.nodes();
  } else {
    Queue queue(device_);
    GLYD_RETURN_IF_ERROR(LaunchStep(queue, pass, stretch));
    facts_.kernel_launches += queue.launches();
  }
  if (stretch != kSampler) states_.End(rows);
  if (stretch == kLogits) {
    unfinished_ = false;
    return absl::OkStatus();
  }
  // As the sampler does on the device.
  for (size_t i = 0; i < rows.size(); ++i) {
    rows_on_device_[i] = {rows[i].slot, rows[i].position + 1, kLastSampled};
  }
  return MarkPending(static_cast<int>(rows.size()), true);
}

// A launch that failed may have left the sampler halfway, or a turn ahead of the host.
absl::Status StepRunner::BeginWork() {
  if (!std::exchange(unfinished_, true)) return absl::OkStatus();
  rows_on_device_.clear();
  GLYD_RETURN_IF_ERROR(device_.Zero(workspace_.tallies, kMaxRows));
  return device_.Copy(&workspace_.slots->steps_sampled, &queued_, 1);
}

// Nothing is sent for a step that only goes on from the last.
absl::Status StepRunner::SendRows(absl::Span<const Row> rows, int bucket_rows) {
  std::array<Row, kMaxRows> filled;
  std::fill(std::copy(rows.begin(), rows.end(), filled.begin()), filled.end(), Row{kNoSlot, 0, 0});
  const auto wanted = absl::MakeConstSpan(filled).first(bucket_rows);
  if (wanted == rows_on_device_) return absl::OkStatus();
  rows_on_device_.assign(wanted.begin(), wanted.end());
  return device_.Copy(workspace_.step_rows, wanted.data(), wanted.size());
}

absl::Status StepRunner::LaunchStep(Queue& queue, const Pass& pass, Stretch stretch) {
  if (stretch != kSampler) {
    GLYD_RETURN_IF_ERROR(launcher_.LaunchEmbed(queue, pass));
    for (size_t layer = 0; layer < step_.layers.size(); ++layer) {
      GLYD_RETURN_IF_ERROR(launcher_.LaunchLayer(queue, layer, pass));
    }
    GLYD_RETURN_IF_ERROR(launcher_.LaunchHead(queue, 0, pass.tokens));
  }
  if (stretch == kLogits) return absl::OkStatus();
  return launcher_.LaunchSampler(queue, pass.rows, pass.tokens);
}

absl::Status StepRunner::MarkPending(int rows, bool decode) {
  Pending& pending = pending_[queued_ % kMaxPending];
  pending.decode = decode;
  const absl::Status marked = device_.Record(pending.ended());
  // The step has replaced each slot's last token, so this is no shortage after which to repeat it.
  if (errors::IsOutOfMemory(marked)) return errors::Bug(marked.message());
  GLYD_RETURN_IF_ERROR(marked);
  pending.rows = rows;
  ++queued_;
  unfinished_ = false;
  return absl::OkStatus();
}

absl::Status StepRunner::Collect(std::vector<Sampled>& results) {
  const int turn = static_cast<int>(collected_ % kMaxPending);
  const Pending& pending = pending_[turn];
  if (!pending.decode) GLYD_RETURN_IF_ERROR(Await(pending.layers_ended));
  GLYD_RETURN_IF_ERROR(Await(pending.ended()));
  const StepResults& written = workspace_.results()[turn];
  results.assign(written.rows, written.rows + pending.rows);
  if (pending.decode) facts_.device_nanoseconds += static_cast<int64_t>(written.nanoseconds);
  ++collected_;
  return absl::OkStatus();
}

absl::Status StepRunner::ReadLogits(int row, absl::Span<float> logits) {
  const size_t width = step_.vocabulary();
  const TokenRows<float>& rows = workspace_.floats[kLogits];
  return device_.ReadRows(logits.data(), width, rows[row], rows.stride, width,
                          logits.size() / width);
}

}  // namespace glyd::cuda
