#include "bench/engine/cases.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "bench/engine/load_case.h"
#include "bench/engine/schema_case.h"

namespace glyd::bench {
namespace {

using absl::StrFormat;

// Adds the times, and their ratio to the same case's in the first configuration that ran it.
double AddTimes(Bench& bench, Record& record, const std::vector<double>& milliseconds) {
  const double median = record.Times(milliseconds);
  const auto& [first_name, first_median] =
      bench.first_times.try_emplace(record.label, bench.configuration, median).first->second;
  if (first_name != bench.configuration) {
    record.Say(StrFormat("%.2f x %s", median / first_median, first_name));
  }
  return median;
}

void AddTraffic(const Bench& bench, Record& record, const Timer::Traffic& step) {
  if (step.expert_reads > 0) {
    const double in_layer = step.expert_reads / CountMixtureLayers(bench.subject.spec);
    const double hit_rate = 1 - step.expert_misses / step.expert_reads;
    record.fields.Float("experts_per_layer", in_layer).Float("expert_hit_rate", hit_rate);
    record.Say(StrFormat("%.1f distinct experts a layer", in_layer));
    if (step.expert_misses > 0) record.Say(StrFormat("%.1f%% hits", 100 * hit_rate));
  }
  if (step.fetch_nanoseconds > 0 && bench.bus > 0) {
    const double rate = step.fetched_bytes / step.fetch_nanoseconds;
    record.fields.Float("fetched_bytes", step.fetched_bytes).Float("bus_share", rate / bench.bus);
    record.Say(StrFormat("%.0f MB fetched at %.1f GB/s, %.0f%% of the bus",
                         step.fetched_bytes / 1e6, rate, 100 * rate / bench.bus));
  }
}

void AddStep(Bench& bench, int sequences, int context, bool greedy = false) {
  std::string label = StrFormat("step, context %d", context);
  if (sequences > 1) label += StrFormat(", %d sequences", sequences);
  bench.Add("step", greedy ? label + ", greedy" : label, [&](Record& record) {
    record.fields.Int("sequences", sequences).Int("context", context).Bool("greedy", greedy);
    const double median = AddTimes(bench, record, bench.timer->Steps(sequences, context, greedy));
    const double speed = 1e3 * sequences / median;
    const bool counted =
        bench.subject.gpu && (CountMixtureLayers(bench.subject.spec) > 0 || bench.bus > 0);
    const auto traffic =
        counted ? bench.timer->StepTraffic(sequences, context, greedy) : Timer::Traffic{};
    const double read =
        bench.subject.StepBytes(bench.facts, sequences, context, traffic.expert_reads) / median /
        1e6;
    record.fields.Float("tokens_per_second", speed).Float("gb_per_second", read);
    record.Say(StrFormat("%.1f tokens/s, %.1f GB/s", speed, read));
    if (bench.ceiling > 0) {
      record.fields.Float("ceiling_share", read / bench.ceiling);
      record.Say(StrFormat("%.0f%% of the ceiling", 100 * read / bench.ceiling));
    }
    AddTraffic(bench, record, traffic);
    if (sequences == 1 && context == bench.plan.step_context) {
      const double device = bench.timer->DeviceStep(context, greedy);
      record.fields.Float("device_ms", device);
      record.Say(StrFormat("device %.3f ms", device));
    }
  });
}

void AddFirstToken(Bench& bench, int history, int tokens) {
  const std::string label = history == 0 ? StrFormat("prompt of %d", tokens)
                                         : StrFormat("turn of %d after %d", tokens, history);
  bench.Add(history == 0 ? "prompt" : "turn", label, [&](Record& record) {
    record.fields.Int("tokens", tokens).Int("history", history);
    const double speed =
        1e3 * tokens / AddTimes(bench, record, bench.timer->FirstToken(history, tokens));
    record.fields.Float("tokens_per_second", speed);
    record.Say(StrFormat("%.0f tokens/s", speed));
  });
}

// Beside one prompt of `alone` tokens.
void AddTogether(Bench& bench, Record& record, int count, int shared, int own, int64_t alone) {
  record.fields.Int("sequences", count).Int("history", shared).Int("tokens", own);
  const double median = AddTimes(bench, record, bench.timer->Together(count, shared, own));
  const double one = Median(bench.timer->Together(1, 0, static_cast<int>(alone)));
  record.fields.Float("of_one_prompt", median / one);
  record.Say(StrFormat("%.2f x one prompt of %d", median / one, alone));
}

void AddShared(Bench& bench) {
  const Plan& plan = bench.plan;
  const std::string label = StrFormat("%d prompts that share %d", plan.sharers, plan.history);
  bench.Add("shared", label, [&](Record& record) {
    AddTogether(bench, record, plan.sharers, plan.history, plan.turn, plan.history + plan.turn);
  });
}

void AddBurst(Bench& bench) {
  const int count = bench.plan.burst, tokens = bench.plan.burst_prompt;
  bench.Add("burst", StrFormat("%d prompts of %d", count, tokens), [&](Record& record) {
    AddTogether(bench, record, count, 0, tokens, int64_t{count} * tokens);
  });
}

// Lookup drafting where it fails. In text of a few tokens nearly every pair has occurred before.
void AddFailingDrafts(Bench& bench, int sequences, bool matches) {
  constexpr int64_t kFewTokens = 32;
  const std::string label =
      StrFormat("%s matches, %d at once", matches ? "wrong" : "no", sequences);
  bench.Add("drafts", label, [&](Record& record) {
    Timer& timer = *bench.timer;
    const int64_t vocabulary = timer.ModelFact("vocabulary");
    const int64_t alphabet = matches ? std::min(kFewTokens, vocabulary) : vocabulary;
    record.fields.Int("sequences", sequences).Bool("matches", matches);
    int64_t drafted = -timer.ModelFact("guessed_tokens");
    int64_t accepted = -timer.ModelFact("accepted_tokens");
    AddTimes(bench, record, timer.RandomReplies(sequences, bench.plan.reply, alphabet));
    drafted += timer.ModelFact("guessed_tokens");
    accepted += timer.ModelFact("accepted_tokens");
    record.fields.Int("guessed_tokens", drafted).Int("accepted_tokens", accepted);
    if (drafted > 0) record.Say(StrFormat("%d of %d draft tokens accepted", accepted, drafted));
  });
}

void AddCancel(Bench& bench) {
  const int tokens = bench.plan.cancelled_prompt;
  bench.Add("cancel", StrFormat("cancel in a prompt of %d", tokens), [&](Record& record) {
    record.fields.Int("tokens", tokens);
    const Timer::Cancellations times = bench.timer->CancelDuring(tokens);
    record.Times(times.returned);
    const double median = Median(times.served), most = Quantile(times.served, 1);
    record.fields.Float("next_request_ms", median).Float("next_request_ms_max", most);
    record.Say(StrFormat("the next request answered after %.1f ms, at most %.1f", median, most));
  });
}

void AddFit(Bench& bench) {
  const int64_t context = cli::IntFact(bench.facts, "context");
  bench.Add("fit", StrFormat("a full context of %d", context), [&](Record& record) {
    const double milliseconds = bench.timer->FillContext();
    const int64_t peak = bench.timer->ModelFact("peak_bytes");
    const int64_t total = cli::IntFact(bench.estimate, "total_bytes");
    record.fields.Int("context", context).Float("ms", milliseconds);
    record.fields.Int("total_bytes", total).Int("peak_bytes", peak);
    record.fields.Object("estimate", cli::ToJson(bench.estimate));
    record.Say(
        StrFormat("%.0f ms, peak %d bytes (%.3f GiB), estimate %d (%+.2f%%), embedding on the %s",
                  milliseconds, peak, peak / 0x1p30, total, 100.0 * (total - peak) / peak,
                  cli::TextFact(bench.facts, "embedding")));
    if (total < peak) throw WrongResult("the estimate is below the peak");
  });
}

void AddVerification(Bench& bench) {
  bench.Add("verify", "verification", [&](Record& record) {
    const Stopwatch stopwatch;
    const cli::Facts facts = bench.subject.Verify(bench.plan.load);
    const double milliseconds = stopwatch.milliseconds();
    record.fields.Float("ms", milliseconds).Text("report", cli::TextFact(facts, "report"));
    record.Say(StrFormat("%.1f s", milliseconds / 1e3));
    bench.report.Line("\n" + cli::TextFact(facts, "report"));
    if (!cli::IntFact(facts, "ok")) throw WrongResult("a bit differs");
  });
}

constexpr Case kCases[] = {
    // The peak of memory is never forgotten, so this is first.
    {"fit", "The estimate of memory, beside the peak with the context full", AddFit, Case::kLoaded,
     /*in_all=*/false},
    {"step", "A decode step of one sequence (the default)",
     [](Bench& bench) { AddStep(bench, 1, bench.plan.step_context); }},
    {"sampling", "The same, and greedy beside it",
     [](Bench& bench) {
       if (!bench.plan.cases.contains("step")) AddStep(bench, 1, bench.plan.step_context);
       AddStep(bench, 1, bench.plan.step_context, /*greedy=*/true);
     }},
    {"contexts", "A step at each of --contexts",
     [](Bench& bench) {
       for (const int context : bench.plan.contexts) AddStep(bench, 1, context);
     }},
    {"batches", "A step of each of --sequences",
     [](Bench& bench) {
       for (const int size : bench.plan.sequences) AddStep(bench, size, bench.plan.step_context);
     }},
    {"prompts", "The first token after each of --prompts",
     [](Bench& bench) {
       for (const int tokens : bench.plan.prompts) AddFirstToken(bench, 0, tokens);
     }},
    {"turn", "The first token of a turn after a cached history",
     [](Bench& bench) { AddFirstToken(bench, bench.plan.history, bench.plan.turn); }},
    {"shared", "The first tokens of prompts that start together and share a history", AddShared},
    {"burst", "The first tokens of many short prompts that start together", AddBurst},
    {"cancel", "Cancelling a long prompt", AddCancel},
    {"schema", "A step under a JSON Schema beside one without, and compiling a schema", AddSchema},
    {"load", "Loading from the page cache in a fresh process, with peak memory", AddLoad,
     Case::kBeforeLoading},
    {"portable", "The step and the prompts with the kernels of capability 8.0", nullptr,
     Case::kConfiguration},
    {"drafts", "Replies that lookup drafting cannot predict, with it and without",
     [](Bench& bench) {
       for (const int size : bench.plan.drafting) {
         for (const bool matches : {false, true}) AddFailingDrafts(bench, size, matches);
       }
     },
     Case::kLoaded, /*in_all=*/false},
    {"verify", "The checks of `glyd verify`, which --synthetic weights can take too",
     AddVerification, Case::kAfterUnloading, /*in_all=*/false},
};

}  // namespace

absl::Span<const Case> Cases() { return kCases; }

}  // namespace glyd::bench
