#include "service/daemon/exporter.h"

#include <limits>
#include <map>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "httplib.h"
#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"
#include "proto/report.pb.h"
#include "re2/re2.h"
#include "runtime/base/machine.h"
#include "runtime/serve/model.h"
#include "runtime/serve/statistics.h"
#include "service/core/describe.h"
#include "service/daemon/host_port.h"
#include "spdlog/spdlog.h"

namespace seam {

namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using MetricType = prometheus::MetricType;

class Families {
 public:
  prometheus::ClientMetric& Add(const std::string& name, const char* help, MetricType type,
                                Labels labels) {
    auto& family = families_.try_emplace(name, prometheus::MetricFamily{"seam_" + name, help, type})
                       .first->second;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }
  void Count(const std::string& name, const char* help, Labels labels, auto value) {
    Add(name + "_total", help, MetricType::Counter, std::move(labels)).counter.value =
        static_cast<double>(value);
  }
  void Gauge(const std::string& name, const char* help, Labels labels, auto value) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = static_cast<double>(value);
  }
  void Time(const std::string& name, const char* help, Labels labels, const Timing& timing) {
    Add(name + "_seconds", help, MetricType::Summary, std::move(labels)).summary = {
        timing.count, absl::ToDoubleSeconds(timing.total)};
  }

  std::vector<prometheus::MetricFamily> List() const {
    const auto values = std::views::values(families_);
    return {values.begin(), values.end()};
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

void AddBatchSizes(const BatchStatistics& batches, const Labels& labels, Families& families) {
  auto& histogram =
      families.Add("batch_rows", "Rows in a batch", MetricType::Histogram, labels).histogram = {
          batches.count, static_cast<double>(batches.rows)};
  for (const double bound :
       {1.0, 2.0, 4.0, 8.0, 16.0, 32.0, std::numeric_limits<double>::infinity()}) {
    uint64_t count = 0;
    for (const auto& [rows, phases] : batches.by_rows)
      count += static_cast<double>(rows) <= bound ? phases.run.count : 0;
    histogram.bucket.push_back({count, bound});
  }
}

void AddModelMetrics(const std::string& name, const Model& model, Families& families) {
  const RequestStatistics requests = model.request_statistics();
  const BatchStatistics batches = model.batch_statistics();
  const Labels labels = {{"model", name}};
  families.Count("requests", "Requests answered", {labels[0], {"outcome", "ok"}},
                 requests.success.count);
  families.Count("requests", "", {labels[0], {"outcome", "failed"}}, requests.failure.count);
  families.Count("cpu_fallback_requests",
                 "Requests with a device step that fitted no converted shape", labels,
                 requests.fallbacks);
  families.Count("clipped_requests", "Requests with input values beyond what the device holds",
                 labels, requests.clipped);
  families.Count("volume", "Rows times lengths that were run", labels, batches.volume);
  families.Count("padding_volume", "The part of the volume that was padding", labels,
                 batches.volume - batches.useful_volume);
  families.Time("request", "From arrival to answer", labels, requests.success);
  families.Time("queue", "From arrival to the start of the batch", labels, requests.queue);
  families.Gauge("queued_requests", "Requests waiting now", labels, requests.waiting);
  families.Gauge("model_ready", "1 unless the device has stopped answering", labels,
                 model.health().ok());
  AddBatchSizes(batches, labels, families);
  double busy = 0;
  for (const report::Profile profile = ProfileOf(model);
       const report::Profile::Step& step : profile.steps()) {
    families.Time("step", "In each step",
                  {labels[0], {"step", step.name()}, {"place", step.place()}},
                  {static_cast<uint64_t>(step.calls()), absl::Seconds(step.seconds())});
    busy += step.accelerated() ? step.seconds() : 0;
  }
  families.Count("device_busy_seconds", "In calls to the accelerator",
                 {labels[0], {"device", model.device().name}}, busy);
}

std::string MetricsText(const Repository& repository, const MemoryPlan& memory) {
  Families families;
  for (const auto& [name, served] : repository.models())
    AddModelMetrics(name, *served->model, families);
  families.Gauge("resident_bytes", "The daemon's memory", {}, ResidentMemory());
  families.Gauge("budget_used_bytes", "Of the memory for weights, requests, runs and replies", {},
                 memory.work->used());
  families.Gauge("budget_bytes", "The memory for weights, requests, runs and replies", {},
                 memory.work->limit());
  return prometheus::TextSerializer().Serialize(families.List());
}

// Of basic authentication. It is empty if there is none.
std::string PasswordOf(const httplib::Request& request) {
  std::string encoded;
  std::string user_and_password;
  if (!RE2::FullMatch(request.get_header_value("Authorization"), "(?i)basic +(.*)", &encoded) ||
      !absl::Base64Unescape(encoded, &user_and_password))
    return "";
  return user_and_password.substr(user_and_password.find(':') + 1);
}

// Serves on a thread of its own for as long as it lives. The server must have been bound.
class HttpThread {
 public:
  explicit HttpThread(std::unique_ptr<httplib::Server> server)
      : server_(std::move(server)), thread_([this] { server_->listen_after_bind(); }) {
    server_->wait_until_ready();
  }
  ~HttpThread() { server_->stop(); }

 private:
  const std::unique_ptr<httplib::Server> server_;
  const std::jthread thread_;
};

std::unique_ptr<httplib::Server> NewHttpServer(const Access& access) {
  const std::optional<CertificateFiles>& tls = access.metrics_tls();
  std::unique_ptr<httplib::Server> server =
      tls ? std::make_unique<httplib::SSLServer>(tls->certificate.c_str(), tls->key.c_str())
          : std::make_unique<httplib::Server>();
  server->new_task_queue = [] { return new httplib::ThreadPool(/*n=*/2, /*mqr=*/16); };
  server->set_keep_alive_max_count(1);
  // The library's default would let two daemons share the port.
  server->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  return server;
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> ExportMetrics(const std::string& address,
                                                    const Repository& repository,
                                                    const MemoryPlan& memory,
                                                    const Access& access) {
  std::unique_ptr<httplib::Server> server = NewHttpServer(access);
  // This handler comes before a request's body would be read.
  server->set_pre_routing_handler(
      [&](const httplib::Request& request, httplib::Response& response) {
        if (access.has_token() && !access.IsToken(PasswordOf(request))) {
          response.status = httplib::Unauthorized_401;
          response.set_header("WWW-Authenticate", "Basic realm=\"seam\"");
        } else if (request.path != "/metrics") {
          response.status = httplib::NotFound_404;
        } else {
          response.status = httplib::OK_200;
          response.set_content(MetricsText(repository, memory), "text/plain; version=0.0.4");
        }
        return httplib::Server::HandlerResponse::Handled;
      });
  const std::optional<HostPort> wanted = HostPort::Parse(address);
  int port = -1;
  if (wanted && wanted->port == 0) {
    port = server->bind_to_any_port(wanted->host);
  } else if (wanted && server->bind_to_port(wanted->host, wanted->port)) {
    port = wanted->port;
  }
  if (port < 0) {
    return absl::UnavailableError(absl::StrCat("cannot serve metrics on ", address,
                                               "; is it a free HOST:PORT of this machine?"));
  }
  spdlog::info("metrics on port {}{}", port, access.metrics_tls() ? ", with TLS" : "");
  return std::make_shared<HttpThread>(std::move(server));
}

}  // namespace seam
