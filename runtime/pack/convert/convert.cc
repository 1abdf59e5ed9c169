#include "runtime/pack/convert/convert.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/base/process.h"
#include "runtime/pack/convert/calibration.h"
#include "runtime/pack/convert/specialize.h"
#include "runtime/pack/convert/toolchain.h"
#include "runtime/verify/cases.h"

namespace seam {
namespace {

using Settings = std::map<std::string, std::string>;

absl::StatusOr<Settings> ParseSettings(const std::vector<std::string>& flags,
                                       absl::string_view name, bool split_at_last) {
  Settings settings;
  for (const std::string& flag : flags) {
    const size_t equals = split_at_last ? flag.rfind('=') : flag.find('=');
    if (equals == std::string::npos)
      return InvalidArgument(name, " ", flag, ": expected NAME=VALUE");
    settings[flag.substr(0, equals)] = flag.substr(equals + 1);
  }
  return settings;
}

// One try at converting one packing of the model.
class Attempt {
 public:
  Attempt(Packed& packed, const PackOptions& options, const ConverterSettings& settings,
          Toolchain& toolchain, Device& cpu)
      : packed_(packed), options_(options), settings_(settings), toolchain_(toolchain), cpu_(cpu) {
    ForEachStep(*packed.bundle.manifest().mutable_steps(), [&](manifest::Step& step) {
      if (step.has_device()) steps_.push_back(&step);
    });
  }

  // Returns the nodes that must leave the device, with reasons. If none, the bundle is converted.
  absl::StatusOr<Settings> Run(int jobs) {
    if (steps_.empty()) return rejected_;

    options_.progress("calibrating");
    ASSIGN_OR_RETURN(const std::vector<Path> samples, FindCases(options_.samples));
    ASSIGN_OR_RETURN(calibration_, Calibration::Collect(packed_.bundle, samples, cpu_));
    RETURN_IF_ERROR(RejectUnreached());
    if (rejected_.empty()) RETURN_IF_ERROR(ConvertAll(jobs));
    if (rejected_.empty()) Store(samples.size());
    return rejected_;
  }

 private:
  struct Piece {
    manifest::Step* step;
    int variant;
    absl::StatusOr<conversion::Result> result = conversion::Result();
  };

  absl::Status RejectUnreached() {
    for (const manifest::Step* step : steps_) {
      if (calibration_.calls.contains(step->name())) continue;
      ASSIGN_OR_RETURN(const auto bytes, packed_.bundle.Read(step->device().onnx()));
      onnx::ModelProto segment;
      segment.ParseFromString(*bytes);
      for (const Node& node : segment.graph().node())
        rejected_[node.name()] = "no sample reaches it, so it cannot be calibrated";
    }
    return absl::OkStatus();
  }

  absl::StatusOr<conversion::Result> ConvertPiece(const Piece& piece) {
    const AxisSizes sizes = SizesOf(piece.step->device().variants(piece.variant));
    options_.progress(absl::StrCat("converting ", piece.step->name(), " ",
                                   absl::StrJoin(sizes, " ", absl::PairFormatter("="))));
    ASSIGN_OR_RETURN(const auto bytes, packed_.bundle.Read(piece.step->device().onnx()));
    ConversionJob job{.graph = Specialize(*bytes, sizes, cpu_)};
    job.mixes_rows = MixesRows(job.graph, cpu_);
    ASSIGN_OR_RETURN(job.calibration, calibration_.For(piece.step->name(), job.graph.graph()));
    ConverterSettings own{.command = settings_.command, .options = settings_.options};
    for (const Node& node : job.graph.graph().node()) {
      const auto original = packed_.original_nodes.find(node.name());
      if (original != packed_.original_nodes.end() &&
          settings_.precisions.contains(original->second)) {
        own.precisions[node.name()] = settings_.precisions.at(original->second);
      }
    }
    return Annotate(toolchain_.Convert(job, own), "converting ", piece.step->name());
  }

  absl::Status ConvertAll(int jobs) {
    for (manifest::Step* step : steps_) {
      for (int i = 0; i < step->device().variants_size(); ++i) pieces_.push_back({step, i});
    }
    // After a refusal the cuts change, so the rest can wait for the next attempt.
    std::atomic<bool> stop = false;
    {
      WorkQueue workers(jobs);
      for (Piece& piece : pieces_) {
        workers.Post([&] {
          if (stop) return;
          piece.result = ConvertPiece(piece);
          if (!piece.result.ok() || piece.result->file().empty()) stop = true;
        });
      }
    }
    for (const Piece& piece : pieces_) {
      RETURN_IF_ERROR(piece.result.status());
      for (const std::string& node : piece.result->rejected_nodes())
        rejected_[node] = piece.result->rejection();
    }
    return absl::OkStatus();
  }

  void Store(size_t samples) {
    report::Plan& plan = packed_.plan;
    for (const auto& [input, range] : calibration_.input_ranges) {
      plan.add_conversion(absl::StrFormat("input '%s' runs from %.4g to %.4g in the %d samples",
                                          input, range.first, range.second, samples));
    }
    for (Piece& piece : pieces_) {
      manifest::Variant& variant = *piece.step->mutable_device()->mutable_variants(piece.variant);
      const std::string stem = absl::StrCat(piece.step->name(), "_", piece.variant);
      variant.set_file(stem + options_.target->converter->extension());
      variant.set_log(absl::StrCat("logs/", stem, ".log"));
      variant.set_accelerated_nodes(piece.result->accelerated_nodes());
      *variant.mutable_vendor_cpu_ops() = piece.result->vendor_cpu_ops();
      packed_.bundle.AddFile(variant.file(), std::move(*piece.result->mutable_file()));
      packed_.bundle.AddFile(variant.log(), std::move(*piece.result->mutable_log()));
    }
    for (const manifest::Step* step : steps_) Report(*step);
  }

  void Report(const manifest::Step& step) {
    const manifest::Variant& largest = *step.device().variants().rbegin();
    if (largest.accelerated_nodes() > 0) {
      packed_.plan.add_conversion(absl::StrCat(
          step.name(), ": ", largest.accelerated_nodes(), " nodes on the accelerator, ",
          largest.vendor_cpu_ops_size(), " on the vendor's CPU kernels"));
    }
    for (int i = 0; i < step.device().outputs_size(); ++i) {
      double cosine = 2;
      double max_abs = 0;
      for (const Piece& piece : pieces_) {
        for (const auto& error : piece.result->errors()) {
          if (piece.step != &step || error.port() != PortName("output", i)) continue;
          cosine = std::min(cosine, error.cosine());
          max_abs = std::max(max_abs, error.max_abs());
        }
      }
      if (cosine > 1.5) continue;
      packed_.plan.add_conversion(
          absl::StrFormat("%s: quantised, '%s' has cosine %.4f and errors up to %.3g, by the "
                          "converter's own measure",
                          step.name(), step.device().outputs(i).name(), cosine, max_abs));
    }
  }

  Packed& packed_;
  const PackOptions& options_;
  const ConverterSettings& settings_;
  Toolchain& toolchain_;
  Device& cpu_;
  std::vector<manifest::Step*> steps_;
  Calibration calibration_;
  std::deque<Piece> pieces_;
  Settings rejected_;
};

absl::Status CheckPrecisions(const Settings& precisions, const Packed& packed) {
  for (const auto& [node, precision] : precisions) {
    if (std::ranges::count(packed.original_nodes, node, &Settings::value_type::second) == 0) {
      return InvalidArgument("--precision ", node, ": no device step has such a node");
    }
  }
  return absl::OkStatus();
}

}  // namespace

Path DefaultCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return Path(cache) / "seam";
  const char* home = std::getenv("HOME");
  return home == nullptr ? Path() : Path(home) / ".cache/seam";
}

absl::StatusOr<Packed> PackAndConvert(const onnx::ModelProto& model, PackOptions options,
                                      const ConvertOptions& conversion, Device& cpu) {
  const Converter* converter = options.target->converter.get();
  if (converter == nullptr) {
    return absl::UnimplementedError(absl::StrCat("this Seam cannot drive the converter for ",
                                                 options.target->name, "; add --no-convert"));
  }
  ConverterSettings settings{.command = conversion.command};
  ASSIGN_OR_RETURN(settings.options, ParseSettings(conversion.options, "--converter-option",
                                                   /*split_at_last=*/false));
  ASSIGN_OR_RETURN(settings.precisions,
                   ParseSettings(conversion.precisions, "--precision", /*split_at_last=*/true));
  ASSIGN_OR_RETURN(Packed packed, Pack(model, options, cpu));
  RETURN_IF_ERROR(CheckPrecisions(settings.precisions, packed));
  if (options.samples.empty() && !packed.original_nodes.empty()) {
    return InvalidArgument(
        options.target->name,
        " computes in int8, so converting needs --samples: real inputs to calibrate on");
  }
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::Create());
  ASSIGN_OR_RETURN(const std::string version, converter->Identify(settings, scratch.path()));
  Toolchain toolchain(*converter, version, conversion.cache, cpu);
  while (true) {
    ASSIGN_OR_RETURN(const Settings rejected,
                     Attempt(packed, options, settings, toolchain, cpu).Run(conversion.jobs));
    if (rejected.empty()) break;
    const auto& [first, why] = *rejected.begin();
    if (std::ranges::none_of(rejected, [&](const auto& entry) {
          return packed.original_nodes.contains(entry.first);
        })) {
      return absl::FailedPreconditionError(absl::StrCat(
          "'", first, "', which Seam added at a segment's edge, cannot move to the CPU: ", why));
    }
    options.progress(absl::StrCat("moving '", first, "'", rejected.size() > 1 ? " and others" : "",
                                  " to the CPU: ", why));
    options.rejected.insert(rejected.begin(), rejected.end());
    ASSIGN_OR_RETURN(packed, Pack(model, options, cpu));
  }
  packed.bundle.manifest().set_toolchain(version);
  packed.plan.add_conversion(absl::StrCat(version, " ran ", toolchain.tool_runs(),
                                          " times; anything else came from the cache"));
  return packed;
}

}  // namespace seam
