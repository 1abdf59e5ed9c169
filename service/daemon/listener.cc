#include "service/daemon/listener.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "runtime/base/status.h"
#include "service/daemon/host_port.h"
#include "spdlog/spdlog.h"

namespace seam {
namespace {

// Raises the process's limit as far as it may, and returns how many descriptors are for
// connections.
rlim_t DescriptorsForConnections() {
  constexpr rlim_t kForFilesAndDevices = 512;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - std::min(kForFilesAndDevices, limit.rlim_cur / 2);
}

ino_t InodeOf(int descriptor) {
  struct stat file{};
  return fstat(descriptor, &file) == 0 ? file.st_ino : 0;
}

void SetOption(const Socket& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof(value));
}

bool WaitFor(const Socket& socket, int16_t event) {
  constexpr int kMilliseconds = 3000;
  pollfd wanted{.fd = socket.get(), .events = event};
  return poll(&wanted, 1, kMilliseconds) == 1;
}

// It is known only of a TCP connection.
std::optional<int64_t> BytesReceived(int descriptor) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return std::nullopt;
  return info.tcpi_bytes_received;
}

bool HasNeverSpoken(int descriptor) { return BytesReceived(descriptor) == 0; }

// "HOST:PORT" in numbers and without brackets. It is empty for a Unix socket.
std::string PeerName(const SocketAddress& peer) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (peer.storage.ss_family == AF_UNIX ||
      getnameinfo(peer.get(), peer.size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return "";
  return absl::StrCat(absl::StripPrefix(host.data(), "::ffff:"), ":", port.data());
}

// The port lies at the same place in both families.
in_port_t& PortOf(SocketAddress& address) {
  return reinterpret_cast<sockaddr_in*>(address.get())->sin_port;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& address,
                                                         int max_connections) {
  std::unique_ptr<Listener> listener(new Listener);
  listener->address_ = address;
  listener->max_connections_ = std::min<rlim_t>(max_connections, DescriptorsForConnections());
  std::string path;
  absl::Status status = InvalidArgument("expected HOST:PORT or unix:PATH");
  if (RE2::FullMatch(address, "unix:(?://)?(.+)", &path)) {
    status = listener->BindUnix(path);
  } else if (const std::optional<HostPort> wanted = HostPort::Parse(address)) {
    status = listener->BindTcp(wanted->host, absl::StrCat(wanted->port));
  }
  SEAM_RETURN_IF_ERROR(Annotate(status, "cannot listen on ", address));
  return listener;
}

void Listener::Stop() {
  thread_.request_stop();
  for (const Socket& socket : sockets_)
    shutdown(socket.get(), SHUT_RDWR);  // This wakes the thread.
  if (thread_.joinable()) thread_.join();
  sockets_.clear();
  if (!unix_path_.empty()) unlink(std::exchange(unix_path_, "").c_str());
}

absl::Status Listener::Bind(const SocketAddress& address) {
  Socket socket = Socket::For(address);
  SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.storage.ss_family == AF_INET6) SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (socket.get() < 0 || bind(socket.get(), address.get(), address.size) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0)
    return absl::ErrnoToStatus(errno, "is it a free address of this machine? The system says");
  sockets_.push_back(std::move(socket));
  return absl::OkStatus();
}

absl::Status Listener::BindUnix(const std::string& path) {
  SocketAddress address{.size = sizeof(sockaddr_un)};
  auto& local = *reinterpret_cast<sockaddr_un*>(address.get());
  if (path.size() >= sizeof(local.sun_path))
    return InvalidArgument("the path is too long for a socket");
  local.sun_family = AF_UNIX;
  path.copy(local.sun_path, path.size());
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) {
    // Only a socket that refuses is left over from a daemon that died.
    const Socket probe = Socket::For(address);
    if (connect(probe.get(), address.get(), address.size) == 0 || errno != ECONNREFUSED)
      return absl::AlreadyExistsError("another daemon is using it");
    unlink(path.c_str());
  }
  SEAM_RETURN_IF_ERROR(Bind(address));
  unix_path_ = path;
  return absl::OkStatus();
}

absl::Status Listener::BindTcp(const std::string& host, const std::string& port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &first); error != 0)
    return InvalidArgument(gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(first, freeaddrinfo);
  absl::Status failure;
  SocketAddress bound;
  std::set<std::string> tried;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress address{.size = entry->ai_addrlen};
    std::memcpy(address.get(), entry->ai_addr, entry->ai_addrlen);
    if (!tried.emplace(reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen).second)
      continue;
    if (!sockets_.empty()) PortOf(address) = PortOf(bound);
    failure = Bind(address);
    // A name may also stand for an address of a family that this machine has switched off.
    if (absl::IsAlreadyExists(failure)) return failure;
    if (!sockets_.empty()) bound = sockets_.front().LocalAddress();
  }
  if (sockets_.empty()) return failure;
  address_ = absl::StrCat(address_.substr(0, address_.rfind(':') + 1), ntohs(PortOf(bound)));
  return absl::OkStatus();
}

void Listener::Start(Handler handler) {
  thread_ = std::jthread([this, handler = std::move(handler)](const std::stop_token& stop) mutable {
    std::vector<pollfd> wanted;
    wanted.reserve(sockets_.size());
    for (const Socket& socket : sockets_) wanted.push_back({.fd = socket.get(), .events = POLLIN});
    while (!stop.stop_requested()) {
      poll(wanted.data(), wanted.size(), -1);
      for (const Socket& socket : sockets_) Accept(socket, handler);
    }
  });
}

void Listener::Accept(const Socket& listening, Handler& handler) {
  SocketAddress peer;
  Socket socket(accept4(listening.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket.get() < 0) {
    // Out of descriptors or memory, the connection stays in the queue until some are free.
    if (errno != EAGAIN && errno != EINVAL)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return;
  }
  if (!MakeRoom()) {
    spdlog::debug("refused a connection beyond the limit of {}", max_connections_);
    return;
  }
  // Libraries that use select() need the low descriptors.
  if (Socket high(fcntl(socket.get(), F_DUPFD_CLOEXEC, FD_SETSIZE)); high.get() >= 0)
    socket = std::move(high);
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  {
    const MutexLock lock(&mutex_);
    connections_.push_back({socket.get(), InodeOf(socket.get()), PeerName(peer)});
  }
  handler(socket.Release());
}

Inflow::ByteCounter Listener::CounterFor(const std::string& peer) {
  // gRPC writes "ipv4:10.0.0.1:80" and "ipv6:%5B::1%5D:80".
  const std::string name = absl::StrReplaceAll(
      peer, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", ""}, {"%5D", ""}, {"%25", "%"}});
  const MutexLock lock(&mutex_);
  for (const Connection& connection : std::views::reverse(connections_)) {
    if (connection.peer != name) continue;
    return [connection]() -> std::optional<int64_t> {
      const std::optional<int64_t> bytes = BytesReceived(connection.descriptor);
      return InodeOf(connection.descriptor) == connection.inode ? bytes : std::nullopt;
    };
  }
  return [] { return std::nullopt; };
}

bool Listener::MakeRoom() {
  const MutexLock lock(&mutex_);
  if (connections_.size() < max_connections_) return true;
  std::erase_if(connections_, [](const Connection& connection) {
    return InodeOf(connection.descriptor) != connection.inode;
  });
  if (connections_.size() < max_connections_) return true;
  // A client speaks as soon as it has connected, so one that has not can make way.
  const auto silent = std::ranges::find_if(connections_, HasNeverSpoken, &Connection::descriptor);
  if (silent == connections_.end()) return false;
  // Through a copy, the descriptor cannot come to mean another socket after it has been checked.
  const Socket copy(fcntl(silent->descriptor, F_DUPFD_CLOEXEC, 0));
  if (InodeOf(copy.get()) == silent->inode) shutdown(copy.get(), SHUT_RDWR);
  connections_.erase(silent);
  return true;
}

// Whoever reads the connection finds that it has ended, and closes it. That needs no credentials.
bool Listener::Answers() const {
  const SocketAddress address = sockets_.front().LocalAddress();
  const Socket probe = Socket::For(address);
  if (connect(probe.get(), address.get(), address.size) != 0 && errno != EINPROGRESS) return false;
  if (!WaitFor(probe, POLLOUT)) return false;
  shutdown(probe.get(), SHUT_WR);
  return WaitFor(probe, POLLRDHUP);
}

}  // namespace seam
