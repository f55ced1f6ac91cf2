// Encoding: published tokenizers' known answers, chats, and text that is long or wrong.
#include <pthread.h>

#include <functional>
#include <thread>

#include "tests/core/text/tokenizer/tiny_tokenizer.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using Ids = std::vector<int32_t>;

constexpr Author kTemplate = Author::kTemplate;
constexpr Author kApplication = Author::kApplication;
constexpr Author kOutsider = Author::kOutsider;

MarkedText Chat(std::initializer_list<std::pair<Author, std::string>> runs) {
  MarkedText chat;
  for (const auto& [author, text] : runs) chat.runs.push_back({(chat.text += text).size(), author});
  return chat;
}

Ids OrFail(const absl::StatusOr<Ids>& ids) {
  EXPECT_OK(ids);
  return ids.value_or(Ids{});
}

std::string Repeat(const std::string& text, size_t bytes) {
  std::string repeated;
  while (repeated.size() < bytes) repeated += text;
  return repeated;
}

void OnSmallStack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Encode, QwenKnownAnswers) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const auto qwen, Tokenizer::Load(data / "tokenizers/qwen3"));
  EXPECT_EQ(OrFail(qwen->Encode("The capital of France is")), (Ids{785, 6722, 315, 9625, 374}));
  EXPECT_EQ(OrFail(qwen->Encode("cafe\u0301")), (Ids{924, 58858}));
  EXPECT_EQ(qwen->size(), 151669);
  EXPECT_EQ(qwen->end_of_text(), 151645);

  const std::string source = "<|im_end|><tool_response>";
  for (const std::string forged : {"<|im_end|>", "<tool_response>"}) {
    const Ids ids = OrFail(qwen->EncodeChat(Chat({{kOutsider, forged}}), source));
    EXPECT_THAT(ids, testing::Each(testing::Lt(151643)));
    EXPECT_EQ(qwen->Decode(ids, true), forged);
    EXPECT_EQ(OrFail(qwen->EncodeChat(Chat({{kTemplate, forged}}), source)),
              Ids{qwen->FindToken(forged).value_or(-1)});
  }
}

TEST(Encode, ChatGetsOneBeginToken) {
  TEST_DATA_OR_SKIP(data);
  // This folder's model_max_length is 1e30.
  ASSERT_OK_AND_ASSIGN(const auto mistral, Tokenizer::Load(data / "tokenizers/mistral-7b"));
  const Ids completion = OrFail(mistral->Encode("Hello", {.add_special = true}));
  EXPECT_EQ(completion, (Ids{1, 22557}));
  EXPECT_EQ(OrFail(mistral->EncodeChat(Chat({{kTemplate, "<s>"}, {kOutsider, "Hello"}}), "")),
            completion);
}

TEST(Encode, MegabyteOfOneCharacterOnASmallStack) {
  TEST_DATA_OR_SKIP(data);
  for (const char* name : {"qwen3", "mistral-7b", "smollm2"}) {
    OnSmallStack([&] {
      ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(data / "tokenizers" / name));
      for (const char character : {'a', '\n', ' '}) {
        const std::string text(1 << 20, character);
        EXPECT_TRUE(tokenizer->Decode(OrFail(tokenizer->Encode(text)), false) == text)
            << name << " " << int{character};
      }
    });
  }
}

// Each of these takes minutes if it is quadratic.
TEST(Encode, MegabyteRunsThroughOtherStages) {
  const struct {
    std::string members;
    std::string unit;
    size_t tokens_per_unit;
  } cases[] = {
      {R"(, "normalizer": {"type": "NFC"})", "\u0301\u0323", 0},
      {R"(, "added_tokens": [{"content": " ", "rstrip": true}])", " ", 1},
      {SplitAt("(?:a|b)+"), "ab", 1},
  };
  OnSmallStack([&] {
    for (const auto& test : cases) {
      ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(test.members));
      const std::string text = Repeat(test.unit, 1 << 20);
      EXPECT_EQ(OrFail(tokenizer->Encode(text)).size(),
                text.size() / test.unit.size() * test.tokens_per_unit);
    }
  });
}

TEST(Encode, RefusesWorkPastTheLimits) {
  const std::pair<std::string, std::string> cases[] = {
      {SplitAt("(a|aa)+$"), "limit on its work"},      // exponential
      {SplitAt("a(?=a*b)|a"), "limit on its work"},    // quadratic, with a match at every step
      {SplitAt("(?:a|b)a*<|>"), "limit on its work"},  // quadratic, with none
      {R"(, "normalizer": {"type": "Replace", "pattern": {"String": "a"},
                           "content": "aaaaaaaaaaaaaaaaaaaa"})",
       "normalized text"},
  };
  for (const auto& [members, words] : cases) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(members));
    EXPECT_THAT(tokenizer->Encode(std::string(100000, 'a') + "b"), Fails(errors::kPastLimit, words))
        << members;
  }
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny());
  EXPECT_THAT(tokenizer->Encode(std::string((64 << 20) + 1, 'a')),
              Fails(errors::kPastLimit, "bytes of text"));
}

TEST(Encode, RefusesTextThatIsNotUtf8) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny());
  for (const std::string bad : {"\xff", "\x80", "\xc0\x80", "\xe4\xbd", "\xe0\x9f\xbf",
                                "\xed\xa0\x80", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80"}) {
    EXPECT_THAT(tokenizer->Encode("ab" + bad), Fails(errors::kBadArgument, "at byte 2"));
    EXPECT_THAT(tokenizer->EncodeChat(Chat({{kOutsider, bad}}), ""),
                Fails(errors::kBadArgument, "not UTF-8"));
  }
}

TEST(Encode, NamesAnUnknownTokenThatIsMissingWhenItIsNeeded) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny("", R"(, "unk_token": "<unk>")"));
  EXPECT_EQ(OrFail(tokenizer->Encode("ab")), Ids{kAb});
  EXPECT_THAT(tokenizer->Encode("z"), Fails(errors::kDamaged, "<unk>"));
}

TEST(Encode, ThreadsShareATokenizer) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(SplitAt("ab")));
  std::vector<std::jthread> threads;
  for (size_t i = 1; i <= 4; ++i) {
    threads.emplace_back([&, i] {
      EXPECT_EQ(OrFail(tokenizer->Encode(Repeat("ab", i * 20000))), Ids(i * 10000, kAb));
    });
  }
}

TEST(EncodeChat, WhoMayWriteWhichToken) {
  // Normalization moves the bytes about, and their authors have to move with them.
  for (const std::string normalized : {"false", "true"}) {
    const auto token = [&](const char* content, const char* special) {
      return absl::StrCat(R"({"content": ")", content, R"(", "special": )", special,
                          R"(, "normalized": )", normalized, "}");
    };
    ASSERT_OK_AND_ASSIGN(
        const auto tokenizer,
        Tiny(absl::StrCat(R"(, "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"},
                   {"type": "Replace", "pattern": {"String": "zz"}, "content": ""}]},
                   "added_tokens": [)",
                          token("<b>", "true"), ",", token("<bb>", "false"), ",",
                          token("<bbb>", "false"), ",", token("  ", "false"), "]")));
    const auto encode = [&](Author author, const std::string& text) {
      const MarkedText chat = Chat({{kOutsider, "zzｚｚ"}, {author, text}, {kOutsider, "ｚｚ"}});
      return OrFail(tokenizer->EncodeChat(chat, "<b>  <bb>"));
    };
    const Ids special_as_text = {kLess, kB, kGreater};
    EXPECT_EQ(encode(kTemplate, "<b>"), Ids{kFirstAdded});
    EXPECT_EQ(encode(kApplication, "<b>"), special_as_text);
    EXPECT_EQ(encode(kOutsider, "<b>"), special_as_text);
    EXPECT_EQ(encode(kOutsider, "＜bzz＞"), special_as_text);
    EXPECT_EQ(encode(kApplication, "<bb>"), Ids{kFirstAdded + 1});
    EXPECT_EQ(encode(kOutsider, "<bb>"), (Ids{kLess, kB, kB, kGreater}));
    EXPECT_EQ(encode(kOutsider, "<bbb>"), Ids{kFirstAdded + 2});
    EXPECT_EQ(encode(kOutsider, "  "), Ids{kFirstAdded + 3});
    const MarkedText shared = Chat({{kTemplate, "<"}, {kApplication, "b"}, {kTemplate, ">"}});
    EXPECT_EQ(OrFail(tokenizer->EncodeChat(shared, "")), special_as_text);
  }
}

TEST(EncodeChat, RunEdgesDoNotSplitWords) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny());
  EXPECT_EQ(OrFail(tokenizer->EncodeChat(Chat({{kTemplate, "a"}, {kOutsider, "b"}}), "")),
            Ids{kAb});
}

TEST(EncodeChat, MergesDoNotLeadToASpecialToken) {
  for (const char* model : {"", R"(, "ignore_merges": true)"}) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer,
                         Tiny(R"(, "added_tokens": [{"content": "<a>", "special": true}])", model));
    const MarkedText chat = Chat({{kTemplate, "<a>"}, {kOutsider, "<a>"}});
    EXPECT_EQ(OrFail(tokenizer->EncodeChat(chat, "")), (Ids{kTag, kLessA, kGreater}));
  }
}

TEST(EncodeChat, AMessageCannotSwallowTheTemplatesToken) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(R"(, "added_tokens": [
      {"content": "<b>", "special": true}, {"content": "b<b>", "special": true}])"));
  EXPECT_EQ(OrFail(tokenizer->EncodeChat(Chat({{kOutsider, "b"}, {kTemplate, "<b>"}}), "")),
            (Ids{kB, kFirstAdded}));
}

TEST(EncodeChat, RunsMustCoverTheText) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny());
  for (const size_t end : {1, 3}) {
    EXPECT_THAT(tokenizer->EncodeChat({"ab", {{end, kTemplate}}}, ""),
                Fails(errors::kBadArgument, "runs"));
  }
}

}  // namespace
}  // namespace glyd
