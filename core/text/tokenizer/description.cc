#include "core/text/tokenizer/description.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/text/tokenizer/components.h"
#include "core/text/tokenizer/json_fields.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/settings.h"

namespace glyd {
namespace {

absl::StatusOr<JsonDocument> ParseObject(const JsonText& file) {
  return ParseSettings(file.text, file.name);
}

absl::StatusOr<BpeOptions> ReadBpeOptions(const Json& model) {
  // Old files do not name the type.
  if (model.contains("type") || !model.contains("merges")) {
    GLYD_ASSIGN_OR_RETURN(const std::string type, StringMember(model, "type"));
    if (type != "BPE") {
      return errors::Unsupported("\"", type, "\" is not supported, only BPE");
    }
  }
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Json& value = Member(model, key);
    // Comparing a Json with "" would allocate where nothing may be thrown.
    const std::string* text = value.get_ptr<const std::string*>();
    if (text != nullptr ? !text->empty() : !value.is_null() && value != 0) {
      return errors::Unsupported("\"", key, "\" is not supported");
    }
  }
  BpeOptions options;
  GLYD_ASSIGN_OR_RETURN(options.byte_fallback, BoolMember(model, "byte_fallback", false));
  GLYD_ASSIGN_OR_RETURN(options.fuse_unknown, BoolMember(model, "fuse_unk", false));
  GLYD_ASSIGN_OR_RETURN(options.ignore_merges, BoolMember(model, "ignore_merges", false));
  if (!Member(model, "unk_token").is_null()) {
    GLYD_ASSIGN_OR_RETURN(options.unknown, StringMember(model, "unk_token"));
  }
  return options;
}

// A merge is ["a", "b"], or in older files "a b".
absl::Status AddMerge(const Json& merge, Bpe& model) {
  const auto text = [](const Json& string) -> std::string_view {
    return string.get_ref<const std::string&>();
  };
  if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
    return model.AddMerge(text(merge[0]), text(merge[1]));
  }
  const std::string_view line = merge.is_string() ? text(merge) : "";
  if (line.starts_with("#version")) return absl::OkStatus();
  if (std::count(line.begin(), line.end(), ' ') != 1) return Malformed("merges", "pairs of tokens");
  const size_t space = line.find(' ');
  return model.AddMerge(line.substr(0, space), line.substr(space + 1));
}

// A token is its content, or an object with its flags too.
absl::StatusOr<AddedToken> ReadAddedToken(const Json& json, bool special) {
  if (json.is_string()) return AddedToken{.content = json.get<std::string>(), .special = special};
  AddedToken token;
  GLYD_ASSIGN_OR_RETURN(token.content, StringMember(json, "content"));
  GLYD_ASSIGN_OR_RETURN(token.special, BoolMember(json, "special", false));
  token.special |= special;
  GLYD_ASSIGN_OR_RETURN(token.normalized, BoolMember(json, "normalized", !token.special));
  GLYD_ASSIGN_OR_RETURN(token.single_word, BoolMember(json, "single_word", false));
  GLYD_ASSIGN_OR_RETURN(token.lstrip, BoolMember(json, "lstrip", false));
  GLYD_ASSIGN_OR_RETURN(token.rstrip, BoolMember(json, "rstrip", false));
  return token;
}

class DescriptionReader {
 public:
  absl::Status ReadTokenizer(const Json& tokenizer) {
    GLYD_RETURN_IF_ERROR(WithContext(ReadModel(Member(tokenizer, "model")), "model"));
    GLYD_ASSIGN_OR_RETURN(out_.pipeline, ReadPipeline(tokenizer));
    GLYD_ASSIGN_OR_RETURN(const Json* added, ListMember(tokenizer, "added_tokens"));
    for (const Json& token : *added) GLYD_RETURN_IF_ERROR(WithContext(Add(token), "added_tokens"));
    return absl::OkStatus();
  }

  // The config's list may add to tokenizer.json's, and its flags win.
  absl::Status ReadListedTokens(const Json& listed) {
    if (listed.is_null()) return absl::OkStatus();
    if (!listed.is_object()) return Malformed("added_tokens_decoder", "an object");
    std::vector<std::pair<int32_t, const Json*>> by_id;
    for (const auto& [key, token] : listed.get_ref<const Json::object_t&>()) {
      if (!absl::SimpleAtoi(key, &by_id.emplace_back(0, &token).first)) {
        return Malformed("added_tokens_decoder", "keyed by id");
      }
    }
    std::sort(by_id.begin(), by_id.end());
    for (const auto& entry : by_id) {
      GLYD_RETURN_IF_ERROR(WithContext(Add(*entry.second), "added_tokens_decoder"));
    }
    return absl::OkStatus();
  }

  // The oldest way to list added tokens: each one's id, by its content.
  absl::Status ReadNumberedTokens(const Json& numbered) {
    std::vector<std::pair<int32_t, const std::string*>> by_id;
    for (const auto& [content, number] : numbered.get_ref<const Json::object_t&>()) {
      GLYD_ASSIGN_OR_RETURN(const int32_t id, WholeNumber(number, content));
      by_id.emplace_back(id, &content);
    }
    std::sort(by_id.begin(), by_id.end());
    for (const auto& [id, content] : by_id) {
      if (Find(out_.added_places, *content)) continue;
      GLYD_RETURN_IF_ERROR(AddIfNew({.content = *content, .normalized = true}));
      undecided_.insert(*content);
    }
    return absl::OkStatus();
  }

  // The tokens that a file gives a role are special, and are added if need be.
  absl::Status ReadNamedTokens(const Json& file, bool may_add) {
    for (const char* key : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                            "cls_token", "mask_token"}) {
      const Json& named = Member(file, key);
      if (named.is_null()) continue;
      absl::StatusOr<AddedToken> token = ReadAddedToken(named, /*special=*/true);
      if (!token.ok()) return WithContext(token.status(), key);
      if (may_add) GLYD_RETURN_IF_ERROR(AddSpecial(*token));
      const std::optional<int32_t> place = Find(out_.added_places, token->content);
      if (!place) continue;
      AddedToken& added = out_.added_tokens[*place];
      added.special |= may_add;
      if (key == std::string_view("eos_token") && (may_add || !out_.end_of_text)) {
        out_.end_of_text = added.id;
      }
    }
    if (!may_add) return absl::OkStatus();
    // A model may have roles of its own, such as image_token.
    for (const auto& [key, named] : file.get_ref<const Json::object_t&>()) {
      if (!key.ends_with("_token") || !named.is_string()) continue;
      GLYD_RETURN_IF_ERROR(AddSpecial({.content = named.get<std::string>(), .special = true}));
    }
    for (const char* key :
         {"model_specific_special_tokens", "additional_special_tokens", "extra_special_tokens"}) {
      if (!Member(file, key).is_structured()) continue;
      for (const Json& extra : Member(file, key)) {
        absl::StatusOr<AddedToken> token = ReadAddedToken(extra, /*special=*/true);
        if (!token.ok()) return WithContext(token.status(), key);
        GLYD_RETURN_IF_ERROR(AddSpecial(*token));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TokenizerDescription> Finish() && {
    for (const auto* ids : {&out_.pipeline.begin_ids, &out_.pipeline.end_ids}) {
      for (const int32_t id : *ids) {
        if (id < out_.size) continue;
        return errors::Damaged("post_processor: no token has the id ", id);
      }
    }
    return std::move(out_);
  }

 private:
  absl::Status ReadModel(const Json& model) {
    GLYD_ASSIGN_OR_RETURN(BpeOptions options, ReadBpeOptions(model));
    const Json& tokens = Member(model, "vocab");
    if (!tokens.is_object()) return Malformed("vocab", "an object");
    Vocabulary vocabulary(tokens.size());
    for (const auto& [token, number] : tokens.get_ref<const Json::object_t&>()) {
      GLYD_ASSIGN_OR_RETURN(const int32_t id, WholeNumber(number, token));
      GLYD_RETURN_IF_ERROR(CheckLimit("as an id", id, tokens.size() + kMaxUnusedIds));
      vocabulary[token] = id;
      out_.size = std::max(out_.size, id + 1);
    }
    next_id_ = static_cast<int32_t>(vocabulary.size());
    out_.model = Bpe(std::move(vocabulary), std::move(options));
    GLYD_ASSIGN_OR_RETURN(const Json* merges, ListMember(model, "merges"));
    for (const Json& merge : *merges) GLYD_RETURN_IF_ERROR(AddMerge(merge, out_.model));
    return absl::OkStatus();
  }

  absl::Status Add(const Json& json) {
    GLYD_ASSIGN_OR_RETURN(AddedToken token, ReadAddedToken(json, /*special=*/false));
    const std::optional<int32_t> place = Find(out_.added_places, token.content);
    if (!place) return AddIfNew(std::move(token));
    AddedToken& known = out_.added_tokens[*place];
    token.id = known.id;
    token.special |= known.special;
    known = std::move(token);
    return absl::OkStatus();
  }

  absl::Status AddSpecial(AddedToken token) {
    if (undecided_.erase(token.content) != 0 && !token.content.empty()) {
      AddedToken& known = out_.added_tokens[*Find(out_.added_places, token.content)];
      known.special = true;
      known.normalized = false;
    }
    return AddIfNew(std::move(token));
  }

  // Like the tokenizers library, this numbers a token by its place, whatever id the file states.
  absl::Status AddIfNew(AddedToken token) {
    if (token.content.empty() || Find(out_.added_places, token.content)) return absl::OkStatus();
    const size_t count = out_.added_tokens.size();
    GLYD_RETURN_IF_ERROR(CheckLimit("added tokens", count + 1, kMaxAddedTokens));
    GLYD_RETURN_IF_ERROR(CheckLimit("bytes in a token", token.content.size(), kMaxAddedTokenBytes));
    const std::optional<int32_t> in_model = Find(out_.model.vocabulary(), token.content);
    token.id = in_model ? *in_model : next_id_;
    next_id_ = std::max(next_id_, token.id + 1);
    out_.size = std::max(out_.size, token.id + 1);
    out_.added_places[token.content] = static_cast<int32_t>(count);
    out_.added_tokens.push_back(std::move(token));
    return absl::OkStatus();
  }

  TokenizerDescription out_;
  int32_t next_id_ = 0;
  std::set<std::string> undecided_;  // of added_tokens.json, which does not say what is special
};

}  // namespace

absl::StatusOr<TokenizerDescription> ReadDescription(const TokenizerFiles& files) {
  const auto& [tokenizer, config, special_tokens, added_tokens, model_config] = files;
  GLYD_ASSIGN_OR_RETURN(const JsonDocument tokenizer_json, ParseObject(tokenizer));
  GLYD_ASSIGN_OR_RETURN(const JsonDocument config_json, ParseObject(config));
  GLYD_ASSIGN_OR_RETURN(const JsonDocument special_json, ParseObject(special_tokens));
  const Json& listed = Member(*config_json, "added_tokens_decoder");

  DescriptionReader reader;
  GLYD_RETURN_IF_ERROR(WithContext(reader.ReadTokenizer(*tokenizer_json), tokenizer.name));
  GLYD_RETURN_IF_ERROR(WithContext(reader.ReadListedTokens(listed), config.name));
  if (listed.is_null()) {
    GLYD_ASSIGN_OR_RETURN(const JsonDocument numbered, ParseObject(added_tokens));
    GLYD_RETURN_IF_ERROR(WithContext(reader.ReadNumberedTokens(*numbered), added_tokens.name));
  }
  GLYD_RETURN_IF_ERROR(
      WithContext(reader.ReadNamedTokens(*config_json, /*may_add=*/true), config.name));
  // transformers lets this older file change tokens only where the config does not list them.
  GLYD_RETURN_IF_ERROR(
      WithContext(reader.ReadNamedTokens(*special_json, listed.is_null()), special_tokens.name));
  absl::StatusOr<TokenizerDescription> description = std::move(reader).Finish();
  if (!description.ok()) return WithContext(description.status(), tokenizer.name);
  const absl::StatusOr<JsonDocument> model_json = ParseObject(model_config);
  GLYD_RETURN_IF_ERROR(
      WithContext(ApplySettings(*tokenizer_json, *config_json,
                                model_json.ok() ? model_json->get() : nullptr, *description),
                  config.name));
  return description;
}

}  // namespace glyd
