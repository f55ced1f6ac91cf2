#include "core/api/option_table.h"

#include <limits>
#include <string>

namespace glyd {
namespace {

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

absl::Status NotOneOf(std::string_view value, const char* choices) {
  return errors::BadArgument("\"", std::string(value), "\" is not ", choices);
}

absl::Status SetDevice(glyd_options& options, std::string_view value) {
  GLYD_ASSIGN_OR_RETURN(options.load.device, ParseDevice(value));
  return absl::OkStatus();
}

absl::Status SetLayout(glyd_options& options, std::string_view value) {
  std::optional<Layout> chosen;
  for (const Layout layout : kLayouts) {
    if (value == LayoutName(layout)) chosen = layout;
  }
  if (!chosen && value != "auto") return NotOneOf(value, "auto, bf16, 12bit or smallest");
  options.load.layout = chosen;
  return absl::OkStatus();
}

absl::Status SetEmbedding(glyd_options& options, std::string_view value) {
  if (value == "auto") {
    options.load.host_embedding.reset();
  } else if (value == "device" || value == "host") {
    options.load.host_embedding = value == "host";
  } else {
    return NotOneOf(value, "auto, device or host");
  }
  return absl::OkStatus();
}

absl::Status SetMatmul(glyd_options& options, std::string_view value) {
  for (const Matmul matmul : {Matmul::kGlyd, Matmul::kCublasLt}) {
    if (value != MatmulName(matmul)) continue;
    options.load.executor.matmul = matmul;
    return absl::OkStatus();
  }
  return NotOneOf(value, "glyd or cublaslt");
}

// The range has been checked, so the value fits the field.
#define SET(field) [](glyd_options& options, auto value) { options.field = value; }
#define ANY_TEXT(field)                               \
  [](glyd_options& options, std::string_view value) { \
    options.field = value;                            \
    return absl::OkStatus();                          \
  }
#define LIST(field) \
  [](glyd_options & options) -> auto& { return options.field; }

constexpr Option kOptions[] = {
    {"device", Option::kLoad, TextOption{SetDevice}},
    {"layout", Option::kLoad, TextOption{SetLayout}},
    {"embedding", Option::kLoad, TextOption{SetEmbedding}},
    {"matmul", Option::kLoad, TextOption{SetMatmul}},
    {"graph", Option::kLoad, IntOption{0, 1, SET(load.executor.graph)}},
    {"fallback", Option::kLoad, ListOption{LIST(load.executor.fallback)}},
    {"max_capability", Option::kLoad, IntOption{0, 1000, SET(load.executor.max_capability)}},
    {"threads", Option::kLoad, IntOption{0, 1024, SET(load.executor.threads)}},
    {"context", Option::kLoad, IntOption{0, kMaxContext, SET(load.executor.context)}},
    {"chunk", Option::kLoad, IntOption{0, kMaxChunk, SET(load.chunk)}},
    {"memory_budget", Option::kLoad, IntOption{0, kMost, SET(load.executor.memory_budget)}},
    {"round_to_bf16", Option::kLoad, IntOption{0, 1, SET(load.round_to_bf16)}},
    {"draft", Option::kLoad, TextOption{ANY_TEXT(load.draft)}},
    {"overwrite", Option::kLoad, IntOption{0, 1, SET(load.overwrite)}},

    {"max_tokens", Option::kCall, IntOption{0, kMost, SET(call.max_tokens)}},
    {"stop", Option::kCall, ListOption{LIST(call.stops)}},
    {"ignore_end", Option::kCall, IntOption{0, 1, SET(call.ignore_end)}},
    {"temperature", Option::kCall, FloatOption{0, 100, SET(call.temperature)}},
    {"top_k", Option::kCall, IntOption{0, kMost, SET(call.top_k)}},
    {"top_p", Option::kCall, FloatOption{0, 1, SET(call.top_p)}},
    {"min_p", Option::kCall, FloatOption{0, 1, SET(call.min_p)}},
    {"repetition_penalty", Option::kCall, FloatOption{0.01, 100, SET(call.repetition_penalty)}},
    {"presence_penalty", Option::kCall, FloatOption{-100, 100, SET(call.presence_penalty)}},
    {"frequency_penalty", Option::kCall, FloatOption{-100, 100, SET(call.frequency_penalty)}},
    {"seed", Option::kCall, IntOption{kLeast, kMost, SET(call.seed)}},
    {"alternatives", Option::kCall, IntOption{0, kMaxAlternatives, SET(call.alternatives)}},
    {"reuse", Option::kCall, IntOption{0, 1, SET(call.reuse)}},
    {"schema", Option::kCall, TextOption{ANY_TEXT(call.schema)}},
    {"tool_choice", Option::kCall, TextOption{ANY_TEXT(call.tool_choice)}},
    {"max_thinking_tokens", Option::kCall, IntOption{0, kMost, SET(call.max_thinking_tokens)}},
    {"raw_text", Option::kCall, IntOption{0, 1, SET(call.raw_text)}},
    {"save_cache", Option::kCall, IntOption{0, 1, SET(call.save_cache)}},

    {"add_special", Option::kCall, IntOption{0, 1, SET(call.text.add_special)}},
    {"parse_special", Option::kCall, IntOption{0, 1, SET(call.text.parse_special)}},
    {"trust_messages", Option::kCall, IntOption{0, 1, SET(call.text.trust_messages)}},
    {"skip_special", Option::kCall, IntOption{0, 1, SET(call.text.skip_special)}},
};

static_assert(std::size(kOptions) <= kMaxOptions);

#undef SET
#undef ANY_TEXT
#undef LIST

}  // namespace

const char* Option::type() const {
  constexpr const char* kNames[] = {"int", "float", "text", "list"};
  return kNames[kind.index()];
}

absl::Span<const Option> AllOptions() { return kOptions; }

}  // namespace glyd
