#include "core/text/tokenizer/decoder.h"

#include <optional>
#include <utility>

#include "absl/strings/str_replace.h"
#include "core/base/utf8.h"
#include "core/text/tokenizer/byte_spelling.h"
#include "core/text/tokenizer/tokenizer_parts.h"

namespace glyd {
namespace {

using Kind = DecoderStep::Kind;

// Removes up to `most` of `character` from the start of `text`, and says how many.
size_t StripLeading(std::string_view& text, std::string_view character, size_t most) {
  size_t count = 0;
  for (; count < most && text.starts_with(character); ++count) text.remove_prefix(character.size());
  return count;
}

std::string_view StripTrailing(std::string_view text, std::string_view character, size_t most) {
  for (; most > 0 && text.ends_with(character); --most) text.remove_suffix(character.size());
  return text;
}

// What a step makes of one token that is not the first.
std::string Edit(const DecoderStep& step, const std::string& token) {
  switch (step.kind) {
    case Kind::kReplace:
    case Kind::kMetaspace:
      return absl::StrReplaceAll(token, {{step.pattern, step.content}});
    case Kind::kStrip: {
      std::string_view rest = token;
      StripLeading(rest, step.pattern, step.leading);
      return std::string(StripTrailing(rest, step.pattern, step.trailing));
    }
    case Kind::kByteLevel:
      return FromByteLevel(token);
    case Kind::kByteFallback: {
      const std::optional<char> byte = FromByteToken(token);
      return byte ? std::string(1, *byte) : token;
    }
    case Kind::kSeparate:
      return " " + token;
  }
  return token;
}

std::string TakeFront(std::string& text, size_t size) {
  std::string front = text.substr(0, size);
  text.erase(0, size);
  return front;
}

// How much of `text` no later match of `pattern` can reach into.
size_t SettledBefore(std::string_view text, std::string_view pattern) {
  size_t settled = 0;
  for (size_t at = 0; (at = text.find(pattern, settled)) != std::string_view::npos;) {
    settled = at + pattern.size();
  }
  while (!pattern.starts_with(text.substr(settled))) ++settled;
  return settled;
}

}  // namespace

std::string DecodeAlone(const Decoder& decoder, std::string token) {
  for (const DecoderStep& step : decoder) {
    if (step.kind != Kind::kStrip || !step.fused) token = Edit(step, token);
  }
  return token;
}

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, StreamOptions options)
    : tokenizer_(tokenizer),
      skip_special_(options.skip_special),
      steps_(tokenizer.parts_->pipeline.decoder),
      progress_(steps_.size(), {.at_start = !options.continues_text}) {}

std::string StreamDecoder::Push(int32_t id) {
  std::string text;
  const Tokenizer::Parts::Token* token = tokenizer_.parts_->token(id);
  if (token && !(skip_special_ && tokenizer_.IsSpecial(id))) Feed(0, token->spelling, text);
  return text;
}

void StreamDecoder::Feed(size_t index, const std::string& piece, std::string& text) {
  if (index == steps_.size()) {
    text += piece;
    return;
  }
  const DecoderStep& step = steps_[index];
  Progress& progress = progress_[index];
  std::string& held = progress.held;
  std::string out;
  if (step.kind == Kind::kByteLevel) {
    held += Edit(step, piece);
    MoveAsUtf8(held, /*last=*/false, out);
  } else if (step.kind == Kind::kByteFallback) {
    if (const std::optional<char> byte = FromByteToken(piece)) {
      held += *byte;
      return;
    }
    Release(index, text);
    out = piece;
  } else if (step.fused && step.kind == Kind::kReplace) {
    held += piece;
    out = Edit(step, TakeFront(held, SettledBefore(held, step.pattern)));
  } else if (step.fused && step.kind == Kind::kStrip) {
    std::string_view rest = piece;
    if (progress.at_start) {
      progress.stripped += StripLeading(rest, step.pattern, step.leading - progress.stripped);
      progress.at_start = rest.empty();
    }
    held += rest;
    out = TakeFront(held, StripTrailing(held, step.pattern, step.trailing).size());
  } else {
    const bool first = std::exchange(progress.at_start, false);
    if (first && step.kind == Kind::kMetaspace) {
      out = absl::StrReplaceAll(piece, {{step.pattern, ""}});
    } else {
      out = first && step.kind == Kind::kSeparate ? piece : Edit(step, piece);
    }
  }
  Feed(index + 1, out, text);
}

void StreamDecoder::Release(size_t index, std::string& text) {
  std::string held = std::exchange(progress_[index].held, {});
  const Kind kind = steps_[index].kind;
  if (held.empty() || kind == Kind::kStrip) return;
  if (kind == Kind::kByteFallback && ValidUtf8Prefix(held) < held.size()) {
    // The tokenizers library spoils the whole run, which is why the whole run is held.
    const std::string replacement(kReplacementCharacter);
    for (size_t i = 0; i < held.size(); ++i) Feed(index + 1, replacement, text);
    return;
  }
  std::string out;
  MoveAsUtf8(held, /*last=*/true, out);
  Feed(index + 1, out, text);
}

std::string StreamDecoder::Flush() {
  std::string text;
  for (size_t index = 0; index < steps_.size(); ++index) Release(index, text);
  return text;
}

}  // namespace glyd
