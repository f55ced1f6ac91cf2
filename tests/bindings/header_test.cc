// What the manual's program leaves out of glyd.hpp. The argument is the tiny chat model.
#include <cassert>
#include <glyd.hpp>

namespace glyd::cpp {
namespace {

template <class Work>
Failure FailureOf(Work work) {
  try {
    work();
  } catch (const Failure& failure) {
    return failure;
  }
  return {GLYD_OK, "there was no failure"};
}

void Test(const char* folder) {
  const auto small = MakeOptions({{"device", "cpu"}, {"context", 8}});
  auto model = Make<Model>(glyd_model_load, folder, small.get());
  const auto tokenize = [&](size_t room) {
    return Fill<Tokens>(room, glyd_tokenize, model.get(), "abcdefghi", 9, nullptr);
  };
  const Tokens tokens = tokenize(0);
  assert(tokens.size() == 10 && tokens == tokenize(100));

  const auto sequence = Make<Sequence>(glyd_sequence_new, model.get());
  const Failure full =
      FailureOf([&] { Check(glyd_sequence_set(sequence.get(), tokens.data(), tokens.size())); });
  int64_t context = 0;
  Check(glyd_facts_int(full.facts(), "context", &context));
  assert(full.code() == GLYD_ERROR_CONTEXT && context == 8);

  const Failure cut = FailureOf([] { MakeOptions({{"cache_scope", std::string("a\0b", 3)}}); });
  assert(cut.code() == GLYD_ERROR_ARGUMENT && cut.facts() == nullptr);

  const auto mean = MakeOptions({{"pooling", "mean"}, {"dimensions", 3}});
  const auto embeddings = Embed(model, {"a", std::string("a\0b", 3)}, mean.get());
  std::vector<float> alone(3);
  size_t count = 0;
  const char* const with_nul = "a\0b";
  const size_t length = 3;
  Check(
      glyd_embed(model.get(), &with_nul, &length, 1, nullptr, mean.get(), alone.data(), 3, &count));
  assert(embeddings.size() == 2 && embeddings[0].token_count == 2 &&
         embeddings[1].token_count == 4);
  assert(embeddings[0].vector != alone && embeddings[1].vector == alone);
  assert(Embed(model, {}, mean.get()).empty());
  assert(FailureOf([&] { Embed(model, {"abcdefghi"}, mean.get()); }).code() == GLYD_ERROR_CONTEXT);

  // The model's token 0 is the byte 0.
  model.reset();
  const auto one = MakeOptions({{"max_tokens", 1}, {"stop", std::vector<std::string>{"x"}}});
  Check(glyd_options_set_bias(one.get(), 0, 10000));
  const auto stream = Make<Stream>(glyd_complete, sequence.get(), "a", 1, one.get());
  const std::string text = PieceText(NextPiece(stream));
  const glyd_piece* after_the_last = NextPiece(stream);
  assert(text == std::string(1, '\0') && after_the_last == nullptr);
}

}  // namespace
}  // namespace glyd::cpp

int main(int, char** arguments) { glyd::cpp::Test(arguments[1]); }
