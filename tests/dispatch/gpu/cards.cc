#include "tests/dispatch/gpu/cards.h"

#include "tests/graphs/driver.h"
#include "tests/support/random_mixture.h"
#include "tests/support/random_pointwise.h"
#include "tests/support/random_recurrence.h"

namespace glyd {
namespace {

// One for each size of head. Only one MLP is tall, because the host interleaves their weights.
// In the last layer, a prompt's attention is only for its last token.
constexpr RandomShape kShapes[] = {{2, 576, 7200, 9, 3, 64, 301},
                                   {2, 1024, 512, 8, 4, 256, 32000},
                                   {2, 256, 256, 16, 2, 512, 301},
                                   {2, 4096, 256, 32, 8, 128, 151936}};

// No kernel runs, so the weights' values do not matter.
struct BlankModel : RandomModel {
  explicit BlankModel(const RandomShape& shape) : RandomModel(shape) {
    AttentionSpec& attention = spec_.layers[0].attention;
    if (shape.head_size < kMaxHeadSize) return;
    // Norms over all heads have a kernel of their own.
    attention.query_norm.columns *= attention.heads;
    attention.key_norm.columns *= attention.kv_heads;
  }
  absl::Status Read(const TensorInfo&, int64_t, absl::Span<Bf16>) const override {
    return absl::OkStatus();
  }
};

}  // namespace

std::vector<Launch> LaunchesOn(const Card& card, int max_capability) {
  InsertCard(card);
  for (const RandomShape& shape : kShapes) {
    const BlankModel model(shape);
    const std::vector<int32_t> tokens = model.Tokens(kMaxChunk);
    for (const Layout layout : {Layout::kBf16, Layout::kTwelveBit, Layout::kSmallest}) {
      Driver driver({"fake", true, max_capability}, model, {.layout = layout, .threads = 1});
      EXPECT_EQ(driver->facts().device_name, card.name);
      for (const int length : {kMaxChunk, 300, 70, 5}) {
        driver.PromptAndSample(0, 0, TokenSpan(tokens).first(length));
      }
      for (const size_t batch : {1, 2, 3, 8, 9, 17, kMaxRows}) {
        std::vector<Row> rows;
        while (rows.size() < batch) rows.push_back({static_cast<int>(rows.size()), 5, 0});
        driver.Queue(rows);
        driver.Collect();
      }
      std::vector<Row> drafts;
      for (int i = 0; i < kMaxRows; ++i) drafts.push_back({0, 4000 + i, 0});
      driver.Queue(drafts);
      driver.Collect();
    }
  }
  const RandomRecurrence recurrent;
  Driver({"fake", true, max_capability}, recurrent, {.threads = 1}).Run(recurrent.Tokens(70), {69});
  const RandomPointwise pointwise(70);
  Driver({"fake", true, max_capability}, pointwise, {.threads = 1}).Run(pointwise.Tokens(12), {11});
  // Each number of experts has routing kernels of its own.
  for (const auto& [experts, layout] :
       {std::pair(8, Layout::kBf16), {130, Layout::kTwelveBit}, {260, Layout::kSmallest}}) {
    const RandomMixture model({.layers = 3, .hidden = 64}, {experts, 8, 4});
    Driver({"fake", true, max_capability}, model, {.layout = layout, .threads = 1})
        .Run(model.Tokens(201), {200});
  }
  const RandomMixture cached({.hidden = 64}, {8, 2, 4});
  Driver({"fake", true, max_capability}, cached, {.threads = 1, .expert_cache_bytes = 0})
      .Run(cached.Tokens(4), {3});
  return Launches();
}

}  // namespace glyd
