#include "bench/engine/timer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "bench/synthetic/inputs.h"

namespace glyd::bench {
namespace {

using cli::Check;
using cli::Make;

// A round of steps is a warm-up and then its samples, so the context stays near the stated one.
constexpr int kStepsPerSample = 8;
constexpr int kSamplesPerRound = 4;
constexpr int kRoundSteps = (1 + kSamplesPerRound) * kStepsPerSample;

// Whatever the model's generation_config.json says.
cli::Settings ReplySettings(bool greedy) {
  return {{"temperature", greedy ? 0.0 : kTemperature},
          {"top_p", greedy ? 1.0 : kTopP},
          {"top_k", 0},
          {"min_p", 0.0},
          {"repetition_penalty", 1.0},
          {"ignore_end", 1},
          {"seed", 1}};
}

cli::Options ReplyOptions(bool greedy, const cli::Settings& more = {}) {
  return cli::MakeOptions(cli::With(ReplySettings(greedy), more));
}

cli::Stream Generate(const cli::Sequence& sequence, const cli::Options& options) {
  return Make<cli::Stream>(glyd_generate, sequence.get(), options.get());
}

// Each has its own seed. With one seed they would draw many of the same tokens, and share experts.
std::vector<cli::Stream> GenerateAll(const std::vector<cli::Sequence>& batch, bool greedy) {
  std::vector<cli::Stream> streams(batch.size());
  for (int i = 0; i < std::ssize(batch); ++i) {
    streams[i] = Generate(batch[i], ReplyOptions(greedy, {{"seed", i + 1}}));
  }
  return streams;
}

bool Next(const cli::Stream& stream, int64_t timeout = GLYD_FOREVER) {
  const glyd_piece* piece = nullptr;
  Check(glyd_stream_next(stream.get(), timeout, &piece));
  return piece != nullptr;
}

void ReadSteps(const std::vector<cli::Stream>& streams, int steps) {
  for (int step = 0; step < steps; ++step) {
    for (const cli::Stream& stream : streams) {
      if (!Next(stream)) throw cli::Failure(GLYD_ERROR_INTERNAL, "a reply ended early");
    }
  }
}

void Drain(const cli::Stream& stream) {
  while (Next(stream)) continue;
}

void Set(const cli::Sequence& sequence, const cli::Tokens& tokens) {
  Check(glyd_sequence_set(sequence.get(), tokens.data(), tokens.size()));
}

}  // namespace

Timer::Timer(glyd_model* model, int64_t allowed_context, double seconds, ReferenceLogits& reference)
    : model_(model),
      allowed_context_(allowed_context),
      seconds_(seconds),
      checker_(model, reference),
      vocabulary_(ModelFact("vocabulary")),
      context_(ModelFact("context")) {}

int64_t Timer::ModelFact(const char* key) const {
  return cli::IntFact(Make<cli::Facts>(glyd_model_facts, model_), key);
}

void Timer::RequireRoom(int64_t tokens) const {
  if (tokens <= context_) return;
  throw cli::Failure(
      tokens <= allowed_context_ ? GLYD_ERROR_MEMORY : GLYD_ERROR_CONTEXT,
      absl::StrFormat("it takes %d tokens, and the context is %d", tokens, context_));
}

cli::Tokens Timer::NextTokens(int count) {
  return SyntheticTokens(vocabulary_, std::exchange(text_position_, text_position_ + count), count);
}

cli::Sequence Timer::Cached(const cli::Tokens& tokens) {
  auto sequence = Make<cli::Sequence>(glyd_sequence_new, model_);
  Set(sequence, tokens);
  if (!tokens.empty()) Check(glyd_sequence_compute(sequence.get(), nullptr));
  return sequence;
}

// It checks the stream that joins last, since all of that one's steps are the whole batch's.
void Timer::CheckBatch(const std::vector<cli::Sequence>& batch, int context) {
  ReadSteps(GenerateAll(batch, /*greedy=*/true), kStepsPerSample);
  checker_.Choices(batch.back(), context, kStepsPerSample, ReplySettings(/*greedy=*/true));
}

std::vector<double> Timer::Steps(int sequences, int context, bool greedy) {
  // A stream that joins first runs ahead of the last, and must not leave the batch before it.
  RequireRoom(int64_t{context} + kRoundSteps + 2 * int64_t{sequences});
  // Each has a text of its own: shared cache pages would be read from L2.
  std::vector<cli::Sequence> batch(sequences);
  text_position_ = 0;
  Set(batch[0] = Cached({}), NextTokens(context));
  checker_.PromptAndStep(batch[0]);
  for (int i = 1; i < sequences; ++i) batch[i] = Cached(NextTokens(context));
  if (sequences > 1) CheckBatch(batch, context);

  std::vector<double> samples;
  for (const Stopwatch since_start; WantsMore(samples, since_start, seconds_);) {
    for (const cli::Sequence& sequence : batch)
      Check(glyd_sequence_rewind(sequence.get(), context));
    const std::vector<cli::Stream> streams = GenerateAll(batch, greedy);
    ReadSteps(streams, kStepsPerSample);
    for (int sample = 0; sample < kSamplesPerRound; ++sample) {
      const Stopwatch stopwatch;
      ReadSteps(streams, kStepsPerSample);
      samples.push_back(stopwatch.milliseconds() / kStepsPerSample);
    }
  }
  return samples;
}

double Timer::DeviceStep(int context, bool greedy) {
  const cli::Sequence sequence = Cached({});
  Set(sequence, NextTokens(context));
  const int64_t before = ModelFact("device_nanoseconds");
  // The prefill gives the first token, and is not counted.
  Drain(Generate(sequence, ReplyOptions(greedy, {{"max_tokens", 1 + kRoundSteps}})));
  return static_cast<double>(ModelFact("device_nanoseconds") - before) / 1e6 / kRoundSteps;
}

Timer::Traffic Timer::StepTraffic(int sequences, int context, bool greedy) {
  std::vector<cli::Sequence> batch(sequences);
  for (cli::Sequence& sequence : batch) sequence = Cached(NextTokens(context));
  const std::vector<cli::Stream> streams = GenerateAll(batch, greedy);
  ReadSteps(streams, kStepsPerSample);
  const auto before = Make<cli::Facts>(glyd_model_facts, model_);
  ReadSteps(streams, kRoundSteps - 2 * kStepsPerSample);
  const auto after = Make<cli::Facts>(glyd_model_facts, model_);

  const auto gain = [&](const char* key) {
    return static_cast<double>(cli::IntFact(after, key) - cli::IntFact(before, key));
  };
  const double steps = gain("graph_launches");
  if (steps == 0) return {};
  return {gain("expert_reads") / steps, gain("expert_misses") / steps,
          gain("fetched_bytes") / steps, gain("fetch_nanoseconds") / steps};
}

std::vector<double> Timer::FirstToken(int history, int fresh) {
  RequireRoom(int64_t{history} + fresh + 1);
  text_position_ = 0;
  const cli::Sequence sequence = Cached(NextTokens(history));
  const cli::Tokens checked = NextTokens(fresh);
  Check(glyd_sequence_append(sequence.get(), checked.data(), checked.size()));
  checker_.Prompt(sequence, history);
  const cli::Options options = ReplyOptions(/*greedy=*/false, {{"max_tokens", 1}});
  const auto measure = [&] {
    Check(glyd_sequence_rewind(sequence.get(), history));
    const cli::Tokens tokens = NextTokens(fresh);
    const Stopwatch stopwatch;
    Check(glyd_sequence_append(sequence.get(), tokens.data(), tokens.size()));
    std::vector<cli::Stream> streams;
    streams.push_back(Generate(sequence, options));
    ReadSteps(streams, 1);
    return stopwatch.milliseconds();
  };
  measure();
  return Sample(seconds_, measure);
}

std::vector<double> Timer::Together(int count, int shared, int own) {
  RequireRoom(int64_t{shared} + own + 1);
  const auto measure = [&] {
    const cli::Tokens prefix = NextTokens(shared);
    const cli::Options options = ReplyOptions(
        /*greedy=*/true, {{"max_tokens", 1}, {"cache_scope", std::to_string(++scopes_)}});
    std::vector<cli::Sequence> batch(count);
    for (cli::Sequence& sequence : batch) {
      cli::Tokens tokens = NextTokens(own);
      tokens.insert(tokens.begin(), prefix.begin(), prefix.end());
      Set(sequence = Cached({}), tokens);
    }
    const Stopwatch stopwatch;
    std::vector<cli::Stream> streams(count);
    for (int i = 0; i < count; ++i) streams[i] = Generate(batch[i], options);
    ReadSteps(streams, 1);
    const double milliseconds = stopwatch.milliseconds();
    streams.clear();
    checker_.Choices(batch.back(), shared + own, 1, ReplySettings(/*greedy=*/true));
    return milliseconds;
  };
  measure();
  return Sample(seconds_, measure);
}

std::vector<double> Timer::RandomReplies(int sequences, int tokens, int64_t alphabet) {
  constexpr int kPrompt = 1024;
  constexpr double kFlat = 100;  // as a temperature, it leaves next to nothing of the logits
  RequireRoom(int64_t{kPrompt} + tokens);
  const cli::Sequence prompt = Cached(SyntheticTokens(alphabet, 0, kPrompt));
  int64_t seed = 0;
  const auto measure = [&] {
    std::vector<cli::Sequence> batch(sequences);
    std::vector<cli::Options> options;
    for (cli::Sequence& sequence : batch) {
      sequence = Make<cli::Sequence>(glyd_sequence_fork, prompt.get());
      options.push_back(ReplyOptions(
          /*greedy=*/false,
          {{"temperature", kFlat}, {"top_p", 1.0}, {"max_tokens", tokens}, {"seed", ++seed}}));
      for (int32_t token = 0; alphabet < vocabulary_ && token < alphabet; ++token) {
        Check(glyd_options_set_bias(options.back().get(), token, kFlat * kFlat));
      }
    }
    const Stopwatch stopwatch;
    std::vector<cli::Stream> streams(sequences);
    for (int i = 0; i < sequences; ++i) streams[i] = Generate(batch[i], options[i]);
    ReadSteps(streams, tokens);
    return stopwatch.milliseconds() / tokens;
  };
  measure();
  return Sample(seconds_, measure);
}

Timer::Cancellations Timer::CancelDuring(int prompt) {
  RequireRoom(int64_t{prompt} + 1);
  const cli::Options one_token = ReplyOptions(/*greedy=*/false, {{"max_tokens", 1}});
  Cancellations times;
  for (const Stopwatch since_start; WantsMore(times.returned, since_start, seconds_);) {
    const cli::Sequence sequence = Cached({});
    const cli::Sequence follower = Cached({});
    Set(sequence, NextTokens(prompt));
    Set(follower, NextTokens(1));
    const auto cancel = Make<cli::Cancel>(glyd_cancel_new);
    const cli::Options options = ReplyOptions(/*greedy=*/false, {{"max_tokens", 1}});
    Check(glyd_options_set_cancel(options.get(), cancel.get()));

    const cli::Stream stream = Generate(sequence, options);
    // The wait varies, so that the trigger falls in different layers and chunks.
    if (Next(stream, /*timeout=*/10 + std::ssize(times.served) * 37 % 90)) {
      throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "the prompt ends before it can be cancelled");
    }
    const Stopwatch stopwatch;
    glyd_cancel_trigger(cancel.get());
    Drain(stream);
    times.returned.push_back(stopwatch.milliseconds());
    Drain(Generate(follower, one_token));
    times.served.push_back(stopwatch.milliseconds());
  }
  return times;
}

double Timer::FillContext() {
  const int prompt = static_cast<int>(std::max<int64_t>(context_ - kRoundSteps, 1));
  const Stopwatch stopwatch;
  const cli::Sequence sequence = Cached({});
  Set(sequence, NextTokens(prompt));
  Drain(Generate(sequence, ReplyOptions(/*greedy=*/false)));
  return stopwatch.milliseconds();
}

Timer::ConstrainedSteps Timer::StepsUnder(const std::string& schema, int context,
                                          double quote_bias) {
  constexpr int kLongestReply = 256;
  RequireRoom(int64_t{context} + kLongestReply);
  const cli::Sequence sequence = Cached(NextTokens(context));
  const cli::Options plain = cli::MakeOptions({{"add_special", 0}});
  const int32_t quote =
      cli::Fill<cli::Tokens>(1, glyd_tokenize, model_, "\"", 1, plain.get()).back();

  ConstrainedSteps steps;
  int64_t tokens = 0;
  const auto reply = [&](const std::string& held_to, int64_t most_tokens) {
    Check(glyd_sequence_rewind(sequence.get(), context));
    const cli::Options options = ReplyOptions(
        /*greedy=*/false,
        {{"schema", held_to}, {"max_tokens", most_tokens}, {"seed", std::ssize(steps.free)}});
    if (quote_bias != 0) Check(glyd_options_set_bias(options.get(), quote, quote_bias));
    const cli::Stream stream = Generate(sequence, options);
    Drain(stream);
    const auto facts = Make<cli::Facts>(glyd_stream_facts, stream.get());
    tokens = cli::IntFact(facts, "reply_tokens");
    return 1e3 * cli::FloatFact(facts, "decode_seconds") / static_cast<double>(tokens - 1);
  };
  for (const std::string& held_to : {schema, std::string()}) reply(held_to, kStepsPerSample);
  for (const Stopwatch since_start; WantsMore(steps.free, since_start, seconds_);) {
    steps.constrained.push_back(reply(schema, kLongestReply));
    const auto held = cli::Fill<cli::Tokens>(0, glyd_sequence_tokens, sequence.get());
    const auto text =
        cli::Fill<std::string>(0, glyd_detokenize, model_, &held[context], tokens, nullptr);
    steps.tokens += tokens;
    steps.strings += std::count(text.begin(), text.end(), '"') / 2;
    steps.free.push_back(reply("", tokens));
  }
  return steps;
}

double Timer::StartUnder(const std::string& schema) {
  const cli::Sequence sequence = Cached({});
  const cli::Options options = cli::MakeOptions({{"schema", schema}, {"max_tokens", 0}});
  const Stopwatch stopwatch;
  Generate(sequence, options);
  return stopwatch.milliseconds();
}

std::vector<double> Timer::StartsUnder(const std::string& schema) {
  return Sample(seconds_, [&] { return StartUnder(schema); });
}

}  // namespace glyd::bench
