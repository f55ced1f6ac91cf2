#include "tools/server/metrics.h"

#include "absl/strings/str_format.h"

namespace glyd::server {
namespace {

using absl::StrAppendFormat;

constexpr std::pair<const char*, const char*> kModelGauges[] = {
    {"running_streams", "Replies in the batch."},
    {"waiting_streams", "Replies that wait for a place in the batch, or for cache memory."},
    {"used_bytes", "Device memory that the model takes."},
    {"device_pages", "KV cache pages in use on the device."},
    {"kept_pages", "Those of them that are kept for later requests."},
    {"host_pages", "KV cache pages that have been moved to host memory."}};

void Declare(std::string& text, const char* name, const char* type, const char* help) {
  StrAppendFormat(&text, "# HELP glyd_%s %s\n# TYPE glyd_%s %s\n", name, help, name, type);
}

void Add(std::string& text, const char* name, const char* type, const char* help, int64_t value) {
  Declare(text, name, type, help);
  StrAppendFormat(&text, "glyd_%s %d\n", name, value);
}

}  // namespace

void Metrics::CountResponse(int status) {
  const std::lock_guard lock(mutex_);
  ++responses_[status];
}

void Metrics::CountGeneration(const Generation& generation) {
  const Usage usage = generation.usage();
  const std::lock_guard lock(mutex_);
  usage_.prompt_tokens += usage.prompt_tokens;
  usage_.cached_tokens += usage.cached_tokens;
  usage_.completion_tokens += usage.completion_tokens;
  for (const Choice& choice : generation.choices()) {
    ++(choice.finished() ? finished_ : unfinished_);
    const double seconds = choice.first_token_seconds();
    if (seconds == 0) continue;
    ++first_tokens_;
    first_token_seconds_ += seconds;
    for (size_t i = 0; i < kFirstTokenBounds.size(); ++i) {
      first_tokens_within_[i] += seconds <= kFirstTokenBounds[i];
    }
  }
}

void Metrics::CountEmbeddings(int64_t texts, int64_t tokens) {
  const std::lock_guard lock(mutex_);
  embedded_texts_ += texts;
  usage_.prompt_tokens += tokens;
}

std::string Metrics::Write(int64_t connections, int64_t replies, const cli::Facts& model) const {
  std::string text;
  Add(text, "connections", "gauge", "Open connections.", connections);
  Add(text, "replies", "gauge", "Replies that are waiting, running or being sent.", replies);
  for (const auto& [key, help] : kModelGauges) {
    // They are absent once the GPU has failed.
    int64_t value = 0;
    glyd_error* absent = glyd_facts_int(model.get(), key, &value);
    if (absent == nullptr) Add(text, key, "gauge", help, value);
    glyd_error_free(absent);
  }

  const std::lock_guard lock(mutex_);
  Declare(text, "responses_total", "counter", "HTTP responses.");
  for (const auto& [status, count] : responses_) {
    StrAppendFormat(&text, "glyd_responses_total{status=\"%d\"} %d\n", status, count);
  }
  Add(text, "finished_replies_total", "counter", "Replies that ran to their end.", finished_);
  Add(text, "unfinished_replies_total", "counter", "Replies that failed, or whose client left.",
      unfinished_);
  Add(text, "embedded_texts_total", "counter", "Texts that were embedded.", embedded_texts_);
  Add(text, "prompt_tokens_total", "counter", "Tokens in prompts.", usage_.prompt_tokens);
  Add(text, "cached_tokens_total", "counter", "Prompt tokens that were already in the KV cache.",
      usage_.cached_tokens);
  Add(text, "completion_tokens_total", "counter", "Tokens in replies.", usage_.completion_tokens);

  Declare(text, "first_token_seconds", "histogram", "The time from a prompt to its first token.");
  for (size_t i = 0; i < kFirstTokenBounds.size(); ++i) {
    StrAppendFormat(&text, "glyd_first_token_seconds_bucket{le=\"%g\"} %d\n", kFirstTokenBounds[i],
                    first_tokens_within_[i]);
  }
  StrAppendFormat(&text, "glyd_first_token_seconds_bucket{le=\"+Inf\"} %d\n", first_tokens_);
  StrAppendFormat(&text, "glyd_first_token_seconds_sum %f\n", first_token_seconds_);
  StrAppendFormat(&text, "glyd_first_token_seconds_count %d\n", first_tokens_);
  return text;
}

}  // namespace glyd::server
