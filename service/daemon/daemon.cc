#include "service/daemon/daemon.h"

#include <systemd/sd-daemon.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <semaphore>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grpcpp/resource_quota.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "service/core/logging.h"
#include "service/core/repository.h"
#include "service/daemon/exporter.h"
#include "service/daemon/heap_trimmer.h"
#include "service/daemon/listener.h"
#include "service/grpc/server/router.h"
#include "spdlog/spdlog.h"

namespace seam {
namespace {

constexpr auto kDrainTime = std::chrono::seconds(10);

int Milliseconds(absl::Duration time) {
  return static_cast<int>(std::min<int64_t>(absl::ToInt64Milliseconds(time), INT_MAX));
}

void LimitMemory(const MemoryPlan& memory, const Listener& listener, grpc::ServerBuilder& builder) {
  // Passing gRPC's quota closes every idle connection, so where Inflow can count the bytes the
  // quota is only a last resort.
  const int64_t quota = listener.counts_bytes() ? 2 * memory.transport : memory.transport;
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(quota));
  builder.SetMaxReceiveMessageSize(-1);  // ParseMessage has the limit, and says which it is.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // A stream that is not being read holds one window of bytes, so the window must not grow. A
  // message that is being read gets a larger one.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 128 << 10);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20);
}

void LimitSilence(absl::Duration stall_timeout, grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, Milliseconds(stall_timeout));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS,
                             Milliseconds(stall_timeout * OpenCalls::kIdleFactor));
  // A client that vanished would hold its streams.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(absl::Minutes(1)));
  // Seam's own client pings to learn whether the daemon has frozen.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             Milliseconds(absl::Seconds(1)));
}

// Tells the log and systemd's watchdog how the daemon is, until `stop`. A daemon
// without models is not ready, but starting it again would not help.
void Supervise(const Listener& listener, const Repository& repository,
               std::counting_semaphore<>& stop) {
  const bool has_watchdog = std::getenv("NOTIFY_SOCKET") != nullptr;
  sd_notify(0, "READY=1");
  absl::Status last;
  do {
    const absl::Status readiness = repository.readiness();
    if (readiness != last)
      spdlog::warn("{}",
                   readiness.ok() ? "ready" : absl::StrCat("not ready: ", readiness.message()));
    last = readiness;
    if (!has_watchdog || !repository.health().ok()) continue;
    if (listener.Answers()) {
      sd_notify(0, "WATCHDOG=1");
    } else {
      spdlog::error("{} does not answer", listener.address());
    }
  } while (!stop.try_acquire_for(std::chrono::milliseconds(500)));
}

void Drain(grpc::Server& server, OpenCalls& calls) {
  spdlog::info("stopping");
  sd_notify(0, "STOPPING=1");
  std::thread([] {
    std::this_thread::sleep_for(2 * kDrainTime);
    spdlog::error("a call has not returned, so the daemon ends without it");
    std::_Exit(2);
  }).detach();
  calls.Drain(absl::FromChrono(kDrainTime));
  // gRPC would also wait for every idle client to acknowledge the end.
  server.Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
}

absl::Status Serve(const DaemonOptions& options, Backend& backend) {
  static std::counting_semaphore<> stop(0);
  OnInterrupt([](int) { stop.release(); });
  SEAM_ASSIGN_OR_RETURN(const std::unique_ptr<Listener> listener,
                        Listener::Open(options.listen, options.max_connections));
  Inflow inflow(backend.memory.transport,
                [&listener](const std::string& peer) { return listener->CounterFor(peer); });
  OpenCalls calls(options.stall_timeout, inflow);
  grpc::ServerBuilder builder;
  Router router(backend, calls, builder);
  LimitMemory(backend.memory, *listener, builder);
  LimitSilence(options.stall_timeout, builder);
  const auto acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      backend.access.transport());
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr)
    return absl::UnavailableError("gRPC does not start; are the TLS files PEM?");
  router.Start();

  HeapTrimmer trimmer(backend.memory, options.engine.threads + backend.handlers.threads() + 1);
  const std::jthread housekeeper([&](const std::stop_token& end) {
    while (!end.stop_requested()) {
      calls.Review();
      trimmer.Tick();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  listener->Start([&acceptor](int socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{.fd =
                                                                                           socket};
    acceptor->HandleNewConnection(&connection);
  });
  spdlog::info("listening on {}", listener->address());
  Supervise(*listener, backend.repository, stop);
  listener->Stop();
  Drain(*server, calls);
  router.Stop();
  return absl::OkStatus();
}

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  StartLogging(options.log_json, options.verbose);
  SEAM_ASSIGN_OR_RETURN(const Access access,
                        Access::Create(options.listen, options.metrics, options.credentials,
                                       options.allow_anonymous));
  const MemoryPlan memory(options.max_memory, int64_t{options.max_message_mb} << 20);
  EngineOptions engine_options = options.engine;
  engine_options.run_limits.shared_memory = memory.work;
  engine_options.queue_limits.bytes =
      std::min(engine_options.queue_limits.bytes, memory.max_queued);
  SEAM_ASSIGN_OR_RETURN(const auto engine, Engine::Create(engine_options));
  SEAM_ASSIGN_OR_RETURN(const auto repository, Repository::Open(*engine, options.models));
  std::shared_ptr<void> exporter;
  if (!options.metrics.empty()) {
    SEAM_ASSIGN_OR_RETURN(exporter, ExportMetrics(options.metrics, *repository, memory, access));
  }
  SequenceLimits sequence_limits = options.sequences;
  sequence_limits.bytes = memory.max_state;
  sequence_limits.memory = memory.work;
  SequenceTable sequences(sequence_limits, Clock::Steady());
  Backend backend{*engine, *repository, sequences,
                  access,  memory,      {options.max_streams, "streams"}};
  return Serve(options, backend);
}

}  // namespace seam
