#ifndef SEAM_SERVICE_DAEMON_LISTENER_H_
#define SEAM_SERVICE_DAEMON_LISTENER_H_

#include <sys/socket.h>
#include <sys/types.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/base/mutex.h"
#include "service/daemon/socket.h"
#include "service/grpc/server/inflow.h"

namespace seam {

// Accepts connections, up to a limit, and hands them on. gRPC's own listener has no limit, and
// never accepts again once it has run out of descriptors.
class Listener {
 public:
  // It is given a socket that it then owns.
  using Handler = absl::AnyInvocable<void(int socket)>;

  // `address` is HOST:PORT or unix:PATH. The limit is lowered to what the process's descriptors
  // allow.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& address,
                                                        int max_connections);

  ~Listener() { Stop(); }

  // With the real port in place of 0.
  const std::string& address() const { return address_; }

  // Accepts on a thread of its own from now on.
  void Start(Handler handler);

  // Stops accepting, and removes the file of a Unix socket.
  void Stop();

  // Linux does not count the bytes of a Unix socket.
  bool counts_bytes() const { return unix_path_.empty(); }

  // For the connection whose other end gRPC calls `peer`. Thread-safe.
  Inflow::ByteCounter CounterFor(const std::string& peer);

  // Whether a connection that is made now is accepted and then attended to, within seconds.
  bool Answers() const;

 private:
  // One that has been handed on. Its descriptor may since have been closed and reused.
  struct Connection {
    int descriptor;
    ino_t inode;
    std::string peer;
  };

  Listener() = default;

  absl::Status BindUnix(const std::string& path);
  absl::Status BindTcp(const std::string& host, const std::string& port);
  absl::Status Bind(const SocketAddress& address);

  void Accept(const Socket& listening, Handler& handler);
  bool MakeRoom();

  std::string address_;
  std::string unix_path_;
  size_t max_connections_ = 0;
  std::vector<Socket> sockets_;
  Mutex mutex_;
  std::vector<Connection> connections_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  std::jthread thread_;
};

}  // namespace seam

#endif  // SEAM_SERVICE_DAEMON_LISTENER_H_
