#include "core/text/template_habits.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/text/conversation.h"
#include "core/text/replies/segmenter.h"

namespace glyd {
namespace {

// No template says these of its own accord.
constexpr char kQuestion[] = "Qxquestion";
constexpr char kNextQuestion[] = "Qxfurther";
constexpr char kAnswer[] = "Qxanswer";
constexpr char kRules[] = "Qxrules";
constexpr char kTool[] = "qxforecast";
constexpr char kCity[] = "Qxcity";
constexpr char kOtherCity[] = "Qxtown";

constexpr char kSampleTools[] = R"(,"tools": [{"type": "function", "function": {
  "name": "qxforecast", "description": "Gives the forecast.", "parameters": {
    "type": "object", "required": ["city"], "properties": {
      "city": {"type": "string", "description": "A city."},
      "days": {"type": "integer", "description": "A count."}}}}}])";
constexpr char kNoPrompt[] = R"(,"add_generation_prompt": false)";
constexpr char kThought[] = R"(,"reasoning_content": "Qxthought")";

std::string SampleMessage(const char* role, const char* text, const std::string& more = "") {
  return absl::StrCat(R"({"role": ")", role, R"(", "content": ")", text, "\"", more, "}");
}

std::string SampleArguments(const char* city) {
  return absl::StrCat(R"({"city":")", city, R"(","days":2})");
}

std::string SampleCall(const char* id, const char* city) {
  return absl::StrCat(R"({"id": ")", id, R"(", "type": "function", "function": {"name": ")", kTool,
                      R"(", "arguments": )", SampleArguments(city), "}}");
}

bool Has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// What follows the first `start`, up to `end`. Empty without either.
std::string Between(std::string_view text, std::string_view start, std::string_view end) {
  const size_t from = text.find(start);
  const size_t to = text.find(end, from);
  if (to == text.npos) return "";
  return std::string(text.substr(from + start.size(), to - from - start.size()));
}

std::string_view AfterCommonStart(std::string_view text, std::string_view other) {
  return text.substr(std::ranges::mismatch(text, other).in1 - text.begin());
}

// Whether `text` starts with the sample call, written in that form.
bool StartsWithSampleCall(std::string_view text, const CallForm& form) {
  Segmenter reader({.form = {.call = form}, .tools = {{kTool}}});
  const std::vector<Segment> segments = reader.Push({text}, /*last=*/true);
  return !segments.empty() && segments[0].fault.empty() &&
         segments[0].arguments == SampleArguments(kCity);
}

class Prober {
 public:
  Prober(const jinja::Template& chat_template, SpecialTokens special_tokens,
         const jinja::Limits& limits)
      : template_(chat_template), special_tokens_(std::move(special_tokens)), limits_(limits) {
    // A request may bring its own.
    special_tokens_.insert({{"bos_token", ""}, {"eos_token", ""}});
  }

  TemplateHabits Run(std::string_view source) && {
    ProbeText();
    ProbeParts();
    ProbeRoles();
    ProbeCalls();
    ProbeTurns();
    ChooseThinkingForm(source);
    return std::move(habits_);
  }

 private:
  // Empty where the template refuses. The habits that are known so far apply.
  std::string Show(const std::string& messages, const std::string& variables = "") const {
    const auto request = ReadChatRequest(
        absl::StrCat(R"({"messages": [)", messages, "]", usual_variables_, variables, "}"));
    if (!request.ok()) return "";
    const auto conversation = Conversation::Of(*request, habits_, special_tokens_);
    if (!conversation.ok()) return "";
    const std::tm some_day = {.tm_mday = 1, .tm_year = 125, .tm_wday = 3};
    auto prompt = template_.Render(conversation->Variables(), some_day, limits_);
    return prompt.ok() ? std::move(prompt->text) : "";
  }

  std::string ShowTurn(const char* text, const std::string& more, const char* variables) const {
    return Show(question_ + "," + SampleMessage("assistant", text, kThought + more),
                absl::StrCat(variables, kNoPrompt));
  }

  std::string ShowCalls(const std::string& calls) const {
    return ShowTurn("", R"(,"tool_calls": [)" + calls + "]", kSampleTools);
  }

  void ProbeText() {
    if (Show(question_).empty() && !Show(question_, kSampleTools).empty()) {
      usual_variables_ = kSampleTools;
    }
    const auto shows_question = [&] { return Has(Show(question_), kQuestion); };
    habits_.shows_messages = shows_question();
    if (!habits_.shows_messages) {
      habits_.needs_parts = true;
      habits_.needs_parts = habits_.shows_messages = shows_question();
    }
  }

  void ProbeParts() {
    // The list must reach the template as it is.
    const bool needs_parts = std::exchange(habits_.needs_parts, true);
    const std::string gap = Between(Show(R"({"role": "user", "content": [
        {"type": "text", "text": "Qxquestion"}, {"type": "text", "text": "Qxfurther"}]})"),
                                    kQuestion, kNextQuestion);
    habits_.needs_parts = needs_parts;
    if (std::ranges::all_of(gap, IsWhiteSpace)) habits_.between_parts = gap;

    habits_.shows_thinking_parts = true;
    const std::string parts = Show(question_ + R"(, {"role": "assistant", "content": [
        {"type": "thinking", "thinking": "Qxthought"}, {"type": "text", "text": "Qxanswer"}]})");
    // Any template can print the list itself.
    habits_.shows_thinking_parts = Has(parts, "Qxthought") && !Has(parts, "'Qxthought'");
  }

  void ProbeRoles() {
    const auto show_as = [&](const char* role) {
      return absl::AsciiStrToLower(Show(SampleMessage(role, kRules) + "," + question_));
    };
    const std::string rules = absl::AsciiStrToLower(kRules);
    const std::string system = show_as("system");
    habits_.shows_system = Has(system, rules);
    // Many templates print whatever role they are given, though the model has never seen it.
    habits_.has_developer = true;
    const std::string developer = show_as("developer");
    habits_.has_developer =
        Has(developer, rules) && developer != system &&
        developer != absl::StrReplaceAll(show_as("qxrole"), {{"qxrole", "developer"}});
  }

  void ProbeCalls() {
    habits_.needs_bare_tools = !Has(Show(question_, kSampleTools), kTool);
    const std::string offer = Show(question_, kSampleTools);
    habits_.shows_tools = Has(offer, kTool);
    habits_.needs_bare_tools &= habits_.shows_tools;

    const std::string call = SampleCall("a1B2c3D4e", kCity);
    const std::string as_object = ShowCalls(call);
    habits_.needs_text_arguments = true;
    const std::string as_text = ShowCalls(call);
    // Printed as it is, an object comes out in Python's quotes.
    habits_.needs_text_arguments = Has(as_text, R"({"city": "Qxcity")") &&
                                   (!Has(as_object, kCity) || Has(as_object, "{'city': 'Qxcity'"));
    habits_.takes_text_arguments = habits_.needs_text_arguments || as_text == as_object;

    const std::string& shown = habits_.needs_text_arguments ? as_text : as_object;
    if (!Has(shown, kCity)) return TakeFormFromInstructions(offer);
    TakeFormFromCall(shown);
    habits_.needs_short_ids = ShowCalls(SampleCall("call_a1B2c3D4e5F6g7H8", kCity)).empty();
    habits_.one_call_a_turn =
        !Has(ShowCalls(call + "," + SampleCall("f5G6h7I8j", kOtherCity)), kOtherCity);
  }

  void TakeFormFromCall(std::string_view shown) {
    const std::string_view turn = AfterCommonStart(shown, ShowTurn(kAnswer, "", kSampleTools));
    const std::string_view before_arguments = shown.substr(0, shown.find(kCity));
    for (const CallForm& form : KnownCallForms()) {
      const size_t marker = before_arguments.rfind(form.open.text);
      if ((marker != shown.npos && StartsWithSampleCall(shown.substr(marker), form)) ||
          (form.may_be_bare && StartsWithSampleCall(turn, form))) {
        habits_.form.call = form;
        return;
      }
    }
  }

  void TakeFormFromInstructions(std::string offer) {
    std::erase_if(offer, IsWhiteSpace);
    const absl::Span<const CallForm> forms = KnownCallForms();
    const auto named =
        std::ranges::find_if(forms, [&](const auto& form) { return Has(offer, form.instruction); });
    if (named != forms.end()) habits_.form.call = *named;
  }

  void ProbeTurns() {
    const std::string turn = ShowTurn(kAnswer, "", "");
    const std::string_view reply = AfterCommonStart(turn, Show(question_));
    habits_.before_answer = Between(reply, "", kAnswer);
    habits_.after_answer = Between(Show(question_ + "," + SampleMessage("assistant", kAnswer) +
                                        "," + SampleMessage("user", kNextQuestion)),
                                   kAnswer, kNextQuestion);
  }

  // Some templates never show thinking, and only cut it out of earlier turns, or ask for it under
  // a switch of their own. So the source counts, after what they show.
  void ChooseThinkingForm(std::string_view source) {
    const std::string shown =
        habits_.before_answer + Show(question_, R"(,"enable_thinking": true)");
    for (const std::string_view text : {std::string_view(shown), source}) {
      for (const BlockForm& form : KnownThinkingForms()) {
        if (!Has(text, form.open.text) && !Has(text, form.close.text)) continue;
        habits_.form.thinking = form;
        if (Has(source, kWrappedAnswer.close.text)) habits_.form.answer = kWrappedAnswer;
        return;
      }
    }
  }

  const jinja::Template& template_;
  SpecialTokens special_tokens_;
  const jinja::Limits limits_;
  const std::string question_ = SampleMessage("user", kQuestion);
  std::string usual_variables_;
  TemplateHabits habits_;
};

}  // namespace

TemplateHabits ProbeTemplate(const jinja::Template& chat_template, std::string_view source,
                             const SpecialTokens& special_tokens, const jinja::Limits& limits) {
  return Prober(chat_template, special_tokens, limits).Run(source);
}

}  // namespace glyd
