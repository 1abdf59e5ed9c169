#include "runtime/verify/case_comparator.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/reference.pb.h"
#include "runtime/base/check.h"
#include "runtime/bundle/value_names.h"
#include "runtime/compare/noise.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/tensor.h"
#include "runtime/verify/diagnosis.h"

namespace seam {
namespace {

const char* NameOfPrecision(Precision precision) {
  switch (precision) {
    case Precision::kFloat32:
      return "fp32";
    case Precision::kFloat16:
      return "fp16";
    case Precision::kInt8:
      return "int8";
  }
}

void Override(const report::Criteria::Tolerance& given, Tolerance& tolerance) {
  if (given.has_abs()) tolerance.absolute = given.abs();
  if (given.has_rel()) tolerance.relative = given.rel();
  if (given.has_peak()) tolerance.of_peak = given.peak();
  if (given.has_l2()) tolerance.relative_l2 = given.l2();
  if (given.has_channel()) tolerance.channel_l2 = given.channel();
}

}  // namespace

CaseComparator::CaseComparator(const Model& model, const Case& references,
                               const report::Criteria& criteria)
    : declared_(model.manifest()),
      manifest_(*model.checked()),
      criteria_(criteria),
      device_precision_(references.label.origin() == reference::Label::COMPILED
                            ? Precision::kFloat32
                            : model.device().precision) {
  for (const auto& [name, value] : references.references) references_.emplace(name, &value);
  for (const manifest::Noise& noise : declared_.noise()) measured_.emplace(noise.tensor(), &noise);
  for (const manifest::Noise& range : criteria.ranges()) ranges_.emplace(range.tensor(), &range);
}

std::string CaseComparator::DescribeLimits() const {
  if (device_precision_ == Precision::kFloat32) return "";
  const auto has_range = [](const manifest::Noise& noise) { return noise.range() > 0; };
  if (std::ranges::any_of(declared_.noise(), has_range))
    return "measured at packing, by " + declared_.noise_source();
  return absl::StrCat("those of ", NameOfPrecision(device_precision_), " at the range of ",
                      ranges_.empty() ? "each case" : "all the cases",
                      ", since the bundle has no measurements");
}

Tolerance CaseComparator::DefaultToleranceOf(SlotId slot, Precision precision) const {
  const ValueSpec& spec = manifest_.slots()[slot];
  Tolerance tolerance = Tolerance::For(precision, spec.dtype);
  if (precision == Precision::kFloat32 || !IsFloat(spec.dtype)) return tolerance;
  const auto noise = measured_.find(spec.name);
  const CheckedProgram& program = manifest_.programs()[manifest_.ProvenanceOf(slot).program];
  if (program.role != CheckedProgram::Role::kPost && noise != measured_.end())
    tolerance = ToleranceForNoise(*noise->second, precision, spec.dtype);
  const auto range = ranges_.find(manifest_.NamesOf(slot).front());
  if (tolerance.least_peak == 0 && range != ranges_.end()) {
    tolerance.least_peak = range->second->range();
    tolerance.least_rms = range->second->rms();
    const double step = RelativeStep(precision, spec.dtype) * tolerance.least_peak;
    tolerance.absolute = std::max(tolerance.absolute, step);
  }
  return tolerance;
}

manifest::OutputKind CaseComparator::KindOf(SlotId slot, const Tensor& expected) const {
  for (const auto* kinds : {&criteria_.output_kinds(), &declared_.output_kinds()}) {
    for (const std::string& name : manifest_.NamesOf(slot)) {
      if (kinds->contains(name)) return kinds->at(name);
    }
  }
  return manifest_.IsProgramOutput(slot) ? RecognizeKind(expected) : manifest::OutputKind();
}

const Value* CaseComparator::ReferenceOf(const std::string& name) const {
  const auto found = references_.find(name);
  return found == references_.end() ? nullptr : found->second;
}

Precision CaseComparator::PrecisionOf(SlotId slot, ErrorKind kind) const {
  const Provenance& provenance = manifest_.ProvenanceOf(slot);
  const bool is_reduced = kind == ErrorKind::kOwn ? provenance.on_device : provenance.reduced;
  return is_reduced ? device_precision_ : Precision::kFloat32;
}

Tolerance CaseComparator::ToleranceOf(const CapturedValue& captured, ErrorKind kind) const {
  const DType dtype = manifest_.slots()[captured.slot].dtype;
  const Precision precision = PrecisionOf(captured.slot, kind);
  const std::vector<std::string>& names = manifest_.NamesOf(captured.slot);
  const auto applies = [&](const report::Criteria::Tolerance& given) {
    const bool is_named =
        given.tensor() == captured.name || std::ranges::count(names, given.tensor()) > 0;
    return is_named || (given.tensor() == "*" && IsFloat(dtype));
  };
  // The user's limits go by each case's own size, and so do those that they leave unsaid.
  Tolerance tolerance = std::ranges::any_of(criteria_.tolerances(), applies)
                            ? Tolerance::For(precision, dtype)
                            : DefaultToleranceOf(captured.slot, precision);
  if (precision != Precision::kFloat32 && !IsFloat(dtype))
    tolerance.changed_share = criteria_.max_changed();
  // Inside a model, a channel that ReLU has all but closed may vanish without harm.
  if (!manifest_.IsProgramOutput(captured.slot)) tolerance.channel_l2 = INFINITY;
  const auto step = declared_.quantization_steps().find(manifest_.slots()[captured.slot].name);
  if (step != declared_.quantization_steps().end())
    tolerance.absolute = std::max(tolerance.absolute, 1.001 * step->second);
  for (const report::Criteria::Tolerance& given : criteria_.tolerances()) {
    if (!applies(given)) continue;
    Override(given, tolerance);
    tolerance.ties.absolute = INFINITY;
  }
  return tolerance;
}

report::Tensor CaseComparator::Compare(const CapturedValue& captured, ErrorKind kind) const {
  const Tolerance tolerance = ToleranceOf(captured, kind);
  report::Tensor result =
      seam::Compare(captured.name, Present(captured.value), *ReferenceOf(captured.name), tolerance);
  const auto* actual = std::get_if<Tensor>(&Present(captured.value));
  const auto* expected = std::get_if<Tensor>(ReferenceOf(captured.name));
  if (actual != nullptr && expected != nullptr) {
    const bool is_reduced = PrecisionOf(captured.slot, kind) != Precision::kFloat32;
    JudgeDecisions(KindOf(captured.slot, *expected), *actual, *expected, tolerance.ties, is_reduced,
                   result);
  }
  result.set_step(manifest_.ProvenanceOf(captured.slot).step);
  result.set_precision(NameOfPrecision(PrecisionOf(captured.slot, kind)));
  return result;
}

bool CaseComparator::JudgesOwnErrorAlike(const CapturedValue& captured) const {
  return PrecisionOf(captured.slot, ErrorKind::kOwn) ==
         PrecisionOf(captured.slot, ErrorKind::kAccumulated);
}

report::Tensor CaseComparator::CompareOutput(size_t n, const NamedValue& output) const {
  return Compare({.name = output.name, .slot = manifest_.OutputSlot(n), .value = output.value},
                 ErrorKind::kAccumulated);
}

void CaseComparator::Explain(const CapturedValue& captured, ErrorKind kind,
                             report::Tensor& failed) const {
  const auto* actual = std::get_if<Tensor>(&Present(captured.value));
  const auto* expected = std::get_if<Tensor>(ReferenceOf(captured.name));
  if (actual == nullptr || expected == nullptr) return;
  if (failed.measured() && actual->dtype() != DType::kString)
    *failed.mutable_picture() = PictureOfErrors(*actual, *expected);
  // It may hold another output of its step, or its own value of the trip before.
  NamedValues others;
  const auto consider = [&](const std::string& name) {
    const Value* other = ReferenceOf(name);
    if (other != nullptr && name != captured.name) others.push_back({name, *other});
  };
  for (SlotId slot = 0; slot < manifest_.slots().size(); ++slot) {
    const Provenance& provenance = manifest_.ProvenanceOf(slot);
    if (provenance.computed && provenance.step == failed.step())
      consider(NameOnTrip(manifest_.NamesOf(slot).front(), captured.trips));
  }
  if (!captured.trips.empty()) {
    std::vector<int64_t> trip_before = captured.trips;
    --trip_before.back();
    consider(NameOnTrip(WithoutTrips(captured.name), trip_before));
  }
  failed.set_cause(Diagnose(*actual, *expected, ToleranceOf(captured, kind), others));
}

}  // namespace seam
