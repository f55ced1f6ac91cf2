// The flags of `glyd serve`.
#include "tools/client/embeddings.h"
#include "tools/client/option_flags.h"
#include "tools/client/os.h"
#include "tools/server/server.h"

namespace glyd::server {
namespace {

struct Call {
  std::string model;
  std::string host = "127.0.0.1";
  int port = 8080;
  std::optional<std::string> key_file;
  cli::Settings load;
  ServerSettings settings;
};

// Anything else would never equal what a browser sends.
std::string OriginFault(const std::string& origin) {
  const size_t scheme_end = origin.find("://");
  const bool is_valid =
      scheme_end != origin.npos && origin.find('/', scheme_end + 3) == origin.npos;
  return is_valid || origin == "*" ? "" : "an origin is like https://example.com, with no path";
}

std::string HostFault(const std::string& host) {
  const bool is_valid =
      KindOfHost(host) != HostKind::kName || host.find_first_of(":/") == host.npos;
  return is_valid ? "" : "a host is like example.com, with no scheme or port";
}

void AddFlags(CLI::App& app, Call& call) {
  ServerSettings& settings = call.settings;
  app.add_option("MODEL", call.model, "A folder, or owner/name in the Hugging Face cache")
      ->required();
  app.add_option("--host", call.host, "The address to listen on; any but loopback needs an API key")
      ->capture_default_str();
  app.add_option("--port", call.port, "The port to listen on; 0 takes any that is free")
      ->check(CLI::Range(0, 65535).description(""))
      ->capture_default_str();
  app.add_option("--name", settings.name, "The model's name in requests");
  // CLI11 would take an empty word for an absent one, and the server would be open.
  app.add_option_function<std::string>(
         "--api-key-file", [&call](const std::string& file) { call.key_file = file; },
         std::string("API keys, one a line; ") + kKeyVariable + " may hold one too")
      ->type_name("FILE");
  app.add_option("--allow-origin", settings.access.origins,
                 "Take requests from this site's web pages; may be repeated")
      ->type_name("ORIGIN")
      ->allow_extra_args(false)
      ->check(OriginFault);
  app.add_option("--allow-host", settings.access.hosts,
                 "Take requests for this host name; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(HostFault);
  const CLI::Validator count = CLI::Range(1, 16384).description("");
  app.add_option("--max-replies", settings.max_replies, "The most replies that run or wait at once")
      ->check(count)
      ->capture_default_str();
  app.add_option("--max-connections", settings.max_connections, "The most open connections")
      ->check(count)
      ->capture_default_str();
  cli::AddSwitch(app, settings.reply, "--drop-turns", "drop_turns", 1,
                 "Drop the oldest turns of a chat that does not fit the context");
  cli::AddSetting<std::string>(app, call.load, "--draft", "lookup|none|MODEL",
                               "Speculative decoding; replies stay the same");
  cli::AddSetting<int64_t>(app, call.load, "--kept-tokens", "N",
                           "The most tokens whose KV cache is kept for later requests");
  cli::AddEmbedFlags(app, settings.embedding);
  cli::AddLoadFlags(app, call.load);
}

// What can be refused is refused before the load, which may take minutes.
void Serve(Call call) {
  Access& access = call.settings.access;
  access.keys = ReadApiKeys(call.key_file);
  const std::string address = ResolveHost(call.host);
  access.on_loopback = KindOfHost(address) == HostKind::kLoopbackAddress;
  access.hosts.push_back(call.host);
  if (!access.on_loopback && access.keys.empty()) {
    throw cli::Failure(GLYD_ERROR_ARGUMENT, "other machines can reach " + address +
                                                ", so it needs an API key: set " + kKeyVariable +
                                                ", or give --api-key-file");
  }
  Listener listener(address, call.port);

  const cli::Model model = cli::LoadModel(call.model, call.load);
  // Without a tokenizer no request could be answered, and this says what is wrong with it.
  cli::Fill<cli::Tokens>(1, glyd_tokenize, model.get(), "", 0, nullptr);
  // And this, what would fail every request for embeddings, whatever pooling it named.
  const auto facts = cli::Make<cli::Facts>(glyd_model_facts, model.get());
  if (!call.settings.embedding.empty() || !cli::IntFact(facts, "generates")) {
    const cli::Settings settings = cli::With({{"pooling", "mean"}}, call.settings.embedding);
    cli::EmbeddingDimensions(model.get(), cli::MakeOptions(settings));
  }
  if (call.settings.name.empty()) call.settings.name = PublicName(call.model);
  Server server(model.get(), call.settings);

  const Stop stop;
  listener.Listen();
  cli::Print("Serving " + call.settings.name + " at http://" + listener.authority() + "/v1\n");
  server.Run(std::move(listener), stop);
}

int Main(int argc, char** argv) {
  cli::UseUtf8Arguments(argc, argv);
  CLI::App app("Serves a model over OpenAI's HTTP API.", "glyd serve");
  app.allow_windows_style_options(false);  // a word that starts with a slash is no flag
  Call call;
  AddFlags(app, call);
  if (const std::optional<int> status = cli::Parse(app, argc, argv)) return *status;
  Serve(std::move(call));
  return 0;
}

}  // namespace
}  // namespace glyd::server

int main(int argc, char** argv) {
  return glyd::cli::RunProgram([&] { return glyd::server::Main(argc, argv); });
}
