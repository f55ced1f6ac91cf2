// The `glyd` command's flags. Those that set the library's options are in core/api/options.toml.
#include <limits>
#include <string_view>

#include "tools/client/option_flags.h"
#include "tools/client/os.h"
#include "tools/command/commands.h"
#include "tools/command/process.h"

namespace glyd::cli {
namespace {

constexpr int kMost = std::numeric_limits<int>::max();

CLI::App& AddCommand(CLI::App& app, const char* name, const char* help, Call& call,
                     void (*command)(const Call&)) {
  CLI::App& added = *app.add_subcommand(name, help);
  added.add_flag("--json", call.json, "Print the result as JSON");
  return *added.callback([&call, command] { command(call); });
}

CLI::App& AddModelCommand(CLI::App& app, const char* name, const char* help, Call& call,
                          void (*command)(const Call&)) {
  CLI::App& added = AddCommand(app, name, help, call, command);
  added.add_option("MODEL", call.model, "A folder, or owner/name in the Hugging Face cache")
      ->required();
  return added;
}

// CLI11 would take an empty word for an absent one.
CLI::Option* AddText(CLI::App& command, const char* name, std::optional<std::string>& text,
                     const char* help) {
  return command.add_option_function<std::string>(
      name, [&text](const std::string& word) { text = word; }, help);
}

CLI::Option* AddFile(CLI::App& command, Call& call, const char* help) {
  return AddText(command, "--file", call.file, help)->type_name("FILE");
}

void AddRun(CLI::App& app, Call& call) {
  CLI::App& run = AddModelCommand(app, "run", "Give one reply, or hold a conversation", call, Run);
  AddText(run, "PROMPT", call.prompt,
          "It follows any piped text. Without it, a conversation starts");
  AddFile(run, call, "The prompt, or the text that PROMPT follows; - is standard input");
  CLI::Option* raw = run.add_flag("--raw", call.raw, "Continue the text, with no chat template");
  AddText(run, "--system", call.system, "The system message")->excludes(raw);
  run.add_flag("--no-think", call.no_think, "Ask a reasoning model to answer at once")
      ->excludes(raw);
  AddText(run, "--schema", call.schema_file, "A JSON Schema that the answer must match")
      ->type_name("FILE");
  AddText(run, "--tools", call.tools_file, "A JSON array of the tools that the model may call")
      ->type_name("FILE")
      ->excludes(raw);
  AddRunFlags(run, call.load, call.reply);
  AddLoadFlags(run, call.load);
}

void AddPull(CLI::App& app, Call& call) {
  CLI::App& pull = AddCommand(app, "pull", "Download a model, if it would run here", call, Pull);
  pull.add_option("MODEL", call.model, "Its owner/name on Hugging Face")->required();
  AddLoadFlags(pull, call.load);
}

void AddTokenize(CLI::App& app, Call& call) {
  CLI::App& tokenize = AddModelCommand(app, "tokenize", "Print a file's token ids", call, Tokenize);
  AddFile(tokenize, call, "UTF-8 text; - is standard input")->required();
  CLI::Option* chat = tokenize.add_flag(
      "--chat", call.chat, "The file is a JSON object of template variables, such as messages");
  tokenize
      .add_flag("--trust-messages", call.trust_messages,
                "Let the messages' text become special tokens, as transformers does")
      ->needs(chat);
}

void AddLogits(CLI::App& app, Call& call) {
  CLI::App& logits = AddModelCommand(app, "logits", "Write every position's logits", call, Logits);
  logits.add_option("--tokens", call.tokens, "Token ids")->type_name("1,2,3")->required();
  logits.add_option("--output", call.output, "Receives float32 [tokens][vocabulary]")
      ->type_name("FILE.npy")
      ->required();
  logits
      .add_option("--prefill", call.prefill,
                  "Prefill this many tokens, and decode the rest one by one; by default all")
      ->check(CLI::Range(0, kMost).description(""));
  AddLoadFlags(logits, call.load);
}

void AddPerplexity(CLI::App& app, Call& call) {
  CLI::App& perplexity = AddModelCommand(
      app, "perplexity", "Score how well the model predicts a text", call, Perplexity);
  AddFile(perplexity, call, "UTF-8 text; - is standard input")->required();
  perplexity.add_option("--window", call.window, "Score the text in windows of this many tokens")
      ->check(CLI::Range(2, kMost).description(""))
      ->capture_default_str();
  AddLoadFlags(perplexity, call.load);
}

void AddEmbed(CLI::App& app, Call& call) {
  CLI::App& embed = AddModelCommand(app, "embed", "Print a vector for each line", call, Embed);
  AddFile(embed, call, "UTF-8 text, with a text on each line; by default, or as -, standard input");
  AddEmbedFlags(embed, call.embedding);
  AddLoadFlags(embed, call.load);
}

void AddConversion(CLI::App& app, const char* name, const char* help, Call& call,
                   void (*command)(const Call&)) {
  CLI::App& added = AddModelCommand(app, name, help, call, command);
  added.add_option("DIR", call.output, "The folder to write")->required();
  AddPackFlags(added, call.load);
}

int Main(int argc, char** argv) {
  UseUtf8Arguments(argc, argv);
  // The benchmark reaches inside the library, so it is a program of its own.
  if (argc > 1 && std::string_view(argv[1]) == "bench") BecomeProgram("glyd-bench", argv + 1);
  // So is the server, whose libraries would slow the start of every other command.
  if (argc > 1 && std::string_view(argv[1]) == "serve") BecomeProgram("glyd-serve", argv + 1);

  CLI::App app("Runs language models from losslessly compressed weights.", "glyd");
  app.allow_windows_style_options(false);  // a word that starts with a slash is no flag
  app.set_version_flag("--version", glyd_version());
  app.require_subcommand(0, 1);
  Call call;
  AddRun(app, call);
  app.add_subcommand("serve", "Serve a model over OpenAI's HTTP API");
  AddLoadFlags(AddCommand(app, "list", "List the downloaded models", call, List), call.load);
  AddPull(app, call);
  AddTokenize(app, call);
  AddLogits(app, call);
  AddPerplexity(app, call);
  AddEmbed(app, call);
  CLI::App& inspect = AddModelCommand(
      app, "inspect", "Say whether a model will fit, and how fast it would be", call, Inspect);
  AddLoadFlags(inspect, call.load);
  AddConversion(app, "pack", "Write a model's files a third smaller, losslessly", call, Pack);
  AddConversion(app, "unpack", "Restore a packed model's original files", call, Unpack);
  CLI::App& verify =
      AddModelCommand(app, "verify", "Check that all layouts give the same logits", call, Verify);
  AddLoadFlags(verify, call.load);
  app.add_subcommand("bench", "Measure a model's speed beside its baselines");
  AddCommand(app, "doctor", "Show the driver, the devices and what they can do", call, Doctor);
  if (const std::optional<int> status = Parse(app, argc, argv)) return *status;
  if (!app.get_subcommands().empty()) return 0;
  Note(app.help());
  return kExitWrongCall;
}

}  // namespace
}  // namespace glyd::cli

int main(int argc, char** argv) {
  return glyd::cli::RunProgram([&] { return glyd::cli::Main(argc, argv); });
}
