#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <memory>
#include <thread>
#include <tuple>

#include "tools/client/console.h"
#include "tools/server/os.h"

namespace glyd::server {
namespace {

using Addresses = std::unique_ptr<addrinfo, cli::Freer<freeaddrinfo>>;

Addresses LookUp(const std::string& host, int port) {
  const addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found)) {
    throw cli::Failure(GLYD_ERROR_ARGUMENT, "--host \"" + host + "\": " + gai_strerror(error));
  }
  return Addresses(found);
}

void TurnOn(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

// Whether `events`, an error or a hang-up came before the deadline and before `stop` was readable.
bool Await(int descriptor, short events, Clock::time_point deadline, int stop = -1) {
  pollfd watched[] = {{descriptor, events}, {stop, POLLIN}};
  int count = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    count = poll(watched, 2, static_cast<int>(std::max<int64_t>(left.count(), 0)));
  } while (count < 0 && errno == EINTR);
  return watched[0].revents != 0;
}

// Repeats a call that does not block until it moves some bytes.
size_t Transfer(int socket, short event, Clock::time_point deadline, auto call) {
  while (Clock::now() < deadline) {
    if (const ssize_t count = call(); count >= 0) return count;
    if (errno != EAGAIN || !Await(socket, event, deadline)) break;
  }
  return 0;
}

// Nobody reads it, so one byte wakes all who wait, now and later.
int stop_pipe[2] = {-1, -1};

void OnSignal(int) {
  const int error = errno;
  std::signal(SIGTERM, SIG_DFL);
  std::signal(SIGINT, SIG_DFL);
  std::ignore = write(stop_pipe[1], "", 1);
  errno = error;
}

}  // namespace

Stop::Stop() {
  if (pipe2(stop_pipe, O_CLOEXEC) != 0) cli::ThrowSystemError("cannot make a pipe");
  std::signal(SIGTERM, OnSignal);
  std::signal(SIGINT, OnSignal);
}

bool Stop::triggered() const { return Await(stop_pipe[0], POLLIN, Clock::now()); }

Socket::~Socket() {
  if (is_open()) close(number_);
}

bool Socket::AwaitData(Clock::time_point deadline, const Stop&) const {
  return Await(number_, POLLIN, deadline, stop_pipe[0]);
}

size_t Socket::Receive(char* bytes, size_t capacity, Clock::time_point deadline) const {
  return Transfer(number_, POLLIN, deadline, [&] { return recv(number_, bytes, capacity, 0); });
}

size_t Socket::Send(const char* bytes, size_t size, Clock::time_point deadline) const {
  return Transfer(number_, POLLOUT, deadline,
                  [&] { return send(number_, bytes, size, MSG_NOSIGNAL); });
}

bool Socket::PeerLeft() const { return Await(number_, POLLRDHUP, Clock::now()); }

void Socket::FinishSending() const { shutdown(number_, SHUT_WR); }

HostKind KindOfHost(const std::string& host) {
  if (in_addr address; inet_pton(AF_INET, host.c_str(), &address) == 1) {
    const bool is_loopback = ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return is_loopback ? HostKind::kLoopbackAddress : HostKind::kOtherAddress;
  }
  if (in6_addr address; inet_pton(AF_INET6, host.c_str(), &address) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&address) ? HostKind::kLoopbackAddress : HostKind::kOtherAddress;
  }
  return HostKind::kName;
}

std::string ResolveHost(const std::string& host) {
  const Addresses found = LookUp(host, 0);
  char digits[NI_MAXHOST] = "";
  getnameinfo(found->ai_addr, found->ai_addrlen, digits, sizeof digits, nullptr, 0, NI_NUMERICHOST);
  return digits;
}

Listener::Listener(const std::string& address, int port) : address_(address), port_(port) {
  // The usual soft limit of 1,024 descriptors is there for select(), which nothing here calls.
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  const Addresses found = LookUp(address, port);
  socket_ = Socket(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_.is_open()) cli::ThrowSystemError("cannot listen on " + authority());
  TurnOn(socket_.number_, SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket_.number_, found->ai_addr, found->ai_addrlen) != 0) {
    cli::ThrowSystemError("cannot listen on " + authority());
  }
  char digits[NI_MAXSERV] = "";
  getsockname(socket_.number_, found->ai_addr, &found->ai_addrlen);
  getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, digits, sizeof digits, NI_NUMERICSERV);
  port_ = std::stoi(digits);
}

void Listener::Listen() const {
  if (listen(socket_.number_, SOMAXCONN) != 0) {
    cli::ThrowSystemError("cannot listen on " + authority());
  }
}

std::optional<Socket> Listener::Accept(const Stop& stop) const {
  while (!stop.triggered()) {
    Socket accepted(accept4(socket_.number_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.is_open()) {
      TurnOn(accepted.number_, IPPROTO_TCP, TCP_NODELAY);
      return accepted;
    }
    if (errno == EAGAIN) {
      Await(socket_.number_, POLLIN, Clock::now() + std::chrono::hours(1), stop_pipe[0]);
    } else {
      // A client gave up, or the process is short of descriptors or memory for now.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  return std::nullopt;
}

}  // namespace glyd::server
