#include "service/rpc/daemon.h"

#include <semaphore.h>

#include <chrono>
#include <csignal>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server_builder.h"
#include "service/rpc/services.h"
#include "spdlog/spdlog.h"

namespace seam {

namespace {

// Takes over SIGINT and SIGTERM, which until then simply end the process.
class StopSignal {
 public:
  StopSignal() {
    sem_init(&received, 0, 0);
    for (const int signal : {SIGINT, SIGTERM})
      std::signal(signal, [](int) { sem_post(&received); });
  }

  void Wait() const {
    while (sem_wait(&received) != 0) {
    }
  }

 private:
  static inline sem_t received;
};

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  ASSIGN_OR_RETURN(const auto engine, Engine::Create(options.engine));
  ASSIGN_OR_RETURN(const Repository repository, Repository::Load(*engine, options.models));
  const StopSignal stop;

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  const auto inference = MakeInferenceService(repository);
  const auto own = MakeSeamService(repository, *engine);
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or two daemons would share the calls.
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.RegisterService(inference.get()).RegisterService(own.get());
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr)
    return absl::UnavailableError(absl::StrCat("cannot listen on ", options.listen,
                                               "; is it a free HOST:PORT of this machine?"));
  for (const char* service : {"inference.GRPCInferenceService", "seam.v1.Seam"})
    server->GetHealthCheckService()->SetServingStatus(service, true);
  spdlog::info("listening on {}",
               options.listen.ends_with(":0")
                   ? absl::StrCat(options.listen.substr(0, options.listen.size() - 1), port)
                   : options.listen);

  stop.Wait();
  spdlog::info("stopping");
  server->GetHealthCheckService()->Shutdown();
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(10));
  return absl::OkStatus();
}

}  // namespace seam
