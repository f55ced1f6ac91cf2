#include "tools/server/served_model.h"

#include <cstring>
#include <ctime>
#include <filesystem>
#include <utility>

#include "absl/strings/str_replace.h"
#include "core/files/json_field.h"
#include "core/files/os_paths.h"
#include "tools/client/console.h"

namespace glyd::server {
namespace {

// The library's words for what a client knows as fields.
constexpr std::pair<const char*, const char*> kOpenings[] = {
    {"chat request: ", ""},
    {"the option \"alternatives\"", "\"logprobs\""},
    {"the option ", ""},
    {"texts[", "input["},
    {"a bias", "\"logit_bias\": a bias"},
    {"the schema at", "\"response_format\": the schema at"}};

std::string InClientsWords(const std::string& message) {
  for (const auto& [opening, replacement] : kOpenings) {
    if (message.starts_with(opening)) return replacement + message.substr(std::strlen(opening));
  }
  return message;
}

std::string FieldNamedIn(const std::string& message) {
  if (message.starts_with("messages[") || message.starts_with("input[")) {
    return message.substr(0, message.find(']') + 1);
  }
  return message.starts_with('"') ? message.substr(1, message.find('"', 1) - 1) : "";
}

}  // namespace

ServedModel::ServedModel(glyd_model* model, std::string name)
    : model_(model), name_(std::move(name)), created_(std::time(nullptr)) {
  const auto facts = cli::Make<cli::Facts>(glyd_model_facts, model);
  folder_ = cli::TextFact(facts, "folder");
  generates_ = cli::IntFact(facts, "generates") != 0;
  has_chat_template_ = cli::IntFact(facts, "has_chat_template") != 0;
}

void ServedModel::RequireName(const std::string& name) const {
  if (name == name_) return;
  throw ApiError{404, "there is no model \"" + Printable(name) + "\" here, only \"" + name_ + "\"",
                 "model", "model_not_found"};
}

ApiError ServedModel::Explain(const cli::Failure& failure) {
  const int32_t code = failure.code();
  if (code == GLYD_ERROR_ARGUMENT || code == GLYD_ERROR_UNSUPPORTED || code == GLYD_ERROR_LIMIT ||
      code == GLYD_ERROR_CONTEXT) {
    // An error in a template begins with the template's file.
    const std::string folder = (std::filesystem::path(folder_) / "").string();
    const std::string message = InClientsWords(absl::StrReplaceAll(failure.what(), {{folder, ""}}));
    return {400, message, FieldNamedIn(message),
            code == GLYD_ERROR_CONTEXT ? "context_length_exceeded" : ""};
  }
  cli::Note(std::string("glyd: a request failed: ") + failure.what());
  if (code == GLYD_ERROR_MEMORY) return {503, "the server is out of memory"};
  if (code != GLYD_ERROR_DEVICE_LOST) return {500, "the reply failed; the server's log says why"};
  lost_ = true;
  return {503, "the server's GPU has failed"};
}

std::string PublicName(const std::string& model) {
  if (!IsFolder(model)) return model;
  return (Absolute(model) / "").lexically_normal().parent_path().filename().string();
}

}  // namespace glyd::server
