#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "runtime/pack/quantize/rewrites.h"

namespace seam {
namespace {

bool IsProjected(const SegmentEditor& editor, const std::string& value) {
  const Node* sum = editor.Producer(value, "Add");
  if (sum == nullptr) return editor.Producer(value, "MatMul") != nullptr;
  return std::ranges::any_of(sum->input(), [&](const std::string& term) {
    return editor.Producer(term, "MatMul") != nullptr;
  });
}

}  // namespace

void MergeTransposes(SegmentEditor& editor) {
  for (Node& second : editor.nodes()) {
    if (!IsOp(second, {"Transpose"}) || editor.View(second).Rank() < 0) continue;
    const Node* first = editor.Producer(second.input(0), "Transpose");
    if (first == nullptr || editor.SoleReader(second.input(0), "Transpose") == nullptr) continue;
    const std::vector<int64_t> earlier = editor.View(*first).Permutation();
    std::vector<int64_t> both = editor.View(second).Permutation();
    for (int64_t& axis : both) axis = earlier[axis];
    second.set_input(0, first->input(0));
    SetAttribute(second, IntsAttribute("perm", both));
  }
}

void CutHeadsFromChannels(SegmentEditor& editor) {
  // Where each axis of [batch, tokens, heads, size] lies in [batch, heads, size, tokens].
  constexpr int64_t kPlaces[] = {0, 3, 1, 2};
  for (Node& transpose : editor.nodes()) {
    if (!IsOp(transpose, {"Transpose"})) continue;
    const Node* cut = editor.Producer(transpose.input(0), "Reshape");
    if (cut == nullptr || !IsProjected(editor, cut->input(0))) continue;
    const Shape heads = editor.View(*cut).Out().StaticShape().value_or(Shape());
    if (heads.size() != 4) continue;
    const int64_t batch = heads[0];
    const int64_t tokens = heads[1];
    const int64_t width = heads[2] * heads[3];
    if (editor.View(*cut).In(0).StaticShape() != Shape{batch, tokens, width}) continue;

    Builder& builder = editor.Before(transpose);
    const std::string rows = builder.Reshape(cut->input(0), {{batch, 1, tokens, width}});
    const std::string image = builder.Transpose(rows, {{0, 3, 1, 2}});
    std::vector<int64_t> permutation = editor.View(transpose).Permutation();
    for (int64_t& axis : permutation) axis = kPlaces[axis];
    transpose.set_input(0, builder.Reshape(image, {{batch, heads[2], heads[3], tokens}}));
    SetAttribute(transpose, IntsAttribute("perm", permutation));
    if (std::ranges::is_sorted(permutation)) ReplaceWith(transpose, transpose.input(0));
  }
}

}  // namespace seam
