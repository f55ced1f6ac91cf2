// Editing, forking, saving and stepping through sequences.
#include <xxhash.h>

#include <cmath>
#include <cstring>

#include "core/api/model_from_source.h"
#include "tests/core/api/harness.h"
#include "tests/support/random_model.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

const Settings kPenalties = {
    {"repetition_penalty", 1.2}, {"presence_penalty", 0.5}, {"frequency_penalty", 0.5}};

class SequenceTest : public ApiTest {
 protected:
  std::string Save(glyd_sequence* sequence, const Settings& settings = {}) {
    Must(glyd_sequence_save(sequence, path_.string().c_str(), Options(settings)));
    return ReadWholeFile(path_);
  }
  glyd_error* Restore(glyd_model* model, const std::string& bytes) {
    scratch_.Write(path_.filename(), bytes);
    return glyd_sequence_restore(model, path_.string().c_str(), nullptr, restored_.out());
  }

  std::string SaveChat(glyd_sequence* sequence, const std::string& request) {
    Must(glyd_chat_save(sequence, request.c_str(), path_.string().c_str(), nullptr));
    return ReadWholeFile(path_);
  }
  glyd_error* RestoreChat(glyd_model* model, const std::string& bytes) {
    scratch_.Write(path_.filename(), bytes);
    return glyd_chat_restore(model, path_.string().c_str(), nullptr, restored_.out(), facts_.out());
  }
  std::string RestoredRequest() {
    const char* request = nullptr;
    Must(glyd_facts_text(facts_, "request", &request));
    return request;
  }

  const ScratchFolder scratch_;
  const std::filesystem::path path_ = scratch_.path() / "会話 é.glydseq";
  Owned<glyd_sequence> restored_;
  Owned<glyd_facts> facts_;
};
GLYD_ON_DEVICES(SequenceTest, kTestCpu, kTestCuda);

// The file with a word of its first section changed, and that section's checksum to match.
std::string Rewritten(std::string file, size_t tokens, size_t offset, uint32_t word) {
  std::memcpy(&file[offset], &word, sizeof word);
  const size_t end = 56 + 4 * tokens;
  const uint64_t checksum = XXH3_64bits(file.data(), end);
  std::memcpy(&file[end], &checksum, sizeof checksum);
  return file;
}

TEST_P(SequenceTest, LogitsAreAsAccurateAsTransformersWhereverThePromptEnds) {
  for (const char* name : {"llama", "qwen3"}) {
    const ReferenceModel& reference = ReferenceModelNamed(name);
    const auto model = Load({{"chunk", 50}}, reference.folder);
    for (const size_t prompt : {size_t{0}, size_t{1}, size_t{51}, reference.tokens.size()}) {
      EXPECT_LE(reference.RelativeError(LogitsOf(model, reference.tokens, prompt)),
                reference.bf16_error)
          << name << " " << prompt;
    }
  }
}

TEST_P(SequenceTest, ScoresAreTheLogitsLogSoftmax) {
  const auto model = Load();
  const Tokens tokens = RandomTokens(300, 1);
  const auto scores =
      Fetch<std::vector<float>>(glyd_score, model, tokens.data(), tokens.size(), nullptr);
  const std::vector<float> logits = LogitsOf(model, tokens, tokens.size());
  ASSERT_EQ(scores.size(), 299);
  for (size_t i = 0; i < scores.size(); ++i) {
    double sum = 0;
    for (int t = 0; t < kVocabulary; ++t) sum += std::exp(logits[i * kVocabulary + t]);
    EXPECT_NEAR(scores[i], logits[i * kVocabulary + tokens[i + 1]] - std::log(sum), 1e-4) << i;
  }
}

TEST_P(SequenceTest, AHostsOwnLoopGivesAStreamsTokens) {
  const auto model = Load();
  const Tokens prompt = RandomTokens(50, 1);
  const Settings settings = Drawing(40) + kPenalties;
  const Heard heard = Generate(NewSequence(model, prompt), settings);

  const auto sequence = NewSequence(model, prompt);
  Tokens drawn(40);
  for (int32_t& token : drawn) {
    Must(glyd_sequence_sample(sequence, nullptr, 0, Options(settings), &token));
  }
  EXPECT_EQ(drawn, heard.tokens);
  EXPECT_EQ(TokensOf(sequence), Join(prompt, drawn));
}

TEST_P(SequenceTest, RewindingForgetsAndFrees) {
  const auto model = Load();
  const auto sequence = NewSequence(model, RandomTokens(20, 1));
  Generate(sequence, Drawing(10));
  const Heard first = Generate(sequence, Drawing(200));
  EXPECT_EQ(FactsOf(model).Int("device_pages"), 4);
  EXPECT_TRUE(FailsWith(glyd_sequence_rewind(sequence, 231), GLYD_ERROR_ARGUMENT, "has 230"));
  Must(glyd_sequence_rewind(sequence, 30));
  EXPECT_EQ(FactsOf(model).Int("device_pages"), 1);
  EXPECT_EQ(Generate(sequence, Drawing(200)), first);
}

TEST_P(SequenceTest, ForksSharePagesAndGoOnWithTheSameBits) {
  const auto model = Load();
  for (const int length : {127, 128, 129, 150}) {
    const auto begin = [&] {
      auto sequence = NewSequence(model, RandomTokens(length - 10, 1));
      Generate(sequence, Drawing(10) + kPenalties);
      return sequence;
    };
    const Heard expected = Generate(begin(), Drawing(30) + kPenalties);

    auto parent = begin();
    const int64_t pages = FactsOf(model).Int("device_pages");
    const auto same = Fork(parent);
    const auto other = Fork(parent);
    const auto rewound = Fork(parent);
    EXPECT_EQ(FactsOf(model).Int("device_pages"), pages);

    EXPECT_NE(Generate(other, Drawing(30, 2)), expected);
    Must(glyd_sequence_rewind(rewound, 5));
    Generate(rewound, Drawing(100));
    EXPECT_EQ(Generate(parent, Drawing(30) + kPenalties), expected);
    parent = {};
    EXPECT_EQ(Generate(same, Drawing(30) + kPenalties), expected);
  }
}

TEST_P(SequenceTest, AForkNeedsNoMoreRoomThanItsOwnPages) {
  const auto model = Load();
  const auto parent = NewSequence(model, RandomTokens(100, 1));
  Must(glyd_sequence_compute(parent, nullptr));
  spy_.LimitPages(2);
  const Heard heard = Generate(Fork(parent), Drawing(20));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), 99);
  EXPECT_EQ(Generate(parent, Drawing(20)), heard);
}

TEST_P(SequenceTest, ARestoredSequenceGoesOnWithTheSameBitsInAnotherLayout) {
  const auto model = Load({{"layout", "12bit"}});
  const auto sequence = NewSequence(model, RandomTokens(100, 1));
  Generate(sequence, Drawing(50) + kPenalties);
  const std::string file = Save(sequence);

  Must(Restore(Load({{"layout", "bf16"}, {"context", 200}}), file));
  EXPECT_EQ(TokensOf(restored_), TokensOf(sequence));
  EXPECT_EQ(Save(restored_), file);
  const Heard heard = Generate(restored_, Drawing(40) + kPenalties);
  EXPECT_EQ(heard.facts.Int("reused_tokens"), 149);
  EXPECT_EQ(heard, Generate(sequence, Drawing(40) + kPenalties));
}

TEST_P(SequenceTest, ACacheThatCannotBeUsedIsComputedAgain) {
  const auto model = Load();
  const Tokens prompt = RandomTokens(70, 1);
  const Heard expected = Generate(NewSequence(model, prompt), Drawing(10));
  const auto sequence = NewSequence(model, prompt);
  Must(glyd_sequence_compute(sequence, nullptr));

  const std::string tokens_alone = Save(sequence, {{"save_cache", 0}});
  EXPECT_EQ(tokens_alone.size(), 56 + 4 * 70 + 16);
  for (const std::string& file :
       {tokens_alone, Rewritten(Save(sequence), 70, 12, 2), Rewritten(Save(sequence), 70, 48, 0)}) {
    Must(Restore(model, file));
    const Heard heard = Generate(restored_, Drawing(10));
    EXPECT_EQ(heard.facts.Int("reused_tokens"), 0);
    EXPECT_EQ(heard, expected);
  }
  Must(Restore(model, Save(NewSequence(model))));
  EXPECT_EQ(TokensOf(restored_), Tokens());
}

TEST_P(SequenceTest, AFileOfFormatOneGivesItsTokensAndItsCacheIsComputedAgain) {
  const auto model = Load();
  std::string file = ReadWholeFile("tests/data/chat_model.glydseq");
  Must(Restore(model, file));
  const Tokens tokens = Bytes("format one");
  ASSERT_EQ(TokensOf(restored_), tokens);
  const Heard heard = Generate(restored_, Drawing(10));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), 0);
  EXPECT_EQ(heard, Generate(NewSequence(model, tokens), Drawing(10)));

  EXPECT_TRUE(FailsWith(Restore(Load({}, "tests/data/models/llama"), file), GLYD_ERROR_ARGUMENT));
  file[file.size() - 20] ^= 1;
  EXPECT_TRUE(FailsWith(Restore(model, file), GLYD_ERROR_DAMAGED));
}

TEST_P(SequenceTest, AFileOfFormatTwoHoldsItsCacheInTheStatedOrder) {
  const auto model = Load();
  const Tokens tokens = Bytes("format two");
  std::string file = ReadWholeFile("tests/data/sequences/2/chat_model.glydseq");
  Must(Restore(model, file));
  ASSERT_EQ(TokensOf(restored_), tokens);
  EXPECT_EQ(Generate(restored_, Drawing(1)).facts.Int("reused_tokens"), 0);

  // Another build made it, so it has to claim this one's arithmetic for its cache to be used.
  file.replace(48, 8, Save(NewSequence(model)), 48, 8);
  Must(Restore(model, Rewritten(file, tokens.size(), 8, 2)));
  Must(glyd_sequence_append(restored_, tokens.data(), 1));
  EXPECT_EQ(Generate(Fork(restored_), Drawing(1)).facts.Int("reused_tokens"), 10);
  EXPECT_THAT(NextLogits(restored_),
              testing::Pointwise(testing::FloatNear(0.05f),
                                 NextLogits(NewSequence(model, TokensOf(restored_)))));
}

TEST_P(SequenceTest, FilesOfFormatFourHoldTheirTrailingPagesInTheStatedOrder) {
  if (device().cuda) GTEST_SKIP() << "only the CPU has trailing pages";
  const Tokens tokens = Join(Tokens(64, 5), {6, 7});
  for (const std::string name : {"mistral", "qwen3_5_text"}) {
    SCOPED_TRACE(name);
    const auto model = Load({}, "tests/data/models/" + name);
    std::string file = ReadWholeFile("tests/data/sequences/4/" + name + ".glydseq");
    Must(Restore(model, file));
    ASSERT_EQ(TokensOf(restored_), tokens);

    // As for format 2. Its first section also has a longer header, and two indices.
    file.replace(48, 8, Save(NewSequence(model)), 48, 8);
    Must(Restore(model, Rewritten(file, 6 + tokens.size() + 2, 8, 4)));
    Must(glyd_sequence_append(restored_, tokens.data(), 1));
    EXPECT_EQ(Generate(Fork(restored_), Drawing(1)).facts.Int("reused_tokens"), 66);
    EXPECT_THAT(NextLogits(restored_),
                testing::Pointwise(testing::FloatNear(0.05f),
                                   NextLogits(NewSequence(model, TokensOf(restored_)))));
  }
}

// A page groups layers by their shapes, and a file has them in order.
TEST_P(SequenceTest, LayersOfDifferentShapesAreSavedInOrder) {
  const RandomModel uneven = RandomModel::Uneven();
  const Tokens tokens = uneven.Tokens(70);
  const auto load = [&](size_t layers) {
    ModelSpec spec = uneven.spec();
    spec.layers.resize(layers);
    Owned<glyd_model> model;
    Must(LoadModelFromSource(spec, uneven, OptionsToLoad({{"context", 128}}), model.out()));
    return model;
  };
  const auto computed = [&](glyd_model* model) {
    auto sequence = NewSequence(model, tokens);
    Must(glyd_sequence_compute(sequence, nullptr));
    return sequence;
  };
  const auto model = load(6);
  const auto sequence = computed(model);
  const std::string file = Save(sequence);

  // A layer's cache does not depend on the layers after it.
  const std::string start = Save(computed(load(2)));
  const size_t cache = 56 + 4 * tokens.size() + 8;
  const size_t position_bytes = (start.size() - cache - 8) / tokens.size();
  EXPECT_TRUE(file.substr(cache, position_bytes) == start.substr(cache, position_bytes));

  Must(Restore(model, file));
  const Heard heard = Generate(restored_, Drawing(10));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), 69);
  EXPECT_EQ(heard, Generate(sequence, Drawing(10)));
}

// Biases, windows, tied heads and each scaling of positions all enter a model's fingerprint.
TEST_P(SequenceTest, FilesOfEveryFormatStillMatchTheirModels) {
  for (const std::string name : {"granite", "llama", "llama_biases", "llama_linear", "llama_llama3",
                                 "mistral", "mistral_ten_to_one", "qwen2", "qwen3", "qwen3_yarn"}) {
    SCOPED_TRACE(name);
    const auto model = Load({}, "tests/data/models/" + name);
    for (const std::string folder : {"tests/data/sequences/", "tests/data/sequences/2/"}) {
      Must(Restore(model, ReadWholeFile(folder + name + ".glydseq")));
      EXPECT_EQ(TokensOf(restored_), Tokens({5, 6, 7}));
    }
  }
}

TEST_P(SequenceTest, ADamagedFileIsRefused) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {5, 6, 7});
  Must(glyd_sequence_compute(sequence, nullptr));
  const std::string file = Save(sequence);
  for (size_t i = 0; i < file.size(); i += Sized(1, 3)) {
    std::string flipped = file;
    flipped[i] ^= 0x10;
    const bool in_version = i >= 8 && i < 12;
    EXPECT_TRUE(FailsWith(Restore(model, flipped),
                          in_version ? GLYD_ERROR_UNSUPPORTED : GLYD_ERROR_DAMAGED, path_.string()))
        << i;
    EXPECT_TRUE(FailsWith(Restore(model, file.substr(0, i)), GLYD_ERROR_DAMAGED, path_.string()))
        << i;
  }
  EXPECT_TRUE(FailsWith(Restore(model, file + "x"), GLYD_ERROR_DAMAGED));
  EXPECT_TRUE(FailsWith(Restore(model, Rewritten(file, 3, 56, 259)), GLYD_ERROR_DAMAGED, "259"));
  EXPECT_TRUE(FailsWith(Restore(model, Rewritten(file, 3, 32, 4)), GLYD_ERROR_DAMAGED, "counts"));
  EXPECT_TRUE(FailsWith(Restore(Load({{"context", 2}}), file), GLYD_ERROR_CONTEXT));
}

TEST_P(SequenceTest, AnotherModelsFileIsRefused) {
  const std::string file = Save(NewSequence(Load(), {5, 6, 7}));
  EXPECT_TRUE(FailsWith(Restore(Load({}, ReferenceModelNamed("llama").folder), file),
                        GLYD_ERROR_ARGUMENT, "another model"));

  const auto tuned = CopyChatModel(scratch_);
  Must(Restore(Load({}, tuned), file));
  const std::string weights = ReadWholeFile(tuned / "model.safetensors");
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, weights.data(), sizeof header_bytes);
  for (size_t at = 8 + header_bytes; at < weights.size(); at += Sized(4002, 40002)) {
    std::string changed = weights;
    changed[at] ^= 1;
    scratch_.Write("model/model.safetensors", changed);
    EXPECT_TRUE(FailsWith(Restore(Load({}, tuned), file), GLYD_ERROR_ARGUMENT, "another model"))
        << at;
  }
}

TEST_P(SequenceTest, AFileWithOtherTokenIdsIsRefused) {
  const std::string file = Save(NewSequence(Load(), {5, 6, 7}));
  const auto folder = CopyChatModel(scratch_);
  std::string tokenizer = ReadWholeFile(folder / "tokenizer.json");
  std::swap(tokenizer.at(tokenizer.find("\"x\"") + 1), tokenizer.at(tokenizer.find("\"y\"") + 1));
  scratch_.Write("model/tokenizer.json", tokenizer);
  EXPECT_TRUE(FailsWith(Restore(Load({}, folder), file), GLYD_ERROR_ARGUMENT, "token ids differ"));

  // Without a tokenizer, ids are only numbers.
  std::filesystem::remove(folder / "tokenizer.json");
  Must(Restore(Load({}, folder), file));
}

const std::string kSavedRequest =
    R"({"messages": [{"role": "user", "content": "会話"}], "n": 1.0})";

TEST_P(SequenceTest, ASavedChatGivesItsRequestAndGoesOnWithTheSameBits) {
  const auto model = Load();
  const auto sequence = NewSequence(model);
  const int64_t prompt = Chat(sequence, kSavedRequest, Drawing(1)).facts.Int("prompt_tokens");
  Must(glyd_sequence_rewind(sequence, prompt));
  const std::string file = SaveChat(sequence, kSavedRequest);
  EXPECT_EQ(file[8], 3);
  EXPECT_EQ(file.substr(64 + 4 * prompt, kSavedRequest.size()), kSavedRequest);
  EXPECT_EQ(SaveChat(sequence, "\xEF\xBB\xBF" + kSavedRequest), file);

  Must(Restore(model, file));
  EXPECT_EQ(TokensOf(restored_), TokensOf(sequence));
  Must(RestoreChat(model, file));
  EXPECT_EQ(RestoredRequest(), kSavedRequest);
  const Heard heard = Generate(restored_, Drawing(10));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), prompt - 1);
  EXPECT_EQ(heard, Generate(sequence, Drawing(10)));
}

TEST_P(SequenceTest, ASavedChatKeepsItsMessagesWhereItsCacheIsOfNoUse) {
  const auto model = Load();
  const auto sequence = NewSequence(model);
  Chat(sequence, kSavedRequest, Drawing(1));
  const std::string file = SaveChat(sequence, kSavedRequest);
  std::string damaged_cache = file;
  damaged_cache[file.size() - 20] ^= 1;
  const auto expect_messages_alone = [&](glyd_model* into, const std::string& bytes) {
    Must(RestoreChat(into, bytes));
    EXPECT_EQ(RestoredRequest(), kSavedRequest);
    EXPECT_EQ(TokensOf(restored_), Tokens());
  };
  expect_messages_alone(Load({}, "tests/data/models/llama"), file);
  expect_messages_alone(Load({{"context", 2}}), file);
  expect_messages_alone(model, damaged_cache);
}

TEST_P(SequenceTest, OnlyAWholeChatIsSavedOrRestored) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {5, 6, 7});
  EXPECT_TRUE(FailsWith(RestoreChat(model, Save(sequence)), GLYD_ERROR_ARGUMENT, "no messages"));
  EXPECT_TRUE(
      FailsWith(glyd_chat_save(sequence, kSavedRequest.c_str(), path_.string().c_str(), nullptr),
                GLYD_ERROR_FILE, "so it is not replaced"));
  std::filesystem::remove(path_);

  const std::string file = SaveChat(sequence, kSavedRequest);
  for (const char* request :
       {"", "{", "[]", "{}", R"({"messages": 1})", "{\"messages\": [\"\xff\"]}"}) {
    EXPECT_TRUE(FailsWith(glyd_chat_save(sequence, request, path_.string().c_str(), nullptr),
                          GLYD_ERROR_ARGUMENT, "the request"))
        << request;
  }
  EXPECT_EQ(ReadWholeFile(path_), file);

  // The last eight bytes are the checksum of the cache.
  for (size_t i = 12; i < file.size() - 8; ++i) {
    std::string flipped = file;
    flipped[i] ^= '\x80';
    EXPECT_TRUE(FailsWith(RestoreChat(model, flipped), GLYD_ERROR_DAMAGED, path_.string())) << i;
    EXPECT_TRUE(
        FailsWith(RestoreChat(model, file.substr(0, i)), GLYD_ERROR_DAMAGED, path_.string()))
        << i;
  }
}

TEST_P(SequenceTest, ASaveThatFailsLeavesTheOldFileAndNoOther) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {5, 6, 7});
  const std::string old = Save(sequence);
  Generate(sequence, Drawing(100));
  spy_.SetFault([reads = 0](const std::string& call) mutable {
    return call == "ReadPage" && ++reads == 2 ? errors::OutOfMemory("full") : absl::OkStatus();
  });
  EXPECT_TRUE(
      FailsWith(glyd_sequence_save(sequence, path_.string().c_str(), nullptr), GLYD_ERROR_MEMORY));
  EXPECT_TRUE(FailsWith(glyd_sequence_save(sequence, scratch_.path().string().c_str(), nullptr),
                        GLYD_ERROR_FILE, "not a regular file"));
  EXPECT_TRUE(FailsWith(
      glyd_sequence_save(sequence, (scratch_.path() / "no/file").string().c_str(), nullptr),
      GLYD_ERROR_NOT_FOUND, "no/file"));
  EXPECT_EQ(ReadWholeFile(path_), old);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch_.path()), {}), 1);
}

}  // namespace
}  // namespace glyd
