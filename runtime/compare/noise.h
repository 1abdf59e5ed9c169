#ifndef SEAM_RUNTIME_COMPARE_NOISE_H_
#define SEAM_RUNTIME_COMPARE_NOISE_H_

#include <map>
#include <string>
#include <vector>

#include "proto/manifest.pb.h"
#include "runtime/compare/compare.h"
#include "runtime/device/device.h"
#include "runtime/tensor/value.h"

namespace seam {

// Gathers each float tensor's range and errors over many runs, in memory that does not grow with
// them.
class NoiseMeter {
 public:
  void AddReference(const std::string& name, const Value& expected);
  void AddError(const std::string& name, const Value& actual, const Value& expected);

  // Of every tensor that has a reference, or only of those that have errors too.
  std::vector<manifest::Noise> Ranges() const;
  std::vector<manifest::Noise> Errors() const;

 private:
  struct Entry {
    manifest::Noise noise;
    double squares = 0;
    double count = 0;
    bool has_errors = false;
  };

  std::map<std::string, Entry> entries_;
};

// The limits for a tensor whose noise has been measured at this precision.
Tolerance ToleranceForNoise(const manifest::Noise& noise, Precision precision, DType dtype);

// One step of a reduced format, as a share of the range of the tensor that it holds.
double RelativeStep(Precision precision, DType dtype);

}  // namespace seam

#endif  // SEAM_RUNTIME_COMPARE_NOISE_H_
