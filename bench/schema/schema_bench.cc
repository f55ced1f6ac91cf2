// Times the compiling of schemas, and the mask before each token of a document, over a tokenizer's
// vocabulary. The baseline tries every token in turn.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "bench/schema/measuring.h"
#include "core/text/schema/constraint.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd::schema {
namespace {

struct Case {
  const char* name;
  std::string schema;
  std::string document;
  Notation notation = Notation::kJson;
};

// `item` for each of 0 to `count` - 1, with @ as that number.
std::string List(const char* item, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) {
    absl::StrAppend(&list, i > 0 ? ", " : "", absl::StrReplaceAll(item, {{"@", absl::StrCat(i)}}));
  }
  return list;
}

std::vector<Case> Cases() {
  const std::string prose =
      R"("The llama said \"hello\",\nand left for 東京 🦙 by the first train.")";
  return {
      {"50 properties",
       R"({"type": "object", "additionalProperties": false, "properties": {)" +
           List(
               R"("name_@": {"type": "string", "maxLength": 80}, "size_@": {"type": "number", "minimum": 0})",
               25) +
           "}}",
       "{" + List(R"("name_@": "a small blue box", "size_@": 1@.25)", 25) + "}"},
      {"free string", R"({"type": "string"})", prose},
      {"bounded string", R"({"type": "string", "minLength": 20, "maxLength": 62})", prose},
      {"pattern", R"({"type": "string", "pattern": "^[A-Za-z ]{1,60}$"})",
       R"("The llama left for Tokyo by the first train")"},
      {"uri", R"({"type": "string", "format": "uri"})",
       R"("https://example.com/llamas/travel?by=train#first")"},
      {"XML parameters",
       R"({"properties": {"note": {"type": "string"}, "days": {"type": "integer"}}})",
       "<parameter=note>\n" + prose + "\n</parameter>\n<parameter=days>\n12\n</parameter>\n",
       Notation::kXml},
      {"XML bounded string", R"({"properties": {"note": {"type": "string", "maxLength": 80}}})",
       "<parameter=note>\n" + prose + "\n</parameter>\n", Notation::kXml},
      {"free keys", R"({"type": "object"})",
       "{" + List(R"("key number @": [true, "x"])", 200) + "}"},
      {"10,000 listed strings", R"({"items": {"enum": [)" + List(R"("city @")", 10'000) + "]}}",
       "[" + List(R"("city 7@")", 10) + "]"},
      {"500 recursive branches",
       R"({"anyOf": [{"type": "null"}, )" +
           List(
               R"({"type": "object", "required": ["op"], "properties": {"op": {"const": "op @"}, "of": {"$ref": "#"}}})",
               500) +
           "]}",
       R"({"op": "op 4", "of": {"op": "op 3", "of": {"op": "op 22", "of": {"op": "op 1", "of": null}}}})"},
  };
}

absl::Status Time(const Case& one, const Tokenizer& tokenizer,
                  absl::Span<const std::string_view> tokens, const Vocabulary& vocabulary) {
  std::clock_t start = std::clock();
  const std::vector<Part> parts = {Part::Schema(one.schema, "", one.notation)};
  GLYD_ASSIGN_OR_RETURN(const auto grammar, CompileChoice({&parts, 1}));
  const double compile = MillisecondsSince(start);

  GLYD_ASSIGN_OR_RETURN(const std::vector<int32_t> ids, tokenizer.Encode(one.document));
  std::vector<uint32_t> mask(vocabulary.mask_words());
  std::vector<double> times;
  double baseline = 0;
  Matcher matcher(grammar);
  for (const int32_t id : ids) {
    start = std::clock();
    matcher.FillMask(vocabulary, absl::MakeSpan(mask));
    times.push_back(MillisecondsSince(start));
    if (times.size() == ids.size() / 2) {
      start = std::clock();
      for (const std::string_view token : tokens)
        static_cast<void>(Matcher(matcher).Advance(token));
      baseline = MillisecondsSince(start);
    }
    if (!matcher.Advance(tokens[id])) return errors::Bug(one.name, ": refused");
  }
  std::sort(times.begin(), times.end());
  std::printf("%-24s %8.2f %8.3f %8.3f %8.1f\n", one.name, compile, times[times.size() / 2],
              times.back(), baseline);
  return absl::OkStatus();
}

absl::Status Run(const char* folder) {
  GLYD_ASSIGN_OR_RETURN(const auto tokenizer, Tokenizer::Load(folder));
  const std::vector<std::string_view> tokens = TokensOf(*tokenizer);
  const std::clock_t start = std::clock();
  const Vocabulary vocabulary(tokens);
  std::printf("%zu tokens indexed in %.0f ms\n", tokens.size(), MillisecondsSince(start));
  std::printf("%-24s %8s %8s %8s %8s\n", "ms", "compile", "median", "worst", "baseline");
  for (const Case& one : Cases()) GLYD_RETURN_IF_ERROR(Time(one, *tokenizer, tokens, vocabulary));
  return absl::OkStatus();
}

}  // namespace
}  // namespace glyd::schema

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: schema_bench TOKENIZER_FOLDER\n", stderr);
    return 2;
  }
  const absl::Status status = glyd::schema::Run(argv[1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
