// What is behind the handles of glyd.h, for programs that link its objects and reach inside.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/model/model.h"
#include "core/model/reply.h"
#include "core/model/sequence.h"
#include "glyd.h"

struct glyd_model {
  std::shared_ptr<glyd::Model> model;
};

struct glyd_sequence {
  std::shared_ptr<glyd::Sequence> sequence;
};

struct glyd_piece {
  const glyd::Piece* piece = nullptr;
};

struct glyd_stream {
  glyd::Reply reply;
  glyd_piece piece;
  std::atomic<bool> busy = false;
};

struct glyd_options {
  glyd::LoadOptions load;
  glyd::CallOptions call;
  // A key of each sort that has been set, for the calls that refuse it.
  const char* load_key = nullptr;
  const char* call_key = nullptr;
};

struct glyd_cancel {
  std::shared_ptr<glyd::Cancellation> cancellation;
};

struct glyd_facts {
  // In the order of the GLYD_TYPE_ constants.
  using Value = std::variant<int64_t, double, std::string>;

  void AddInt(std::string_view key, int64_t value) { entries.emplace_back(key, value); }
  void AddFloat(std::string_view key, double value) { entries.emplace_back(key, value); }
  void AddText(std::string_view key, std::string_view text) {
    entries.emplace_back(key, std::string(text));
  }

  std::vector<std::pair<std::string, Value>> entries;
};

struct glyd_error {
  int32_t code = GLYD_OK;
  std::string message;
  glyd_facts facts;
};
