// `glyd embed`: a vector for each line of a file.
#include <algorithm>
#include <cstdio>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "tools/client/console.h"
#include "tools/client/embeddings.h"
#include "tools/client/os.h"
#include "tools/command/commands.h"
#include "tools/command/input.h"

namespace glyd::cli {
namespace {

using Lines = absl::Span<const std::string_view>;

// Vectors are printed as they are made, so that those of a large file need not fit in memory.
constexpr size_t kBatchLines = 128;

std::string WithoutFinalBlankLines(std::string text) {
  const size_t last = text.find_last_not_of(" \t\n");
  text.resize(last == text.npos ? 0 : std::min(text.find('\n', last), text.size()));
  return text;
}

// The library knows a text by its place in the batch, as in "texts[3]: ".
[[noreturn]] void Explain(const Failure& failure, const std::string& path, int64_t first_line) {
  int64_t index = 0;
  glyd_error* absent = glyd_facts_int(failure.facts(), "text", &index);
  glyd_error_free(absent);
  if (absent != nullptr) throw Failure(failure);
  const std::string message = failure.what();
  RefuseFile(path, absl::StrCat("line ", first_line + index, message.substr(message.find(':')),
                                failure.code() == GLYD_ERROR_CONTEXT
                                    ? "; shorten it, or pass --truncate to cut it"
                                    : ""));
}

void ForEachBatch(std::string_view text, const std::string& path,
                  absl::FunctionRef<void(Lines)> visit) {
  std::vector<std::string_view> lines;
  for (int64_t first_line = 1; !text.empty(); first_line += std::ssize(lines)) {
    lines.clear();
    while (!text.empty() && lines.size() < kBatchLines) {
      lines.push_back(text.substr(0, text.find('\n')));
      text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
    }
    try {
      visit(lines);
    } catch (const Failure& failure) {
      Explain(failure, path, first_line);
    }
  }
}

}  // namespace

void Embed(const Call& call) {
  if (!call.file && IsTerminal(stdin)) {
    throw Failure(GLYD_ERROR_ARGUMENT, "there is no text to embed: pass --file, or pipe it in");
  }
  const std::string path = call.file.value_or("-");
  const std::string text = WithoutFinalBlankLines(ReadProse(path));
  if (text.empty()) RefuseFile(path, "there is no text to embed");
  const Model model = LoadModel(call.model, call.load);
  const Options options = MakeOptions(call.embedding);
  // A line that is at fault stops the command before anything is computed or printed.
  ForEachBatch(text, path, [&](Lines lines) { CheckTexts(model.get(), lines, options); });

  const int64_t total = std::ranges::count(text, '\n') + 1;
  int64_t done = 0;
  size_t tokens = 0;
  ProgressBar bar("Embedding", "lines");
  ForEachBatch(text, path, [&](Lines lines) {
    if (!IsTerminal(stdout)) bar.Advance(done, total);
    const Embeddings vectors = Embed(model.get(), lines, options);
    for (size_t i = 0; i < lines.size(); ++i, ++done) {
      tokens += vectors.token_counts[i];
      const std::string values = JoinFloats(vectors[i]);
      Print(call.json ? absl::StrCat(done == 0 ? R"({"embeddings":[[)" : ",[", values, "]")
                      : values + "\n");
    }
  });
  if (!call.json) return;
  Print(absl::StrCat(R"(],"dimensions":)", EmbeddingDimensions(model.get(), options),
                     R"(,"total_tokens":)", tokens, "}\n"));
}

}  // namespace glyd::cli
