// The cases of `glyd bench`: one table, which gives `--cases` its names, its help and its order.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "bench/engine/report.h"
#include "bench/engine/subject.h"
#include "bench/engine/timer.h"

namespace glyd::bench {

// What a case measures, and where its records go.
struct Bench {
  explicit Bench(const Plan& plan)
      : plan(plan),
        subject(plan),
        report(plan.json),
        reference(subject.spec, plan.reference, std::bind_front(&Subject::OpenWeights, &subject)) {}

  bool Add(const char* name, const std::string& label,
           const std::function<void(Record&)>& measure) {
    return report.Add({name, configuration, label}, measure);
  }

  const Plan& plan;
  const Subject subject;
  Report report;
  ReferenceLogits reference;
  double ceiling = 0;   // GB/s
  double bus = 0;       // GB/s, once a configuration has fetched weights
  cli::Facts estimate;  // for the configuration that was asked for
  // By a record's label: the first configuration that had it, and its median there.
  std::map<std::string, std::pair<std::string, double>> first_times;

  // Of the model that is loaded.
  std::string configuration;
  cli::Facts facts;
  std::unique_ptr<Timer> timer;
};

struct Case {
  // kConfiguration measures nothing itself: it repeats other cases with other load options.
  enum Stage { kBeforeLoading, kLoaded, kConfiguration, kAfterUnloading };

  const char* name;
  const char* help;
  void (*measure)(Bench&);
  Stage stage = kLoaded;
  bool in_all = true;  // whether `--cases all` takes it
};

// Within a stage, in the order that they run.
absl::Span<const Case> Cases();

}  // namespace glyd::bench
