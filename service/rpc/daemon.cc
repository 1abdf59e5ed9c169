#include "service/rpc/daemon.h"

#include <chrono>
#include <csignal>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server_builder.h"
#include "service/rpc/services.h"
#include "spdlog/spdlog.h"

namespace seam {

absl::Status RunDaemon(const DaemonOptions& options) {
  // Threads inherit the mask, so only this one takes the signals. While it loads, they end the
  // process.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  ASSIGN_OR_RETURN(const auto engine, Engine::Create(options.engine));
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  ASSIGN_OR_RETURN(const Repository repository, Repository::Load(*engine, options.models));
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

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

  int signal = 0;
  sigwait(&stop, &signal);
  spdlog::info("stopping");
  server->GetHealthCheckService()->Shutdown();
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(10));
  return absl::OkStatus();
}

}  // namespace seam
