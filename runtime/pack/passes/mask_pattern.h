// Recognising the ways in which exporters mask a softmax.
#ifndef SEAM_RUNTIME_PACK_PASSES_MASK_PATTERN_H_
#define SEAM_RUNTIME_PACK_PASSES_MASK_PATTERN_H_

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/pack/shapes/node_view.h"

namespace seam {

struct MaskPattern {
  // What the original makes of a row that is masked throughout.
  enum class FullRow : uint8_t {
    kUniform,   // The constant replaces the scores, or is so large that it absorbs them.
    kUnmasked,  // It shifts all scores alike.
    kNan,       // It is minus infinity.
  };

  std::string scores;
  const Node* source = nullptr;    // The Where or Mul that brings in the constant,
  int constant_input = 0;          // as this input.
  std::vector<const Node*> moves;  // Reshape it on its way to the scores, in order.
  bool added = false;              // Otherwise `source` is a Where on the scores themselves.
  double constant = 0;
  FullRow full_row = FullRow::kUniform;
};

class MaskFinder {
 public:
  MaskFinder(const Graph& main, int opset, const Analysis& analysis);

  std::optional<MaskPattern> Match(const Node& softmax) const;

  // The softmax result that this node, a Where(IsNaN(p), 0, p), guards.
  std::optional<std::string> Guarded(const Node& node) const;

  std::optional<double> ScalarConstant(const std::string& name) const;

 private:
  const Node* Producer(const std::string& name, std::initializer_list<absl::string_view> ops) const;
  bool FindSource(const std::string& name, MaskPattern& pattern) const;
  bool IsWhole(const std::string& name) const;
  bool MayBeMasked(const std::string& name, int depth) const;

  const int opset_;
  const Analysis& analysis_;
  std::unordered_map<std::string, const Node*> producers_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PASSES_MASK_PATTERN_H_
