// What the server asks of the operating system: sockets and signals. Failures are cli::Failure.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

namespace glyd::server {

using Clock = std::chrono::steady_clock;

// Tells every thread that waits for a connection or a request that the server is stopping.
class Stop {
 public:
  // From now on SIGTERM, SIGINT or an event of Windows' console triggers it, and a second one ends
  // the process. There is one in a process.
  Stop();

  bool triggered() const;
};

class Socket {
 public:
  // Not a Descriptor, since Windows closes sockets in another way than files.
  explicit Socket(int number = -1) : number_(number) {}
  Socket(Socket&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Socket& operator=(Socket other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Socket();

  // False if the deadline or the stop comes before any data, and before the end of the data.
  bool AwaitData(Clock::time_point deadline, const Stop& stop) const;

  // These give the number of bytes, which is 0 once the peer has left or the deadline has passed.
  size_t Receive(char* bytes, size_t capacity, Clock::time_point deadline) const;
  size_t Send(const char* bytes, size_t size, Clock::time_point deadline) const;

  bool PeerLeft() const;
  void FinishSending() const;

 private:
  friend class Listener;

  bool is_open() const { return number_ >= 0; }

  int number_;
};

enum class HostKind { kName, kLoopbackAddress, kOtherAddress };

// Looks nothing up. An IPv6 address has no brackets.
HostKind KindOfHost(const std::string& host);

// The first address of a name, in digits.
std::string ResolveHost(const std::string& host);

class Listener {
 public:
  // Reserves the port, or any free one if it is 0. Connections are refused until Listen.
  Listener(const std::string& address, int port);

  void Listen() const;

  // Waits for a connection. There is none once `stop` is triggered.
  std::optional<Socket> Accept(const Stop& stop) const;

  int port() const { return port_; }

  // As in a URL: 127.0.0.1:8080 or [::1]:8080.
  std::string authority() const {
    const bool is_ipv6 = address_.find(':') != address_.npos;
    return (is_ipv6 ? "[" + address_ + "]" : address_) + ":" + std::to_string(port_);
  }

 private:
  std::string address_;
  int port_;
  Socket socket_;
};

}  // namespace glyd::server
