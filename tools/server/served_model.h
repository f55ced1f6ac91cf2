// The model behind the server, and its failures as a client may see them.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "tools/client/handles.h"
#include "tools/server/api_error.h"

namespace glyd::server {

class ServedModel {
 public:
  // `model` must outlast this.
  ServedModel(glyd_model* model, std::string name);

  glyd_model* get() const { return model_; }
  const std::string& name() const { return name_; }
  int64_t created() const { return created_; }
  bool generates() const { return generates_; }
  bool has_chat_template() const { return has_chat_template_; }

  // Whether a reply has found that the GPU has failed for good.
  bool lost() const { return lost_; }

  // Throws a 404 for any name but this model's.
  void RequireName(const std::string& name) const;

  // A fault of the request keeps its message, less the model's folder. Any other goes to stderr,
  // and the client learns only its kind.
  ApiError Explain(const cli::Failure& failure);

 private:
  glyd_model* const model_;
  const std::string name_;
  const int64_t created_;
  std::string folder_;
  bool generates_;
  bool has_chat_template_;
  std::atomic<bool> lost_ = false;
};

// MODEL as it was given, but of a folder only the last part, since its path is private.
std::string PublicName(const std::string& model);

}  // namespace glyd::server
