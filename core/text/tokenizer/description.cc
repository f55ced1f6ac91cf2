#include "core/text/tokenizer/description.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/text/tokenizer/limits.h"

namespace glyd {
namespace {

absl::StatusOr<JsonField> Parse(const JsonText& file) {
  return JsonField::Parse(file.text, file.name);
}

BpeOptions ReadBpeOptions(const JsonField& model) {
  // Old files do not name the type.
  if (model["type"].present() || !model["merges"].present()) {
    if (const std::string type = model["type"].Required().String(); type != "BPE") {
      model.Check(errors::Unsupported("model: \"", type, "\" is not supported, only BPE"));
    }
  }
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const JsonField value = model[key];
    const bool is_set = value.is_string()   ? !value.text().empty()
                        : value.is_number() ? value.Number(0) != 0
                                            : value.has_value();
    if (is_set) model.Check(errors::Unsupported("model: \"", key, "\" is not supported"));
  }
  BpeOptions options;
  options.byte_fallback = model["byte_fallback"].Bool(false);
  options.fuse_unknown = model["fuse_unk"].Bool(false);
  options.ignore_merges = model["ignore_merges"].Bool(false);
  if (model["unk_token"].has_value()) options.unknown = model["unk_token"].String();
  return options;
}

// A merge is ["a", "b"], or in older files "a b".
absl::Status AddMerge(const JsonField& merge, Bpe& model) {
  if (merge.is_list() && merge.size() == 2) {
    const JsonField left = merge.Item(0), right = merge.Item(1);
    if (left.is_string() && right.is_string()) return model.AddMerge(left.text(), right.text());
  }
  const std::string_view line = merge.text();
  if (line.starts_with("#version")) return absl::OkStatus();
  if (std::count(line.begin(), line.end(), ' ') != 1) {
    return errors::Damaged("\"merges\" must be pairs of tokens");
  }
  const size_t space = line.find(' ');
  return model.AddMerge(line.substr(0, space), line.substr(space + 1));
}

// A token is its content, or an object with its flags too.
AddedToken ReadAddedToken(const JsonField& json, bool special) {
  if (json.is_string()) return {.content = json.String(), .special = special};
  AddedToken token{.content = json["content"].Required().String()};
  token.special = json["special"].Bool(false) || special;
  token.normalized = json["normalized"].Bool(!token.special);
  token.single_word = json["single_word"].Bool(false);
  token.lstrip = json["lstrip"].Bool(false);
  token.rstrip = json["rstrip"].Bool(false);
  return token;
}

class DescriptionReader {
 public:
  absl::Status ReadTokenizer(const JsonField& tokenizer) {
    ReadModel(tokenizer["model"]);
    out_.pipeline = ReadPipeline(tokenizer);
    tokenizer["added_tokens"].ForEachItem(
        [&](const JsonField& token) { Add(token, "added_tokens"); });
    return tokenizer.status();
  }

  // The config's list may add to tokenizer.json's, and its flags win.
  absl::Status ReadListedTokens(const JsonField& listed) {
    std::multimap<int32_t, JsonField> by_id;
    listed.ForEachMember([&](const std::string& key, const JsonField& token) {
      int32_t id = 0;
      if (!absl::SimpleAtoi(key, &id)) listed.Fail(errors::kDamaged, "must be keyed by id");
      by_id.emplace(id, token);
    });
    for (const auto& [id, token] : by_id) Add(token, "added_tokens_decoder");
    return listed.status();
  }

  // The oldest way to list added tokens: each one's id, by its content.
  absl::Status ReadNumberedTokens(const JsonField& numbered) {
    std::multimap<int32_t, std::string> by_id;
    numbered.ForEachMember([&](const std::string& content, const JsonField& id) {
      by_id.emplace(id.Index(), content);
    });
    for (const auto& [id, content] : by_id) {
      if (Find(out_.added_places, content)) continue;
      if (!numbered.Check(AddIfNew({.content = content, .normalized = true}))) break;
      undecided_.insert(content);
    }
    return numbered.status();
  }

  // The tokens that a file gives a role are special, and are added if need be.
  absl::Status ReadNamedTokens(const JsonField& file, bool may_add) {
    const auto add = [&](const JsonField& named) {
      file.Check(AddSpecial(ReadAddedToken(named, /*special=*/true)));
    };
    for (const std::string_view key : {"bos_token", "eos_token", "unk_token", "sep_token",
                                       "pad_token", "cls_token", "mask_token"}) {
      if (!file[key].has_value()) continue;
      if (may_add) add(file[key]);
      const std::optional<int32_t> place =
          Find(out_.added_places, ReadAddedToken(file[key], /*special=*/true).content);
      if (!place) continue;
      AddedToken& added = out_.added_tokens[*place];
      added.special |= may_add;
      if (key == "eos_token" && (may_add || !out_.end_of_text)) out_.end_of_text = added.id;
    }
    if (!may_add) return file.status();
    // A model may have roles of its own, such as image_token.
    file.ForEachMember([&](const std::string& key, const JsonField& named) {
      if (key.ends_with("_token") && named.is_string()) add(named);
    });
    for (const char* key :
         {"model_specific_special_tokens", "additional_special_tokens", "extra_special_tokens"}) {
      const JsonField extras = file[key];
      if (extras.is_list()) extras.ForEachItem(add);
      if (!extras.is_object()) continue;
      extras.ForEachMember([&](const std::string&, const JsonField& named) { add(named); });
    }
    return file.status();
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
  void ReadModel(const JsonField& model) {
    BpeOptions options = ReadBpeOptions(model);
    const JsonField tokens = model["vocab"].Required();
    const size_t count = tokens.size();
    Vocabulary vocabulary(count);
    tokens.ForEachMember([&](const std::string& token, const JsonField& number) {
      const int32_t id = number.Index();
      if (!model.Check(WithContext(CheckLimit("as an id", id, count + kMaxUnusedIds), "model")))
        return;
      vocabulary[token] = id;
      out_.size = std::max(out_.size, id + 1);
    });
    next_id_ = static_cast<int32_t>(vocabulary.size());
    out_.model = Bpe(std::move(vocabulary), std::move(options));
    model["merges"].ForEachItem([&](const JsonField& merge) {
      model.Check(WithContext(AddMerge(merge, out_.model), "model"));
    });
  }

  void Add(const JsonField& json, const char* list) {
    AddedToken token = ReadAddedToken(json, /*special=*/false);
    if (const std::optional<int32_t> place = Find(out_.added_places, token.content)) {
      AddedToken& known = out_.added_tokens[*place];
      token.id = known.id;
      token.special |= known.special;
      known = std::move(token);
    } else {
      json.Check(WithContext(AddIfNew(std::move(token)), list));
    }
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
  GLYD_ASSIGN_OR_RETURN(const JsonField tokenizer, Parse(files.tokenizer));
  GLYD_ASSIGN_OR_RETURN(const JsonField config, Parse(files.config));
  GLYD_ASSIGN_OR_RETURN(const JsonField special_tokens, Parse(files.special_tokens));
  const JsonField listed = config["added_tokens_decoder"];

  DescriptionReader reader;
  GLYD_RETURN_IF_ERROR(reader.ReadTokenizer(tokenizer));
  GLYD_RETURN_IF_ERROR(reader.ReadListedTokens(listed));
  if (!listed.has_value()) {
    GLYD_ASSIGN_OR_RETURN(const JsonField numbered, Parse(files.added_tokens));
    GLYD_RETURN_IF_ERROR(reader.ReadNumberedTokens(numbered));
  }
  GLYD_RETURN_IF_ERROR(reader.ReadNamedTokens(config, /*may_add=*/true));
  // transformers lets this older file change tokens only where the config does not list them.
  GLYD_RETURN_IF_ERROR(reader.ReadNamedTokens(special_tokens, !listed.has_value()));
  absl::StatusOr<TokenizerDescription> description = std::move(reader).Finish();
  if (!description.ok()) return WithContext(description.status(), files.tokenizer.name);
  const absl::StatusOr<JsonField> model_config = Parse(files.model_config);
  config.Check(
      ApplySettings(tokenizer, config, model_config.ok() ? &*model_config : nullptr, *description));
  GLYD_RETURN_IF_ERROR(config.status());
  return description;
}

}  // namespace glyd
