#ifndef SEAM_RUNTIME_GRAPH_BATCHING_GENERATOR_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_GENERATOR_H_

#include <random>
#include <set>
#include <string>

#include "proto/manifest.pb.h"
#include "runtime/bundle/interface.h"

namespace seam {

// Makes up inputs that a model is likely to accept. Seeded, so packing is repeatable.
class InputGenerator {
 public:
  // An input that `batching` bounds by 0 and 1 is a mask, and gets only those two values.
  InputGenerator(const Interface& interface, const manifest::Batching& batching);

  NamedValues Generate(const AxisSizes& sizes);

 private:
  Tensor Make(const ValueSpec& spec, const Shape& shape);
  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  const Interface& interface_;
  std::set<std::string> masks_;
  std::mt19937_64 random_{0};
};

// Sizes to make up inputs at: one row, and the smallest bucket of each other axis.
AxisSizes UsualSizes(const Interface& interface, const manifest::Batching& batching);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_GENERATOR_H_
