#ifndef SEAM_RUNTIME_VERIFY_CASE_COMPARATOR_H_
#define SEAM_RUNTIME_VERIFY_CASE_COMPARATOR_H_

#include <cstdint>
#include <map>
#include <string>

#include "proto/report.pb.h"
#include "runtime/bundle/checked_manifest.h"
#include "runtime/capture/capture.h"
#include "runtime/cases/cases.h"
#include "runtime/compare/compare.h"
#include "runtime/device/device.h"
#include "runtime/serve/model.h"
#include "runtime/tensor/value.h"

namespace seam {

// Which of a value's errors is being judged.
enum class ErrorKind : uint8_t {
  kAccumulated,  // Of an ordinary run, so the precision of every step before it counts.
  kOwn,          // Its step ran on reference inputs, so only that step's precision counts.
};

// Compares what a model's runs wrote with one case's references. All that the constructor is given
// must outlive it. A captured value that is passed in must have a value and a reference.
class CaseComparator {
 public:
  CaseComparator(const Model& model, const Case& references, const report::Criteria& criteria);

  // Null if there is no reference of that name.
  const Value* ReferenceOf(const std::string& name) const;

  report::Tensor Compare(const CapturedValue& captured, ErrorKind kind) const;

  // Whether both kinds of error have the same tolerance.
  bool JudgesOwnErrorAlike(const CapturedValue& captured) const;

  // For the model's nth output, from a run that nobody observed.
  report::Tensor CompareOutput(size_t n, const NamedValue& output) const;

  // Adds a simple cause, if there is one, and a picture of the errors.
  void Explain(const CapturedValue& captured, ErrorKind kind, report::Tensor& failed) const;

  // Where the limits for reduced precision come from, in words. It is empty if there is none.
  std::string DescribeLimits() const;

 private:
  using NoiseByName = std::map<std::string, const manifest::Noise*>;

  Tolerance DefaultToleranceOf(SlotId slot, Precision precision) const;
  manifest::OutputKind KindOf(SlotId slot, const Tensor& expected) const;
  Precision PrecisionOf(SlotId slot, ErrorKind kind) const;
  Tolerance ToleranceOf(const CapturedValue& captured, ErrorKind kind) const;

  const manifest::Manifest& declared_;
  const CheckedManifest& manifest_;
  const report::Criteria& criteria_;
  // Of the device steps. Answers that were compiled for the device must be met as if in float.
  const Precision device_precision_;
  std::map<std::string, const Value*> references_;
  NoiseByName measured_;
  NoiseByName ranges_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_VERIFY_CASE_COMPARATOR_H_
