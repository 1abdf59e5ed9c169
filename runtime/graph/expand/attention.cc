// The fused forms of attention and of rotary positions, as ONNX Runtime's CPU kernels compute them.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>
#include <optional>

#include "runtime/graph/expand/attention_writer.h"
#include "runtime/graph/expand/expansion.h"

namespace seam {
namespace {

using Results = Expansion::Results;

// An input that has its heads already, or has `count` of them side by side.
std::optional<Heads> HeadsOf(const NodeView& n, int input, const std::string& value, int64_t count,
                             AttentionWriter& writer) {
  const int64_t width = n.StaticSize(input, -1);
  if (n.In(input).dtype != DType::kFloat32 || width < 1) return std::nullopt;
  if (n.Rank(input) == 4 && n.StaticSize(input, 1) > 0)
    return Heads{value, n.StaticSize(input, 1), width};
  if (n.Rank(input) != 3 || count < 1) return std::nullopt;
  return writer.Split(value, count, width);
}

Results StandardAttention(const NodeView& n, Builder& b) {
  enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };
  AttentionWriter writer(b);
  const auto query = HeadsOf(n, kQuery, n.Input(kQuery), n.Int("q_num_heads", 0), writer);
  const auto new_key = HeadsOf(n, kKey, n.Input(kKey), n.Int("kv_num_heads", 0), writer);
  const auto new_value = HeadsOf(n, kValue, n.Input(kValue), n.Int("kv_num_heads", 0), writer);
  const bool has_window = n.Int("left_window_size", -1) >= 0 || n.Int("right_window_size", -1) >= 0;
  if (!query || !new_key || !new_value || HasInputFrom(n, kLengths) || has_window) return {};
  const Heads key = writer.AfterPast(n.Input(kPastKey), *new_key);
  const Heads value = writer.AfterPast(n.Input(kPastValue), *new_value);

  std::string logits = writer.Scores(*query, key, n.Float("scale", 0), n.Float("softcap", 0));
  const std::string hidden = writer.Number(-std::numeric_limits<double>::infinity());
  std::string bias = n.Input(kMask);
  if (n.In(kMask).dtype == DType::kBool) bias = b.Op("Where", {bias, writer.Number(0), hidden});
  if (n.Int("is_causal", 0) != 0) {
    bias = b.Op("Where", {writer.IsLater(*query, key, n.Input(kPastKey)), hidden,
                          bias.empty() ? writer.Number(0) : bias});
  }
  if (!bias.empty()) logits = b.Op("Add", {logits, bias});
  std::string weights = writer.Softmax(logits);
  // A query that sees no key gives zeros.
  if (n.Has(kMask)) weights = b.Op("Where", {b.Op("IsNaN", {weights}), writer.Number(0), weights});
  const Heads result = writer.Attend(weights, *query, value);
  return {n.Rank(kQuery) == 4 ? result.name : writer.Join(result), key.name, value.name};
}

// What Attention and MultiHeadAttention of the runtime's domain have in common.
struct RuntimeAttention {
  // Gives the result, the keys and the values.
  Results Write(const NodeView& n, Builder& b) const {
    AttentionWriter writer(b);
    const Heads keys = writer.AfterPast(past_key, key);
    const Heads values = writer.AfterPast(past_value, value);
    std::string bias;
    if (n.Has(mask_input)) {
      const std::optional<std::string> is_live = IsLive(n, keys, b);
      if (!is_live) return {};
      bias = b.Op("Where", {*is_live, writer.Number(0),
                            writer.Number(n.Float("mask_filter_value", -10000))});
    }
    if (n.Int("unidirectional", 0) != 0) {
      bias = b.Op("Where", {writer.IsLater(query, keys, past_key), writer.Number(-FLT_MAX),
                            bias.empty() ? writer.Number(0) : bias});
    }
    std::string logits = writer.Scores(query, keys, n.Float("scale", 0), /*softcap=*/0);
    for (const std::string& term : {added_bias, bias}) {
      if (!term.empty()) logits = b.Op("Add", {logits, term});
    }
    const Heads result = writer.Attend(writer.Softmax(logits), query, values);
    return {writer.Join(result), keys.name, values.name};
  }

  // The mask holds each row's length, or a flag for each key, or for each query and key.
  std::optional<std::string> IsLive(const NodeView& n, const Heads& keys, Builder& b) const {
    const std::string mask = b.Cast(n.Input(mask_input), DType::kInt64);
    const int rank = n.Rank(mask_input);
    if (rank == 1 && n.In(mask_input).extents()[0].size == n.In(0).extents()[0].size) {
      return b.Op("Less", {AttentionWriter(b).PositionsOf(keys),
                           b.WithAxes("Unsqueeze", mask, {{1, 2, 3}})});
    }
    if (rank != 2 && rank != 3) return std::nullopt;
    const std::vector<int64_t> added =
        rank == 2 ? std::vector<int64_t>{1, 2} : std::vector<int64_t>{1};
    return b.Op("Greater", {b.WithAxes("Unsqueeze", mask, added), b.Scalar(DType::kInt64, 0)});
  }

  Heads query;
  Heads key;
  Heads value;
  int mask_input = 0;
  std::string added_bias;
  std::string past_key;
  std::string past_value;
};

// It projects its input itself, and stacks its keys and values in one cache.
Results ProjectingAttention(const NodeView& n, Builder& b) {
  enum Input : uint8_t { kInput, kWeights, kBias, kMask, kPast, kAddedBias, kPastLength };
  const int64_t third = n.StaticSize(kWeights, 1) / 3;
  if (n.In(kInput).dtype != DType::kFloat32 || third < 1 || HasInputFrom(n, kPastLength) ||
      n.Int("do_rotary", 0) != 0)
    return {};
  AttentionWriter writer(b);
  std::vector<Heads> projected;
  int64_t start = 0;
  for (const int64_t width : n.Ints("qkv_hidden_sizes", {third, third, third})) {
    std::string x =
        b.Op("MatMul", {n.Input(kInput), b.Slice(n.Input(kWeights), 1, start, start + width)});
    if (n.Has(kBias)) x = b.Op("Add", {x, b.Slice(n.Input(kBias), 0, start, start + width)});
    projected.push_back(writer.Split(x, n.Int("num_heads", 1), width));
    start += width;
  }
  const auto past = [&](int64_t which) -> std::string {
    if (!n.Has(kPast)) return "";
    return b.WithAxes("Squeeze", b.Slice(n.Input(kPast), 0, which, which + 1), {{0}});
  };
  const Results results =
      RuntimeAttention{projected.at(0),     projected.at(1), projected.at(2), kMask,
                       n.Input(kAddedBias), past(0),         past(1)}
          .Write(n, b);
  if (results.empty()) return {};
  return {results[0], b.Concat({b.WithAxes("Unsqueeze", results[1], {{0}}),
                                b.WithAxes("Unsqueeze", results[2], {{0}})},
                               0)};
}

Results MultiHeadAttention(const NodeView& n, Builder& b) {
  enum Input : uint8_t { kBias = 3, kMask, kAddedBias, kPastKey, kPastValue, kPastLength };
  if (HasInputFrom(n, kPastLength)) return {};
  AttentionWriter writer(b);
  std::vector<Heads> operands;
  int64_t start = 0;
  for (int input = 0; input < kBias; ++input) {
    std::string x = n.Input(input);
    const int64_t width = n.StaticSize(input, -1);
    // Keys and values that have their heads already have had their bias, too.
    if (n.Has(kBias) && n.Rank(input) == 3)
      x = b.Op("Add", {x, b.Slice(n.Input(kBias), 0, start, start + width)});
    start += width;
    const std::optional<Heads> heads = HeadsOf(n, input, x, n.Int("num_heads", 0), writer);
    if (!heads) return {};
    operands.push_back(*heads);
  }
  return RuntimeAttention{operands[0],         operands[1],       operands[2],        kMask,
                          n.Input(kAddedBias), n.Input(kPastKey), n.Input(kPastValue)}
      .Write(n, b);
}

Results RotaryEmbedding(const NodeView& n, Builder& b) {
  const bool is_standard = IsStandardDomain(n.node().domain());
  const int cosines = is_standard ? 1 : 2;
  const int positions = is_standard ? 3 : 1;
  const int64_t width = 2 * n.StaticSize(cosines, -1);
  if (width < 2 || n.Int("is_packed_batching", 0) != 0) return {};
  const int64_t stated = n.Int("num_heads", 0);
  AttentionWriter writer(b);
  const std::optional<Heads> heads =
      HeadsOf(n, 0, n.Input(0), stated > 0 ? stated : n.StaticSize(0, -1) / width, writer);
  if (!heads) return {};
  Rotation rotation{n.Input(cosines), n.Input(cosines + 1), width, n.Int("interleaved", 0) != 0};
  if (n.Has(positions)) {
    std::string places = n.Input(positions);
    // A single position is that of the first token.
    if (n.Rank(positions) < 2)
      places = b.WithAxes("Unsqueeze", b.Op("Add", {writer.PositionsOf(*heads), places}), {{0}});
    rotation.cosines = b.Op("Gather", {rotation.cosines, places});
    rotation.sines = b.Op("Gather", {rotation.sines, places});
  }
  const Heads turned = writer.Rotate(*heads, rotation);
  return {n.Rank() == 4 ? turned.name : writer.Join(turned)};
}

constexpr Expansion kAttentionExpansions[] = {
    {"", "Attention", StandardAttention},
    {"", "RotaryEmbedding", RotaryEmbedding},
    {kRuntimeDomain, "Attention", ProjectingAttention},
    {kRuntimeDomain, "GroupQueryAttention", ExpandGroupQueryAttention},
    {kRuntimeDomain, "MultiHeadAttention", MultiHeadAttention},
    {kRuntimeDomain, "RotaryEmbedding", RotaryEmbedding},
};

}  // namespace

std::span<const Expansion> AttentionExpansions() { return kAttentionExpansions; }

}  // namespace seam
