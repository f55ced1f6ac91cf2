// A request to /v1/embeddings, and its response.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tools/client/embeddings.h"

namespace glyd::server {

inline constexpr size_t kMaxInputs = 2048;  // as in OpenAI's API

struct EmbeddingOrder {
  std::optional<std::string> model;
  std::vector<std::string> texts;
  cli::Settings settings;
  bool base64 = false;
};

// Throws an ApiError that names any field that is wrong, unknown or not supported.
EmbeddingOrder ReadEmbeddingOrder(const std::string& body);

// It calls `go_on` after each text, and gives nothing once that has returned false.
std::optional<cli::Embeddings> ComputeEmbeddings(glyd_model* model, const EmbeddingOrder& order,
                                                 const cli::Options& options,
                                                 absl::FunctionRef<bool()> go_on);

int64_t CountTokens(const cli::Embeddings& embeddings);

std::string WriteEmbeddings(const cli::Embeddings& embeddings, bool base64,
                            const std::string& model_name);

}  // namespace glyd::server
