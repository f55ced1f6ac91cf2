#include "core/cache/fingerprint.h"

#include <algorithm>
#include <set>

#include "tests/support/random_model.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

// Reads each tensor in runs of rows, the last run first.
uint64_t Fingerprint(const ModelSpec& spec, const WeightSource& source, int run, int passes = 1) {
  const FingerprintedSource hashed(spec, source);
  for (int pass = 0; pass < passes; ++pass) {
    for (const TensorInfo& tensor : ListTensors(spec)) {
      for (int end = tensor.rows; end > 0; end -= run) {
        const int first = std::max(end - run, 0);
        std::vector<Bf16> values(size_t(end - first) * tensor.columns);
        EXPECT_OK(hashed.Read(tensor, int64_t{first} * tensor.columns, absl::MakeSpan(values)));
      }
    }
  }
  return hashed.Finish(spec).value().whole;
}

// Zeros, but for one weight.
class OneWeight : public WeightSource {
 public:
  OneWeight(const TensorInfo& tensor, int64_t index) : tensor_(tensor), index_(index) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    for (Bf16& value : out) {
      value = tensor.name == tensor_.name && first++ == index_;
    }
    return absl::OkStatus();
  }

 private:
  TensorInfo tensor_;
  int64_t index_;
};

TEST(FingerprintTest, DoesNotDependOnHowWeightsAreRead) {
  const RandomModel model;
  EXPECT_EQ(Fingerprint(model.spec(), model, 7, 2), Fingerprint(model.spec(), model, 1000));
}

TEST(FingerprintTest, TellsEveryWeightsPlaceFromEveryOthers) {
  const RandomModel model(
      {.hidden = 4, .intermediate = 4, .heads = 1, .kv_heads = 1, .head_size = 4, .vocabulary = 4});
  std::set<uint64_t> seen;
  for (const TensorInfo& tensor : ListTensors(model.spec())) {
    for (int64_t index = 0; index < tensor.size(); ++index) {
      seen.insert(Fingerprint(model.spec(), OneWeight(tensor, index), 4));
    }
  }
  EXPECT_EQ(seen.size(), CountParameters(model.spec()));
}

TEST(FingerprintTest, TellsWhichLayerDiffersInASetting) {
  const RandomModel model({.layers = 3, .hidden = 8, .intermediate = 8, .vocabulary = 8});
  std::set<uint64_t> whole = {Fingerprint(model.spec(), model, 100)};
  for (int layer = 0; layer < 3; ++layer) {
    for (const bool rope : {false, true}) {
      ModelSpec spec = model.spec();
      AttentionSpec& attention = spec.layers[layer].attention;
      if (rope) attention.rope = {};
      if (!rope) attention.multiplier *= 2;
      whole.insert(Fingerprint(spec, model, 100));
      EXPECT_NE(ArithmeticFingerprint(spec, ""), ArithmeticFingerprint(model.spec(), ""));
    }
  }
  EXPECT_EQ(whole.size(), 7);
}

TEST(FingerprintTest, IsNotGivenUntilEveryRowHasBeenRead) {
  const RandomModel model;
  EXPECT_THAT(FingerprintedSource(model.spec(), model).Finish(model.spec()),
              Fails(errors::kBug, "unread"));
}

}  // namespace
}  // namespace glyd
