#ifndef SEAM_SERVICE_DAEMON_HOST_PORT_H_
#define SEAM_SERVICE_DAEMON_HOST_PORT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "re2/re2.h"

namespace seam {

struct HostPort {
  // Reads "HOST:PORT" or "[HOST]:PORT".
  static std::optional<HostPort> Parse(const std::string& address) {
    HostPort parsed;
    const bool matches =
        RE2::FullMatch(address, R"(\[?(.+?)\]?:(\d+))", &parsed.host, &parsed.port);
    return matches ? std::optional(parsed) : std::nullopt;
  }

  std::string host;
  uint16_t port = 0;
};

}  // namespace seam

#endif  // SEAM_SERVICE_DAEMON_HOST_PORT_H_
