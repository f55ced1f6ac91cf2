// A reply on its way out: tokens to text, and text up to a stop string.
#include <random>

#include "core/text/tokenizer/decoder.h"
#include "core/text/tokenizer/stop_strings.h"
#include "core/text/tokenizer/tokenizer.h"
#include "core/text/tokenizer/unicode.h"
#include "tests/core/text/tokenizer/tiny_tokenizer.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using ::testing::ElementsAre;
using Strings = std::vector<std::string>;

constexpr char kPieceDecoder[] = R"(, "decoder": {"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
    {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 1}]})";

// One piece for each id, and one for the end.
Strings Pieces(const Tokenizer& tokenizer, const std::vector<int32_t>& ids,
               StreamOptions options = {}) {
  StreamDecoder decoder(tokenizer, options);
  Strings pieces;
  for (const int32_t id : ids) pieces.push_back(decoder.Push(id));
  pieces.push_back(decoder.Flush());
  return pieces;
}

TEST(StreamDecoder, QwenCharacterOverThreeTokens) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const auto qwen, Tokenizer::Load(data / "tokenizers/qwen3"));
  EXPECT_THAT(Pieces(*qwen, {11162, 99, 247}), ElementsAre(" ", "", "\U0001F999", ""));
  EXPECT_THAT(Pieces(*qwen, {11162, 99}), ElementsAre(" ", "", "\uFFFD"));
  EXPECT_EQ(qwen->TokenBytes(11162), " \xf0\x9f");
  EXPECT_THAT(Pieces(*qwen, {151935}), ElementsAre("", ""));  // a padding row
}

TEST(StreamDecoder, PiecesOfRandomTokensAreUtf8) {
  TEST_DATA_OR_SKIP(data);
  std::mt19937 random(1);
  for (const char* name : {"smollm2", "mistral-7b"}) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(data / "tokenizers" / name));
    std::vector<int32_t> ids(20000);
    for (int32_t& id : ids) id = static_cast<int32_t>(random() % 400);  // mostly single bytes
    for (const std::string& piece : Pieces(*tokenizer, ids)) {
      ASSERT_EQ(ValidUtf8Prefix(piece), piece.size());
    }
  }
}

TEST(StreamDecoder, HoldsOnlyWhatLaterTokensCouldChange) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(kPieceDecoder));
  EXPECT_THAT(Pieces(*tokenizer, {kMark, kA, kMark, kC3, kA9, kB, kMark}),
              ElementsAre("", "a", "", "", "", " éb", "", ""));
  EXPECT_THAT(Pieces(*tokenizer, {kC3, kA9, kC3}), ElementsAre("", "", "", "\uFFFD\uFFFD\uFFFD"));
}

TEST(StreamDecoder, AContinuationKeepsItsLeadingSpace) {
  for (const char* decoder :
       {kPieceDecoder, R"(, "decoder": {"type": "Metaspace", "replacement": "▁"})"}) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(decoder));
    const Strings pieces = Pieces(*tokenizer, {kMark, kA}, {.continues_text = true});
    EXPECT_EQ(pieces[0] + pieces[1], " a");
    EXPECT_EQ(tokenizer->Decode({kMark, kA}, true), "a");
  }
}

TEST(TokenBytes, AreThoseOfTheMiddleOfAText) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny(kPieceDecoder));
  EXPECT_EQ(tokenizer->TokenBytes(kMark), " ");
  EXPECT_EQ(tokenizer->TokenBytes(kC3), "\xc3");
  for (const int32_t none : {-1, tokenizer->size(), INT32_MAX}) {
    EXPECT_EQ(tokenizer->TokenBytes(none), "");
    EXPECT_EQ(tokenizer->Decode({kA, none, kB}, false), "ab");
    EXPECT_FALSE(tokenizer->IsSpecial(none));
  }
}

TEST(StopStrings, StopsAcrossPieces) {
  StopStrings stops({"END", ""});
  EXPECT_EQ(stops.Push("xE"), "x");
  EXPECT_EQ(stops.Push("N"), "");
  EXPECT_FALSE(stops.stopped());
  EXPECT_EQ(stops.Push("Dy"), "");
  EXPECT_TRUE(stops.stopped());
  EXPECT_EQ(stops.Push("z") + stops.Flush(), "");
}

TEST(StopStrings, ReleasesAnUnfinishedMatchAtTheEnd) {
  StopStrings stops({"END"});
  EXPECT_EQ(stops.Push("xE"), "x");
  EXPECT_EQ(stops.Push("N"), "");
  EXPECT_EQ(stops.Flush(), "EN");
  EXPECT_FALSE(stops.stopped());
}

TEST(StopStrings, NeverCutsACharacter) {
  StopStrings stops({"éx"});
  EXPECT_EQ(stops.Push("è"), "è");  // the two share their first byte
  EXPECT_EQ(stops.Push("aé"), "a");
  EXPECT_EQ(stops.Push("é"), "é");
}

TEST(StopStrings, AgreesWithAPlainSearchHoweverTheTextIsCut) {
  std::mt19937 random(1);
  const auto word = [&](size_t size) {
    std::string text(size, 'a');
    for (char& letter : text) letter = "aab"[random() % 3];
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    const Strings strings = {word(2 + random() % 6), word(2 + random() % 6)};
    const std::string text = word(random() % 20);
    std::pair<size_t, size_t> first(std::string::npos, text.size());  // its end and its start
    for (const std::string& stop : strings) {
      const size_t at = text.find(stop);
      if (at != std::string::npos) first = std::min(first, {at + stop.size(), at});
    }
    StopStrings stops(strings);
    std::string delivered;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = random() % 4;
      delivered += stops.Push(text.substr(at, size));
    }
    ASSERT_EQ(delivered + stops.Flush(), text.substr(0, first.second));
    ASSERT_EQ(stops.stopped(), first.first != std::string::npos);
  }
}

TEST(StopStrings, ALongNearMissIsNotQuadratic) {
  StopStrings stops({std::string(1 << 19, 'a') + "b"});
  size_t delivered = 0;
  for (int i = 0; i < 1 << 20; ++i) delivered += stops.Push("a").size();
  EXPECT_EQ(delivered, 1U << 19);
}

}  // namespace
}  // namespace glyd
