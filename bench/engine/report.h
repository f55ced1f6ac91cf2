// The benchmark's results: a line for people as each is measured, and JSON at the end.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/client/json_text.h"

namespace glyd::bench {

// The value at `share` of the way from the least sample to the greatest.
double Quantile(std::vector<double> samples, double share);
inline double Median(const std::vector<double>& samples) { return Quantile(samples, 0.5); }

// One case in one configuration.
struct Record {
  std::string name;           // "step"
  std::string configuration;  // "12bit"
  std::string label;          // the case and its sizes, in words
  JsonObject fields;
  std::string figures;  // the fields, in words

  // Adds the samples' median and spread, and gives the median.
  double Times(const std::vector<double>& milliseconds);
  void Say(const std::string& words) { figures += (figures.empty() ? "" : ", ") + words; }
};

class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  // On stdout, unless that is kept for the JSON.
  void Line(const std::string& line) const;

  // Lets `measure` fill the record, and prints it. A Failure becomes its status, and gives false.
  bool Add(Record record, const std::function<void(Record&)>& measure);

  // Prints `opening` with the records, if JSON was asked for, and gives the exit status.
  int Finish(JsonObject opening) const;

 private:
  bool json_;
  bool failed_ = false;
  std::vector<JsonObject> records_;
};

}  // namespace glyd::bench
