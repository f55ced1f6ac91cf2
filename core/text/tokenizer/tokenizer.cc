#include "core/text/tokenizer/tokenizer.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/files/folder_watch.h"
#include "core/files/json_file.h"
#include "core/text/tokenizer/decoder.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/tokenizer_parts.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

absl::StatusOr<std::string> ReadTokenizerFile(const std::filesystem::path& path) {
  absl::StatusOr<std::string> text = ReadTextFile(path, kMaxTokenizerFileBytes);
  if (!errors::IsNotFound(text.status())) return text;
  return errors::NotFound(
      text.status().message(),
      " (transformers' save_pretrained writes one from tokenizer.model or vocab.json)");
}

// The Provenance flags of a text that has no authors, once it is known to be fit to encode.
absl::StatusOr<std::string> FlagsOf(std::string_view text) {
  GLYD_RETURN_IF_ERROR(CheckLimit("bytes of text", text.size(), kMaxTextBytes));
  if (const size_t valid = ValidUtf8Prefix(text); valid < text.size()) {
    return errors::BadArgument("the text is not UTF-8 at byte ", valid);
  }
  std::string flags(text.size(), kAfterStart);
  if (!text.empty()) std::fill_n(flags.begin(), FirstCharacter(text).size, 0);
  return flags;
}

absl::Status FlagAuthors(const std::vector<MarkedText::Run>& runs, std::string& flags) {
  size_t at = 0;
  for (const MarkedText::Run& run : runs) {
    if (run.end < at || run.end > flags.size()) break;
    const int author = (run.author != Author::kTemplate ? kFromMessage : 0) |
                       (run.author == Author::kOutsider ? kFromOutsider : 0);
    for (; at < run.end; ++at) flags[at] = static_cast<char>(flags[at] | author);
  }
  if (at == flags.size()) return absl::OkStatus();
  return errors::BadArgument("the chat's runs do not cover its text");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::Parts::Build(const TokenizerFiles& files) {
  auto parts = std::make_shared<Parts>();
  GLYD_ASSIGN_OR_RETURN(static_cast<TokenizerDescription&>(*parts), ReadDescription(files));
  GLYD_RETURN_IF_ERROR(WithContext(parts->IndexTokens(), files.tokenizer.name));
  return std::unique_ptr<Tokenizer>(new Tokenizer(std::move(parts)));
}

absl::Status Tokenizer::Parts::IndexTokens() {
  tokens.resize(size);
  for (const auto& [spelling, id] : model.vocabulary()) {
    if (tokens[id].exists) return errors::Damaged("two tokens have the id ", id);
    tokens[id] = {.exists = true, .spelling = spelling};
  }

  size_t added_bytes = 0;
  for (const AddedToken& added : added_tokens) added_bytes += added.content.size();
  RegexSearcher searcher(added_bytes);
  for (const AddedToken& added : added_tokens) {
    std::string spelling = added.content;
    if (added.normalized) {
      const std::string flags(spelling.size(), 0);
      GLYD_ASSIGN_OR_RETURN(TracedText normal,
                            Normalize(pipeline.normalizer, {spelling, flags}, searcher));
      spelling = std::move(normal.text);
      GLYD_RETURN_IF_ERROR(CheckLimit("bytes in a token", spelling.size(), kMaxAddedTokenBytes));
    }
    (added.normalized ? in_normalized_text : in_raw_text).Add(spelling, &added);
    tokens[added.id] = {.exists = true, .added = &added, .spelling = std::move(spelling)};
  }

  for (Token& token : tokens) token.bytes = DecodeAlone(pipeline.decoder, token.spelling);
  return absl::OkStatus();
}

absl::Status Tokenizer::Parts::Encode(TracedView input, bool parse_special,
                                      AddedTokenFinder::Filter counts,
                                      std::vector<int32_t>& ids) const {
  RegexSearcher searcher(input.text.size());
  Bpe::Scratch scratch;

  // An added token may be in the vocabulary too, and merging must not be a second way to it.
  const char input_flags = input.AllFlags();
  const auto allowed = [&](int32_t id) {
    if (!(input_flags & kFromMessage)) return true;
    return tokens[id].added == nullptr || counts(*tokens[id].added, input_flags);
  };
  const auto encode_word = [&](std::string_view word) {
    return model.Encode(word, allowed, scratch, ids);
  };

  for (const auto& raw : in_raw_text.Split(input, parse_special, counts)) {
    if (raw.token != nullptr) {
      ids.push_back(raw.token->id);
      continue;
    }
    GLYD_ASSIGN_OR_RETURN(const TracedText normal,
                          Normalize(pipeline.normalizer, raw.text, searcher));
    for (const auto& part : in_normalized_text.Split(normal.view(), parse_special, counts)) {
      if (part.token != nullptr) {
        ids.push_back(part.token->id);
        continue;
      }
      const bool at_start = !(part.text.flags[0] & kAfterStart);
      GLYD_RETURN_IF_ERROR(
          ForEachWord(pipeline.pre_tokenizer, part.text.text, at_start, searcher, encode_word));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::Load(const std::filesystem::path& folder) {
  FolderWatch watch(folder);
  TokenizerFiles files{{"tokenizer.json"}};
  for (JsonText* file : {&files.config, &files.special_tokens, &files.added_tokens,
                         &files.tokenizer, &files.model_config}) {
    watch.Add(file->name);
    file->name = (folder / file->name).string();
  }

  GLYD_ASSIGN_OR_RETURN(files.tokenizer.text, ReadTokenizerFile(files.tokenizer.name));
  for (JsonText* file : {&files.config, &files.special_tokens, &files.added_tokens}) {
    absl::StatusOr<std::string> text = ReadTextFile(file->name, kMaxTokenizerFileBytes);
    if (errors::IsNotFound(text.status())) continue;
    GLYD_ASSIGN_OR_RETURN(file->text, std::move(text));
  }
  files.model_config.text =
      ReadTextFile(files.model_config.name, kMaxTokenizerFileBytes).value_or("");
  GLYD_RETURN_IF_ERROR(watch.Check());
  return Parts::Build(files);
}

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::Parse(std::string_view tokenizer_json,
                                                            std::string_view config_json) {
  return Parts::Build({{"tokenizer.json", std::string(tokenizer_json)},
                       {"tokenizer_config.json", std::string(config_json)}});
}

absl::StatusOr<std::vector<int32_t>> Tokenizer::Encode(std::string_view text,
                                                       EncodeOptions options) const {
  GLYD_ASSIGN_OR_RETURN(const std::string flags, FlagsOf(text));
  const Pipeline& pipeline = parts_->pipeline;
  std::vector<int32_t> ids;
  if (options.add_special) ids = pipeline.begin_ids;
  const auto all_count = [](const AddedToken&, char) { return true; };
  GLYD_RETURN_IF_ERROR(parts_->Encode({text, flags}, options.parse_special, all_count, ids));
  if (options.add_special) ids.insert(ids.end(), pipeline.end_ids.begin(), pipeline.end_ids.end());
  return ids;
}

absl::StatusOr<std::vector<int32_t>> Tokenizer::EncodeChat(const MarkedText& chat,
                                                           std::string_view template_source) const {
  GLYD_ASSIGN_OR_RETURN(std::string flags, FlagsOf(chat.text));
  GLYD_RETURN_IF_ERROR(FlagAuthors(chat.runs, flags));

  std::unordered_map<int32_t, bool> is_marker;
  const auto counts = [&](const AddedToken& token, char token_flags) {
    if (token.special) return !(token_flags & kFromMessage);
    if (!(token_flags & kFromOutsider)) return true;
    const auto [entry, is_new] = is_marker.try_emplace(token.id);
    // Some vocabularies add runs of spaces, which any template has in its layout.
    if (is_new && LeadingSpace(token.content) < token.content.size()) {
      entry->second = template_source.find(token.content) != std::string_view::npos;
    }
    return !entry->second;
  };
  std::vector<int32_t> ids;
  GLYD_RETURN_IF_ERROR(parts_->Encode({chat.text, flags}, /*parse_special=*/true, counts, ids));
  return ids;
}

std::string Tokenizer::Decode(absl::Span<const int32_t> ids, bool skip_special) const {
  StreamDecoder decoder(*this, {.skip_special = skip_special});
  std::string text;
  for (const int32_t id : ids) text += decoder.Push(id);
  return text += decoder.Flush();
}

std::string_view Tokenizer::TokenBytes(int32_t id) const {
  const Parts::Token* token = parts_->token(id);
  return token != nullptr ? token->bytes : std::string_view();
}

std::optional<int32_t> Tokenizer::FindToken(std::string_view content) const {
  const std::optional<int32_t> place = Find(parts_->added_places, content);
  return place ? parts_->added_tokens[*place].id : Find(parts_->model.vocabulary(), content);
}

bool Tokenizer::IsSpecial(int32_t id) const {
  const Parts::Token* token = parts_->token(id);
  return token != nullptr && token->added != nullptr && token->added->special;
}

size_t Tokenizer::begin_count() const { return parts_->pipeline.begin_ids.size(); }

size_t Tokenizer::end_count() const { return parts_->pipeline.end_ids.size(); }

int32_t Tokenizer::size() const { return parts_->size; }

std::optional<int32_t> Tokenizer::end_of_text() const { return parts_->end_of_text; }

}  // namespace glyd
