#ifndef SEAM_RUNTIME_PACK_BATCHING_GENERATOR_H_
#define SEAM_RUNTIME_PACK_BATCHING_GENERATOR_H_

#include <map>
#include <random>
#include <string>

#include "proto/manifest.pb.h"
#include "runtime/bundle/interface.h"

namespace seam {

// Makes up inputs that a model is likely to accept. Seeded, so packing is repeatable.
class InputGenerator {
 public:
  // Of floats: normal with this deviation and mean.
  struct Spread {
    double deviation = 1;
    double mean = 0;
  };

  explicit InputGenerator(const Interface& interface) : interface_(interface) {}

  // From now on this input holds only the fill's two values, if it has two, and keeps something in
  // every row along `axis`.
  void Use(const manifest::Fill& fill, const std::string& axis) {
    fills_[fill.input()] = {fill, axis};
  }

  NamedValues Generate(const AxisSizes& sizes, Spread spread);

 private:
  Tensor Make(const ValueSpec& spec, const Shape& shape, Spread spread);
  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  const Interface& interface_;
  std::map<std::string, std::pair<manifest::Fill, std::string>> fills_;
  std::mt19937_64 random_{0};
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_BATCHING_GENERATOR_H_
