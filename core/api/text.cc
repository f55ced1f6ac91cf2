// Text to tokens and back.
#include "core/api/boundary.h"

namespace glyd {
namespace {

glyd_error* UseText(glyd_model* model, const glyd_options* options,
                    absl::FunctionRef<absl::Status(const ModelText&, const TextOptions&)> call) {
  return Answer([&]() -> absl::Status {
    GLYD_REQUIRE(model);
    GLYD_ASSIGN_OR_RETURN(const CallOptions* chosen, CallOptionsOf(options));
    return call(model->model->text(), chosen->text);
  });
}

}  // namespace

extern "C" {

GLYD_API glyd_error* glyd_tokenize(glyd_model* model, const char* text, size_t length,
                                   const glyd_options* options, int32_t* out, size_t capacity,
                                   size_t* count) {
  return UseText(model, options, [&](const ModelText& parts, const TextOptions& chosen) {
    GLYD_REQUIRE_ARRAY(text, length);
    GLYD_ASSIGN_OR_RETURN(const auto tokens, parts.Encode({text, length}, chosen));
    return CopyOut(tokens, out, capacity, count);
  });
}

GLYD_API glyd_error* glyd_detokenize(glyd_model* model, const int32_t* tokens, size_t token_count,
                                     const glyd_options* options, char* out, size_t capacity,
                                     size_t* count) {
  return UseText(model, options, [&](const ModelText& parts, const TextOptions& chosen) {
    GLYD_REQUIRE_ARRAY(tokens, token_count);
    GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, parts.tokenizer());
    GLYD_RETURN_IF_ERROR(model->model->CheckTokens({tokens, token_count}));
    return CopyOut(tokenizer->Decode({tokens, token_count}, chosen.skip_special), out, capacity,
                   count);
  });
}

GLYD_API glyd_error* glyd_token_bytes(glyd_model* model, int32_t token, char* out, size_t capacity,
                                      size_t* count) {
  return UseText(model, nullptr, [&](const ModelText& parts, const TextOptions&) {
    GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, parts.tokenizer());
    GLYD_RETURN_IF_ERROR(model->model->CheckTokens({&token, 1}));
    return CopyOut(tokenizer->TokenBytes(token), out, capacity, count);
  });
}

GLYD_API glyd_error* glyd_chat_render(glyd_model* model, const char* request,
                                      const glyd_options* options, char* out, size_t capacity,
                                      size_t* count) {
  return UseText(model, options, [&](const ModelText& parts, const TextOptions&) {
    GLYD_REQUIRE(request);
    GLYD_ASSIGN_OR_RETURN(const RenderedChat chat, parts.RenderChat(request));
    return CopyOut(chat.prompt.text.text, out, capacity, count);
  });
}

GLYD_API glyd_error* glyd_chat_tokenize(glyd_model* model, const char* request,
                                        const glyd_options* options, int32_t* out, size_t capacity,
                                        size_t* count) {
  return UseText(model, options, [&](const ModelText& parts, const TextOptions& chosen) {
    GLYD_REQUIRE(request);
    GLYD_ASSIGN_OR_RETURN(const ChatRequest chat, parts.ReadChat(request, chosen));
    return CopyOut(chat.prompt, out, capacity, count);
  });
}

}  // extern "C"
}  // namespace glyd
