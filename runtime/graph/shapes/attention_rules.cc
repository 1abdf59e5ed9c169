// ONNX's own operators for attention. For an accelerator they are expanded, so these rules serve
// the CPU, where only the rows need to be told from the rest.
#include "runtime/graph/shapes/rule.h"

namespace seam {
namespace {

// The rows are the first axis of each input that has `rank` or more.
Extent ReportAllButRows(RuleContext& c, int input, int rank, Extent rows) {
  if (!c.Has(input)) return rows;
  const bool has_rows = c.Rank(input) >= rank;
  for (int axis = has_rows ? 1 : 0; axis < c.Rank(input); ++axis)
    c.Leaks(c.Dims(input)[axis].size, "attends along");
  return has_rows ? c.Broadcast({rows}, {c.Dims(input)[0]}).front() : rows;
}

bool Attention(RuleContext& c) {
  constexpr int kMask = 3;
  constexpr int kPastKey = 4;
  if (c.HasOutput(3)) return false;
  Extent rows;
  for (int input = 0; input < c.inputs(); ++input)
    rows = ReportAllButRows(c, input, input == kMask ? 4 : 1, rows);
  const bool has_heads = c.Rank() == 4;
  const DimExpr heads = has_heads ? c.Dims()[1].size : c.Int("q_num_heads", 1);
  const DimExpr kv_heads = has_heads ? c.Dims(1).at(1).size : c.Int("kv_num_heads", 1);
  const auto head_size = [&](int input) {
    return has_heads ? c.Dims(input).at(3).size : c.Dims(input).at(2).size / kv_heads;
  };
  if (has_heads) {
    c.Give({rows, heads, c.Dims()[2], head_size(2)});
  } else {
    c.Give({rows, c.Dims().at(1), heads * head_size(2)});
  }
  DimExpr keys = c.Dims(1).at(has_heads ? 2 : 1).size;
  if (c.Has(kPastKey)) keys = keys + c.Dims(kPastKey).at(2).size;
  for (const int present : {1, 2}) {
    if (c.HasOutput(present))
      c.Give({rows, kv_heads, keys, head_size(present)}, present).dtype = c.In(present).dtype;
  }
  return true;
}

bool RotaryEmbedding(RuleContext& c) {
  Extents shape = c.Dims();
  // With position_ids, the two caches are tables without rows.
  for (int input = 0; input < c.inputs(); ++input)
    shape.at(0) = ReportAllButRows(c, input, input == 3 ? 2 : 3, shape.at(0));
  c.Give(shape);
  return true;
}

constexpr Rule kAttentionRules[] = {{"Attention", Attention}, {"RotaryEmbedding", RotaryEmbedding}};

}  // namespace

std::span<const Rule> AttentionRules() { return kAttentionRules; }

}  // namespace seam
