#include "tests/graphs/driver.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <stdexcept>

namespace glyd {

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

Driver::Driver(const TestDevice& device, const ModelSpec& spec, const WeightSource& source,
               ExecutorOptions options)
    : vocabulary_(spec.vocabulary) {
  if (options.context == 0) options.context = 4096;
  executor_ = Require(device.Load(spec, source, options));
}

const std::vector<PageId>& Driver::Reserve(int slot, int positions, PageKind kind) {
  for (const PageKind each : kPageKinds) {
    std::vector<PageId>& pages = pages_[slot][each];
    const int first = static_cast<int>(pages.size());
    const size_t values = executor_->cache().page_values(each);
    if (positions <= first * kPagePositions) continue;
    if (first == 0 && each == PageKind::kLasting) Require(executor_->SetSampling(slot, {}, {}, {}));
    pages.resize(CeilDiv(positions, kPagePositions), kNoPage);
    if (values == 0) continue;
    // Backwards, so that a page's id is not its place in the table.
    for (auto page = pages.rbegin(); page != pages.rend() - first; ++page) {
      *page = Require(executor_->AllocatePage(each));
      WritePage(*page, std::vector<Bf16>(values, ToBf16(NAN)));
    }
    Require(executor_->SetPages(slot, each, first, absl::MakeSpan(pages).subspan(first)));
  }
  return pages_[slot][kind];
}

std::vector<Bf16> Driver::ReadPage(PageId page, PageKind kind) {
  std::vector<Bf16> values(executor_->cache().page_values(kind));
  const auto bytes = std::as_writable_bytes(std::span(values));
  Require(executor_->ReadPage(page, {bytes.data(), bytes.size()}));
  return values;
}

void Driver::WritePage(PageId page, const std::vector<Bf16>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  Require(executor_->WritePage(page, {bytes.data(), bytes.size()}));
}

Logits Driver::Prompt(int slot, int position, TokenSpan tokens) {
  Reserve(slot, position + static_cast<int>(tokens.size()));
  Logits logits(tokens.size() * vocabulary_);
  Require(Prefill({slot, position, tokens, false, absl::MakeSpan(logits)}));
  return logits;
}

StepResult Driver::PromptAndSample(int slot, int position, TokenSpan tokens) {
  Reserve(slot, position + static_cast<int>(tokens.size()));
  Require(Prefill({slot, position, tokens, true}));
  return CollectWithLogits();
}

StepResult Driver::Step(absl::Span<const Row> rows) {
  Queue(rows);
  return CollectWithLogits();
}

void Driver::Queue(absl::Span<const Row> rows) {
  for (const Row& row : rows) Reserve(row.slot, row.position + 1);
  Require(executor_->Decode(rows));
}

std::vector<Sampled> Driver::Collect() {
  std::vector<Sampled> sampled;
  Require(executor_->Collect(sampled));
  return sampled;
}

StepResult Driver::CollectWithLogits() {
  StepResult result{Collect()};
  result.logits.resize(result.sampled.size() * vocabulary_);
  for (size_t row = 0; row < result.sampled.size(); ++row) {
    Require(executor_->ReadLogits(static_cast<int>(row),
                                  {&result.logits[row * vocabulary_], vocabulary_}));
  }
  return result;
}

Logits Driver::Run(TokenSpan tokens, std::vector<int> ends, int slot) {
  ends.push_back(static_cast<int>(tokens.size()));
  Logits all;
  int position = 0;
  for (size_t part = 0; part < ends.size(); position = ends[part++]) {
    if (part % 2 == 1) {
      for (int at = position; at < ends[part]; ++at)
        Append(all, Step({{slot, at, tokens[at]}}).logits);
    } else if (position < ends[part]) {
      Append(all, Prompt(slot, position, tokens.subspan(position, ends[part] - position)));
    }
  }
  return all;
}

std::vector<Matmul> Matmuls(const TestDevice& device) {
  if (device.cuda) return {Matmul::kGlyd, Matmul::kCublasLt};
  return {Matmul::kGlyd};
}

const char* Name(Matmul matmul) { return matmul == Matmul::kGlyd ? "glyd" : "cublaslt"; }

void Append(Logits& all, absl::Span<const float> more) {
  all.insert(all.end(), more.begin(), more.end());
}

testing::AssertionResult SameBits(absl::Span<const float> actual,
                                  absl::Span<const float> expected) {
  const size_t size = actual.size();
  if (size == 0 || size != expected.size()) {
    return testing::AssertionFailure() << size << " values for " << expected.size();
  }
  const float* got = actual.data();
  const float* wanted = expected.data();
  for (size_t i = 0; i < size; ++i) {
    if (!std::isfinite(got[i]) || std::memcmp(got + i, wanted + i, sizeof(float)) != 0) {
      return testing::AssertionFailure()
             << "value " << i << " of " << size << " is " << got[i] << ", not " << wanted[i];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult WithinRounding(absl::Span<const float> actual,
                                        absl::Span<const float> expected, int vocabulary) {
  constexpr double kOverall = 0.02;
  constexpr double kForOneToken = 0.05;
  if (actual.empty() || actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values for " << expected.size();
  }
  const float* got = actual.data();
  const float* wanted = expected.data();
  const size_t tokens = actual.size() / vocabulary;
  double total = 0;
  for (size_t token = 0; token < tokens; ++token) {
    double error = 0;
    double length = 0;
    for (int i = 0; i < vocabulary; ++i, ++got, ++wanted) {
      error += (*got - *wanted) * (*got - *wanted);
      length += *wanted * *wanted;
    }
    if (!(std::sqrt(error / length) <= kForOneToken)) {
      return testing::AssertionFailure()
             << "token " << token << " has a relative error of " << std::sqrt(error / length);
    }
    total += error / length;
  }
  const double overall = std::sqrt(total / static_cast<double>(tokens));
  return testing::AssertionResult(overall <= kOverall) << "the relative error is " << overall;
}

}  // namespace glyd
