#include "runtime/pack/convert/convert_bundle.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "proto/report.pb.h"
#include "runtime/base/status.h"
#include "runtime/base/work_queue.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/io/image_tensor.h"
#include "runtime/pack/calibrate/calibration.h"
#include "runtime/pack/convert/fp16_guard.h"
#include "runtime/pack/convert/nv12_input.h"
#include "runtime/pack/convert/specialize.h"

namespace seam {
namespace {

// This is twice as many as vendors advise.
constexpr size_t kManyShapesPerFile = 8;

absl::Status CheckCanTakePixels(const manifest::Manifest& manifest) {
  SEAM_ASSIGN_OR_RETURN(const auto checked, CheckedManifest::Check(manifest));
  const checked::Body& body = checked->programs().front().body;
  const auto first = std::ranges::find_if(body.steps, [](const checked::Step& step) {
    return std::holds_alternative<checked::DeviceStep>(step.kind);
  });
  if (first != body.steps.end() && !body.inputs.empty() &&
      OnlyReaderOfImage(*checked, body.inputs.front()) == &*first)
    return absl::OkStatus();
  return InvalidArgument(
      "preprocessing on the device needs a model whose first input is an image that only the first "
      "device step reads");
}

// One call of ConvertBundle.
class ConversionRound {
 public:
  ConversionRound(Packed packed, const ConversionContext& context);

  absl::StatusOr<ConversionOutcome> Run() &&;

 private:
  // What becomes one file.
  struct Piece {
    manifest::Step* step;
    std::vector<manifest::Variant*> variants;
    absl::StatusOr<conversion::Result> result = conversion::Result();
  };

  bool IsInt8() const { return context_.target.precision == Precision::kInt8; }
  absl::StatusOr<onnx::ModelProto> GraphOf(const manifest::Step& step) const;
  absl::Status Calibrate();
  absl::Status RejectUnreached();
  absl::Status Divide();
  absl::StatusOr<ConversionJob> JobFor(const Piece& piece) const;
  std::optional<NodePrecision> PrecisionOf(const Node& node) const;
  ConverterSettings SettingsFor(const ConversionJob& job) const;
  absl::StatusOr<conversion::Result> ConvertPiece(const Piece& piece);
  absl::Status ConvertAll();
  void Store();
  void TakePixels(const Piece& piece);
  absl::Status WriteDevicePeaks();
  void Report();
  void ReportPlacement();
  void ReportVariants();
  std::optional<Bundle> Emulated();
  manifest::ValueInfo* Nv12InputOf(const manifest::Step& step) const;

  Packed packed_;
  const ConversionContext& context_;
  const Converter& converter_;
  const ConverterSettings& settings_;
  std::vector<manifest::Step*> steps_;
  Calibration calibration_;
  std::set<std::string> beyond_fp16_;
  manifest::ValueInfo* nv12_input_ = nullptr;
  Precisions precisions_;
  std::deque<Piece> pieces_;
  std::vector<conversion::Result> refusals_;
};

ConversionRound::ConversionRound(Packed packed, const ConversionContext& context)
    : packed_(std::move(packed)),
      context_(context),
      converter_(*context.target.converter),
      settings_(context.options.settings) {
  ForEachStep(packed_.bundle.manifest(), [&](manifest::Step& step) {
    if (step.has_device()) steps_.push_back(&step);
  });
  for (manifest::ValueInfo& input : *packed_.bundle.manifest().mutable_inputs()) {
    if (input.name() == context.nv12_input) nv12_input_ = &input;
  }
}

absl::StatusOr<ConversionOutcome> ConversionRound::Run() && {
  if (converter_.TakesPixels(settings_))
    SEAM_RETURN_IF_ERROR(CheckCanTakePixels(packed_.bundle.manifest()));
  if (steps_.empty()) return ConversionOutcome{.converted = std::move(packed_)};
  SEAM_RETURN_IF_ERROR(Calibrate());
  if (refusals_.empty()) SEAM_RETURN_IF_ERROR(ConvertAll());
  if (!refusals_.empty()) return ConversionOutcome{.refusals = std::move(refusals_)};
  SEAM_RETURN_IF_ERROR(WriteDevicePeaks());
  Store();
  Report();
  ReportPlacement();
  ReportVariants();
  ConversionOutcome outcome{.emulated = Emulated(), .precisions = std::move(precisions_)};
  for (const Piece& piece : pieces_)
    std::ranges::copy(piece.result->narrowed_nodes(), std::back_inserter(outcome.narrowed_nodes));
  outcome.converted = std::move(packed_);
  return outcome;
}

manifest::ValueInfo* ConversionRound::Nv12InputOf(const manifest::Step& step) const {
  const auto& inputs = step.device().inputs();
  const bool reads_it =
      nv12_input_ != nullptr && !inputs.empty() && inputs[0].name() == nv12_input_->name();
  return reads_it ? nv12_input_ : nullptr;
}

absl::Status ConversionRound::Calibrate() {
  const bool has_samples = !context_.samples.empty();
  if (has_samples) {
    context_.progress("calibrating");
    SEAM_ASSIGN_OR_RETURN(calibration_,
                          Calibration::Collect(packed_.bundle, context_.samples, context_.cpu,
                                               /*for_each_bucket=*/IsInt8()));
    SEAM_RETURN_IF_ERROR(calibration_.CheckImageRanges(packed_.bundle.manifest()));
  }
  if (IsInt8()) SEAM_RETURN_IF_ERROR(RejectUnreached());
  if (!context_.target.guards_fp16 || context_.options.unguarded) return absl::OkStatus();
  SEAM_ASSIGN_OR_RETURN(
      beyond_fp16_,
      NodesBeyondFp16(packed_.bundle, has_samples ? &calibration_ : nullptr, context_.cpu));
  return absl::OkStatus();
}

absl::StatusOr<onnx::ModelProto> ConversionRound::GraphOf(const manifest::Step& step) const {
  SEAM_ASSIGN_OR_RETURN(const auto bytes, packed_.bundle.Read(step.device().onnx()));
  onnx::ModelProto segment;
  segment.ParseFromString(*bytes);
  return segment;
}

absl::Status ConversionRound::RejectUnreached() {
  for (const manifest::Step* step : steps_) {
    if (calibration_.calls.contains(step->name())) continue;
    SEAM_ASSIGN_OR_RETURN(const onnx::ModelProto segment, GraphOf(*step));
    conversion::Result& refusal = refusals_.emplace_back();
    refusal.set_rejection("no sample reaches it, so it cannot be calibrated");
    for (const Node& node : segment.graph().node()) refusal.add_rejected_nodes(node.name());
  }
  return absl::OkStatus();
}

absl::Status ConversionRound::Divide() {
  for (manifest::Step* step : steps_) {
    SEAM_ASSIGN_OR_RETURN(const onnx::ModelProto segment, GraphOf(*step));
    const size_t most = converter_.MaxShapesPerFile(segment.graph());
    for (manifest::Variant& variant : *step->mutable_device()->mutable_variants()) {
      if (pieces_.empty() || pieces_.back().step != step || pieces_.back().variants.size() == most)
        pieces_.push_back({step});
      pieces_.back().variants.push_back(&variant);
    }
  }
  const auto shapes = [](const Piece& piece) { return piece.variants.size(); };
  const auto largest = std::ranges::max_element(pieces_, {}, shapes);
  if (largest != pieces_.end() && shapes(*largest) > kManyShapesPerFile) {
    const std::string warning = absl::StrCat(
        largest->step->name(), " has ", shapes(*largest),
        " shapes in one file. Each is compiled as a copy of the graph, which for a large model on "
        "a board can take hours; give fewer buckets to shorten that");
    context_.progress(warning);
    packed_.plan.add_warnings(warning);
  }
  return absl::OkStatus();
}

absl::StatusOr<ConversionJob> ConversionRound::JobFor(const Piece& piece) const {
  std::vector<AxisSizes> sizes;
  sizes.reserve(piece.variants.size());
  for (const manifest::Variant* variant : piece.variants) sizes.push_back(SizesOf(*variant));
  const bool range = piece.variants.front()->up_to();
  if (range) {
    sizes.push_back(sizes.front());
    for (auto& [axis, size] : sizes.front()) size = 1;
  }
  AxisSizes common = sizes.front();
  std::erase_if(common, [&](const auto& entry) {
    return std::ranges::any_of(
        sizes, [&](const AxisSizes& other) { return other.at(entry.first) != entry.second; });
  });
  SEAM_ASSIGN_OR_RETURN(const auto bytes, packed_.bundle.Read(piece.step->device().onnx()));
  ConversionJob job{.graph = Specialize(*bytes, common, context_.cpu), .range = range};
  job.takes_pixels = piece.step == steps_.front() && converter_.TakesPixels(settings_);
  for (const AxisSizes& one : sizes) job.shapes.push_back(ShapesOfInputs(job.graph.graph(), one));
  if (IsInt8()) {
    job.mixes_rows = MixesRows(job.graph, context_.cpu);
    SEAM_ASSIGN_OR_RETURN(job.calibration, calibration_.For(piece.step->name(), job.graph.graph()));
  }
  if (const manifest::ValueInfo* input = Nv12InputOf(*piece.step)) {
    job.nv12 = input->image();
    for (NamedValues& sample : job.calibration)
      sample.front().value = ThroughNv12(std::get<Tensor>(sample.front().value), input->image());
  }
  return job;
}

// Nothing if the node is to have the target's own.
std::optional<NodePrecision> ConversionRound::PrecisionOf(const Node& node) const {
  const auto original = packed_.original_nodes.find(node.name());
  if (original != packed_.original_nodes.end() && settings_.precisions.contains(original->second))
    return settings_.precisions.at(original->second);
  if (beyond_fp16_.contains(node.name())) return NodePrecision::kFloat32;
  if (context_.widened.contains(node.name())) return context_.widened.at(node.name());
  return std::nullopt;
}

// Tells the server which values of an input the device would clip.
absl::Status ConversionRound::WriteDevicePeaks() {
  std::set<std::string> read_in_float32;
  std::set<std::string> read_reduced;
  for (const manifest::Step* step : steps_) {
    SEAM_ASSIGN_OR_RETURN(const onnx::ModelProto segment, GraphOf(*step));
    for (const Node& node : segment.graph().node()) {
      if (IsOp(node, {"Shape"})) continue;
      const std::optional<NodePrecision> precision = PrecisionOf(node);
      if (precision) precisions_[node.name()] = *precision;
      const bool is_exact = precision == NodePrecision::kFloat32;
      std::set<std::string>& reads = is_exact ? read_in_float32 : read_reduced;
      reads.insert(node.input().begin(), node.input().end());
    }
  }
  for (manifest::ValueInfo& input : *packed_.bundle.manifest().mutable_inputs()) {
    const auto calibrated = calibration_.input_ranges.find(input.name());
    if (read_in_float32.contains(input.name()) && !read_reduced.contains(input.name())) {
      input.set_device_peak(std::numeric_limits<float>::max());
    } else if (IsInt8() && calibrated != calibration_.input_ranges.end()) {
      const auto [lowest, highest] = calibrated->second;
      input.set_device_peak(std::max(-lowest, highest));
    }
  }
  return absl::OkStatus();
}

// The settings with their precisions by the job's own nodes.
ConverterSettings ConversionRound::SettingsFor(const ConversionJob& job) const {
  ConverterSettings settings = settings_;
  settings.precisions.clear();
  for (const Node& node : job.graph.graph().node()) {
    if (const auto precision = PrecisionOf(node)) settings.precisions[node.name()] = *precision;
  }
  return settings;
}

absl::StatusOr<conversion::Result> ConversionRound::ConvertPiece(const Piece& piece) {
  context_.progress(absl::StrCat(
      "converting ", piece.step->name(), " ",
      piece.variants.size() > 1
          ? absl::StrCat("for ", piece.variants.size(), " shapes")
          : absl::StrJoin(SizesOf(*piece.variants.front()), " ", absl::PairFormatter("="))));
  SEAM_ASSIGN_OR_RETURN(const ConversionJob job, JobFor(piece));
  return Annotate(context_.toolchain.Convert(job, SettingsFor(job)), "converting ",
                  piece.step->name());
}

absl::Status ConversionRound::ConvertAll() {
  SEAM_RETURN_IF_ERROR(Divide());
  // After a refusal the cuts change, so the rest can wait for the next attempt.
  std::atomic<bool> stop = false;
  {
    WorkQueue workers(context_.options.jobs);
    for (Piece& piece : pieces_) {
      workers.Post([&] {
        if (stop) return;
        piece.result = ConvertPiece(piece);
        if (!piece.result.ok() || piece.result->file().empty()) stop = true;
      });
    }
  }
  for (const Piece& piece : pieces_) {
    SEAM_RETURN_IF_ERROR(piece.result.status());
    if (!piece.result->rejected_nodes().empty() || piece.result->newest_opset() > 0)
      refusals_.push_back(*piece.result);
  }
  return absl::OkStatus();
}

void ConversionRound::Store() {
  std::map<const manifest::Step*, int> files;
  for (Piece& piece : pieces_) {
    conversion::Result& result = *piece.result;
    const std::string stem = absl::StrCat(piece.step->name(), "_", files[piece.step]++);
    for (int i = 0; i < std::ssize(piece.variants); ++i) {
      manifest::Variant& variant = *piece.variants[i];
      variant.set_file(stem + converter_.extension());
      if (i < result.models_size()) variant.set_model(result.models(i));
      variant.set_log(absl::StrCat("logs/", stem, ".log"));
      variant.set_accelerated_nodes(result.accelerated_nodes());
      variant.set_estimated_microseconds(result.estimated_microseconds());
      *variant.mutable_vendor_cpu_ops() = result.vendor_cpu_ops();
    }
    packed_.plan.set_device_bytes(packed_.plan.device_bytes() +
                                  static_cast<double>(result.file().size()));
    packed_.bundle.AddFile(piece.variants.front()->file(), std::move(*result.mutable_file()));
    packed_.bundle.AddFile(piece.variants.front()->log(), std::move(*result.mutable_log()));
    if (!result.pixel_sizes().empty()) TakePixels(piece);
  }
  if (nv12_input_ != nullptr) DeclareNv12(*nv12_input_);
}

// The step's graph still takes floats, so it can no longer stand in for the file.
void ConversionRound::TakePixels(const Piece& piece) {
  manifest::ValueInfo& input = *packed_.bundle.manifest().mutable_inputs(0);
  input.set_type("uint8");
  input.mutable_shape()->DeleteSubrange(1, input.shape_size() - 1);
  for (const int64_t size : piece.result->pixel_sizes()) input.add_shape(absl::StrCat(size));
  piece.step->mutable_device()->clear_onnx();
}

void ConversionRound::Report() {
  report::Plan& plan = packed_.plan;
  for (const auto& [input, range] : calibration_.input_ranges) {
    plan.add_conversion(absl::StrFormat("input '%s' runs from %.4g to %.4g in the %d samples",
                                        input, range.first, range.second, context_.samples.size()));
  }
  if (!beyond_fp16_.empty())
    plan.add_conversion(absl::StrCat(
        beyond_fp16_.size(), " nodes stay in fp32, since their values could leave fp16's range"));
  for (const manifest::Step* step : steps_) {
    const manifest::Variant& largest = *step->device().variants().rbegin();
    const std::set<std::string> ops(largest.vendor_cpu_ops().begin(),
                                    largest.vendor_cpu_ops().end());
    if (largest.accelerated_nodes() == 0 && ops.empty()) continue;
    std::string note =
        absl::StrCat(step->name(), ": ", largest.accelerated_nodes(), " nodes on the accelerator, ",
                     largest.vendor_cpu_ops_size(), " on the vendor's CPU kernels");
    if (!ops.empty()) absl::StrAppend(&note, " (", absl::StrJoin(ops, ", "), ")");
    plan.add_conversion(note);
  }
  for (const Piece& piece : pieces_) {
    if (!piece.result->has_reported_cosine()) continue;
    plan.add_conversion(absl::StrFormat(
        "%s: by the converter's own figures, its worst output has cosine %.4f when quantised",
        piece.variants.front()->file(), piece.result->reported_cosine()));
  }
}

// Each step counts as its largest variant does. A converter that says nothing leaves the table's
// word.
void ConversionRound::ReportPlacement() {
  std::map<const manifest::Step*, const conversion::Result*> largest;
  for (const Piece& piece : pieces_) largest[piece.step] = &*piece.result;
  const auto is_silent = [](const auto& entry) { return entry.second->accelerated_nodes() == 0; };
  if (std::ranges::any_of(largest, is_silent)) return;
  packed_.plan.clear_vendor_cpu_ops();
  for (const manifest::Step* step : steps_) {
    const conversion::Result& result = *largest.at(step);
    packed_.plan.mutable_vendor_cpu_ops()->MergeFrom(result.vendor_cpu_ops());
    packed_.workload.PlaceByConverter(
        step->name(), {result.vendor_cpu_nodes().begin(), result.vendor_cpu_nodes().end()});
  }
  packed_.workload.basis += ", as the converter placed the layers";
  packed_.workload.WriteShares(packed_.plan);
}

void ConversionRound::ReportVariants() {
  for (const Piece& piece : pieces_) {
    for (const manifest::Variant* variant : piece.variants) {
      report::Plan::Variant& entry = *packed_.plan.add_variants();
      entry.set_file(variant->file());
      entry.set_sizes(absl::StrJoin(SizesOf(*variant), " ", absl::PairFormatter("=")));
      entry.set_estimated_microseconds(variant->estimated_microseconds());
      *entry.mutable_vendor_cpu_ops() = variant->vendor_cpu_ops();
    }
  }
}

std::optional<Bundle> ConversionRound::Emulated() {
  Bundle emulated = packed_.bundle;
  for (Piece& piece : pieces_) {
    if (piece.result->emulation().empty()) return std::nullopt;
    emulated.AddFile(piece.variants.front()->file(), std::move(*piece.result->mutable_emulation()));
  }
  return emulated;
}

}  // namespace

absl::StatusOr<ConversionOutcome> ConvertBundle(Packed packed, const ConversionContext& context) {
  return ConversionRound(std::move(packed), context).Run();
}

}  // namespace seam
