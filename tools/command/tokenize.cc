// `glyd tokenize`: a file's token ids, from the tokenizer's files alone.
#include "absl/strings/str_join.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"
#include "tools/command/input.h"

namespace glyd::cli {

void Tokenize(const Call& call) {
  const std::string input = ReadText(*call.file);
  const auto model = Make<Model>(glyd_model_load_tokenizer, call.model.c_str(), nullptr);
  const Options options = MakeOptions(
      {{"add_special", 0}, {"skip_special", 0}, {"trust_messages", int64_t{call.trust_messages}}});
  Tokens tokens;
  std::string text;
  try {
    if (call.chat) {
      if (input.find('\0') != input.npos) RefuseFile(*call.file, "not JSON: it holds a NUL");
      text = Fill<std::string>(0, glyd_chat_render, model.get(), input.c_str(), options.get());
      tokens =
          Fill<Tokens>(text.size(), glyd_chat_tokenize, model.get(), input.c_str(), options.get());
    } else {
      tokens = Fill<Tokens>(input.size(), glyd_tokenize, model.get(), input.data(), input.size(),
                            options.get());
    }
  } catch (const Failure& failure) {
    if (failure.code() != GLYD_ERROR_ARGUMENT) throw;
    RefuseFile(*call.file, failure.what());
  }
  if (!call.json) return Print(absl::StrJoin(tokens, ",") + "\n");
  if (!call.chat) {
    text = Fill<std::string>(input.size(), glyd_detokenize, model.get(), tokens.data(),
                             tokens.size(), options.get());
  }
  Print(JsonObject().Ints("tokens", tokens).Text("text", text).str() + "\n");
}

}  // namespace glyd::cli
