// Padding rules for the operators that slide a window, or that interpolate.
#include <algorithm>

#include "runtime/base/check.h"
#include "runtime/graph/padding/masker.h"
#include "runtime/graph/shapes/windows.h"

namespace seam {
namespace {

constexpr int kFirstWindowAxis = 2;

bool PadsItself(const NodeView& node) { return node.String("auto_pad", "").starts_with("SAME"); }

// The padded positions along which a real window reaches past the true end.
Masker::Positions OverhangingPositions(const NodeView& node, const Masker& masker,
                                       const std::vector<Window>& windows) {
  std::vector<int64_t> axes;
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    const bool rounds_up = node.Int("ceil_mode", 0) != 0 && windows[i].stride > 1;
    const bool pads = windows[i].after > 0 || (PadsItself(node) && windows[i].span > 1);
    if (rounds_up || pads || node.op() == "ConvTranspose") axes.push_back(kFirstWindowAxis + i);
  }
  return masker.PaddedPositions(node.In(0).extents(), axes);
}

// What "SAME" puts before the first element, and after the last.
std::pair<DimExpr, DimExpr> AutomaticPadding(const NodeView& node, const Window& window,
                                             int position) {
  const DimExpr& size = node.In(0).extents()[position].size;
  const DimExpr& windows = node.Out().extents()[position].size;
  const DimExpr total = window.stride == 1
                            ? DimExpr(window.span - 1)
                            : Max((windows - 1) * window.stride + window.span - size, 0);
  const DimExpr before = (total + (node.String("auto_pad", "") == "SAME_LOWER" ? 1 : 0)) / 2;
  return {before, total - before};
}

// With a stride, the amount that "SAME" pads depends on the true size. So along each padded
// position the input is written out with its border, and the operator then pads nothing there.
bool MaskStridedSame(const NodeView& node, Masker& masker, const std::vector<Window>& windows) {
  const bool is_conv = node.op() == "Conv";
  // A maximum is the same if its border repeats the edge. A sum needs zeros there.
  if (!is_conv && node.op() != "MaxPool") return false;
  Builder& builder = masker.builder();
  Operand x = masker.In(node, 0);
  std::vector<int64_t> pads(2 * windows.size());
  for (int i = 0; i < std::ssize(windows); ++i) {
    const int position = kFirstWindowAxis + i;
    const DimExpr size = x.shape[position].size;
    const auto [before, after] = AutomaticPadding(node, windows[i], position);
    // The runtime shifts a window that is shorter than its stride by more than one.
    if (windows[i].span + 1 < windows[i].stride) return false;
    if (!masker.IsPadded(size)) {
      if (!before.constant() || !after.constant()) return false;
      pads[i] = before.offset();
      pads[windows.size() + i] = after.offset();
      continue;
    }
    const DimExpr framed =
        (node.Out().extents()[position].size - 1) * windows[i].stride + windows[i].span;
    if (!is_conv) {
      x = masker.Pick(x, position, framed, {{{before, 0, 0}, {size, 0}, {after, size - 1, 0}}});
      continue;
    }
    // The border repeats a zero that is put in front.
    std::vector<int64_t> amounts(2 * x.shape.size());
    amounts[position] = 1;
    x.name = builder.Op("Pad", {x.name, builder.Ints(amounts)});
    x.shape[position] = size + 1;
    x = masker.Pick(x, position, framed, {{{before, 0, 0}, {size, 1}}});
  }
  Node& explicit_node = masker.Emit(node, {x.name});
  RemoveAttribute(explicit_node, "auto_pad");
  SetAttribute(explicit_node, IntsAttribute("pads", pads));
  return true;
}

// The pool divides by the number of elements inside the padded tensor. The same pool over a mask
// gives the share of those that are real.
bool MaskAveragePool(const NodeView& node, Masker& masker, const std::vector<Window>& windows,
                     const Masker::Positions& padded) {
  Builder& builder = masker.builder();
  const Operand x = masker.In(node, 0);
  const bool has_border = PadsItself(node) || std::ranges::any_of(padded, [&](int position) {
                            const Window& window = windows[position - kFirstWindowAxis];
                            return window.before + window.after > 0;
                          });
  const bool counts_border = node.Int("count_include_pad", 0) != 0 && has_border;
  if (counts_border && node.Int("ceil_mode", 0) != 0) return false;
  if (counts_border || padded.empty()) {
    masker.Emit(node, {masker.Fill(x, padded, 0)});
    return true;
  }
  // The mask has the size 1 along the other axes, so its window does too.
  const size_t count = windows.size();
  const auto along_padded = [&](const char* name, int64_t neutral, size_t halves) {
    std::vector<int64_t> values = node.Ints(name, std::vector<int64_t>(halves * count, neutral));
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::ranges::count(padded, kFirstWindowAxis + i % count) == 0) values[i] = neutral;
    }
    return IntsAttribute(name, values);
  };
  Extents mask_shape = x.shape;
  for (int position = 1; position < x.rank(); ++position) {
    if (std::ranges::count(padded, position) == 0) mask_shape[position] = Extent();
  }
  const std::string share = masker.EmitUnnamed(node, {masker.Mask(mask_shape, padded, x.dtype)});
  Node& mask_pool = builder.fragment().nodes.back();
  SetAttribute(mask_pool, along_padded("kernel_shape", 1, 1));
  SetAttribute(mask_pool, along_padded("strides", 1, 1));
  if (!PadsItself(node)) SetAttribute(mask_pool, along_padded("pads", 0, 2));

  // A window that lies wholly in the padding must not give 0 / 0.
  double smallest_share = 1;
  for (const int position : padded)
    smallest_share /= static_cast<double>(node.Ints("kernel_shape")[position - kFirstWindowAxis]);
  const std::string divisor = builder.Op(
      "Clip", {share, builder.Scalar(x.dtype, smallest_share), builder.Scalar(x.dtype, 1)});
  builder.Op("Div", {masker.EmitUnnamed(node, {masker.Fill(x, padded, 0)}), divisor});
  builder.NameResult(node.node().output(0));
  return true;
}

bool MaskWindow(const NodeView& node, Masker& masker) {
  const std::vector<Window> windows = Present(ReadWindows(node));
  const Operand x = masker.In(node, 0);
  if (masker.IsPadded(x.shape[1].size) && node.op().starts_with("Conv")) return false;
  const Masker::Positions padded = OverhangingPositions(node, masker, windows);
  for (int i = 0; i < std::ssize(windows); ++i) {
    const bool is_padded = masker.IsPadded(x.shape[kFirstWindowAxis + i].size);
    if (PadsItself(node) && is_padded && windows[i].stride > 1 && node.op() != "ConvTranspose")
      return MaskStridedSame(node, masker, windows);
  }
  if (node.op() == "AveragePool") return MaskAveragePool(node, masker, windows, padded);
  masker.Emit(node, {node.op() == "MaxPool" ? masker.FillWithLowest(x, padded)
                                            : masker.Fill(x, padded, 0)});
  return true;
}

// Past the end a Resize reads the last element, so the padding repeats it.
bool MaskResize(const NodeView& node, Masker& masker) {
  constexpr int64_t kToTheEnd = int64_t{1} << 31;
  Operand x = masker.In(node, 0);
  const bool interpolates = node.String("mode", "nearest") != "nearest";
  Masker::Positions unresized;
  for (const int position : masker.PaddedPositions(x.shape)) {
    const DimExpr size = x.shape[position].size;
    if (size != node.Out().extents()[position].size) {
      x = masker.Pick(x, position, size, {{{size, 0}, {kToTheEnd, size - 1, 0}}});
    } else if (interpolates) {
      unresized.push_back(position);
    }
  }
  // Along the other axes the padding has the weight 0.
  if (!unresized.empty() && !masker.IsFinite(x)) x.name = masker.Fill(x, unresized, 0);
  masker.Emit(node, {x.name});
  return true;
}

constexpr PaddingRule kWindowMasks[] = {
    {"AveragePool Conv ConvTranspose LpPool MaxPool", MaskWindow},
    {"Resize", MaskResize},
};

}  // namespace

std::span<const PaddingRule> WindowMasks() { return kWindowMasks; }

}  // namespace seam
