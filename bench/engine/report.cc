#include "bench/engine/report.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"
#include "bench/support/outcome.h"
#include "tools/client/console.h"

namespace glyd::bench {

double Quantile(std::vector<double> samples, double share) {
  std::sort(samples.begin(), samples.end());
  const double place = share * static_cast<double>(samples.size() - 1);
  const double below = std::floor(place);
  return std::lerp(samples[static_cast<size_t>(below)],
                   samples[static_cast<size_t>(std::ceil(place))], place - below);
}

double Record::Times(const std::vector<double>& milliseconds) {
  const double median = Median(milliseconds);
  const double low = Quantile(milliseconds, 0.1);
  const double high = Quantile(milliseconds, 0.9);
  fields.Float("ms", median).Float("ms_p10", low).Float("ms_p90", high);
  fields.Int("samples", std::ssize(milliseconds));
  Say(absl::StrFormat("%.3f ms (%.3f to %.3f)", median, low, high));
  return median;
}

void Report::Line(const std::string& line) const {
  if (json_) return cli::Note(line);
  cli::Print(line + "\n");
}

bool Report::Add(Record record, const std::function<void(Record&)>& measure) {
  record.fields.Text("case", record.name).Text("configuration", record.configuration);
  std::string_view status = "ok";
  try {
    measure(record);
  } catch (const cli::Failure& failure) {
    status = StatusOf(failure);
    record.fields.Text("reason", failure.what());
    record.Say(std::string(status) + ": " + failure.what());
  }
  failed_ |= status == "failed" || status == "wrong_result";
  records_.push_back(record.fields.Text("status", status));
  Line(absl::StrFormat("  %-34s %s", record.label, record.figures));
  return status == "ok";
}

int Report::Finish(JsonObject opening) const {
  if (json_) cli::Print(opening.Objects("records", records_).str() + "\n");
  return failed_ ? cli::kExitFailure : 0;
}

}  // namespace glyd::bench
