#ifndef SEAM_RUNTIME_GRAPH_EXPAND_ATTENTION_WRITER_H_
#define SEAM_RUNTIME_GRAPH_EXPAND_ATTENTION_WRITER_H_

#include <cstdint>
#include <string>

#include "runtime/graph/ir/builder.h"

namespace seam {

// A query, a key or a value, of shape [batch, heads, length, size].
struct Heads {
  std::string name;
  int64_t count = 0;
  int64_t size = 0;
};

// How rotary positions turn a head's elements.
struct Rotation {
  std::string cosines;  // Both are [batch, length, width / 2].
  std::string sines;
  int64_t width = 0;         // How many of the elements turn.
  bool interleaved = false;  // Neighbours make a pair, and not the two halves.
};

// Writes the parts that all the fused forms of attention are made of, in float32.
class AttentionWriter {
 public:
  explicit AttentionWriter(Builder& builder) : builder_(builder) {}

  // Between [batch, length, heads * size] and heads.
  Heads Split(const std::string& x, int64_t count, int64_t width);
  std::string Join(const Heads& heads);

  // Puts a cache before the new keys or values, unless its name is empty.
  Heads AfterPast(const std::string& past, const Heads& heads);

  Heads Rotate(const Heads& heads, const Rotation& rotation);

  // [batch, heads, queries, keys]. A `scale` of 0 is the usual one, and a `softcap` of 0 is none.
  std::string Scores(const Heads& query, const Heads& key, double scale, double softcap);

  std::string Softmax(const std::string& logits) {
    return builder_.Op("Softmax", {logits}, {IntAttribute("axis", 3)});
  }

  // The weighted sums of the values.
  Heads Attend(const std::string& weights, const Heads& query, const Heads& value);

  // 0, 1, 2 and so on along the heads' length.
  std::string PositionsOf(const Heads& heads);

  // Whether each key comes after each query, as [queries, keys]. The first query has the place of
  // the key after `past`, which is a cache or has no name.
  std::string IsLater(const Heads& query, const Heads& key, const std::string& past);

  std::string Number(double value) { return builder_.Scalar(DType::kFloat32, value); }

 private:
  // Several of the query's heads share each of these.
  std::string Repeat(const Heads& heads, int64_t count);

  Builder& builder_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_EXPAND_ATTENTION_WRITER_H_
