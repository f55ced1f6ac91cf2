// The commands of `glyd`. Each prints its result, or throws a Failure.
#pragma once

#include <optional>
#include <string>

#include "tools/client/handles.h"

namespace glyd::cli {

// What the command line says. A command reads the fields that its flags set.
struct Call {
  std::string model;
  Settings load;
  bool json = false;
  std::optional<std::string> file;

  std::optional<std::string> prompt;
  std::optional<std::string> system;
  std::optional<std::string> schema_file;
  std::optional<std::string> tools_file;
  Settings reply;
  bool raw = false;
  bool no_think = false;

  bool chat = false;
  bool trust_messages = false;

  std::string tokens;
  std::string output;
  std::optional<int> prefill;

  int window = 2048;

  Settings embedding;
};

void Run(const Call& call);
void List(const Call& call);
void Pull(const Call& call);
void Tokenize(const Call& call);
void Logits(const Call& call);
void Perplexity(const Call& call);
void Embed(const Call& call);
void Inspect(const Call& call);
void Pack(const Call& call);
void Unpack(const Call& call);
void Verify(const Call& call);
void Doctor(const Call& call);

}  // namespace glyd::cli
