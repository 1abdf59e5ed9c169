#include "runtime/pack/convert/toolchain.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/conversion.pb.h"
#include "runtime/base/check.h"
#include "runtime/base/process.h"
#include "runtime/base/sha256.h"
#include "runtime/converter/log_pattern.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/shapes/inferred_type.h"
#include "runtime/kernels/convert.h"
#include "runtime/pack/convert/specialize.h"
#include "runtime/pack/quantize/prepare.h"

namespace seam {
namespace {

// Every converter knows this one.
constexpr int kOldestOpset = 11;

ConversionJob PlainConvolution(int opset, int64_t ir_version) {
  std::vector<double> ramp(64);
  std::iota(ramp.begin(), ramp.end(), -32);
  const InferredType image{.dtype = DType::kFloat32,
                           .shape = Extents{DimExpr(1), DimExpr(8), DimExpr(2), DimExpr(4)}};
  Builder builder("probe", opset);
  const std::string result = builder.Op(
      "Conv", {"image", builder.Constant(FromNumbers(DType::kFloat32, {8, 8, 1, 1}, ramp))},
      {IntsAttribute("strides", {{1, 1}})});
  ConversionJob job{.shapes = {{{"image", Present(image.StaticShape())}}},
                    .calibration = {{{"image", FromNumbers(DType::kFloat32,
                                                           Present(image.StaticShape()), ramp)}}}};
  job.graph.set_ir_version(ir_version);
  job.graph.add_opset_import()->set_version(builder.opset());
  Graph& graph = *job.graph.mutable_graph();
  graph.set_name("probe");
  *graph.add_input() = image.ToOnnx("image");
  *graph.add_output() = image.ToOnnx(result);
  *graph.add_node() = builder.fragment().nodes.front();
  *graph.add_initializer() = builder.fragment().constants.front();
  return job;
}

// The job of converting the first `count` nodes.
ConversionJob PrefixOf(const ConversionJob& job, int count, Device& cpu) {
  ConversionJob part{.graph = FirstNodes(job.graph, count, cpu),
                     .shapes = job.shapes,
                     .range = job.range,
                     .takes_pixels = job.takes_pixels,
                     .nv12 = job.nv12};
  if (job.calibration.empty()) return part;
  NamedValues& sample = part.calibration.emplace_back(job.calibration.front());
  std::erase_if(sample, [&](const NamedValue& input) {
    const auto& inputs = part.graph.graph().input();
    return std::ranges::count(inputs, input.name, &onnx::ValueInfoProto::name) == 0;
  });
  return part;
}

// The length of the next prefix to try, strictly between `good` and `bad`. Cuts beside the suspects
// come first.
int NextCut(const Graph& graph, const conversion::Result& refusal, int good, int bad) {
  const auto is_suspect = [&](int node) {
    return std::ranges::count(refusal.suspect_nodes(), graph.node(node).name()) > 0;
  };
  std::vector<int> cuts;
  for (int cut = good + 1; cut < bad; ++cut) {
    if (is_suspect(cut - 1) || is_suspect(cut)) cuts.push_back(cut);
  }
  return cuts.empty() ? (good + bad) / 2 : cuts[cuts.size() / 2];
}

// Whether a prefix is refused as the whole graph was. A cut can bring about a refusal of its own,
// which then names a node.
bool FailsAlike(const conversion::Result& part, const conversion::Result& whole) {
  return part.file().empty() &&
         (part.rejected_nodes().empty() || part.rejection() == whole.rejection());
}

// A refusal of unknown cause might not happen on another day.
bool IsCacheable(const conversion::Result& result) {
  if (!result.file().empty()) return true;
  const bool blames = !result.rejected_nodes().empty() || result.newest_opset() > 0;
  return blames && result.rejection() != kUnexplainedRejection;
}

// What a failure's log says, for the end of a message.
std::string AccountOf(const conversion::Result& failure) {
  std::string account = LogTail(failure.log());
  if (!absl::StrContains(account, failure.decisive_line()))
    account = absl::StrCat(failure.decisive_line(), "\n...\n", account);
  return account;
}

}  // namespace

std::string Toolchain::CacheKey(const ConversionJob& job, const ConverterSettings& settings) const {
  std::string key = absl::StrCat(converter_.cache_generation(), "\n", version_, "\n");
  for (const auto* options : {&settings.driver_options, &settings.tool_options}) {
    for (const auto& [name, value] : *options)
      absl::StrAppend(&key, name, "=", Sha256(value), "\n");
    key += "\n";
  }
  for (const auto& [node, precision] : settings.precisions)
    absl::StrAppend(&key, node, "=", NameOf(precision), "\n");
  absl::StrAppend(&key, Sha256(job.graph.SerializeAsString()), job.range, job.takes_pixels);
  if (job.nv12) key += job.nv12->SerializeAsString();
  for (const InputShapes& shapes : job.shapes) {
    for (const auto& [input, shape] : shapes) key += ShapeToString(shape);
  }
  for (const NamedValues& sample : job.calibration) {
    for (const NamedValue& input : sample) key += Sha256(std::get<Tensor>(input.value).bytes());
  }
  return Sha256(key);
}

absl::StatusOr<conversion::Result> Toolchain::RunOnce(ConversionJob job,
                                                      ConverterSettings settings) {
  if (!cache_.empty()) {
    std::error_code ignored;
    const std::string folder = "tool-" + Sha256(version_).substr(0, 16);
    settings.tool_cache = std::filesystem::absolute(cache_ / folder, ignored);
  }
  SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  ++tool_runs_;
  if (!job.calibration.empty()) SEAM_RETURN_IF_ERROR(PrepareJob(job, settings, converter_, cpu_));
  SEAM_ASSIGN_OR_RETURN(conversion::Result result,
                        converter_.Convert(std::move(job), settings, scratch.path()));
  RestoreNodeNames(result);
  return result;
}

absl::Status Toolchain::CheckSetup(const conversion::Result& result) const {
  if (result.setup_fault().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(version_, " fails, because ", result.setup_fault(), "\n", AccountOf(result)));
}

absl::StatusOr<conversion::Result> Toolchain::RunWithRetry(const ConversionJob& job,
                                                           const ConverterSettings& settings) {
  SEAM_ASSIGN_OR_RETURN(conversion::Result first, RunOnce(job, settings));
  if (!first.file().empty()) return first;
  SEAM_ASSIGN_OR_RETURN(conversion::Result second, RunOnce(job, settings));
  SEAM_RETURN_IF_ERROR(CheckSetup(second));
  // A node that was named only once is no more than a suspect.
  const auto named_once = [&](const std::string& node) {
    return std::ranges::count(first.rejected_nodes(), node) == 0;
  };
  for (const std::string& node : second.rejected_nodes()) {
    if (named_once(node)) second.add_suspect_nodes(node);
  }
  EraseIf(*second.mutable_rejected_nodes(), named_once);
  return second;
}

absl::StatusOr<int> Toolchain::FindNewestOpset(const onnx::ModelProto& graph,
                                               ConverterSettings settings) {
  settings.precisions.clear();
  const auto probe = [&](int opset) {
    return RunWithRetry(PlainConvolution(opset, graph.ir_version()), settings);
  };
  const int wanted = OpsetOf(graph);
  SEAM_ASSIGN_OR_RETURN(conversion::Result result, probe(wanted));
  if (!result.file().empty()) return wanted;
  if (wanted > kOldestOpset) {
    SEAM_ASSIGN_OR_RETURN(result, probe(kOldestOpset));
  }
  if (result.file().empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        version_, " fails even on a plain convolution, so it or its options are broken:\n",
        AccountOf(result)));
  }
  for (int opset = wanted - 1; opset > kOldestOpset; --opset) {
    SEAM_ASSIGN_OR_RETURN(result, probe(opset));
    if (!result.file().empty()) return opset;
  }
  return kOldestOpset;
}

absl::StatusOr<int> Toolchain::NewestOpset(const onnx::ModelProto& graph,
                                           const ConverterSettings& settings) {
  std::call_once(probed_once_, [&] { newest_opset_ = FindNewestOpset(graph, settings); });
  return newest_opset_;
}

absl::StatusOr<conversion::Result> Toolchain::Bisect(const ConversionJob& job,
                                                     const ConverterSettings& settings,
                                                     conversion::Result refusal) {
  const Graph& graph = job.graph.graph();
  int good = 0;
  int bad = graph.node_size();
  while (bad - good > 1) {
    const int cut = NextCut(graph, refusal, good, bad);
    SEAM_ASSIGN_OR_RETURN(const conversion::Result trial,
                          RunOnce(PrefixOf(job, cut, cpu_), settings));
    SEAM_RETURN_IF_ERROR(CheckSetup(trial));
    if (FailsAlike(trial, refusal)) {
      bad = cut;
    } else {
      good = cut;
    }
  }
  // What ailed the tool may have passed meanwhile, so the blamed prefix must fail once more.
  const bool whole = bad == graph.node_size();
  SEAM_ASSIGN_OR_RETURN(conversion::Result again,
                        RunOnce(whole ? job : PrefixOf(job, bad, cpu_), settings));
  SEAM_RETURN_IF_ERROR(CheckSetup(again));
  if (whole && !again.file().empty()) return again;
  if (!again.file().empty()) {
    return absl::AbortedError(
        absl::StrCat(version_, " fails on some runs and not on others, so no node is to blame:\n",
                     AccountOf(refusal)));
  }
  refusal.add_rejected_nodes(graph.node(bad - 1).name());
  return refusal;
}

absl::StatusOr<conversion::Result> Toolchain::ConvertAfresh(const ConversionJob& job,
                                                            const ConverterSettings& settings) {
  SEAM_ASSIGN_OR_RETURN(conversion::Result result, RunWithRetry(job, settings));
  if (!result.file().empty()) return result;
  SEAM_ASSIGN_OR_RETURN(const int newest_opset, NewestOpset(job.graph, settings));
  if (newest_opset < OpsetOf(job.graph)) {
    result.clear_rejected_nodes();
    result.set_newest_opset(newest_opset);
    return result;
  }
  if (!result.rejected_nodes().empty()) return result;
  return Bisect(job, settings, std::move(result));
}

absl::StatusOr<conversion::Result> Toolchain::Convert(const ConversionJob& job,
                                                      const ConverterSettings& settings) {
  const Path entry = cache_ / CacheKey(job, settings);
  conversion::Result result;
  if (!cache_.empty() && Exists(entry)) {
    SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(entry));
    if (result.ParseFromString(bytes) && IsCacheable(result)) return result;
  }
  SEAM_ASSIGN_OR_RETURN(result, ConvertAfresh(job, settings));
  // A cache that cannot be written costs only time.
  if (!cache_.empty() && IsCacheable(result))
    ReplaceFile(entry, result.SerializeAsString()).IgnoreError();
  return result;
}

}  // namespace seam
