// Against what transformers renders, as tests/reference/record_templates.py records it.
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/files/json_file.h"
#include "core/text/conversation.h"
#include "core/text/jinja/template.h"
#include "tests/core/text/jinja/template_harness.h"

namespace glyd {
namespace {

const std::filesystem::path kRecords = "tests/data/templates";

std::vector<Json> ReadRecords(const char* name) {
  std::vector<Json> records;
  std::ifstream file(kRecords / name);
  for (std::string line; std::getline(file, line);) records.push_back(*ParseJson(line).value());
  EXPECT_FALSE(records.empty()) << name;
  return records;
}

const absl::Time kRecordedAt =
    absl::FromCivil(absl::CivilSecond(2024, 7, 6, 9, 5, 3), absl::LocalTimeZone());

// With none of the care that a chat takes to have every message shown.
absl::StatusOr<MarkedText> RenderAlone(const std::string& source, const std::string& request) {
  GLYD_ASSIGN_OR_RETURN(const jinja::Template parsed, jinja::Template::Parse(source));
  const Conversation conversation =
      Conversation::Of(ReadChatRequest(request).value(), {}, {}).value();
  return parsed.Render(conversation.Variables(), absl::ToTM(kRecordedAt, absl::LocalTimeZone()));
}

uint64_t Fnv1a(std::string_view text) {
  uint64_t state = 0xcbf29ce484222325;
  for (const unsigned char byte : text) state = (state ^ byte) * 0x100000001b3;
  return state;
}

TEST(TemplateReference, TheLanguageIsThatOfTransformers) {
  const std::string request = ReadWholeFile(kRecords / "language_request.json");
  for (const Json& record : ReadRecords("language.jsonl")) {
    SCOPED_TRACE(record["template"].dump());
    const absl::StatusOr<MarkedText> result = RenderAlone(record["template"], request);
    if (record["output"].is_null()) {
      EXPECT_THAT(result.status().ToString(), testing::HasSubstr(": line 1: "));
    } else {
      EXPECT_EQ(result.ok() ? result->text : result.status().ToString(),
                record["output"].get<std::string>());
    }
  }
}

TEST(TemplateReference, PublishedTemplatesRenderAsInTransformers) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const JsonDocument own,
                       ParseJson(ReadWholeFile(kRecords / "conversations.json")));
  for (Json& request : *own) request.update({{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  for (const Json& record : ReadRecords("published.jsonl")) {
    SCOPED_TRACE(record.dump());
    const std::string file = record["template"], name = record["request"];
    std::string source = ReadWholeFile(data / file);
    if (file.ends_with(".json")) source = ParseJson(source).value()->at("chat_template");
    const absl::StatusOr<RenderedChat> result = TemplateOf(source).value()->Render(
        own->contains(name) ? own->at(name).dump() : ReadWholeFile(data / name), kRecordedAt);
    const std::string prompt = result.ok() ? result->prompt.text.text : "";
    if (record["fnv1a"].is_null()) {
      // Llama's refuses two calls in a turn, so Glyd gives it two turns.
      EXPECT_EQ(result.ok(), name == "tools" && file.find("Llama") != file.npos) << prompt;
    } else if (record.contains("lost")) {
      // transformers' prompt lacks that text. Glyd's has it, or else there is an error.
      EXPECT_THAT(result.ok() ? prompt : result.status().ToString(),
                  testing::AnyOf(testing::HasSubstr(record["lost"].get<std::string>()),
                                 testing::HasSubstr("shows the model no tools")));
    } else {
      ASSERT_OK(result);
      EXPECT_EQ(Fnv1a(prompt), record["fnv1a"].get<uint64_t>()) << prompt;
    }
  }
}

}  // namespace
}  // namespace glyd
