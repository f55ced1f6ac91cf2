#include "core/text/chat_template.h"

#include <vector>

#include "core/files/json_field.h"
#include "core/files/os_paths.h"
#include "core/text/jinja/json.h"
#include "core/text/jinja/template.h"
#include "core/text/prompt_writer.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

constexpr int64_t kMaxConfigBytes = 64 << 20;
constexpr char kContext[] = "chat request";

struct NamedSource {
  std::string name;
  std::string text;
  std::string origin;  // for messages
};

absl::StatusOr<JsonField> ReadOptionalObject(const std::filesystem::path& path) {
  return IsPresent(path) ? JsonField::Read(path, kMaxConfigBytes) : JsonField::Parse("{}", path);
}

absl::StatusOr<std::vector<NamedSource>> SourcesInFiles(const std::filesystem::path& folder) {
  std::vector<NamedSource> sources;
  for (const auto& [name, file] : {std::pair{"default", "chat_template.jinja"},
                                   {"tool_use", "additional_chat_templates/tool_use.jinja"}}) {
    if (!IsPresent(folder / file)) continue;
    GLYD_ASSIGN_OR_RETURN(std::string text, ReadTextFile(folder / file, jinja::kMaxSourceBytes));
    sources.push_back({name, std::move(text), (folder / file).string()});
  }
  return sources;
}

std::vector<NamedSource> SourcesInConfig(const JsonField& config, const std::string& file) {
  const std::string origin = file + ": chat_template";
  const JsonField entry = config["chat_template"];
  if (entry.is_string()) return {{"default", entry.String(), origin}};
  std::vector<NamedSource> sources;
  const auto add = [&](const std::string& name, const JsonField& text) {
    if (!text.is_string()) {
      entry.Fail(errors::kDamaged, "is neither a string nor a list of named templates");
    }
    sources.push_back({name, text.String(), origin + " \"" + name + "\""});
  };
  if (entry.is_list()) {
    entry.ForEachItem(
        [&](const JsonField& item) { add(item["name"].Required().String(), item["template"]); });
  } else if (entry.is_object()) {
    entry.ForEachMember(add);
  } else if (entry.has_value()) {
    add("", entry);
  }
  return sources;
}

// A token is written as its text, or as an object with that as its "content"; null unsets it.
void AddSpecialTokens(const JsonField& object, SpecialTokens& tokens) {
  object.ForEachMember([&](const std::string& name, const JsonField& value) {
    if (name == "extra_special_tokens" && value.is_object()) AddSpecialTokens(value, tokens);
    if (!name.ends_with("_token")) return;
    if (const JsonField text = value.is_object() ? value["content"] : value; text.is_string()) {
      tokens[name] = text.String();
    } else {
      tokens.erase(name);
    }
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChatTemplate>> ChatTemplate::Load(
    const std::filesystem::path& folder) {
  const std::filesystem::path config_file = folder / "tokenizer_config.json";
  GLYD_ASSIGN_OR_RETURN(const JsonField config, ReadOptionalObject(config_file));
  GLYD_ASSIGN_OR_RETURN(std::vector<NamedSource> sources, SourcesInFiles(folder));
  if (sources.empty()) sources = SourcesInConfig(config, config_file.string());
  GLYD_RETURN_IF_ERROR(config.status());
  if (sources.empty()) {  // where older multimodal models keep it
    const std::filesystem::path own_file = folder / "chat_template.json";
    GLYD_ASSIGN_OR_RETURN(const JsonField own, ReadOptionalObject(own_file));
    sources = SourcesInConfig(own, own_file.string());
    GLYD_RETURN_IF_ERROR(own.status());
  }

  std::unique_ptr<ChatTemplate> loaded(new ChatTemplate);
  for (const NamedSource& source : sources) {
    if (!loaded->source_.empty()) loaded->source_ += '\n';
    loaded->source_ += source.text;
    if (source.name != "default" && source.name != "tool_use") continue;
    absl::StatusOr<jinja::Template> parsed = jinja::Template::Parse(source.text);
    if (!parsed.ok()) return WithContext(parsed.status(), source.origin);
    std::optional<Parsed>& place = source.name == "default" ? loaded->standard_ : loaded->tool_use_;
    place.emplace(Parsed{*std::move(parsed), source.text, source.origin, Lazy<TemplateHabits>()});
  }
  if (!loaded->standard_ && !loaded->tool_use_) {
    return errors::NotFound(
        folder.string(),
        ": no chat template in chat_template.jinja or tokenizer_config.json. This may be a base "
        "model: use it for plain completion, or get its instruct version");
  }

  // transformers lets special_tokens_map.json override only a config that is too old to list its
  // added tokens.
  GLYD_ASSIGN_OR_RETURN(const JsonField map,
                        ReadOptionalObject(folder / "special_tokens_map.json"));
  const bool config_wins = config["added_tokens_decoder"].present();
  AddSpecialTokens(config_wins ? map : config, loaded->special_tokens_);
  AddSpecialTokens(config_wins ? config : map, loaded->special_tokens_);
  return loaded;
}

absl::StatusOr<RenderedChat> ChatTemplate::Render(std::string_view request, absl::Time now) const {
  const absl::StatusOr<jinja::Value> keys = ReadChatRequest(request);
  if (!keys.ok()) return WithContext(keys.status(), kContext);
  return Render(*keys, now);
}

absl::StatusOr<RenderedChat> ChatTemplate::Render(const jinja::Value& keys, absl::Time now) const {
  const jinja::Value* tools = jinja::Member(keys, "tools");
  if (!tools && !standard_) {
    return errors::BadArgument("this model's only chat template needs \"tools\"");
  }
  const Parsed& chosen = For(tools != nullptr);
  const TemplateHabits& its_habits = habits(tools != nullptr);

  absl::StatusOr<RequestSettings> settings = ReadSettings(keys, chosen.jinja);
  if (!settings.ok()) return WithContext(settings.status(), kContext);
  auto conversation = Conversation::Of(keys, its_habits, special_tokens_);
  if (!conversation.ok()) return WithContext(conversation.status(), kContext);

  const std::tm local_time = LocalTime(absl::ToTimeT(now));
  absl::StatusOr<WrittenPrompt> prompt = WritePrompt(
      *std::move(conversation), its_habits,
      [&](const jinja::Dict& variables) { return chosen.jinja.Render(variables, local_time); });
  if (!prompt.ok()) return WithContext(prompt.status(), chosen.origin);
  return RenderedChat{*std::move(prompt), tools ? ReadTools(*tools) : std::vector<Tool>(),
                      *std::move(settings)};
}

const TemplateHabits& ChatTemplate::habits(bool with_tools) const {
  const Parsed& chosen = For(with_tools);
  return chosen.habits.Get(
      [&] { return ProbeTemplate(chosen.jinja, chosen.text, special_tokens_); });
}

}  // namespace glyd
