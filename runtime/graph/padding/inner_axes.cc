#include "runtime/graph/padding/inner_axes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/ir/axis_names.h"
#include "runtime/graph/shapes/multiply_adds.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {
namespace {

// Declares `axis` for every result of the first node that has this size. Returns false if the size
// arises at a loop's carried value instead.
bool DeclareAtOrigin(WorkingGraph& working, const Analysis& analysis, const DimExpr& size,
                     const std::string& axis) {
  const auto has_size = [&](const std::string& name) {
    return std::ranges::count(analysis.Of(name).shape.value_or(Extents()), size, &Extent::size) > 0;
  };
  const Node* origin = nullptr;
  bool is_carried = false;
  ForEachNode(working.graph(), [&](const Node& node) {
    for (const Graph* body : Subgraphs(node)) {
      if (origin == nullptr &&
          std::ranges::any_of(body->input(), has_size, &onnx::ValueInfoProto::name))
        is_carried = true;
    }
    if (origin == nullptr && std::ranges::any_of(node.output(), has_size)) origin = &node;
  });
  if (origin == nullptr || is_carried) return false;
  for (const std::string& output : origin->output()) {
    if (!has_size(output)) continue;
    const Extents& shape = analysis.Of(output).extents();
    PartialShape& declared = working.analysis_options.declared_shapes[output];
    declared.resize(shape.size());
    for (size_t position = 0; position < shape.size(); ++position) {
      if (shape[position].size == size) declared[position] = DimExpr::Axis(axis);
    }
  }
  return true;
}

// The tensor and position that a spelling such as "z[2]" stands for, in the simplified model.
absl::StatusOr<DimExpr> SizeNamedBy(const std::string& spelling, const WorkingGraph& working,
                                    const Analysis& analysis) {
  const auto [tensor, position] = Present(TensorPosition::Parse(spelling));
  std::optional<std::string> value;
  ForEachNode(working.graph(), [&](const Node& node) {
    for (const std::string& output : node.output()) {
      if (!value && working.OriginalValue(output) == tensor) value = output;
    }
  });
  if (!value) return InvalidArgument("no node of the simplified model computes '", tensor, "'");
  const InferredType& inferred = analysis.Of(*value);
  if (!inferred.shape)
    return InvalidArgument("the rank of '", tensor, "' is known only at run time");
  if (position >= inferred.shape->size())
    return InvalidArgument("'", tensor, "' has only ", inferred.rank(), " axes");
  const DimExpr& size = inferred.extents()[position].size;
  if (IsKnown(size)) return InvalidArgument("that size is always ", size.ToString());
  return size;
}

// The bound itself, then a quarter of it and so on, for as long as a smaller run is worth a file.
std::vector<int64_t> BucketsUpTo(int64_t bound) {
  constexpr int64_t kSmallestBucket = 16;
  std::vector<int64_t> buckets = {bound};
  while (buckets.front() / 4 >= kSmallestBucket)
    buckets.insert(buckets.begin(), buckets.front() / 4);
  return buckets;
}

// The unknown sizes that heavy operators depend on, each with its bound.
std::map<std::string, int64_t> BoundedSizesOfHeavyWork(const WorkingGraph& working,
                                                       const Analysis& analysis) {
  // Beyond this a bound is only the size of what was selected from, and says little.
  constexpr int64_t kLargestBound = 1024;
  std::map<std::string, int64_t> bounds;
  ForEachNode(working.graph(), [&](const Node& node) {
    if (!SumsProducts(node.op_type())) return;
    for (const std::string& axis : analysis.Of(node.input(0)).ShapeAxes()) {
      const auto bound = analysis.unknown_bounds.find(axis);
      if (bound == analysis.unknown_bounds.end()) continue;
      const int64_t most = bound->second.Evaluate(analysis.options.limits).value_or(0);
      if (most > 0 && most <= kLargestBound) bounds[axis] = most;
    }
  });
  return bounds;
}

// "tensor[position]", for the first value that has the size.
std::string SpellingOf(const DimExpr& size, const WorkingGraph& working, const Analysis& analysis) {
  std::string spelling;
  ForEachNode(working.graph(), [&](const Node& node) {
    for (const std::string& output : node.output()) {
      const Extents shape = analysis.Of(output).shape.value_or(Extents());
      const auto extent = std::ranges::find(shape, size, &Extent::size);
      if (spelling.empty() && extent != shape.end())
        spelling = absl::StrCat(output, "[", extent - shape.begin(), "]");
    }
  });
  return spelling;
}

// The first unknown size that heavy work in the main graph depends on.
std::optional<DimExpr> FirstSizeOfHeavyWork(const Graph& main, const Analysis& analysis) {
  for (const Node& node : main.node()) {
    if (!SumsProducts(node.op_type())) continue;
    for (const std::string& axis : analysis.Of(node.input(0)).ShapeAxes()) {
      if (axis.starts_with('?')) return DimExpr::Axis(axis);
    }
  }
  return std::nullopt;
}

absl::Status NameSampledSizes(WorkingGraph& working, const BucketSampler& sampler, Buckets& named) {
  // Each multiplies the shapes that a step is converted for.
  constexpr size_t kMaxInnerAxes = 2;
  while (named.size() < kMaxInnerAxes) {
    const Analysis analysis = working.Analyze();
    const std::optional<DimExpr> size = FirstSizeOfHeavyWork(working.graph(), analysis);
    if (!size) break;
    const std::string spelling = SpellingOf(*size, working, analysis);
    const std::optional<TensorPosition> place = TensorPosition::Parse(spelling);
    const auto gives_it = [&](const Node& node) {
      return std::ranges::count(node.output(), Present(place).tensor) > 0;
    };
    if (!place || std::ranges::none_of(working.graph().node(), gives_it)) break;
    SEAM_ASSIGN_OR_RETURN(const std::vector<int64_t> buckets, sampler(*place));
    if (buckets.empty() || !DeclareAtOrigin(working, analysis, *size, AxisName(spelling))) break;
    named[AxisName(spelling)] = buckets;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Buckets> NameInnerAxes(WorkingGraph& working, const Buckets& requested,
                                      const BucketSampler& sampler) {
  Buckets named;
  // Each name may make later sizes known, so the graph is analysed again after it.
  for (const auto& [spelling, buckets] : requested) {
    const Analysis analysis = working.Analyze();
    SEAM_ASSIGN_OR_RETURN(const DimExpr size, Annotate(SizeNamedBy(spelling, working, analysis),
                                                       Setting::kBuckets, " ", spelling));
    const std::string axis = AxisName(spelling);
    if (!DeclareAtOrigin(working, analysis, size, axis)) {
      return InvalidArgument(Setting::kBuckets, " ", spelling,
                             ": that size changes from one iteration of a loop to the next");
    }
    named[axis] = buckets;
  }
  const Analysis analysis = working.Analyze();
  for (const auto& [unknown, bound] : BoundedSizesOfHeavyWork(working, analysis)) {
    const DimExpr size = DimExpr::Axis(unknown);
    const std::string axis = AxisName(SpellingOf(size, working, analysis));
    if (DeclareAtOrigin(working, analysis, size, axis)) named[axis] = BucketsUpTo(bound);
  }
  if (sampler) SEAM_RETURN_IF_ERROR(NameSampledSizes(working, sampler, named));
  return named;
}

}  // namespace seam
