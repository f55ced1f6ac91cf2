#include "bench/engine/schema_case.h"

#include <cmath>
#include <iterator>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace glyd::bench {
namespace {

constexpr char kOrder[] = R"({
  "type": "object", "additionalProperties": false,
  "required": ["number", "customer", "status", "items", "paid", "note"],
  "properties": {
    "number": {"type": "integer", "minimum": 1, "maximum": 999999},
    "customer": {
      "type": "object", "additionalProperties": false, "required": ["name", "city"],
      "properties": {"name": {"type": "string", "maxLength": 40}, "city": {"type": "string"},
                     "email": {"type": ["string", "null"]}}},
    "status": {"enum": ["open", "shipped", "returned"]},
    "items": {"type": "array", "minItems": 2, "maxItems": 4, "items": {"$ref": "#/$defs/item"}},
    "paid": {"type": "boolean"},
    "note": {"type": "string"}},
  "$defs": {"item": {
    "type": "object", "additionalProperties": false, "required": ["product", "count", "price"],
    "properties": {"product": {"type": "string"}, "price": {"type": "number"},
                   "count": {"type": "integer", "minimum": 1, "maximum": 99}}}}})";

std::string WideSchema(int width) {
  constexpr const char* kValues[] = {
      R"({"type": "string", "maxLength": 80})",
      R"({"type": "integer", "minimum": -50, "maximum": 12345})",
      R"({"enum": ["red", "green", "blue"]})",
      R"({"type": "array", "items": {"type": "string"}, "maxItems": 8})",
      R"({"anyOf": [{"type": "number"}, {"type": "null"}]})"};
  std::vector<std::string> properties, required;
  for (int i = 0; i < width; ++i) {
    const std::string name = absl::StrFormat("\"field_%d\"", i);
    properties.push_back(name + ":" + kValues[i % std::size(kValues)]);
    if (i % 2 == 0) required.push_back(name);
  }
  return absl::StrFormat(R"({"type": "object", "properties": {%s}, "required": [%s]})",
                         absl::StrJoin(properties, ","), absl::StrJoin(required, ","));
}

// It comes before any other use of a schema, which would have indexed the vocabulary.
void MeasureCompile(Timer& timer, Record& record) {
  if (timer.ModelFact("has_tokenizer") == 0) {
    throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "it needs a tokenizer.json beside the config");
  }
  const std::string schema = WideSchema(50);
  const double first = timer.StartUnder(schema);
  record.Times(timer.StartsUnder(schema));
  record.fields.Float("first_ms", first);
  record.Say(absl::StrFormat("the model's first, which indexes its vocabulary, %.1f ms", first));
}

void MeasureStep(const Subject& subject, Timer& timer, Record& record) {
  // Random weights would never leave a string. This makes a quote about one token in ten.
  const double quote_bias =
      subject.synthetic ? kTemperature * std::log(subject.spec.vocabulary / 4.0) : 0;
  const Timer::ConstrainedSteps steps =
      timer.StepsUnder(kOrder, subject.plan.step_context, quote_bias);
  const double constrained = record.Times(steps.constrained);
  const double free = Median(steps.free);
  const int64_t replies = std::ssize(steps.constrained);
  record.fields.Float("free_ms", free).Float("cost", constrained / free - 1);
  record.fields.Int("tokens", steps.tokens).Int("strings", steps.strings);
  record.Say(absl::StrFormat(
      "free %.3f ms, cost %+.1f%%, over %d replies of %d tokens and %d strings each", free,
      100 * (constrained / free - 1), replies, steps.tokens / replies, steps.strings / replies));
}

}  // namespace

void AddSchema(Bench& bench) {
  const auto compile = [&](Record& record) { MeasureCompile(*bench.timer, record); };
  if (!bench.Add("schema_compile", "compiling 50 properties", compile)) return;
  bench.Add("schema", absl::StrFormat("step under a schema, context %d", bench.plan.step_context),
            [&](Record& record) { MeasureStep(bench.subject, *bench.timer, record); });
}

}  // namespace glyd::bench
