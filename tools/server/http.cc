// cpp-httplib parses requests and writes responses. Its own loop over connections is not used: in
// version 0.11 that has a backlog of 5, shares its port with other programs, cuts responses short
// when it stops, limits neither headers nor chunked bodies, hides the socket from a handler, and
// takes the unread body of a refused request for the next request.
#include "tools/server/http.h"

#include <httplib.h>

#include <algorithm>
#include <future>
#include <list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tools/client/console.h"
#include "tools/server/api_error.h"

namespace glyd::server {
namespace {

using std::chrono::seconds;

// docs/server.md states these.
constexpr int64_t kMaxHeadBytes = 32 << 10;
constexpr int64_t kMaxBodyBytes = 8 << 20;
constexpr int64_t kMaxBytesOfAllBodies = 128 << 20;
constexpr size_t kMaxCrowdedConnections = 64;
constexpr seconds kHeadTime{10}, kCrowdedHeadTime{1}, kBodyTime{60}, kIdleTime{30}, kSendTime{60};

// Closing a socket with unread data resets it, and the client may then never see the response.
constexpr seconds kLingerTime{2};

// A socket's data, which seems to end when the part being read has used up its bytes or its time.
class LimitedStream final : public httplib::Stream {
 public:
  explicit LimitedStream(const Socket& socket) : socket_(socket) {}

  void Allow(int64_t bytes, Clock::duration time) {
    allowance_ = bytes;
    deadline_ = Clock::now() + time;
  }
  bool out_of_bytes() const { return allowance_ == 0; }
  bool out_of_time() const { return Clock::now() >= deadline_; }

  void Linger() {
    socket_.FinishSending();
    const Clock::time_point end = Clock::now() + kLingerTime;
    while (socket_.Receive(buffer_, sizeof buffer_, end) > 0) continue;
  }

  bool is_readable() const override { return !unread_.empty(); }
  bool is_writable() const override { return true; }

  ssize_t read(char* bytes, size_t capacity) override {
    if (out_of_bytes()) return 0;
    if (unread_.empty()) unread_ = {buffer_, socket_.Receive(buffer_, sizeof buffer_, deadline_)};
    const size_t count = unread_.copy(bytes, std::min<size_t>(capacity, allowance_));
    unread_.remove_prefix(count);
    allowance_ -= static_cast<int64_t>(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, size_t size) override {
    const size_t count = socket_.Send(bytes, size, Clock::now() + kSendTime);
    return count > 0 ? static_cast<ssize_t>(count) : -1;
  }

  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return 0; }

 private:
  const Socket& socket_;
  char buffer_[16 << 10];
  std::string_view unread_;
  int64_t allowance_ = 0;
  Clock::time_point deadline_;
};

ApiError BodyTooLarge() {
  return {413, absl::StrFormat("the body is over the limit of %d bytes", kMaxBodyBytes), "",
          "request_too_large"};
}

ApiError TooSlow() { return {408, "the request took too long to arrive"}; }

class Connection final : httplib::Server, Exchange {
 public:
  Connection(Socket socket, const Stop& stop, const HttpService& service, Quota& body_bytes,
             bool crowded)
      : socket_(std::move(socket)),
        stop_(stop),
        service_(service),
        body_bytes_(body_bytes),
        crowded_(crowded) {
    svr_sock_ = 0;  // without one, cpp-httplib takes the server to have stopped
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST") return HandlerResponse::Unhandled;
      Answer(request, response, nullptr);
      return HandlerResponse::Handled;
    });
    Post("/", [this](const httplib::Request& request, httplib::Response& response,
                     const httplib::ContentReader& reader) { Answer(request, response, &reader); });
    set_post_routing_handler(
        [this](const httplib::Request&, httplib::Response& response) { Finish(response); });
  }

  void Serve() {
    const seconds head_time = crowded_ ? kCrowdedHeadTime : kHeadTime;
    for (seconds wait = head_time;; wait = kIdleTime) {
      if (!stream_.is_readable() && !socket_.AwaitData(Clock::now() + wait, stop_)) return;
      stream_.Allow(kMaxHeadBytes, head_time);
      request_ = nullptr;
      reusable_ = false;
      client_closes_ = false;
      const auto prepare = [this](httplib::Request& request) { Prepare(request); };
      if (!process_request(stream_, /*close_connection=*/false, client_closes_, prepare)) return;
      if (!reusable_) return stream_.Linger();
    }
  }

 private:
  const std::string& method() const override { return request_->method; }
  const std::string& path() const override { return path_; }
  std::string Header(const char* name) const override { return request_->get_header_value(name); }
  bool crowded() const override { return crowded_; }
  bool ClientLeft() const override { return socket_.PeerLeft(); }

  Body ReadBody() override {
    const bool is_chunked = CheckFraming();
    // The lines around chunks count here, and not below.
    stream_.Allow(2 * kMaxBodyBytes, kBodyTime);
    Body body = {"", Quota::Share(body_bytes_)};
    const bool is_whole = (*reader_)([&](const char* bytes, size_t size) {
      if (body.text.size() + size > kMaxBodyBytes) throw BodyTooLarge();
      if (!body.bytes.Take(static_cast<int64_t>(size))) {
        throw TooBusy("it is reading too many large requests");
      }
      body.text.append(bytes, size);
      return true;
    });
    if (stream_.out_of_bytes()) throw BodyTooLarge();
    if (!is_whole && stream_.out_of_time()) throw TooSlow();
    if (!is_whole) throw ApiError{400, "the body is cut short, or its chunks are not valid"};
    // cpp-httplib takes a chunk that ends badly for the last, so what follows is no request.
    reusable_ = !is_chunked;
    return body;
  }

  void SetHeader(const char* name, const std::string& value) override {
    response_->set_header(name, value);
  }

  void Respond(int status, const char* content_type, std::string body) override {
    response_->status = status;
    response_->body = std::move(body);
    SetHeader("Content-Type", content_type);
  }

  void RespondWithEvents(std::function<void(const Send&)> write) override {
    const auto provide = [write = std::move(write)](size_t, httplib::DataSink& sink) {
      // cpp-httplib takes an empty write for the end.
      write([&](std::string_view text) {
        return text.empty() || sink.write(text.data(), text.size());
      });
      sink.done();
      return true;
    };
    response_->status = 200;
    SetHeader("Cache-Control", "no-cache");
    SetHeader("X-Accel-Buffering", "no");  // or nginx holds events back
    if (request_->version == "HTTP/1.0") {
      response_->set_content_provider("text/event-stream", provide);
    } else {
      response_->set_chunked_content_provider("text/event-stream", provide);
    }
  }

  // Takes away what would make cpp-httplib match a long path, parse a form, compress a response or
  // repeat parts of it.
  void Prepare(httplib::Request& request) {
    path_ = std::exchange(request.path, "/");
    request.headers.erase("Content-Type");
    request.headers.erase("Accept-Encoding");
    request.ranges.clear();
    const size_t lengths = request.get_header_value_count("Content-Length");
    reusable_ =
        !request.has_header("Transfer-Encoding") &&
        (lengths == 0 || (lengths == 1 && request.get_header_value("Content-Length") == "0"));
  }

  // Says whether the body comes in chunks.
  bool CheckFraming() const {
    const size_t lengths = request_->get_header_value_count("Content-Length");
    const size_t encodings = request_->get_header_value_count("Transfer-Encoding");
    if (lengths + encodings == 0) throw ApiError{411, "the request needs a Content-Length"};
    if (request_->has_header("Content-Encoding")) {
      throw ApiError{415, "the body must not be compressed: leave out Content-Encoding"};
    }
    const std::string length = Header("Content-Length");
    const bool is_valid = lengths > 0
                              ? !length.empty() && std::ranges::all_of(length, absl::ascii_isdigit)
                              : absl::EqualsIgnoreCase(Header("Transfer-Encoding"), "chunked");
    if (!is_valid || lengths + encodings > 1) {
      throw ApiError{400, "the request needs one Content-Length, or Transfer-Encoding: chunked"};
    }
    int64_t bytes = 0;
    if (lengths > 0 && (!absl::SimpleAtoi(length, &bytes) || bytes > kMaxBodyBytes)) {
      throw BodyTooLarge();
    }
    return encodings > 0;
  }

  void Answer(const httplib::Request& request, httplib::Response& response,
              const httplib::ContentReader* reader) {
    request_ = &request;
    response_ = &response;
    reader_ = reader;
    try {
      service_.answer(*this);
    } catch (const ApiError& error) {
      Respond(error.status, "application/json", error.ToJson());
    }
  }

  // Comes just before any response is written, also one that cpp-httplib made itself.
  void Finish(httplib::Response& response) {
    if (response.status >= 400 && response.body.empty()) {
      const ApiError error = Explain(response.status);
      response.status = error.status;
      response.body = error.ToJson();
      response.headers = {{"Content-Type", "application/json"},
                          {"Content-Length", std::to_string(response.body.size())}};
    }
    reusable_ = reusable_ && request_ != nullptr && request_->version == "HTTP/1.1" &&
                !client_closes_ && !crowded_ && !stop_.triggered();
    response.headers.erase("Connection");
    response.headers.erase("Keep-Alive");
    if (!reusable_) response.set_header("Connection", "close");
    if (response.status == 429) response.set_header("Retry-After", "1");
    service_.count(response.status);
  }

  ApiError Explain(int status) const {
    if (status >= 500) return {500, "the server could not answer"};
    if (status == 414) return {414, "the request's first line is too long"};
    if (stream_.out_of_time()) return TooSlow();
    if (stream_.out_of_bytes()) {
      return {431, absl::StrFormat("the headers are over the limit of %d bytes", kMaxHeadBytes)};
    }
    return {400, "the request is not valid HTTP/1.1, or one of its headers is too long"};
  }

  const Socket socket_;
  LimitedStream stream_{socket_};
  const Stop& stop_;
  const HttpService& service_;
  Quota& body_bytes_;
  const bool crowded_;

  // Of the request that is being answered.
  const httplib::Request* request_ = nullptr;
  httplib::Response* response_ = nullptr;
  const httplib::ContentReader* reader_ = nullptr;
  std::string path_;
  bool reusable_ = false;  // whether the next byte is known to begin another request
  bool client_closes_ = false;
};

// One connection's failure, such as a lack of memory or threads, must not end the others.
void Surviving(auto work) {
  try {
    work();
  } catch (const std::exception& exception) {
    cli::Note(std::string("glyd: a connection was dropped: ") + exception.what());
  }
}

}  // namespace

void ServeHttp(Listener listener, const Stop& stop, const HttpService& service) {
  Quota body_bytes(kMaxBytesOfAllBodies);
  std::list<std::future<void>> threads;  // destroying one waits for it
  const Listener closed_first = std::move(listener);

  const auto serve = [&](Socket socket, Quota::Share, bool crowded) {
    Surviving([&] { Connection(std::move(socket), stop, service, body_bytes, crowded).Serve(); });
  };
  const auto forget_finished = [&] {
    threads.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(seconds(0)) == std::future_status::ready;
    });
  };
  while (std::optional<Socket> socket = closed_first.Accept(stop)) {
    // With no thread to spare even for a refusal, clients wait in the listener's backlog.
    for (forget_finished(); threads.size() >= service.connections.limit() + kMaxCrowdedConnections;
         forget_finished()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    Quota::Share place(service.connections);
    const bool crowded = !place.Take(1);
    Surviving([&] {
      threads.push_back(
          std::async(std::launch::async, serve, *std::move(socket), std::move(place), crowded));
    });
  }
}

}  // namespace glyd::server
