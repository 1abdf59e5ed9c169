#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "proto/manifest.pb.h"
#include "proto/report.pb.h"
#include "proto/seam.pb.h"
#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/bundle/interface.h"
#include "runtime/cases/cases.h"
#include "runtime/exec/timeline.h"
#include "runtime/graph/batching/axes.h"
#include "runtime/graph/batching/generator.h"
#include "runtime/tensor/value.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/endpoint.h"
#include "service/cli/commands/output.h"

namespace seam {

namespace {

absl::StatusOr<std::vector<NamedValues>> MakeUpSamples(const BenchArguments& arguments,
                                                       const Interface& interface,
                                                       const manifest::Manifest& manifest) {
  constexpr size_t kSamples = 64;
  std::map<std::string, std::vector<int64_t>> mix;
  for (const std::string& axis : interface.axes) {
    const bool rows = axis == manifest.batching().row_axis() || IsNamedLikeBatch(axis);
    if (interface.buckets.contains(axis)) mix[axis] = interface.buckets.at(axis);
    if (rows) mix[axis] = {1};
  }
  for (const auto& [axis, sizes] : arguments.size_mix) {
    if (!interface.axes.contains(axis)) {
      return InvalidArgument("--dim ", axis, ": the model's axes are ",
                             absl::StrJoin(interface.axes, ", "));
    }
    mix[axis] = sizes;
  }
  std::map<std::string, std::string> namesakes;
  for (const manifest::Axis& axis : manifest.axes()) {
    if (!mix.contains(axis.name()) && mix.contains(axis.namesake()))
      namesakes[axis.name()] = axis.namesake();
  }
  for (const std::string& axis : interface.axes) {
    if (!mix.contains(axis) && !namesakes.contains(axis))
      return InvalidArgument("give --samples, or sizes as in --dim ", ShellWord(axis + "=16,32"));
  }
  InputGenerator generator(interface, manifest.batching());
  std::mt19937_64 random(0);
  std::vector<NamedValues> samples(mix.empty() ? 1 : kSamples);
  for (NamedValues& sample : samples) {
    AxisSizes sizes;
    for (const auto& [axis, choices] : mix) sizes[axis] = choices[random() % choices.size()];
    for (const auto& [axis, namesake] : namesakes) sizes[axis] = sizes.at(namesake);
    sample = generator.Generate(sizes);
  }
  return samples;
}

absl::StatusOr<std::vector<NamedValues>> BenchSamples(const BenchArguments& arguments,
                                                      const Interface& interface,
                                                      const manifest::Manifest& manifest) {
  if (arguments.samples.empty() && arguments.inputs.empty())
    return MakeUpSamples(arguments, interface, manifest);
  std::vector<NamedValues> samples;
  if (arguments.samples.empty()) {
    SEAM_ASSIGN_OR_RETURN(samples.emplace_back(), ReadInputArguments(arguments.inputs, interface));
    return samples;
  }
  SEAM_ASSIGN_OR_RETURN(const FoundCases found, FindAndCountCases(arguments.samples, interface));
  for (const Path& path : found.paths) {
    SEAM_ASSIGN_OR_RETURN(Case sample, ReadCase(path, interface));
    samples.push_back(std::move(sample.inputs));
  }
  return samples;
}

// What happened to the requests of one stretch of load.
struct Measurement {
  void Add(const absl::Status& status, absl::Duration taken) {
    if (!absl::IsResourceExhausted(status)) failure.Update(status);
    std::vector<double>& times = status.ok() ? latencies : refusals;
    times.push_back(absl::ToDoubleMilliseconds(taken));
  }

  std::vector<double> latencies;  // In milliseconds.
  std::vector<double> refusals;
  double seconds = 0;
  absl::Status failure;
};

// When the next request is to be sent: at a steady rate, or as soon as a caller is free.
absl::Time NextDue(const BenchArguments& arguments, absl::Time start, size_t sent, int open) {
  if (arguments.rate > 0) return start + absl::Seconds(static_cast<double>(sent) / arguments.rate);
  return open < arguments.concurrency ? start : absl::InfiniteFuture();
}

Measurement Drive(Traffic& traffic, size_t samples, const BenchArguments& arguments,
                  absl::Duration length, Timeline* timeline) {
  Measurement measured;
  const absl::Time start = absl::Now();
  const size_t tracks = 2 * static_cast<size_t>(arguments.concurrency);
  size_t sent = 0;
  int open = 0;
  while (true) {
    const absl::Time now = absl::Now();
    const bool sending = now < start + length && measured.failure.ok();
    if (!sending && open == 0) break;
    const absl::Time due = sending ? NextDue(arguments, start, sent, open) : absl::InfiniteFuture();
    if (due <= now) {
      traffic.Send(sent++ % samples);
      ++open;
      if (arguments.rate == 0) continue;
    }
    const std::optional<Traffic::Answer> answer =
        traffic.Next(std::min(due, now + absl::Seconds(1)));
    if (!answer) continue;
    --open;
    const absl::Time end = absl::Now();
    measured.Add(answer->status, end - answer->sent);
    const int track = 1 + static_cast<int>(measured.latencies.size() % tracks);
    if (timeline != nullptr) timeline->Add("request", answer->sent, end, track);
  }
  measured.seconds = absl::ToDoubleSeconds(absl::Now() - start);
  return measured;
}

void WritePercentiles(std::vector<double> times,
                      google::protobuf::Map<std::string, double>& percentiles) {
  if (times.empty()) return;
  std::ranges::sort(times);
  for (const size_t percent : {50, 90, 99, 100})
    percentiles[absl::StrCat("p", percent)] = times[(times.size() * percent + 99) / 100 - 1];
}

report::Profile ProfileSince(const report::Profile& before, report::Profile after) {
  after.set_batches(after.batches() - before.batches());
  after.set_rows(after.rows() - before.rows());
  after.set_volume(after.volume() - before.volume());
  after.set_useful_volume(after.useful_volume() - before.useful_volume());
  for (report::Profile::Step& step : *after.mutable_steps()) {
    for (const report::Profile::Step& old : before.steps()) {
      if (old.name() != step.name() || old.place() != step.place()) continue;
      step.set_calls(step.calls() - old.calls());
      step.set_seconds(step.seconds() - old.seconds());
      step.set_copy_seconds(step.copy_seconds() - old.copy_seconds());
    }
  }
  return after;
}

void PrintProfile(const report::Benchmark& benchmark) {
  const report::Profile& profile = benchmark.profile();
  std::vector<std::vector<std::string>> rows = {{"step", "calls", "ms a call", "copying", "place"}};
  double device = 0;
  double host = 0;
  for (const report::Profile::Step& step : profile.steps()) {
    if (step.calls() == 0) continue;
    rows.push_back({step.name(), absl::StrFormat("%.0f", step.calls()),
                    absl::StrFormat("%.3f", 1e3 * step.seconds() / step.calls()),
                    absl::StrFormat("%.3f", 1e3 * step.copy_seconds() / step.calls()),
                    step.place()});
    (step.accelerated() ? device : host) += step.seconds();
    host += step.copy_seconds();
  }
  PrintLine(absl::StrFormat(
      "%.1f rows a batch, %.1f%% of them padding. Seam's CPU has %.1f%% of the steps' time%s",
      profile.rows() / profile.batches(), 100 * (1 - profile.useful_volume() / profile.volume()),
      100 * host / (host + device),
      device > 0 ? absl::StrFormat(", and the device is busy %.1f%% of the time",
                                   100 * device / benchmark.seconds())
                 : ""));
  PrintTable(rows);
}

void PrintBenchmark(const report::Benchmark& benchmark) {
  const auto percentiles = [](const google::protobuf::Map<std::string, double>& ms) {
    return absl::StrFormat("median %.3f ms, p90 %.3f, p99 %.3f, longest %.3f", ms.at("p50"),
                           ms.at("p90"), ms.at("p99"), ms.at("p100"));
  };
  PrintLine(absl::StrFormat("'%s' on %s: %.1f requests a second", benchmark.model(),
                            benchmark.device(), benchmark.requests_per_second()));
  if (benchmark.answered() > 0)
    PrintLine(absl::StrFormat("%.0f answered: %s", benchmark.answered(),
                              percentiles(benchmark.latency_ms())));
  if (benchmark.refused() > 0)
    PrintLine(absl::StrFormat("%.0f refused: %s", benchmark.refused(),
                              percentiles(benchmark.refusal_ms())));
  if (benchmark.profile().batches() > 0) PrintProfile(benchmark);
}

}  // namespace

absl::Status BenchCommand(BenchArguments arguments) {
  Timeline timeline;
  if (!arguments.trace.empty()) arguments.engine.timeline = &timeline;
  SEAM_ASSIGN_OR_RETURN(const auto endpoint, Endpoint::Open(arguments));
  SEAM_ASSIGN_OR_RETURN(v1::DescribeResponse::Model model, endpoint->Describe());
  SEAM_ASSIGN_OR_RETURN(const std::vector<NamedValues> samples,
                        BenchSamples(arguments, endpoint->interface(), model.manifest()));
  const std::unique_ptr<Traffic> traffic = endpoint->OpenTraffic(samples);
  const absl::Duration length = absl::Seconds(arguments.seconds);
  SEAM_RETURN_IF_ERROR(
      Drive(*traffic, samples.size(), arguments, std::min(length / 5, absl::Seconds(1)), nullptr)
          .failure);  // Warms up.

  SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse::Model before, endpoint->Describe());
  const Measurement measured =
      Drive(*traffic, samples.size(), arguments, length, arguments.engine.timeline);
  SEAM_RETURN_IF_ERROR(measured.failure);
  SEAM_ASSIGN_OR_RETURN(model, endpoint->Describe());
  report::Benchmark benchmark;
  benchmark.set_model(model.name());
  benchmark.set_device(model.runtime().empty() ? model.device() : model.runtime());
  benchmark.set_answered(static_cast<double>(measured.latencies.size()));
  benchmark.set_refused(static_cast<double>(measured.refusals.size()));
  benchmark.set_seconds(measured.seconds);
  benchmark.set_requests_per_second(benchmark.answered() / measured.seconds);
  WritePercentiles(measured.latencies, *benchmark.mutable_latency_ms());
  WritePercentiles(measured.refusals, *benchmark.mutable_refusal_ms());
  if (model.has_profile())
    *benchmark.mutable_profile() = ProfileSince(before.profile(), model.profile());
  if (!arguments.trace.empty())
    SEAM_RETURN_IF_ERROR(ReplaceFile(arguments.trace, timeline.ToJson()));
  if (arguments.json) return PrintJson(benchmark);
  PrintBenchmark(benchmark);
  return absl::OkStatus();
}

}  // namespace seam
