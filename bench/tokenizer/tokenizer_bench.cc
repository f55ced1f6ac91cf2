// Times one load of a tokenizer and one encoding of each file. compare.py reads the output.
#include <cstdio>
#include <ctime>
#include <string>

#include "core/files/json_file.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {
namespace {

// Processor time, which other programs on the machine disturb less than they do the wall clock.
double SecondsSince(std::clock_t start) {
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

absl::Status Run(const char* folder, absl::Span<char* const> files) {
  std::clock_t start = std::clock();
  GLYD_ASSIGN_OR_RETURN(const auto tokenizer, Tokenizer::Load(folder));
  std::printf("%f %d\n", SecondsSince(start), tokenizer->size());
  for (const char* file : files) {
    GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxTextBytes));
    start = std::clock();
    GLYD_ASSIGN_OR_RETURN(const auto ids, tokenizer->Encode(text));
    const double seconds = SecondsSince(start);
    int64_t sum = 0;
    for (const int32_t id : ids) sum += id;
    std::printf("%f %s\n", seconds, std::to_string(sum).c_str());
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace glyd

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: tokenizer_bench FOLDER [FILE...]\n", stderr);
    return 2;
  }
  const absl::Status status = glyd::Run(argv[1], {argv + 2, static_cast<size_t>(argc - 2)});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
