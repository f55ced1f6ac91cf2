// Tries schemas for corpus.py, a line of JSON for each:
//
//   in    {"schema": "...", "texts": ["..."], "walks": 3}
//   out   {"compile_ms": 0.1, "allowed": [true], "mask_ms": [0.02], "mask_share": 0.01,
//          "walks": ["..."]}, or {"error": "..."}
//
// With a tokenizer, it times the mask before each token of each text, and gives the largest share
// of the limit on steps that one took. A walk is a document made by drawing bytes at random from
// those that are allowed.
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <random>
#include <string>

#include "bench/schema/measuring.h"
#include "core/files/json_file.h"
#include "core/text/schema/constraint.h"
#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

constexpr size_t kLongestWalk = 3000;

class Prober {
 public:
  explicit Prober(const Tokenizer* tokenizer)
      : tokenizer_(tokenizer),
        tokens_(tokenizer ? TokensOf(*tokenizer) : std::vector<std::string_view>()),
        vocabulary_(tokens_),
        mask_(vocabulary_.mask_words()) {}

  absl::StatusOr<Json> Probe(const Json& request) {
    const std::clock_t start = std::clock();
    const auto grammar = CompileSchema(request.at("schema").get<std::string>());
    if (!grammar.ok()) return Json{{"error", std::string(grammar.status().message())}};
    Json result = {{"compile_ms", MillisecondsSince(start)}};
    const Matcher matcher(*grammar, &meter_);
    most_steps_ = 0;
    std::vector<bool> allowed;
    std::vector<double> times;
    for (const Json& text : request.at("texts")) {
      GLYD_ASSIGN_OR_RETURN(const bool allows, Allows(matcher, text.get<std::string>(), times));
      allowed.push_back(allows);
    }
    std::vector<std::string> walks;
    for (int left = request.at("walks").get<int>(); left > 0; --left) {
      GLYD_ASSIGN_OR_RETURN(const std::optional<std::string> text, Walk(matcher));
      if (text) walks.push_back(*text);
    }
    result["allowed"] = allowed;
    result["mask_ms"] = times;
    result["mask_share"] = static_cast<double>(most_steps_) / kMaxMaskSteps;
    result["walks"] = walks;
    return result;
  }

 private:
  absl::StatusOr<bool> Allows(Matcher matcher, const std::string& text,
                              std::vector<double>& times) {
    if (tokenizer_ == nullptr) return matcher.Advance(text) && matcher.IsComplete();
    GLYD_ASSIGN_OR_RETURN(const std::vector<int32_t> ids, tokenizer_->Encode(text));
    for (const int32_t id : ids) {
      const int64_t steps_left = meter_.left();
      const std::clock_t start = std::clock();
      matcher.FillMask(vocabulary_, absl::MakeSpan(mask_));
      times.push_back(MillisecondsSince(start));
      most_steps_ = std::max(most_steps_, steps_left - meter_.left());
      if ((mask_[id / 32] >> id % 32 & 1) == 0) return false;
      if (!matcher.Advance(tokens_[id])) return errors::DeviceLost("a mask is wrong in " + text);
    }
    return matcher.IsComplete();
  }

  // Nothing if it runs too long. It leans towards the marks that end things, more as it goes on.
  absl::StatusOr<std::optional<std::string>> Walk(Matcher matcher) {
    std::string bytes(256, '\0');
    std::iota(bytes.begin(), bytes.end(), '\0');
    std::string text;
    while (text.size() < kLongestWalk && !(matcher.IsComplete() && random_() % 4 == 0)) {
      const auto take = [&](char byte) {
        return matcher.Advance({&byte, 1}) && (text += byte, true);
      };
      std::string marks = random_() % 600 < text.size() ? "}]\""
                          : random_() % 3 == 0          ? "\",:{["
                                                        : "";
      std::shuffle(marks.begin(), marks.end(), random_);
      std::shuffle(bytes.begin(), bytes.end(), random_);
      std::stable_partition(bytes.begin(), bytes.end(),
                            [](char byte) { return static_cast<uint8_t>(byte) > ' '; });
      if (std::any_of(marks.begin(), marks.end(), take) ||
          std::any_of(bytes.begin(), bytes.end(), take))
        continue;
      if (matcher.IsComplete()) break;
      return errors::DeviceLost("a dead end after " + text);
    }
    return matcher.IsComplete() ? std::optional(text) : std::nullopt;
  }

  const Tokenizer* const tokenizer_;
  const std::vector<std::string_view> tokens_;
  const Vocabulary vocabulary_;
  std::vector<uint32_t> mask_;
  Meter meter_;
  int64_t most_steps_ = 0;
  std::mt19937 random_;
};

absl::Status Serve(const Tokenizer* tokenizer) {
  Prober prober(tokenizer);
  for (std::string line; std::getline(std::cin, line);) {
    GLYD_ASSIGN_OR_RETURN(const JsonDocument request, ParseJson(line));
    GLYD_ASSIGN_OR_RETURN(const Json result, prober.Probe(*request));
    std::cout << result.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  }
  return absl::OkStatus();
}

absl::Status ServeWith(const char* folder) {
  GLYD_ASSIGN_OR_RETURN(const auto tokenizer, Tokenizer::Load(folder));
  return Serve(&*tokenizer);
}

}  // namespace
}  // namespace glyd::schema

int main(int argc, char** argv) {
  const absl::Status status =
      argc > 1 ? glyd::schema::ServeWith(argv[1]) : glyd::schema::Serve(nullptr);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
