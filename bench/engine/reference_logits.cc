#include "bench/engine/reference_logits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "bench/support/outcome.h"
#include "bench/witness/plain_forward.h"
#include "tools/client/console.h"

namespace glyd::bench {
namespace {

using absl::StrFormat;

// Rounding moves the logits by a few hundredths, and a wrong kernel by their own size. Where it
// changes the choice of an expert, rounding moves them by up to two tenths.
double MostError(const ModelSpec& spec) { return CountMixtureLayers(spec) > 0 ? 0.35 : 0.25; }

// The same weights but for the last bit of the embedding table's, which is like one more rounding.
class NudgedWeights : public WeightSource {
 public:
  NudgedWeights(const ModelSpec& spec, const WeightSource& source) : spec_(spec), source_(source) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    GLYD_RETURN_IF_ERROR(source_.Read(tensor, first, out));
    if (tensor.name != spec_.embedding.name) return absl::OkStatus();
    for (Bf16& value : out) value ^= 1;
    return absl::OkStatus();
  }
  absl::Status ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const override {
    return source_.ReadFloats(tensor, out);
  }

 private:
  const ModelSpec& spec_;
  const WeightSource& source_;
};

void RequireFinite(const Logits& logits) {
  if (std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) return;
  throw WrongResult("a logit is not finite");
}

// Among the positions.
double WorstError(absl::Span<const float> logits, absl::Span<const float> expected,
                  size_t vocabulary) {
  double worst = 0;
  for (size_t at = 0; at < expected.size(); at += vocabulary) {
    worst = std::max(worst, RequireClose(logits.subspan(at, vocabulary),
                                         expected.subspan(at, vocabulary), INFINITY));
  }
  return worst;
}

double RequireAtMost(double error, double most, const char* whose) {
  if (error <= most) return error;
  throw WrongResult(StrFormat(
      "the relative error against the logits of %s is %.3g, and may be %.3g", whose, error, most));
}

void RequireSameBits(const Logits& logits, const Logits& expected) {
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  const auto [ours, theirs] = std::ranges::mismatch(logits, expected, {}, bits, bits);
  if (ours == logits.end()) return;
  throw WrongResult(StrFormat("logit %d is %a, and was %a with the same tokens and arithmetic",
                              ours - logits.begin(), *ours, *theirs));
}

}  // namespace

ReferenceLogits::ReferenceLogits(const ModelSpec& spec, std::filesystem::path folder,
                                 OpenWeights open_weights)
    : most_error_(MostError(spec)),
      folder_(std::move(folder)),
      open_weights_(std::move(open_weights)) {}

const Logits& ReferenceLogits::First(const std::string& name, size_t size,
                                     const std::function<Logits()>& make) {
  if (const auto found = kept_.find(name); found != kept_.end()) return found->second;
  if (folder_.empty()) return kept_[name] = make();
  const std::filesystem::path path = folder_ / (name + ".f32");
  const bool known = std::filesystem::exists(path);
  if (known && std::filesystem::file_size(path) != size * sizeof(float)) {
    throw cli::Failure(GLYD_ERROR_FILE, path.string() + " does not hold this model's logits");
  }
  Logits logits = known ? Logits(size) : make();
  std::fstream file(path, std::ios::binary | (known ? std::ios::in : std::ios::out));
  char* bytes = reinterpret_cast<char*>(logits.data());
  const auto count = static_cast<std::streamsize>(logits.size() * sizeof(float));
  if (known ? !file.read(bytes, count) : !file.write(bytes, count).flush()) {
    cli::ThrowSystemError("cannot use " + path.string());
  }
  return kept_[name] = std::move(logits);
}

double ReferenceLogits::CheckByWitness(const ModelSpec& loaded, const std::vector<int32_t>& tokens,
                                       const Logits& logits) {
  RequireFinite(logits);
  const size_t size = tokens.size() * loaded.vocabulary;
  const Logits& expected = First(
      "witness", size, [&] { return Require(PlainLogits(loaded, *open_weights_(), tokens)); });
  const double error = WorstError(logits, expected, loaded.vocabulary);
  if (error > most_error_) {
    // Some random models magnify any rounding until their logits are unrelated. Whether this is one
    // is for the plain forward pass alone to show.
    const Logits& nudged = First("witness-nudged", size, [&] {
      return Require(PlainLogits(loaded, NudgedWeights(loaded, *open_weights_()), tokens));
    });
    most_error_ = std::max(most_error_, 2 * WorstError(nudged, expected, loaded.vocabulary));
  }
  return RequireAtMost(error, most_error_, "the plain forward pass");
}

double ReferenceLogits::Check(int tokens, const std::string& arithmetic, const Logits& logits) {
  RequireFinite(logits);
  const auto first = [&](const std::string& name) -> const Logits& {
    return First(name, logits.size(), [&] { return logits; });
  };
  const std::string name = std::to_string(tokens);
  const double error =
      RequireAtMost(WorstError(logits, first(name), logits.size()), most_error_, "the first run");
  RequireSameBits(logits, first(name + "-" + arithmetic));
  return error;
}

void ReferenceLogits::CheckLikeliest(int32_t token, const Logits& logits) const {
  const double highest = *std::ranges::max_element(logits);
  const double mean = std::accumulate(logits.begin(), logits.end(), 0.0) / std::ssize(logits);
  if (highest - logits[token] <= most_error_ * (highest - mean)) return;
  throw WrongResult("the batch chose a token that is unlikely for its sequence alone");
}

}  // namespace glyd::bench
