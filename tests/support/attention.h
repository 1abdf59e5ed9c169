// One attention layer, masked in each of the ways that exporters write.
#ifndef SEAM_TESTS_SUPPORT_ATTENTION_H_
#define SEAM_TESTS_SUPPORT_ATTENTION_H_

#include <string>

#include "absl/strings/substitute.h"
#include "tests/support/models.h"

namespace seam {

// Each makes `weights` from `scores` and from `keep`, which is 1 or 0 for each key.
inline constexpr char kBertMask[] =
    "k = Cast<to = 1>(keep) drop = Sub(one, k) bias = Mul(drop, lowest) z = Add(scores, bias) "
    "weights = Softmax(z)";
inline constexpr char kOldBertMask[] =
    "k = Cast<to = 1>(keep) drop = Sub(one, k) bias = Mul(drop, large) z = Add(bias, scores) "
    "weights = Softmax(z)";
inline constexpr char kFilledMask[] =
    "k = Cast<to = 9>(keep) drop = Not(k) z = Where(drop, lowest, scores) weights = Softmax(z)";
inline constexpr char kInfiniteMask[] =
    "k = Cast<to = 9>(keep) low = Log(zero) bias = Where(k, zero, low) z = Add(scores, bias) "
    "weights = Softmax(z)";
inline constexpr char kGuardedMask[] =
    "k = Cast<to = 9>(keep) low = Log(zero) bias = Where(k, zero, low) z = Add(scores, bias) p = "
    "Softmax(z) bad = IsNaN(p) weights = Where(bad, zero, p)";

inline onnx::ModelProto Attention(const std::string& masking) {
  onnx::ModelProto model = ParseModel(absl::Substitute(
      R"(g (float[batch, seq, 4] x, int64[batch, seq] mask) => (float[batch, seq, 4] y)
      <float zero = {0}, float one = {1}, float weak = {-30}, float large = {-10000}, float lowest = {-3.4e38}, int64[1] second = {1}> {
    keep = Unsqueeze(mask, second)
    queries = MatMul(x, w)
    keys = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(queries, keys)
    $0
    y = MatMul(weights, x)
  })",
      masking));
  AddWeights(model, "w", {4, 4});
  return model;
}

}  // namespace seam

#endif  // SEAM_TESTS_SUPPORT_ATTENTION_H_
