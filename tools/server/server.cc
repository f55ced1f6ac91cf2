#include "tools/server/server.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/files/json_field.h"
#include "tools/server/embeddings.h"
#include "tools/server/http.h"
#include "tools/server/response_writer.h"

namespace glyd::server {
namespace {

constexpr char kJson[] = "application/json";
constexpr std::string_view kOneModelPath = "/v1/models/";

// In all the vectors that are being made. Each takes about 16 bytes, as a float and as text.
constexpr int64_t kMaxEmbeddingValues = 1 << 26;

ApiError ClientHasLeft() {
  return {499, "the client closed its side of the connection, which stops the reply"};
}

void RequireMethod(Exchange& exchange, const std::string& method) {
  if (exchange.method() == method || (exchange.method() == "HEAD" && method == "GET")) return;
  exchange.SetHeader("Allow", method);
  throw ApiError{405, "this path takes " + method + ", not " + exchange.method()};
}

// A browser asks this, without the key, before it sends a page's request.
void AnswerPreflight(Exchange& exchange) {
  exchange.SetHeader("Access-Control-Allow-Methods", "GET, POST");
  exchange.SetHeader("Access-Control-Allow-Headers", "Authorization, *");
  exchange.SetHeader("Access-Control-Max-Age", "600");
  exchange.Respond(200, "text/plain", "");
}

}  // namespace

Server::Server(glyd_model* model, ServerSettings settings)
    : settings_(std::move(settings)),
      model_(model, settings_.name),
      connections_(settings_.max_connections),
      replies_(settings_.max_replies),
      embedding_values_(kMaxEmbeddingValues) {}

void Server::Run(Listener listener, const Stop& stop) {
  const auto answer = [this](Exchange& exchange) {
    try {
      Route(exchange);
    } catch (const cli::Failure& failure) {
      throw model_.Explain(failure);
    } catch (const std::bad_alloc&) {
      throw model_.Explain({GLYD_ERROR_MEMORY, "out of host memory"});
    } catch (const std::exception& exception) {
      throw model_.Explain({GLYD_ERROR_INTERNAL, exception.what()});
    }
  };
  const auto count = [this](int status) { metrics_.CountResponse(status); };
  ServeHttp(std::move(listener), stop, {connections_, answer, count});
}

void Server::Route(Exchange& exchange) {
  const std::string& path = exchange.path();
  settings_.access.CheckHost(exchange);
  settings_.access.CheckOrigin(exchange);
  if (exchange.method() == "OPTIONS") return AnswerPreflight(exchange);
  if (path == "/health") {
    RequireMethod(exchange, "GET");
    if (model_.lost()) throw ApiError{503, "the server's GPU has failed"};
    return exchange.Respond(200, kJson, R"({"status":"ok"})");
  }

  const std::string scope = settings_.access.Authenticate(exchange);
  if (path == "/metrics") {
    RequireMethod(exchange, "GET");
    const auto facts = cli::Make<cli::Facts>(glyd_model_facts, model_.get());
    return exchange.Respond(200, "text/plain; version=0.0.4; charset=utf-8",
                            metrics_.Write(connections_.used(), replies_.used(), facts));
  }
  if (exchange.crowded()) {
    throw TooBusy(absl::StrFormat("it has its limit of %d connections", connections_.limit()));
  }
  if (path == "/v1/models" || path.starts_with(kOneModelPath)) return DescribeModels(exchange);
  if (path == "/v1/embeddings") return Embed(exchange);
  if (path != "/v1/chat/completions" && path != "/v1/completions") {
    throw ApiError{404, "there is nothing at " + Printable(path), "", "unknown_url"};
  }

  RequireMethod(exchange, "POST");
  const std::shared_ptr<Generation> generation =
      Start(exchange, path == "/v1/completions" ? Endpoint::kCompletion : Endpoint::kChat, scope);
  if (!generation->presentation().stream) return SendWhole(exchange, *generation);
  exchange.RespondWithEvents([this, &exchange, generation](const Exchange::Send& send) {
    SendEvents(exchange, *generation, send);
  });
}

void Server::DescribeModels(Exchange& exchange) const {
  RequireMethod(exchange, "GET");
  JsonObject json;
  json.Text("id", model_.name()).Text("object", "model");
  json.Int("created", model_.created()).Text("owned_by", "glyd");
  if (exchange.path().starts_with(kOneModelPath)) {
    model_.RequireName(exchange.path().substr(kOneModelPath.size()));
  } else {
    json = JsonObject().Text("object", "list").Objects("data", {json});
  }
  exchange.Respond(200, kJson, json.str());
}

Quota::Share Server::TakePlaces(int64_t count) {
  Quota::Share places(replies_);
  if (places.Take(count)) return places;
  throw TooBusy(absl::StrFormat("it has its limit of %d replies", replies_.limit()));
}

void Server::Embed(Exchange& exchange) {
  RequireMethod(exchange, "POST");
  const Exchange::Body body = exchange.ReadBody();
  const EmbeddingOrder order = ReadEmbeddingOrder(body.text);
  if (order.model) model_.RequireName(*order.model);
  const cli::Options options = cli::MakeOptions(cli::With(settings_.embedding, order.settings));
  const Quota::Share place = TakePlaces(1);
  const auto count =
      static_cast<int64_t>(order.texts.size() * cli::EmbeddingDimensions(model_.get(), options));
  Quota::Share values(embedding_values_);
  if (!values.Take(std::min(count, kMaxEmbeddingValues))) {
    throw TooBusy("it is making too many embeddings");
  }
  const std::optional<cli::Embeddings> embeddings =
      ComputeEmbeddings(model_.get(), order, options, [&] { return !exchange.ClientLeft(); });
  if (!embeddings) throw ClientHasLeft();
  metrics_.CountEmbeddings(std::ssize(order.texts), CountTokens(*embeddings));
  exchange.Respond(200, kJson, WriteEmbeddings(*embeddings, order.base64, model_.name()));
}

std::shared_ptr<Generation> Server::Start(Exchange& exchange, Endpoint endpoint,
                                          const std::string& scope) {
  const Exchange::Body body = exchange.ReadBody();
  const Order order = ReadOrder(endpoint, body.text);
  if (order.model) model_.RequireName(*order.model);
  if (!model_.generates()) {
    throw ApiError{400, "this model only gives embeddings; use /v1/embeddings", "model"};
  }
  if (endpoint == Endpoint::kChat && !model_.has_chat_template()) {
    throw ApiError{400, "this model has no usable chat template; use /v1/completions", "model"};
  }
  if (order.choices() > replies_.limit()) {
    throw BadField("n", absl::StrFormat("and the prompts ask for more than the server's %d replies",
                                        replies_.limit()));
  }
  return std::make_shared<Generation>(model_.get(), order,
                                      cli::With(settings_.reply, {{"cache_scope", scope}}),
                                      TakePlaces(order.choices()));
}

void Server::SendWhole(Exchange& exchange, Generation& generation) {
  std::vector<Delta> replies(generation.choices().size());
  const auto take = [&](size_t choice, Delta delta) { replies[choice].Append(std::move(delta)); };
  if (!RunCounted(generation, take, [&] { return !exchange.ClientLeft(); })) {
    throw ClientHasLeft();
  }
  const ResponseWriter writer(generation.presentation(), model_.name());
  exchange.Respond(200, kJson, writer.Whole(replies, generation.usage()));
}

void Server::SendEvents(const Exchange& exchange, Generation& generation,
                        const Exchange::Send& send) {
  const ResponseWriter writer(generation.presentation(), model_.name());
  std::string events = writer.Opening(generation.choices().size());
  const auto take = [&](size_t choice, const Delta& delta) {
    events += writer.Event(choice, delta);
  };
  const auto flush = [&] { return send(std::exchange(events, "")) && !exchange.ClientLeft(); };
  try {
    if (!RunCounted(generation, take, flush)) return;
    events += writer.Closing(generation.usage());
  } catch (const cli::Failure& failure) {
    events += AsEvent(model_.Explain(failure).ToJson());
  }
  send(events);
}

bool Server::RunCounted(Generation& generation, absl::FunctionRef<void(size_t, Delta)> take,
                        absl::FunctionRef<bool()> go_on) {
  bool finished = false;
  try {
    finished = generation.Run(take, go_on);
  } catch (const cli::Failure&) {
    metrics_.CountGeneration(generation);
    throw;
  }
  metrics_.CountGeneration(generation);
  return finished;
}

}  // namespace glyd::server
