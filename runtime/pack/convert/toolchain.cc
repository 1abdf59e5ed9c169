#include "runtime/pack/convert/toolchain.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/conversion.pb.h"
#include "runtime/base/process.h"
#include "runtime/base/sha256.h"
#include "runtime/kernels/convert.h"
#include "runtime/pack/convert/specialize.h"
#include "runtime/pack/graph/builder.h"
#include "runtime/pack/shapes/facts.h"

namespace seam {
namespace {

// Raise it when a driver changes how it calls its tool.
constexpr int kCacheGeneration = 4;

ConversionJob PlainConvolution() {
  std::vector<double> ramp(64);
  std::iota(ramp.begin(), ramp.end(), -32);
  const Facts image{.dtype = DType::kFloat32, .shape = Extents{Size(1), Size(8), Size(2), Size(4)}};
  Builder builder("probe", 11);
  const std::string result = builder.Op(
      "Conv", {"image", builder.Constant(FromNumbers(DType::kFloat32, {8, 8, 1, 1}, ramp))},
      {IntsAttribute("strides", {{1, 1}})});
  ConversionJob job{
      .shapes = {{{"image", *image.StaticShape()}}},
      .calibration = {{{"image", FromNumbers(DType::kFloat32, *image.StaticShape(), ramp)}}}};
  job.graph.set_ir_version(7);
  job.graph.add_opset_import()->set_version(builder.opset());
  Graph& graph = *job.graph.mutable_graph();
  graph.set_name("probe");
  *graph.add_input() = image.ToOnnx("image");
  *graph.add_output() = image.ToOnnx(result);
  *graph.add_node() = builder.fragment().nodes.front();
  *graph.add_initializer() = builder.fragment().constants.front();
  return job;
}

}  // namespace

std::string Toolchain::CacheKey(const ConversionJob& job, const ConverterSettings& settings) const {
  std::string key =
      absl::StrCat(kCacheGeneration, "\n", version_, "\n",
                   absl::StrJoin(settings.options, "\n", absl::PairFormatter("=")), "\n\n",
                   absl::StrJoin(settings.precisions, "\n", absl::PairFormatter("=")), "\n",
                   Sha256(job.graph.SerializeAsString()));
  absl::StrAppend(&key, job.range, Sha256(settings.aipp));
  for (const InputShapes& shapes : job.shapes) {
    for (const auto& [input, shape] : shapes) key += ShapeToString(shape);
  }
  for (const NamedValues& sample : job.calibration) {
    for (const NamedValue& input : sample) key += Sha256(std::get<Tensor>(input.value).bytes());
  }
  return Sha256(key);
}

absl::StatusOr<conversion::Result> Toolchain::RunOnce(const ConversionJob& job,
                                                      const ConverterSettings& settings) {
  ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
  ++tool_runs_;
  return converter_.Convert(job, settings, scratch.path());
}

absl::Status Toolchain::CheckHealth(const ConverterSettings& settings) {
  std::call_once(health_once_, [&] {
    ConverterSettings plain = settings;
    plain.aipp.clear();
    plain.precisions.clear();
    const absl::StatusOr<conversion::Result> result = RunOnce(PlainConvolution(), plain);
    health_ = result.status();
    if (result.ok() && result->file().empty()) {
      health_ = absl::FailedPreconditionError(absl::StrCat(
          version_, " fails even on a plain convolution, so it or its options are broken:\n",
          LogTail(result->log())));
    }
  });
  return health_;
}

// Finds the shortest beginning of the graph that is refused for no stated node.
absl::StatusOr<std::string> Toolchain::Bisect(const ConversionJob& job,
                                              const ConverterSettings& settings) {
  int good = 0;
  int bad = job.graph.graph().node_size();
  while (bad - good > 1) {
    const int middle = (good + bad) / 2;
    ConversionJob part{
        .graph = FirstNodes(job.graph, middle, cpu_), .shapes = job.shapes, .range = job.range};
    if (!job.calibration.empty()) {
      std::erase_if(part.calibration.emplace_back(job.calibration.front()),
                    [&](const NamedValue& input) {
                      return std::ranges::count(part.graph.graph().input(), input.name,
                                                &onnx::ValueInfoProto::name) == 0;
                    });
    }
    ASSIGN_OR_RETURN(const conversion::Result result, RunOnce(part, settings));
    (result.file().empty() && result.rejected_nodes().empty() ? bad : good) = middle;
  }
  return job.graph.graph().node(bad - 1).name();
}

absl::StatusOr<conversion::Result> Toolchain::Convert(const ConversionJob& job,
                                                      const ConverterSettings& settings) {
  const Path entry = cache_ / CacheKey(job, settings);
  conversion::Result result;
  if (!cache_.empty() && Exists(entry)) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(entry));
    if (result.ParseFromString(bytes) &&
        !(result.file().empty() && result.rejected_nodes().empty()))
      return result;
  }
  ASSIGN_OR_RETURN(result, RunOnce(job, settings));
  if (result.file().empty()) RETURN_IF_ERROR(CheckHealth(settings));
  if (result.file().empty() && result.rejected_nodes().empty()) {
    ASSIGN_OR_RETURN(*result.add_rejected_nodes(), Bisect(job, settings));
  }
  // A cache that cannot be written costs only time.
  if (!cache_.empty()) ReplaceFile(entry, result.SerializeAsString()).IgnoreError();
  return result;
}

}  // namespace seam
