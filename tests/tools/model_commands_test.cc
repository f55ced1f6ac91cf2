// The commands that work on a model without running it for a reply: pack, unpack, inspect, verify.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/devices.h"
#include "tests/support/testing.h"
#include "tests/tools/command.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::HasSubstr;

const std::string kModel = kChatModel;

bool Succeeds(const std::string& line) { return std::system(line.c_str()) == 0; }

class PackCommand : public testing::Test {
 protected:
  const ScratchFolder scratch_;
  const std::string packed_ = Quoted(scratch_.path() / "packed");
  const std::string restored_ = Quoted(scratch_.path() / "restored");
  const std::string pack_ = "pack " + kModel + " " + packed_;
};

TEST_F(PackCommand, APackedModelRunsAndUnpacksToItsSource) {
  const Json packed = GlydJson(pack_ + " --threads 2");
  EXPECT_GT(packed["bits_per_weight"], packed["entropy"]);
  EXPECT_LT(packed["bits_per_weight"], 11.5);
  const std::string flags = " hi --device cpu --max-tokens 12 --seed 1";
  EXPECT_EQ(GlydJson("run " + packed_ + flags)["tokens"],
            GlydJson("run " + kModel + flags)["tokens"]);
  EXPECT_EQ(GlydJson("unpack " + packed_ + " " + restored_)["bits_per_weight"],
            packed["bits_per_weight"]);
  EXPECT_TRUE(Succeeds("diff -r " + kModel + " " + restored_));

  ExpectRefusal(Glyd(pack_), 1, "--overwrite");
  const Outcome again = Glyd(pack_ + " --overwrite");
  EXPECT_THAT(again.out, HasSubstr(" bits a weight (entropy 10."));
  EXPECT_EQ(again.err, "");
  ExpectRefusal(Glyd("pack " + kModel), 2, "DIR");
  ExpectRefusal(Glyd("unpack " + packed_ + " " + packed_ + " --overwrite"), 2, "overlaps");
  ExpectRefusal(Glyd("unpack " + kModel + " " + restored_), 1, "not a packed model");
}

TEST_F(PackCommand, AReaderWrittenFromTheDocsRestoresTheSameFiles) {
  if (!Succeeds("python3 -c pass")) GTEST_SKIP() << "there is no python3";
  GlydJson(pack_);
  for (const std::string& folder : {packed_, std::string("tests/data/packed/format1")}) {
    const ScratchFolder ours;
    const ScratchFolder theirs;
    GlydJson("unpack " + folder + " " + Quoted(ours.path()));
    EXPECT_TRUE(
        Succeeds("python3 tests/reference/read_packed.py " + folder + " " + Quoted(theirs.path())));
    EXPECT_TRUE(Succeeds("diff -r " + Quoted(ours.path()) + " " + Quoted(theirs.path())));
  }
}

TEST_F(PackCommand, CtrlCEndsItAndLeavesNothing) {
  // A file with no data takes no room, and long enough to copy.
  const ScratchFolder source;
  fs::copy(kModel, source.path());
  fs::resize_file(source.Write("large", ""), int64_t{16} << 30);
  Terminal terminal("pack " + Quoted(source.path()) + " " + packed_);
  terminal.ReadUntil("Packing [");
  terminal.Type("\3");
  terminal.ReadUntil("cancelled");
  EXPECT_EQ(terminal.ExitStatus(), 1);
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

// Qwen3-8B's shape, and no other file.
class InspectCommand : public testing::Test {
 protected:
  InspectCommand() {
    folder_.Write("config.json", R"({"model_type": "qwen3", "num_hidden_layers": 36,
        "hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32,
        "num_key_value_heads": 8, "head_dim": 128, "vocab_size": 151936,
        "max_position_embeddings": 40960, "tie_word_embeddings": false})");
  }

  const ScratchFolder folder_;
  const std::string inspect_ = "inspect " + Quoted(folder_.path());
  const std::string on_cpu_ = inspect_ + " --device cpu --context 1024";
};

TEST_F(InspectCommand, GivesEachLayoutsBytes) {
  const Json answer = GlydJson(on_cpu_ + " --memory-budget 1GiB");
  ASSERT_EQ(answer["parameters"], 8190735360);
  for (const auto& [layout, bits] :
       {std::pair("bf16", 16.0), {"12bit", 12.05}, {"smallest", 10.9}}) {
    EXPECT_NEAR(8 * answer["weight_bytes"][layout].get<double>() / 8190735360, bits, 0.15)
        << layout;
  }
  EXPECT_EQ(answer["fits"], answer["total_bytes"] <= answer["available_bytes"]);
}

TEST_F(InspectCommand, ChoosesTheFastestLayoutThatFits) {
  // Small enough for any machine's memory.
  folder_.Write("config.json",
                R"({"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024,
      "intermediate_size": 2048, "num_attention_heads": 8, "vocab_size": 1000})");
  const Json free = GlydJson(on_cpu_);
  EXPECT_EQ(free["layout"], "12bit");

  const std::string short_of_12bit =
      on_cpu_ + " --memory-budget " + std::to_string(free["total_bytes"].get<int64_t>() - 1);
  const Json tight = GlydJson(short_of_12bit);
  EXPECT_EQ(tight["fits"], true);
  EXPECT_EQ(tight["layout"], "smallest");
  EXPECT_EQ(tight["layouts"]["12bit"]["fits"], false);
  EXPECT_THAT(Glyd(short_of_12bit).out,
              HasSubstr("It fits, with layout smallest and a context of 1024"));
}

TEST_F(InspectCommand, EstimatesTheSpeedOfAModelThatFits) {
  const std::string small = "inspect " + kModel + " --device cpu";
  EXPECT_GT(GlydJson(small)["estimated_tokens_per_second"], 0);
  EXPECT_THAT(Glyd(small).out, HasSubstr("Estimated decode speed: about "));
  for (const char* cannot_run : {" --memory-budget 1kB", " --matmul cublaslt"}) {
    EXPECT_FALSE(GlydJson(small + cannot_run).contains("estimated_tokens_per_second"));
  }
}

TEST_F(InspectCommand, SaysWhatIsShortAndStillSucceeds) {
  EXPECT_EQ(GlydJson(on_cpu_ + " --memory-budget 1GiB")["fits"], false);
  const Outcome outcome = Glyd(on_cpu_ + " --memory-budget 1GiB");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("1.00 GiB available"));
  EXPECT_THAT(outcome.out, HasSubstr("It does not fit: the model needs"));
}

TEST_F(InspectCommand, ABudgetAsksAboutACardThatIsNotThere) {
  const Outcome outcome = Glyd(inspect_ + " --json --memory-budget 10.7GiB --context 4096");
  const Json answer = Json::parse(outcome.out);
  if (SurveyCuda().problem == CudaProblem::kNotBuilt) {
    EXPECT_EQ(answer["device"], "cpu");
    EXPECT_THAT(outcome.err, HasSubstr("these are the CPU's figures"));
    return;
  }
  EXPECT_THAT(answer["device"].get<std::string>(), HasSubstr("cuda:"));
  EXPECT_EQ(answer["layout"], "smallest");
  EXPECT_EQ(answer["embedding"], "host");
  EXPECT_GE(answer["host_bytes"], int64_t{151936} * 4096 * 2);
  EXPECT_LT(answer["device_weight_bytes"], answer["weight_bytes"]["smallest"]);
}

TEST_F(InspectCommand, ABudgetTakesUnits) {
  const std::pair<const char*, int64_t> sizes[] = {{"123456", 123456},
                                                   {"1GB", 1000000000},
                                                   {"0.7GiB", 751619277},
                                                   {"'512 mib'", 512 << 20},
                                                   {".0005tb", 500000000}};
  for (const auto& [size, bytes] : sizes) {
    EXPECT_EQ(GlydJson(on_cpu_ + " --memory-budget " + size)["available_bytes"], bytes) << size;
  }
  for (const char* size :
       {"12G", "GB", "10.7", "10,7GiB", "-1", "-1GB", "0.1B", "99999999TB", "nan"}) {
    ExpectRefusal(Glyd(on_cpu_ + " --memory-budget=" + size), 2, "--memory-budget");
  }
}

class VerifyCommand : public DeviceTest {};
GLYD_ON_DEVICES(VerifyCommand, kTestCpu, kTestCuda);

TEST_P(VerifyCommand, PassesASoundModelAndRefusesADamagedOne) {
  const ScratchFolder scratch;
  GlydJson("pack " + kModel + " " + Quoted(scratch.path()));
  const std::string verify =
      "verify " + Quoted(scratch.path()) + (device().cuda ? " --device cuda" : " --device cpu");
  const Json result = GlydJson(verify);
  EXPECT_EQ(result["ok"], true);
  EXPECT_THAT(result["report"].get<std::string>(), HasSubstr("smallest"));
  const Outcome outcome = Glyd(verify);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("smallest"));

  std::string bytes = ReadWholeFile(scratch.path() / "packed-00001.safetensors");
  bytes[bytes.size() / 2] ^= 1;
  scratch.Write("packed-00001.safetensors", bytes);
  ExpectRefusal(Glyd(verify), 1, "does not match its checksum");
}

TEST(VerifyStatus, IsOneWhenAWeightChangesBetweenReadings) {
  const ScratchFolder model;
  fs::copy(kModel, model.path());
  // This stands for faulty memory: writing to a mapped page again leaves the file's times alone.
  const fs::path weights = model.path() / "model.safetensors";
  const size_t size = fs::file_size(weights);
  const int descriptor = open(weights.c_str(), O_RDWR);
  void* const mapped = mmap(nullptr, size, PROT_WRITE, MAP_SHARED, descriptor, 0);
  close(descriptor);
  ASSERT_NE(mapped, MAP_FAILED);
  std::jthread meddler([&](const std::stop_token& stop) {
    for (int count = 0; !stop.stop_requested(); ++count) {
      static_cast<volatile char*>(mapped)[size - 2] = static_cast<char>(count % 128);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  });
  // Now and then every reading finds the same value, or the system sets the times after all.
  Outcome outcome;
  for (int tries = 0; tries < 100 && (outcome.status == 0 || outcome.out.empty()); ++tries) {
    outcome = Glyd("verify " + Quoted(model.path()) + " --device cpu --json");
  }
  meddler = {};
  munmap(mapped, size);
  ASSERT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the bits differ"));
  const Json result = Json::parse(outcome.out);
  EXPECT_EQ(result["ok"], false);
  EXPECT_THAT(result["report"].get<std::string>(), HasSubstr("DIFFERENT"));
}

}  // namespace
}  // namespace glyd
