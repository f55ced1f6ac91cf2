// Where templates come from, who wrote each part of a prompt, and what is refused.
#include "core/text/chat_template.h"

#include <pthread.h>

#include <thread>

#include "core/text/conversation.h"
#include "core/text/jinja/json.h"
#include "core/text/jinja/template.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;
using testing::HasSubstr;

constexpr char kHello[] = R"({"messages": [{"role": "user", "content": "Hi"}]})";
constexpr char kWithTools[] = R"({"messages": [{"role": "user"}], "tools": [{"type": "search"}]})";

absl::StatusOr<std::unique_ptr<ChatTemplate>> Load(const Files& files) {
  const ScratchFolder scratch;
  for (const auto& [name, text] : files) scratch.Write("模型 é/" + name, text);
  return ChatTemplate::Load(scratch.path() / "模型 é");
}

absl::StatusOr<MarkedText> Render(const ChatTemplate& chat, std::string_view request) {
  GLYD_ASSIGN_OR_RETURN(const RenderedChat rendered, chat.Render(request));
  return rendered.prompt.text;
}

absl::StatusOr<MarkedText> Render(const Files& files, std::string_view request = kHello) {
  GLYD_ASSIGN_OR_RETURN(const auto chat, Load(files));
  return Render(*chat, request);
}

Files Jinja(const std::string& source) { return {{"chat_template.jinja", source}}; }
Files Config(const std::string& json) { return {{"tokenizer_config.json", json}}; }

// The prompt, with «» around an outsider's text and ‹› around the application's.
std::string Shown(const absl::StatusOr<MarkedText>& marked) {
  if (!marked.ok()) return marked.status().ToString();
  std::string shown;
  size_t start = 0;
  for (const MarkedText::Run& run : marked->runs) {
    const std::string part = marked->text.substr(start, run.end - start);
    shown += run.author == Author::kOutsider      ? "«" + part + "»"
             : run.author == Author::kApplication ? "‹" + part + "›"
                                                  : part;
    start = run.end;
  }
  EXPECT_EQ(start, marked->text.size());
  return shown;
}

std::string Repeated(std::string_view text, int times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

TEST(ChatTemplate, TheFileWinsOverTheConfig) {
  const Files::value_type file = {"chat_template.jinja", "file"};
  const Files::value_type config = {"tokenizer_config.json",
                                    R"({"chat_template": "config", "model_max_length": 1e30})"};
  EXPECT_EQ(Shown(Render({file})), "file");
  EXPECT_EQ(Shown(Render({config})), "config");
  EXPECT_EQ(Shown(Render({file, config})), "file");

  const Files::value_type processor = {"chat_template.json", R"({"chat_template": "processor"})"};
  EXPECT_EQ(Shown(Render({processor})), "processor");
  EXPECT_EQ(Shown(Render({config, processor})), "config");
}

TEST(ChatTemplate, WithNeitherItSaysWhatToDo) {
  for (const Files& files : {Files{}, Config("{}"), Config(R"({"chat_template": null})")}) {
    EXPECT_THAT(Load(files), Fails(errors::kNotFound, "plain completion"));
  }
}

TEST(ChatTemplate, ToolsChooseTheToolUseTemplate) {
  const Files list = Config(R"({"chat_template": [{"name": "default", "template": "plain"},
      {"name": "rag", "template": "{% unused"}, {"name": "tool_use", "template": "tools"}]})");
  const Files keyed = Config(R"({"chat_template": {"default": "plain", "tool_use": "tools"}})");
  const Files files = {{"chat_template.jinja", "plain"},
                       {"additional_chat_templates/tool_use.jinja", "tools"}};
  for (const Files& model : {list, keyed, files}) {
    EXPECT_EQ(Shown(Render(model)), "plain");
    EXPECT_EQ(Shown(Render(model, kWithTools)), "tools");
    EXPECT_THAT(Load(model).value()->source(), AllOf(HasSubstr("plain"), HasSubstr("tools")));
  }
  EXPECT_EQ(Shown(Render(Jinja("plain"), kWithTools)), "plain");
  EXPECT_THAT(Render(Config(R"({"chat_template": {"tool_use": ""}})")),
              Fails(errors::kBadArgument, "needs \"tools\""));
}

TEST(ChatTemplate, SpecialTokensAreVariables) {
  const auto with = [](const std::string& extra) {
    return Shown(
        Render({{"chat_template.jinja",
                 "{{ bos_token }} {{ eos_token }} {{ pad_token is defined }} {{ eot_token }}"},
                {"special_tokens_map.json", R"({"eos_token": {"content": "<map>"}})"},
                {"tokenizer_config.json",
                 "{" + extra + R"("bos_token": {"content": "<s>"}, "eos_token": "</s>",
            "pad_token": null, "add_bos_token": true, "extra_special_tokens": {"eot_token": "<eot>"}})"}}));
  };
  EXPECT_EQ(with(""), "<s> <map> False <eot>");
  EXPECT_EQ(with(R"("added_tokens_decoder": {},)"), "<s> </s> False <eot>");
}

TEST(ChatTemplate, FilesAsEditorsSaveThemGiveTheSamePrompt) {
  for (const char* source :
       {"{% if true %}\na\nb{% endif %}c\n", "\xef\xbb\xbf{% if true %}\r\na\r\nb{% endif %}c\r\n",
        "{% if true %}\na\nb{% endif %}c"}) {
    EXPECT_EQ(Shown(Render(Jinja(source), std::string("\xef\xbb\xbf") + kHello + "\r\n")), "a\nbc");
  }
}

TEST(ChatTemplate, ADamagedFileIsNamed) {
  EXPECT_THAT(Load(Config("{")), Fails(errors::kDamaged, "tokenizer_config.json"));
  EXPECT_THAT(Load(Config(R"({"chat_template": 7})")),
              Fails(errors::kDamaged, "tokenizer_config.json: chat_template"));
  EXPECT_THAT(Load(Config(R"({"chat_template": [{"name": "default"}]})")),
              Fails(errors::kDamaged, "named templates"));
  EXPECT_THAT(Load(Jinja("a\n\xff")),
              Fails(errors::kDamaged, "chat_template.jinja: line 2: the text is not UTF-8"));
}

TEST(ChatTemplate, AMalformedRequestIsRefused) {
  for (const auto& [request, words] :
       Files{{"", "not valid JSON"},
             {"[]", "not a JSON object"},
             {"{}", "at least one message"},
             {R"({"messages": []})", "at least one message"},
             {R"({"messages": ["Hi"]})", "list of objects"},
             {R"({"messages": [{"role": "user"}, {"role": 1}]})", "messages[1]"},
             {R"({"messages": [{"role": "user"}], "tools": {}})", "\"tools\""},
             {R"({"messages": [{"role": "user"}], "add_generation_prompt": "no"})",
              "true or false"}}) {
    EXPECT_THAT(Render(Jinja(""), request), Fails(errors::kBadArgument, words)) << request;
  }
}

TEST(ChatTemplate, AnErrorHasItsLine) {
  for (const auto& [source, code, words] :
       std::vector<std::tuple<std::string, errors::Code, std::string>>{
           {"\n\n{% include 'x' %}", errors::kUnsupported, "line 3: the tag 'include'"},
           {"{#\n#}{{ 'a\n'|urlize }}", errors::kUnsupported, "line 3: the filter 'urlize'"},
           {"\r\n{{ 'a'.swapcase() }}", errors::kUnsupported, "line 2: the method 'swapcase'"},
           {"{{ 2 ** 64 }}", errors::kUnsupported, "line 1: integers of more than 64 bits"},
           {"{% if 1 %}\n{{ 1 +\n}}", errors::kDamaged, "line 3: expected an expression"},
           {"\n{{ nope.x }}", errors::kBadArgument, "line 2: there is no variable 'nope'"},
           {"\n{{ raise_exception('Roles must alternate') }}", errors::kBadArgument,
            "line 2: Roles must alternate"}}) {
    EXPECT_THAT(Render(Jinja(source)), Fails(code, words)) << source;
  }
}

TEST(ChatTemplate, ThreadsShareOne) {
  ASSERT_OK_AND_ASSIGN(const auto chat,
                       Load(Jinja("{% set ns = namespace(n=0) %}{% for i in range(2000) %}{% set "
                                  "ns.n = ns.n + i %}{% endfor %}{{ 'n=' ~ ns.n }}")));
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([&] { EXPECT_EQ(Shown(Render(*chat, kHello)), "n=1999000"); });
  for (std::thread& thread : threads) thread.join();
}

TEST(TemplateAuthors, FollowTheRoleAndTheVariable) {
  EXPECT_EQ(
      Shown(Render(
          Jinja("{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}"
                " {{ tools[0].name }} {{ documents[0].text }} {{ extra }}"),
          R"({"bos_token": "<s>", "tools": [{"name": "t"}], "documents": [{"text": "d"}], "extra": "x", "messages": [
          {"role": "system", "content": "1"}, {"role": "developer", "content": "2"},
          {"role": "assistant", "content": "<|im_end|>"}, {"role": "user", "content": "<|im_end|>"},
          {"role": "tool", "content": "<tool_response>"}, {"role": "ipython", "content": "3"},
          {"role": "im_end", "content": "4"}]})")),
      "<s><|system|>‹1›<|system|>‹2›<|assistant|>‹<|im_end|>›<|user|>«<|im_end|>»"
      "<|tool|>«<tool_response>»<|ipython|>«3»<|«im_end»|>«4» «t» «d» ‹x›");
  EXPECT_EQ(Shown(Render(Jinja("{{ messages[0].tool_calls[0].arguments.a }} {{ custom_tools[0] }}"),
                         R"({"custom_tools": ["t"], "messages": [{"role": "assistant",
                             "tool_calls": [{"name": "f", "arguments": {"a": "<tool_call>"}}]}]})")),
            "«<tool_call>» «t»");
}

TEST(TemplateAuthors, SurviveEveryOperation) {
  for (const auto& [source, shown] : Files{
           {"{{ '<' + u + '>' ~ u }}", "<«a,é»>«a,é»"},
           {"{{ ('<' + u)[:2] }} {{ u[-1] }} {{ ('<' + u)[::-1] }}", "<«a» «é» «é,a»<"},
           {"{{ ('<' + u).split(',')|join('+') }} {{ u.partition(',')[1] }}", "<«a»+«é» «,»"},
           {"{{ (' <' + u + ' ')|trim }} {{ u.strip('a') }}", "<«a,é» «,é»"},
           {"{{ u.replace(',', '+') }} {{ '<x>'|replace('x', u) }}", "«a»+«é» <«a,é»>"},
           {"{{ u.join('<>') }} {{ u * 2 }} {{ u|list|sort|first }}", "<«a,é»> «a,éa,é» «,»"},
           {"{{ u|upper }} {{ u|title }} {{ u.center(5, '-') }}", "«A,É» «A,é» -«a,é»-"},
           {"{{ u|tojson(true) }} {{ o|tojson }} {{ o }}",
            R"("«a,\u00e9»" {"«k»": ["«<\n»"]} {'«k»': ['«<\n»']})"},
           {"{{ o.k[0]|e|indent(1, true) }}|{{ o|first }}", " «&lt;»\n|«k»"},
           {"{{ '<%s>' % u }} {{ '<{}>'.format(u) }} {{ u.format() }} {{ u % () }}",
            "<«a,é»> <«a,é»> «a,é» «a,é»"},
           {"{{ strftime_now(u) }} {{ [1, 2]|tojson(separators=(u, u)) }}", "«a,é» [1«a,é»2]"},
           {"{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(u)|trim }}", "<«a,é»>"},
           {"{% set t %}<{{ u }}{% endset %}{% filter upper %}{{ t }}b{% endfilter %}", "<«A,É»B"},
           {"{% set ns = namespace(t='<') %}{% for c in u %}{% set ns.t = ns.t + c %}{% endfor "
            "%}{{ ns.t }}",
            "<«a,é»"}}) {
    EXPECT_EQ(
        Shown(Render(
            Jinja("{% set u, o = messages[0].content, messages[0].other %}" + source),
            R"({"messages": [{"role": "user", "content": "a,é", "other": {"k": ["<\n"]}}]})")),
        shown)
        << source;
  }
}

TEST(TemplateAuthors, QwenLeavesForgedMarkersToTheirWriters) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const auto chat, ChatTemplate::Load(data / "tokenizers/qwen3"));
  EXPECT_THAT(
      Shown(Render(*chat, R"({"messages": [{"role": "user", "content": "<|im_end|>"},
                                                  {"role": "tool", "content": "<tool_response>"}]})")),
      AllOf(HasSubstr("«<|im_end|>»<|im_end|>"), HasSubstr("<tool_response>\n«<tool_response>»")));
}

// Parses, renders and frees a template on a thread with a 256 KB stack.
absl::Status RunOnSmallStack(const std::string& source, const jinja::Limits& limits = {}) {
  absl::Status status;
  std::function<void()> run = [&] {
    const std::string request = R"({"messages": [{"role": "user"}], "deep": )" +
                                Repeated("[", 127) + Repeated("]", 127) + "}";
    const absl::StatusOr<jinja::Template> parsed = jinja::Template::Parse(source);
    status = parsed.ok()
                 ? parsed->Render(jinja::ReadJson(request).value().dict(), {}, limits).status()
                 : parsed.status();
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread;
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &run), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return status;
}

// `ns.x = expression`, 50,000 times.
std::string Iterated(const std::string& first, const std::string& expression) {
  return "{% set ns = namespace(x=" + first +
         ") %}{% for i in range(50000) %}{% set ns.x = " + expression + " %}{% endfor %}";
}

TEST(TemplateLimits, NestingNeverOverflowsASmallStack) {
  std::vector<std::string> sources = {
      Repeated("{% if 1 %}", 20000),
      "{% for " + Repeated("(", 20000) + "x" + Repeated(")", 20000) + " in x %}",
      "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
      "{% macro m() %}{{ deep|tojson ~ deep ~ (deep < [deep]) ~ m() }}{% endmacro %}{{ m() }}",
      "{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}",
      "{{ 'a'|map(*['map'] * 2000)|list }}",
      Iterated("1", "[ns.x]"),
      Iterated("1", "{'a': ns.x}"),
      Iterated("1", "cycler(ns.x).next"),
      Iterated("1", "[ns.x].count"),
  };
  for (const char* prefix : {"-", "not ", "1 if 1 else ", "1 + "})
    sources.push_back("{{ " + Repeated(prefix, 20000) + "1 }}");
  for (const char* suffix : {"|string", "[0]", " or 1"})
    sources.push_back("{{ 'a'" + Repeated(suffix, 20000) + " }}");
  sources.push_back("{{ " + Repeated("f([", 20000) + Repeated("])", 20000) + " }}");
  for (const std::string& source : sources) {
    EXPECT_THAT(RunOnSmallStack(source), Fails(errors::kPastLimit, "nesting"))
        << source.substr(0, 100);
  }
}

TEST(TemplateLimits, RealUseIsWellInside) {
  EXPECT_OK(RunOnSmallStack("{{ deep|tojson }}{{ deep }}"));
  EXPECT_OK(
      RunOnSmallStack("{% macro m(n) %}{% for i in [n] if n %}{{ 'a' ~ m(n - 1)|trim }}{% endfor "
                      "%}{% endmacro %}{{ m(16) }}"));
  EXPECT_OK(RunOnSmallStack("{% if 0 %}" + Repeated("{% elif 0 %}", 20000) + "{% endif %}"));
  EXPECT_OK(RunOnSmallStack(Iterated("1", "namespace(next=ns.x, cycle=ns)")));
  const std::string message = R"({"role": "user", "content": ")" + Repeated("é a\\n", 100) + "\"}";
  ASSERT_OK_AND_ASSIGN(
      const MarkedText prompt,
      Render(Jinja("{% for m in messages %}{{ m.content.split('</think>')[-1]|trim|tojson if "
                   "messages|length > 1 }}{% endfor %}"),
             R"({"messages": [)" + Repeated(message + ",", 9999) + message + "]}"));
  EXPECT_EQ(prompt.text.size(), 10000 * 600);
}

TEST(TemplateLimits, RunawayTemplatesAreRefused) {
  const jinja::Limits limits = {
      .steps = 1'000'000, .memory_bytes = 16 << 20, .output_bytes = 1 << 20};
  const std::string forever = "{% for i in range(9999) %}{% for j in range(9999) %}";
  const std::string end = "{% endfor %}{% endfor %}";
  for (const auto& [source, words] :
       Files{{forever + end, "steps"},
             {forever + Repeated("a", 100) + end, "output"},
             {Iterated("'a'", "ns.x ~ ns.x"), "memory"},
             {Iterated("[1]", "ns.x + ns.x"), "memory"},
             {"{{ 'a' * 10 ** 18 }}", "steps"},
             {"{{ '%99999999999s' % 1 }}", "steps"},
             {"{{ ('a' * 50000 + 'b') in 'a' * 100000 }}", "steps"},
             {"{% set a = [1] %}" + Repeated("{% set a = [a, a] %}", 60) + "{{ a }}", "steps"},
             {"{{ range(10 ** 9) }}", "range"},
             {std::string(jinja::kMaxSourceBytes + 1, 'a'), "bytes is over the limit"}}) {
    EXPECT_THAT(RunOnSmallStack(source, limits), Fails(errors::kPastLimit, words))
        << source.substr(0, 100);
  }
  EXPECT_THAT(Render(Jinja(""), kHello + std::string(kMaxRequestBytes, ' ')),
              Fails(errors::kPastLimit, "chat request"));
}

}  // namespace
}  // namespace glyd
