#include "drivers/horizon/compiler/converter.h"

#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "drivers/horizon/common/log_patterns.h"
#include "drivers/horizon/compiler/config.h"
#include "drivers/horizon/compiler/emulator.h"
#include "drivers/horizon/compiler/outcome.h"
#include "drivers/horizon/compiler/respell.h"
#include "re2/re2.h"
#include "runtime/base/sha256.h"
#include "runtime/io/image_tensor.h"
#include "runtime/io/npy.h"

namespace seam {
namespace {

// A process may have many files loaded, and the vendor does not say that their models may share a
// name.
std::string ModelNameFor(const ConversionJob& job) {
  Sha256Stream digest;
  digest.Add(job.graph.SerializeAsString());
  for (const NamedValues& sample : job.calibration) {
    for (const NamedValue& input : sample) digest.Add(std::get<Tensor>(input.value).bytes());
  }
  return absl::StrCat("segment_", digest.Finish().substr(0, 12));
}

absl::Status DoesNotRun(absl::string_view tool, const std::string& log) {
  return absl::FailedPreconditionError(absl::StrCat(tool, " does not run:\n", LogTail(log),
                                                    AdviceOnSetup(log, kHorizonLogPatterns)));
}

absl::StatusOr<std::string> HbMapperVersion(const ConverterSettings& settings, const Path& folder) {
  SEAM_ASSIGN_OR_RETURN(const ToolRun run, RunTool("hb_mapper", {"--version"}, settings, folder));
  std::string version;
  if (run.status == 0 && RE2::PartialMatch(run.log, R"(version (\d[^\n]*))", &version))
    return version;
  return DoesNotRun("hb_mapper", run.log);
}

// It has no flag for this. Without arguments it logs the versions of its parts, and then fails.
absl::StatusOr<std::string> HbCompileVersion(const ConverterSettings& settings,
                                             const Path& folder) {
  SEAM_ASSIGN_OR_RETURN(const ToolRun run, RunTool("hb_compile", {}, settings, folder));
  std::string version;
  if (!RE2::PartialMatch(run.log, R"(hb_compile version: (\d[[:print:]]*))", &version))
    return DoesNotRun("hb_compile", run.log);
  for (const char* part : {"hbdk", "hmct"}) {
    std::string own;
    if (RE2::PartialMatch(run.log, absl::StrCat(part, R"( version: (\d[[:print:]]*))"), &own))
      absl::StrAppend(&version, ", ", part, " ", own);
  }
  return version;
}

class HorizonConverter : public Converter {
 public:
  explicit HorizonConverter(const HorizonChip& chip)
      : chip_(chip), nash_(chip.family == BpuFamily::kNash) {}

  std::string extension() const override { return nash_ ? ".hbm" : ".bin"; }
  int cache_generation() const override { return 9; }

  // libdnn is not known to take several frames in one tensor, nor hb_compile pixels to calibrate
  // on.
  bool TakesNv12(const manifest::Image& /*image*/, int64_t rows) const override {
    return !nash_ && rows == 1;
  }

  // An X3 transposes on its CPU, and nothing is known of the S series.
  bool CutsChannelsFastest() const override { return chip_.family == BpuFamily::kBayes; }

  // That has been seen of hb_mapper, and nothing is known of hb_compile.
  bool TakesRangesFromClips(const ConverterSettings& settings) const override {
    return CalibratesByPeaks(settings, chip_);
  }

  double PercentileOfRanges() const override { return kMaxPercentile; }

  // Two shifts each drop bits. This is their mean over MobileNetV3's layers, in the simulator.
  double TruncationOfInt16() const override { return chip_.family == BpuFamily::kBayes ? 0.65 : 0; }

  absl::StatusOr<std::string> Identify(const ConverterSettings& settings,
                                       const Path& folder) const override {
    SEAM_RETURN_IF_ERROR(CheckSettings(settings, chip_));
    SEAM_ASSIGN_OR_RETURN(const std::string version, nash_ ? HbCompileVersion(settings, folder)
                                                           : HbMapperVersion(settings, folder));
    return absl::StrCat(tool(), " ", version, " for ", chip_.march);
  }

  absl::StatusOr<conversion::Result> Convert(ConversionJob job, const ConverterSettings& given,
                                             const Path& folder) const override {
    SEAM_RETURN_IF_ERROR(WriteCalibration(job, folder));
    if (nash_) return Build(job, given, {}, folder);
    ConverterSettings settings = given;
    SplitWideMeans(job.graph, settings.precisions);
    SEAM_RETURN_IF_ERROR(JoinWideDepthwiseGroups(*job.graph.mutable_graph(), settings.precisions));
    SEAM_ASSIGN_OR_RETURN(conversion::Result result,
                          BuildWithIntegerEdges(job, settings, {}, folder));
    // The vendor's manual wants inputs of rank 4, so they lose axes only if that is seen to matter.
    if (job.mixes_rows && !job.nv12 && job.calibration.size() > 1 &&
        CalibratedOnStacks(result.log())) {
      PreventStacking(job.graph);
      // The layout of integers in an input that has lost axes is not documented.
      SEAM_ASSIGN_OR_RETURN(result, Build(job, settings, {}, folder));
    }
    if (result.file().empty()) return result;
    // An X3 permutes some inputs without a word, unless they are declared to be NHWC already.
    SEAM_ASSIGN_OR_RETURN(const std::set<std::string> permuted, PermutedInputs(result.file()));
    if (!permuted.empty()) {
      SEAM_ASSIGN_OR_RETURN(result, BuildWithIntegerEdges(job, settings, permuted, folder));
    }
    if (!result.file().empty()) SEAM_RETURN_IF_ERROR(InspectBin(job.graph.graph(), result));
    return result;
  }

  absl::StatusOr<std::unique_ptr<Device>> OpenEmulator(const ConverterSettings& settings,
                                                       const Path& folder) const override {
    return OpenHbEmulator(settings, folder);
  }

 private:
  std::string tool() const { return nash_ ? "hb_compile" : "hb_mapper"; }

  absl::Status WriteCalibration(const ConversionJob& job, const Path& folder) const {
    for (size_t i = 0; i < job.calibration.size(); ++i) {
      for (const auto& [input, value] : job.calibration[i]) {
        Tensor tensor = std::get<Tensor>(value);
        if (job.nv12) tensor = Denormalized(tensor, *job.nv12);
        SEAM_ASSIGN_OR_RETURN(const std::string bytes,
                              nash_ ? SerializeNpy(tensor) : std::string(tensor.bytes()));
        SEAM_RETURN_IF_ERROR(WriteFile(
            folder / input / absl::StrFormat("%04d.%s", i, nash_ ? "npy" : "raw"), bytes));
      }
    }
    return absl::OkStatus();
  }

  // Seam quantises faster than the vendor's CPU kernels, and while the BPU works on another call.
  // The tool fails to free an input that feeds several nodes, and a Reshape may have been needed.
  // An X3's integers would be in another order, so it keeps floats.
  absl::StatusOr<conversion::Result> BuildWithIntegerEdges(const ConversionJob& job,
                                                           const ConverterSettings& settings,
                                                           const std::set<std::string>& nhwc,
                                                           const Path& folder) const {
    if (chip_.family != BpuFamily::kBernoulli &&
        !settings.tool_options.contains("remove_node_type")) {
      for (const char* ops : {"Reshape;Quantize;Dequantize", "Quantize;Dequantize", "Dequantize"}) {
        SEAM_ASSIGN_OR_RETURN(conversion::Result result, Build(job, settings, {nhwc, ops}, folder));
        const bool is_final = result.file().empty() ? !FailedToRemoveNodes(result.log())
                                                    : KeepsShapesOfPorts(result.file(), job);
        if (is_final) return result;
      }
    }
    return Build(job, settings, {nhwc}, folder);
  }

  absl::StatusOr<conversion::Result> Build(const ConversionJob& job,
                                           const ConverterSettings& settings, const Edges& edges,
                                           const Path& folder) const {
    const std::string name = ModelNameFor(job);
    const Path stem = folder / kHbOutputFolder / name;
    SEAM_ASSIGN_OR_RETURN(const std::string config, ConfigFor(job, name, chip_, settings, edges));
    SEAM_RETURN_IF_ERROR(WriteFile(folder / kHbGraphFile, job.graph.SerializeAsString()));
    SEAM_RETURN_IF_ERROR(WriteFile(folder / "config.yaml", config));
    const std::vector<std::string> mapper = {"makertbin", "--config", "config.yaml", "--model-type",
                                             "onnx"};
    SEAM_ASSIGN_OR_RETURN(
        ToolRun run, RunTool(tool(), nash_ ? std::vector<std::string>{"-c", "config.yaml"} : mapper,
                             settings, folder));
    conversion::Result result;
    RE2::GlobalReplace(&run.log, "\x1b\\[[0-9;]*m", "");
    result.set_log(absl::StrCat(config, "\n", run.log));
    if (run.status == 0) {
      SEAM_ASSIGN_OR_RETURN(*result.mutable_file(), ReadFile(stem.string() + extension()));
      if (nash_) {
        result.mutable_log()->append(EstimateIn(ReadFile(stem.string() + ".json").value_or("")));
      } else {
        SEAM_ASSIGN_OR_RETURN(*result.mutable_emulation(),
                              ReadFile(stem.string() + "_quantized_model.onnx"));
      }
      ReadSuccessLog(result.log(), result);
    } else {
      // Some causes appear only in the tool's own file.
      absl::StrAppend(
          &run.log,
          ReadFile(folder / (nash_ ? "hb_compile.log" : "hb_mapper_makertbin.log")).value_or(""));
      ReadFailureLog(run.log, job.graph.graph(), result);
    }
    return result;
  }

  const HorizonChip& chip_;
  const bool nash_;
};

}  // namespace

std::shared_ptr<const Converter> MakeHorizonConverter(const HorizonChip& chip) {
  return std::make_shared<HorizonConverter>(chip);
}

}  // namespace seam
