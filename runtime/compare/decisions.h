#ifndef SEAM_RUNTIME_COMPARE_DECISIONS_H_
#define SEAM_RUNTIME_COMPARE_DECISIONS_H_

#include <optional>
#include <string>

#include "proto/manifest.pb.h"
#include "proto/report.pb.h"
#include "runtime/tensor/tensor.h"

// What users take from an output: a class, a text, a map or boxes. See docs/verification.md.

namespace seam {

// A changed decision is a near tie if the reference's margin was below absolute + relative * scale.
// The scale is the distance from the best score to the mean, or 1 for a score against a threshold.
struct TieRule {
  double absolute = 0;
  double relative = 0;
};

// From the shape and the values of a dense reference, where these leave no doubt. Otherwise NONE.
manifest::OutputKind RecognizeKind(const Tensor& expected);

// Whether it lists boxes that are chosen already, so that their number and order may differ.
bool IsBoxList(const manifest::OutputKind& kind, const Tensor& expected);

// Empty if the tensors do not have the shapes that the kind needs.
std::optional<report::Decisions> CompareDecisions(const manifest::OutputKind& kind,
                                                  const Tensor& actual, const Tensor& expected,
                                                  TieRule ties);

// The largest error among the numbers that decide. The tensors have one shape.
double ScoreError(const manifest::OutputKind& kind, const Tensor& actual, const Tensor& expected);

void AddDecisions(const report::Decisions& more, report::Decisions& total);

// "top-1 agrees in 58 of 60 rows and top-5 in 60; 2 changes are near ties"
std::string Describe(const report::Decisions& decisions);

}  // namespace seam

#endif  // SEAM_RUNTIME_COMPARE_DECISIONS_H_
