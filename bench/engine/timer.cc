#include "bench/engine/timer.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace glyd::bench {
namespace {

using cli::Check;
using cli::Make;

// A round of steps is a warm-up and then its samples, so the context stays near the stated one.
constexpr int kStepsPerSample = 8;
constexpr int kSamplesPerRound = 4;
constexpr int kRoundSteps = (1 + kSamplesPerRound) * kStepsPerSample;
constexpr size_t kFewestSamples = 3;
constexpr size_t kMostSamples = 200;

// Whatever the model's generation_config.json says.
cli::Options ReplyOptions(bool greedy, const cli::Settings& more = {}) {
  return cli::MakeOptions(cli::With({{"temperature", greedy ? 0.0 : kTemperature},
                                     {"top_p", greedy ? 1.0 : kTopP},
                                     {"top_k", 0},
                                     {"min_p", 0.0},
                                     {"repetition_penalty", 1.0},
                                     {"ignore_end", 1},
                                     {"seed", 1}},
                                    more));
}

cli::Stream Generate(const cli::Sequence& sequence, const cli::Options& options) {
  return Make<cli::Stream>(glyd_generate, sequence.get(), options.get());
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

int64_t ModelFact(glyd_model* model, const char* key) {
  return cli::IntFact(Make<cli::Facts>(glyd_model_facts, model), key);
}

}  // namespace

Timer::Timer(glyd_model* model, double seconds)
    : model_(model),
      seconds_(seconds),
      vocabulary_(ModelFact(model, "vocabulary")),
      context_(ModelFact(model, "context")) {}

bool Timer::WantsMore(const std::vector<double>& samples, const Stopwatch& since_start) const {
  return samples.size() < kFewestSamples ||
         (samples.size() < kMostSamples && since_start.milliseconds() < 1e3 * seconds_);
}

void Timer::RequireRoom(int64_t tokens) const {
  if (tokens <= context_) return;
  throw cli::Failure(
      GLYD_ERROR_CONTEXT,
      absl::StrFormat("it takes %d tokens, and the context is %d", tokens, context_));
}

cli::Tokens Timer::RandomTokens(int count) {
  cli::Tokens tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random_() % vocabulary_);
  return tokens;
}

cli::Sequence Timer::Cached(const cli::Tokens& tokens) {
  auto sequence = Make<cli::Sequence>(glyd_sequence_new, model_);
  Set(sequence, tokens);
  if (!tokens.empty()) Check(glyd_sequence_compute(sequence.get(), nullptr));
  return sequence;
}

std::vector<float> Timer::ProbeLogits() {
  random_.seed();
  const cli::Tokens tokens = RandomTokens(8);
  auto logits = cli::Fill<std::vector<float>>(0, glyd_logits, model_, tokens.data(), tokens.size(),
                                              tokens.size() - 1, nullptr);
  logits.erase(logits.begin(), logits.end() - vocabulary_);
  return logits;
}

std::vector<double> Timer::Steps(int sequences, int context, bool greedy) {
  // A stream that joins first runs ahead of the last, and must not leave the batch before it.
  RequireRoom(int64_t{context} + kRoundSteps + 2 * int64_t{sequences});
  // Each has a text of its own: shared cache pages would be read from L2.
  std::vector<cli::Sequence> batch(sequences);
  for (cli::Sequence& sequence : batch) sequence = Cached(RandomTokens(context));
  const cli::Options options = ReplyOptions(greedy);

  std::vector<double> samples;
  for (const Stopwatch since_start; WantsMore(samples, since_start);) {
    std::vector<cli::Stream> streams;
    for (const cli::Sequence& sequence : batch) {
      Check(glyd_sequence_rewind(sequence.get(), context));
      streams.push_back(Generate(sequence, options));
    }
    ReadSteps(streams, kStepsPerSample);
    for (int sample = 0; sample < kSamplesPerRound; ++sample) {
      const Stopwatch stopwatch;
      ReadSteps(streams, kStepsPerSample);
      samples.push_back(stopwatch.milliseconds() / kStepsPerSample);
    }
  }
  return samples;
}

// The difference between a whole round and its warm-up, so that it covers the steps that Steps
// does.
double Timer::DeviceStep(int context, bool greedy) {
  const cli::Sequence sequence = Cached(RandomTokens(context));
  const auto nanoseconds_for = [&](int steps) {
    Check(glyd_sequence_rewind(sequence.get(), context));
    const int64_t before = ModelFact(model_, "device_nanoseconds");
    Drain(Generate(sequence, ReplyOptions(greedy, {{"max_tokens", steps}})));
    return static_cast<double>(ModelFact(model_, "device_nanoseconds") - before);
  };
  const double warm_up = nanoseconds_for(kStepsPerSample);
  return (nanoseconds_for(kRoundSteps) - warm_up) / 1e6 / (kRoundSteps - kStepsPerSample);
}

std::vector<double> Timer::FirstToken(int history, int fresh) {
  RequireRoom(int64_t{history} + fresh + 1);
  const cli::Sequence sequence = Cached(RandomTokens(history));
  const cli::Options options = ReplyOptions(/*greedy=*/false, {{"max_tokens", 1}});
  const auto measure = [&] {
    Check(glyd_sequence_rewind(sequence.get(), history));
    const cli::Tokens tokens = RandomTokens(fresh);
    const Stopwatch stopwatch;
    Check(glyd_sequence_append(sequence.get(), tokens.data(), tokens.size()));
    std::vector<cli::Stream> streams;
    streams.push_back(Generate(sequence, options));
    ReadSteps(streams, 1);
    return stopwatch.milliseconds();
  };
  measure();
  std::vector<double> samples;
  for (const Stopwatch since_start; WantsMore(samples, since_start);) samples.push_back(measure());
  return samples;
}

Timer::Cancellations Timer::CancelDuring(int prompt) {
  RequireRoom(int64_t{prompt} + 1);
  const cli::Options one_token = ReplyOptions(/*greedy=*/false, {{"max_tokens", 1}});
  Cancellations times;
  for (const Stopwatch since_start; WantsMore(times.returned, since_start);) {
    const cli::Sequence sequence = Cached({});
    const cli::Sequence follower = Cached({});
    Set(sequence, RandomTokens(prompt));
    Set(follower, RandomTokens(1));
    const auto cancel = Make<cli::Cancel>(glyd_cancel_new);
    const cli::Options options = ReplyOptions(/*greedy=*/false, {{"max_tokens", 1}});
    Check(glyd_options_set_cancel(options.get(), cancel.get()));

    const cli::Stream stream = Generate(sequence, options);
    // The wait varies, so that the trigger falls in different layers and chunks.
    if (Next(stream, /*timeout=*/static_cast<int64_t>(10 + random_() % 90))) {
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
  Set(sequence, RandomTokens(prompt));
  Drain(Generate(sequence, ReplyOptions(/*greedy=*/false)));
  return stopwatch.milliseconds();
}

Timer::GuidedSteps Timer::StepsUnder(const std::string& schema, int context, double quote_bias) {
  constexpr int kLongestReply = 256;
  RequireRoom(int64_t{context} + kLongestReply);
  const cli::Sequence sequence = Cached(RandomTokens(context));
  const cli::Options plain = cli::MakeOptions({{"add_special", 0}});
  const int32_t quote =
      cli::Fill<cli::Tokens>(1, glyd_tokenize, model_, "\"", 1, plain.get()).back();

  GuidedSteps steps;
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
  for (const Stopwatch since_start; WantsMore(steps.free, since_start);) {
    steps.guided.push_back(reply(schema, kLongestReply));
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
  std::vector<double> samples;
  for (const Stopwatch since_start; WantsMore(samples, since_start);) {
    samples.push_back(StartUnder(schema));
  }
  return samples;
}

}  // namespace glyd::bench
