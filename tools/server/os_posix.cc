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

void TurnOn(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Whether `events`, an error or a hang-up came before the deadline and before `stop` was readable.
bool Await(const Descriptor& descriptor, short events, Clock::time_point deadline, int stop = -1) {
  pollfd watched[] = {{descriptor.get(), events}, {stop, POLLIN}};
  int count = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    count = poll(watched, 2, static_cast<int>(std::max<int64_t>(left.count(), 0)));
  } while (count < 0 && errno == EINTR);
  return watched[0].revents != 0;
}

// Repeats a call that does not block until it moves some bytes.
size_t Transfer(const Descriptor& socket, short event, Clock::time_point deadline, auto call) {
  while (Clock::now() < deadline) {
    if (const ssize_t count = call(); count >= 0) return count;
    if (errno != EAGAIN || !Await(socket, event, deadline)) break;
  }
  return 0;
}

volatile std::sig_atomic_t signalled_pipe = -1;

void OnSignal(int) {
  const int error = errno;
  std::signal(SIGTERM, SIG_DFL);
  std::signal(SIGINT, SIG_DFL);
  std::ignore = write(signalled_pipe, "", 1);
  errno = error;
}

}  // namespace

// Nobody reads the pipe, so one byte wakes all who wait, now and later.
Stop::Stop() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) cli::ThrowSystemError("cannot make a pipe");
  read_end_ = Descriptor(ends[0]);
  write_end_ = Descriptor(ends[1]);
  signalled_pipe = write_end_.get();
  std::signal(SIGTERM, OnSignal);
  std::signal(SIGINT, OnSignal);
}

bool Stop::triggered() const { return Await(read_end_, POLLIN, Clock::now()); }

bool Socket::AwaitData(Clock::time_point deadline, const Stop& stop) const {
  return Await(descriptor_, POLLIN, deadline, stop.read_end_.get());
}

size_t Socket::Receive(char* bytes, size_t capacity, Clock::time_point deadline) const {
  return Transfer(descriptor_, POLLIN, deadline,
                  [&] { return recv(descriptor_.get(), bytes, capacity, 0); });
}

size_t Socket::Send(const char* bytes, size_t size, Clock::time_point deadline) const {
  return Transfer(descriptor_, POLLOUT, deadline,
                  [&] { return send(descriptor_.get(), bytes, size, MSG_NOSIGNAL); });
}

bool Socket::PeerLeft() const { return Await(descriptor_, POLLRDHUP, Clock::now()); }

void Socket::FinishSending() const { shutdown(descriptor_.get(), SHUT_WR); }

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
  descriptor_ = Descriptor(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!descriptor_.is_open()) cli::ThrowSystemError("cannot listen on " + authority());
  TurnOn(descriptor_, SOL_SOCKET, SO_REUSEADDR);
  if (bind(descriptor_.get(), found->ai_addr, found->ai_addrlen) != 0) {
    cli::ThrowSystemError("cannot listen on " + authority());
  }
  char digits[NI_MAXSERV] = "";
  getsockname(descriptor_.get(), found->ai_addr, &found->ai_addrlen);
  getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, digits, sizeof digits, NI_NUMERICSERV);
  port_ = std::stoi(digits);
}

void Listener::Listen() const {
  if (listen(descriptor_.get(), SOMAXCONN) != 0) {
    cli::ThrowSystemError("cannot listen on " + authority());
  }
}

std::optional<Socket> Listener::Accept(const Stop& stop) const {
  while (!stop.triggered()) {
    Descriptor accepted(accept4(descriptor_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.is_open()) {
      TurnOn(accepted, IPPROTO_TCP, TCP_NODELAY);
      return Socket(std::move(accepted));
    }
    if (errno == EAGAIN) {
      Await(descriptor_, POLLIN, Clock::now() + std::chrono::hours(1), stop.read_end_.get());
    } else {
      // A client gave up, or the process is short of descriptors or memory for now.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  return std::nullopt;
}

std::string Listener::authority() const {
  const bool is_ipv6 = address_.find(':') != address_.npos;
  return (is_ipv6 ? "[" + address_ + "]" : address_) + ":" + std::to_string(port_);
}

}  // namespace glyd::server
