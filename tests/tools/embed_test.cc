// `glyd embed`.
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/support/testing.h"
#include "tests/tools/command.h"

namespace glyd {
namespace {

constexpr char kEmbed[] = "embed tests/data/embeddings/qwen3 --device cpu --file - ";

TEST(Embed, GivesTheVectorsOfSentenceTransformers) {
  const auto reference = nlohmann::json::parse(
      ReadWholeFile("tests/data/embeddings/references.json"))["cases"]["qwen3_truncated"];
  const nlohmann::json result =
      GlydJson(kEmbed + std::string("--prompt-name query --truncate"),
               absl::StrJoin(reference["texts"].get<std::vector<std::string>>(), "\n"));
  EXPECT_EQ(result["dimensions"], 32);
  const std::vector<int> counts = reference["token_counts"];
  EXPECT_EQ(counts[0], 64);
  EXPECT_EQ(result["total_tokens"], std::accumulate(counts.begin(), counts.end(), 0));
  std::vector<double> values;
  for (const auto& row : result["embeddings"]) values.insert(values.end(), row.begin(), row.end());
  EXPECT_THAT(values, testing::Pointwise(testing::DoubleNear(reference["bf16_error"]),
                                         reference["vectors"].get<std::vector<double>>()));
}

TEST(Embed, LinesStayInStepWhateverEditorSavedThem) {
  std::string text = "first\n\n";
  for (int i = 0; i < 200; ++i) text += "é\n";
  const Outcome outcome = Glyd(kEmbed, text + "first");
  const std::vector<std::string> lines = absl::StrSplit(outcome.out, '\n');
  ASSERT_EQ(lines.size(), 204) << outcome.err;
  EXPECT_EQ(lines[202], lines[0]);
  EXPECT_NE(lines[1], lines[2]);
  const nlohmann::json rows = GlydJson(kEmbed, text)["embeddings"];
  EXPECT_EQ(rows.size(), 202);
  EXPECT_EQ(rows[0], nlohmann::json::parse("[" + lines[0] + "]"));
  EXPECT_EQ(Glyd(kEmbed,
                 "\xef\xbb\xbf"
                 "first\r\n\r\né\r\n \t\r\n\r\n")
                .out,
            lines[0] + "\n" + lines[1] + "\n" + lines[2] + "\n");
}

TEST(Embed, WithoutAFileItReadsStandardInputUnlessThatIsATerminal) {
  constexpr char kNoFile[] = "embed tests/data/embeddings/qwen3 --device cpu";
  EXPECT_EQ(GlydJson(kNoFile, "hello\n"), GlydJson(kEmbed, "hello\n"));
  Terminal terminal(kNoFile);
  EXPECT_THAT(terminal.ReadAll(), testing::HasSubstr("pass --file"));
  EXPECT_EQ(terminal.ExitStatus(), 2);
}

TEST(Embed, ALineAtFaultIsNamedBeforeAnythingIsPrinted) {
  const Outcome outcome = Glyd(kEmbed, std::string(150, '\n') + std::string(64, 'x'));
  ExpectRefusal(outcome, 1, "standard input: line 151: 65 tokens are more than the 64");
  EXPECT_THAT(outcome.err, testing::HasSubstr("--truncate"));
  EXPECT_EQ(outcome.out, "");
  ExpectRefusal(Glyd(kEmbed, "\n"), 1, "no text");
  ExpectRefusal(Glyd(std::string("embed --device cpu --file - ") + kChatModel, "a"), 2, "pooling");
  ExpectRefusal(Glyd("run tests/data/embeddings/qwen3 --device cpu hi"), 1,
                "only gives embeddings");
}

}  // namespace
}  // namespace glyd
