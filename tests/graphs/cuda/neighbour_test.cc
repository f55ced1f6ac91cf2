// The library inside a host whose other threads use CUDA too.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>

#include "core/api/model_from_source.h"
#include "kernels/cuda/driver/context.h"
#include "kernels/cuda/driver/handles.h"
#include "tests/core/api/harness.h"
#include "tests/graphs/driver.h"

namespace glyd {
namespace {

using std::chrono::steady_clock;

// A thread that captures in the global mode, as torch.cuda.graph does.
class Neighbour {
 public:
  explicit Neighbour(unsigned stream_flags) {
    Note(cudaStreamCreateWithFlags(&stream_, stream_flags));
    Note(cudaMalloc(&counter_, 1));
  }
  ~Neighbour() {
    cudaFree(counter_);
    cudaStreamDestroy(stream_);
  }

  // Captures around `meanwhile`, and checks what the graph does.
  void Capture(const std::function<void()>& meanwhile) {
    const auto value = static_cast<uint8_t>(++rounds_);
    Note(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    meanwhile();
    Note(cudaMemsetAsync(counter_, value, 1, stream_));
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    if (!Note(cudaStreamEndCapture(stream_, &graph))) return;
    Note(cudaGraphInstantiate(&replay, graph));
    Note(cudaGraphLaunch(replay, stream_));
    Note(cudaDeviceSynchronize());
    uint8_t seen = 0;
    Note(cudaMemcpy(&seen, counter_, 1, cudaMemcpyDeviceToHost));
    if (seen != value) failure_ = "the graph did not run";
    Note(cudaGraphExecDestroy(replay));
    Note(cudaGraphDestroy(graph));
  }

  void AllocateAndSynchronise() {
    void* memory = nullptr;
    Note(cudaMalloc(&memory, 1 << 20));
    for (int i = 0; i < 20; ++i) Note(cudaDeviceSynchronize());
    Note(cudaFree(memory));
  }

  int rounds() const { return rounds_; }
  const std::string& failure() const { return failure_; }

 private:
  bool Note(cudaError_t error) {
    if (error != cudaSuccess && failure_.empty()) failure_ = cudaGetErrorName(error);
    return error == cudaSuccess;
  }

  cudaStream_t stream_ = nullptr;
  void* counter_ = nullptr;
  std::atomic<int> rounds_ = 0;
  std::string failure_;
};

class NeighbourTest : public ApiTest {
 protected:
  // A model's whole life: a long prompt, batches of each size up to four, a save and a restore.
  std::vector<Heard> Live(const Settings& settings) const {
    Owned<glyd_model> model;
    Must(LoadModelFromSource(
        weights_.spec(), weights_,
        Options(settings +
                Settings{{"device", "cuda"}, {"max_capability", device().max_capability}}),
        model.out()));
    const auto sequence = NewSequence(model, RandomTokens(300, 1));
    std::vector<Heard> heard = {Generate(sequence, Drawing(80) + Settings{{"top_p", 0.9}})};
    // Not compared, because cuBLASLt's bits depend on the batch.
    std::vector<Owned<glyd_stream>> streams;
    for (int i = 0; i < 4; ++i)
      streams.push_back(Start(Fork(sequence), Options(Drawing(9 + 3 * i))));
    for (const auto& stream : streams) EXPECT_EQ(Listen(stream).error.message, "");

    const ScratchFolder scratch;
    const std::string path = scratch.path() / "saved";
    Must(glyd_sequence_save(sequence, path.c_str(), nullptr));
    Owned<glyd_sequence> restored;
    Must(glyd_sequence_restore(model, path.c_str(), nullptr, restored.out()));
    heard.push_back(Generate(restored, Drawing(5)));
    heard.back().log_probabilities = NextLogits(restored);

    const Facts facts = FactsOf(model);
    EXPECT_EQ(facts.Text("no_graph_reason"), "");
    EXPECT_GE(facts.Int("graph_launches"), 80);
    EXPECT_EQ(facts.Int("fallbacks") > 0, !settings.empty());
    return heard;
  }

  // The quiet run comes last, so that CUDA and cuBLASLt also load their code beside the neighbour.
  void ExpectBothToWork(const Settings& settings) const {
    const char* seconds = std::getenv("GLYD_TEST_SECONDS");
    const auto end = steady_clock::now() + std::chrono::seconds(seconds ? std::stoi(seconds) : 1);
    Neighbour neighbour(cudaStreamNonBlocking);
    std::vector<Heard> first;
    int lives = 0;
    {
      const std::jthread host([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          const std::chrono::microseconds held(neighbour.rounds() % 8 * 100);
          neighbour.Capture([&] { std::this_thread::sleep_for(held); });
          neighbour.AllocateAndSynchronise();
        }
      });
      while (neighbour.rounds() == 0) std::this_thread::yield();
      first = Live(settings);
      // Two at a time, because models must not void each other's captures either.
      for (lives = 1; lives == 1 || steady_clock::now() < end; lives += 2) {
        auto other = std::async(std::launch::async, [&] { return Live(settings); });
        ASSERT_EQ(Live(settings), first);
        ASSERT_EQ(other.get(), first);
      }
    }
    EXPECT_EQ(neighbour.failure(), "");
    EXPECT_EQ(first, Live(settings));
    std::cout << lives << " models beside " << neighbour.rounds() << " captures\n";
  }

  const Settings cublaslt_ = {{"matmul", "cublaslt"}};
  const Settings fallback_ = {{"fallback", "down"}};
  const RandomModel weights_{{.hidden = 512, .intermediate = 1024, .vocabulary = 5000}};
};
GLYD_ON_EVERY_GPU_PATH(NeighbourTest);

TEST_P(NeighbourTest, CapturesAllocatesAndSynchronisesBesideGlydsKernels) { ExpectBothToWork({}); }

TEST_P(NeighbourTest, CapturesAllocatesAndSynchronisesBesideCublasLt) {
  ExpectBothToWork(cublaslt_);
}

TEST_P(NeighbourTest, CapturesAllocatesAndSynchronisesBesideAFallback) {
  ExpectBothToWork(fallback_);
}

TEST_P(NeighbourTest, OneCaptureOutlastsAModelsWholeLife) {
  for (const Settings& settings : {Settings(), cublaslt_, fallback_}) {
    for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
      Neighbour neighbour(flags);
      std::vector<Heard> heard;
      // On the very thread that captures.
      neighbour.Capture([&] {
        Owned<glyd_facts> facts;
        Must(glyd_system_facts(facts.out()));
        heard = Live(settings);
      });
      EXPECT_EQ(neighbour.failure(), "") << flags;
      EXPECT_EQ(heard, Live(settings));
    }
  }
}

TEST_P(NeighbourTest, TheCallingThreadKeepsItsCaptureMode) {
  Live(cublaslt_);
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  ASSERT_EQ(cudaThreadExchangeStreamCaptureMode(&mode), cudaSuccess);
  EXPECT_EQ(mode, cudaStreamCaptureModeGlobal);
}

TEST_P(NeighbourTest, TheCallingThreadKeepsItsContext) {
  const cuda::ScopedDevice hosts(0, cuda::Context::kPrivate);
  ASSERT_OK_AND_ASSIGN(const uint64_t before, cuda::CurrentContextId());
  Live({});
  ASSERT_OK_AND_ASSIGN(const uint64_t after, cuda::CurrentContextId());
  EXPECT_EQ(after, before);
}

TEST_P(NeighbourTest, AModelLoadsAfterTheHostHasResetTheDevice) {
  const std::vector<Heard> before = Live({});
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
  EXPECT_EQ(Live({}), before);
}

TEST_P(NeighbourTest, PinnedMemoryIsFilledWhenACallReturns) {
  const RandomModel weights({.layers = 1, .hidden = 64, .intermediate = 64, .vocabulary = 150000});
  Owned<glyd_model> model;
  Must(LoadModelFromSource(weights.spec(), weights, OptionsToLoad(), model.out()));
  const Tokens tokens = RandomTokens(20, 1);
  const auto sequence = NewSequence(model, tokens);
  NextLogits(sequence);
  const std::vector<float> next = NextLogits(sequence);
  const std::vector<float> all = LogitsOf(model, tokens, tokens.size());

  const cuda::ScopedDevice current(0);
  ASSERT_OK_AND_ASSIGN(const auto pinned, cuda::NewPinnedBytes(all.size() * sizeof(float)));
  auto* out = static_cast<float*>(pinned.get());
  size_t count = 0;
  // The last value is the last to arrive.
  for (int round = 0; round < 200; ++round) {
    out[next.size() - 1] = 0;
    Must(glyd_sequence_logits(sequence, nullptr, out, next.size(), &count));
    ASSERT_EQ(out[next.size() - 1], next.back()) << round;
    out[all.size() - 1] = 0;
    Must(glyd_logits(model, tokens.data(), 20, 20, nullptr, out, all.size(), &count));
    ASSERT_EQ(out[all.size() - 1], all.back()) << round;
  }
  EXPECT_TRUE(SameBits({out, all.size()}, all));
}

}  // namespace
}  // namespace glyd
