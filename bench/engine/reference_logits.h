// What a configuration's logits are checked against before it is timed: the plain forward pass's,
// and those of the first configurations that ran the same tokens.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graphs/weight_source.h"

namespace glyd::bench {

using Logits = std::vector<float>;

// Every check throws WrongResult if it fails.
class ReferenceLogits {
 public:
  using OpenWeights = std::function<std::unique_ptr<WeightSource>()>;

  // Through `folder`, unless it is empty, the processes that run one model share their references.
  ReferenceLogits(const ModelSpec& spec, std::filesystem::path folder, OpenWeights open_weights);

  // The largest relative error that counts as close. CheckByWitness may raise it.
  double most_error() const { return most_error_; }

  // For the logits after each of `tokens`, as [tokens][vocabulary]. The tokens are the same in
  // every call. `loaded` is the spec as loading has settled it. Gives the largest relative error of
  // a position.
  double CheckByWitness(const ModelSpec& loaded, const std::vector<int32_t>& tokens,
                        const Logits& logits);

  // For the logits after the synthetic text's first `tokens`. They must be close to the first that
  // were given, and have the bits of the first with the same `arithmetic`, which is part of a
  // file's name. Gives the relative error.
  double Check(int tokens, const std::string& arithmetic, const Logits& logits);

  // For a token that a batch chose greedily, and the logits of its sequence alone, where the two
  // may round differently.
  void CheckLikeliest(int32_t token, const Logits& logits) const;

 private:
  // What is kept under that name. `make` gives it if there is nothing yet.
  const Logits& First(const std::string& name, size_t size, const std::function<Logits()>& make);

  double most_error_;
  std::filesystem::path folder_;
  OpenWeights open_weights_;
  std::map<std::string, Logits> kept_;
};

}  // namespace glyd::bench
