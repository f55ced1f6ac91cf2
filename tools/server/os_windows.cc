#include "tools/client/os_windows.h"

#include <ws2tcpip.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>

#include "kernels/base/os_error_windows.h"
#include "tools/client/handles.h"
#include "tools/server/os.h"

namespace glyd::server {
namespace {

// WSAPoll waits only for sockets, so whoever waits looks for the stop this often.
constexpr std::chrono::milliseconds kStopInterval{100};
constexpr size_t kMostInOneCall = 1 << 16;

std::atomic<bool> stopping = false;

BOOL WINAPI OnConsoleEvent(DWORD event) {
  const bool is_first = !stopping.exchange(true);
  // Windows ends the process when this returns from a closing, or after a few seconds.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return is_first;
}

void StartWinsock() {
  static const int error = [] {
    WSADATA facts;
    return WSAStartup(MAKEWORD(2, 2), &facts);
  }();
  if (error != 0) cli::ThrowWindowsError(error, "cannot use the network");
}

using Addresses = std::unique_ptr<ADDRINFOW, decltype(&FreeAddrInfoW)>;

Addresses LookUp(const std::string& host, int port) {
  StartWinsock();
  const ADDRINFOW wanted = {.ai_socktype = SOCK_STREAM};
  ADDRINFOW* found = nullptr;
  // To Windows, an empty name means every address of this machine.
  const int error = host.empty() ? WSAHOST_NOT_FOUND
                                 : GetAddrInfoW(cli::ToUtf16(host).c_str(),
                                                std::to_wstring(port).c_str(), &wanted, &found);
  if (error != 0) {
    throw cli::Failure(GLYD_ERROR_ARGUMENT, "--host \"" + host + "\": " + DescribeError(error));
  }
  return {found, FreeAddrInfoW};
}

void SetOption(SOCKET socket, int level, int option, BOOL value) {
  setsockopt(socket, level, option, reinterpret_cast<const char*>(&value), sizeof value);
}

void StopBlocking(SOCKET socket) {
  u_long on = 1;
  ioctlsocket(socket, FIONBIO, &on);
}

// Returns 0 or an error. Without the option, another program could bind the same port later.
int BindAlone(SOCKET socket, const ADDRINFOW& address) {
  SetOption(socket, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, TRUE);
  if (address.ai_family == AF_INET6) SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, FALSE);
  const bool bound = bind(socket, address.ai_addr, static_cast<int>(address.ai_addrlen)) == 0;
  return bound ? 0 : WSAGetLastError();
}

// Those of `events`, an error or a hang-up that came before the deadline.
short Await(SOCKET socket, short events, Clock::time_point deadline) {
  WSAPOLLFD watched = {socket, events};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  const int count = WSAPoll(&watched, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
  return count < 0 ? short{POLLERR} : watched.revents;
}

// Repeats a call that does not block until it moves some bytes. Windows would take a send of any
// size into its own memory.
size_t Transfer(SOCKET socket, short event, Clock::time_point deadline, auto call, auto* bytes,
                size_t size) {
  while (Clock::now() < deadline) {
    const int count = call(socket, bytes, static_cast<int>(std::min(size, kMostInOneCall)), 0);
    if (count >= 0) return count;
    if (WSAGetLastError() != WSAEWOULDBLOCK || Await(socket, event, deadline) == 0) break;
  }
  return 0;
}

}  // namespace

Stop::Stop() { SetConsoleCtrlHandler(OnConsoleEvent, TRUE); }

bool Stop::triggered() const { return stopping; }

Socket::~Socket() {
  if (is_open()) closesocket(number_);
}

bool Socket::AwaitData(Clock::time_point deadline, const Stop& stop) const {
  while (Await(number_, POLLRDNORM, std::min(deadline, Clock::now() + kStopInterval)) == 0) {
    if (stop.triggered() || Clock::now() >= deadline) return false;
  }
  return true;
}

size_t Socket::Receive(char* bytes, size_t capacity, Clock::time_point deadline) const {
  return Transfer(number_, POLLRDNORM, deadline, recv, bytes, capacity);
}

size_t Socket::Send(const char* bytes, size_t size, Clock::time_point deadline) const {
  return Transfer(number_, POLLWRNORM, deadline, send, bytes, size);
}

bool Socket::PeerLeft() const {
  const short events = Await(number_, POLLRDNORM, Clock::now());
  char byte = 0;
  return (events & (POLLHUP | POLLERR)) != 0 ||
         (events != 0 && recv(number_, &byte, 1, MSG_PEEK) == 0);
}

void Socket::FinishSending() const { shutdown(number_, SD_SEND); }

HostKind KindOfHost(const std::string& host) {
  StartWinsock();
  if (in_addr address; inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return address.s_net == 127 ? HostKind::kLoopbackAddress : HostKind::kOtherAddress;
  }
  if (in6_addr address; inet_pton(AF_INET6, host.c_str(), &address) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&address) ? HostKind::kLoopbackAddress : HostKind::kOtherAddress;
  }
  return HostKind::kName;
}

std::string ResolveHost(const std::string& host) {
  const Addresses found = LookUp(host, 0);
  char digits[NI_MAXHOST] = "";
  getnameinfo(found->ai_addr, static_cast<int>(found->ai_addrlen), digits, sizeof digits, nullptr,
              0, NI_NUMERICHOST);
  return digits;
}

Listener::Listener(const std::string& address, int port) : address_(address), port_(port) {
  const Addresses found = LookUp(address, port);
  const auto open = [&] {
    return Socket(static_cast<int>(socket(found->ai_family, SOCK_STREAM, 0)));
  };
  // Windows would let this one take an address away from a program that listens on all of them.
  const char* const every_address = found->ai_family == AF_INET6 ? "::" : "0.0.0.0";
  int error = port == 0 ? 0 : BindAlone(open().number_, *LookUp(every_address, port));
  if (error != WSAEADDRINUSE) {
    socket_ = open();
    error = socket_.is_open() ? BindAlone(socket_.number_, *found) : WSAGetLastError();
  }
  const std::string action = "cannot listen on " + authority();
  if (error == WSAEADDRINUSE)
    throw cli::Failure(GLYD_ERROR_FILE, action + ": Address already in use");
  if (error != 0) cli::ThrowWindowsError(error, action);
  StopBlocking(socket_.number_);
  sockaddr_in6 bound{};  // the port is at the same place in both families
  int size = sizeof bound;
  getsockname(socket_.number_, reinterpret_cast<sockaddr*>(&bound), &size);
  port_ = ntohs(bound.sin6_port);
}

void Listener::Listen() const {
  if (listen(socket_.number_, SOMAXCONN) == 0) return;
  const int error = WSAGetLastError();
  cli::ThrowWindowsError(error, "cannot listen on " + authority());
}

std::optional<Socket> Listener::Accept(const Stop& stop) const {
  while (!stop.triggered()) {
    if (Await(socket_.number_, POLLRDNORM, Clock::now() + kStopInterval) == 0) continue;
    if (Socket accepted(static_cast<int>(accept(socket_.number_, nullptr, nullptr)));
        accepted.is_open()) {
      StopBlocking(accepted.number_);
      SetOption(accepted.number_, IPPROTO_TCP, TCP_NODELAY, TRUE);
      return accepted;
    }
    // A client gave up, or the system is short of memory for now.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return std::nullopt;
}

}  // namespace glyd::server
