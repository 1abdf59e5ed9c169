#include "runtime/graph/shapes/multiply_adds.h"

#include <algorithm>
#include <array>

#include "runtime/graph/shapes/windows.h"

namespace seam {
namespace {

constexpr absl::string_view kConvolutions = "Conv ConvInteger DeformConv FusedConv QLinearConv";
constexpr absl::string_view kMatrixProducts =
    "DynamicQuantizeMatMul FusedMatMul MatMul MatMulBnb4 MatMulInteger MatMulIntegerToFloat "
    "MatMulNBits QLinearMatMul";
constexpr absl::string_view kGemms = "FusedGemm Gemm QGemm";
constexpr absl::string_view kRecurrences = "DynamicQuantizeLSTM GRU LSTM RNN";
constexpr absl::string_view kAttentions = "Attention GroupQueryAttention MultiHeadAttention";

}  // namespace

bool SumsProducts(absl::string_view op) {
  const auto lists_it = [&](absl::string_view ops) { return ListHas(ops, op); };
  return op == "ConvTranspose" || std::ranges::any_of(std::array{kConvolutions, kMatrixProducts,
                                                                 kGemms, kRecurrences, kAttentions},
                                                      lists_it);
}

std::vector<std::vector<SizeProduct>> MultiplyAddTerms(const NodeView& node) {
  const std::string& op = node.op();
  if (!SumsProducts(op) || !node.Has(1)) return {};
  const std::string x = node.Input(0);
  if (ListHas(kRecurrences, op))
    return {{{x, 0, 2}, {node.Input(1)}}, {{x, 0, 2}, {node.Input(2)}}};
  const SizeProduct results{node.node().output(0)};
  if (ListHas(kConvolutions, op)) return {{results, {node.Input(WeightsInput(node)), 1}}};
  if (op == "ConvTranspose") return {{{x}, {node.Input(1), 1}}};
  if (ListHas(kGemms, op) && node.Int("transA", 0) != 0) return {{results, {x, 0, 1}}};
  if (!ListHas(kAttentions, op)) return {{results, {x, -1}}};
  // Both the scores and the weighted sum take a product for each key. A cache is not counted.
  const bool projects = op == "Attention" && !IsStandardDomain(node.node().domain());
  const SizeProduct keys{projects ? x : node.Input(1), -2, -1};
  std::vector<std::vector<SizeProduct>> terms(2, {results, keys});
  if (projects) terms.push_back({{x, 0, 2}, {node.Input(1)}});
  return terms;
}

std::optional<double> CountMultiplyAdds(const NodeView& node, const Analysis& analysis,
                                        const AxisSizes& sizes) {
  double sum = 0;
  for (const std::vector<SizeProduct>& term : MultiplyAddTerms(node)) {
    double product = 1;
    for (const auto& [value, first, end] : term) {
      const InferredType& inferred = analysis.Of(value);
      if (!inferred.shape) return std::nullopt;
      const auto within = [&](int64_t axis) {
        return std::clamp<int64_t>(NodeView::FromFront(axis, inferred.rank()), 0, inferred.rank());
      };
      for (int64_t axis = within(first); axis < within(end); ++axis) {
        const std::optional<int64_t> size = inferred.extents()[axis].size.Evaluate(sizes);
        if (!size) return std::nullopt;
        product *= static_cast<double>(*size);
      }
    }
    sum += product;
  }
  return sum;
}

}  // namespace seam
