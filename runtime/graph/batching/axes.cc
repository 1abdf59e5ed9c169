#include "runtime/graph/batching/axes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/graph/batching/axis_links.h"

namespace seam {
namespace {

std::string PositionalName(absl::string_view input, size_t position) {
  return TensorPosition{std::string(input), position}.ToString();
}

// Exporters write these for "varies", and do not mean that two such axes are equal.
bool IsPlaceholder(const std::string& name) {
  return name.empty() || name.starts_with('?') || IsOneOf(name, {"-1", "None"});
}

bool IsAnonymous(const std::string& axis) {
  return axis.ends_with(']') || axis.starts_with("unk__") ||
         absl::StrContains(axis, "DynamicDimension");
}

void MergeBuckets(const std::vector<int64_t>& more, std::vector<int64_t>& buckets) {
  buckets.insert(buckets.end(), more.begin(), more.end());
  std::ranges::sort(buckets);
  buckets.erase(std::ranges::unique(buckets).begin(), buckets.end());
}

// The input of this name, which gets the given rank if the model's file leaves that open.
absl::StatusOr<const onnx::ValueInfoProto*> InputOfRank(const std::string& name, size_t rank,
                                                        Graph& graph) {
  const auto input = std::ranges::find(*graph.mutable_input(), name, &onnx::ValueInfoProto::name);
  if (input == graph.input().end()) return InvalidArgument("the model has no input '", name, "'");
  if (input->type().has_tensor_type() && !input->type().tensor_type().has_shape()) {
    onnx::TensorShapeProto& shape = *input->mutable_type()->mutable_tensor_type()->mutable_shape();
    for (size_t i = 0; i < rank; ++i) shape.add_dim();
  }
  return &*input;
}

// The names that stand for the rows, which all inputs must agree on for requests to merge.
std::set<std::string> RowNames(const Graph& graph) {
  std::set<std::string> names;
  std::set<std::string> not_leading;
  for (const auto& input : graph.input()) {
    const auto& dims = input.type().tensor_type().shape().dim();
    for (int position = 0; position < dims.size(); ++position) {
      names.insert(dims[position].dim_param());
      if (position > 0) not_leading.insert(dims[position].dim_param());
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    return not_leading.contains(name) && !IsNamedLikeBatch(name);
  });
  return names;
}

bool ComputesValue(const WorkingGraph& working, const std::string& name) {
  bool found = false;
  ForEachNode(working.graph(), [&](const Node& node) {
    for (const std::string& output : node.output()) found |= working.OriginalValue(output) == name;
  });
  return found;
}

bool IsCarriedSize(const WorkingGraph& working, const std::string& spelling) {
  for (const Node& node : working.graph().node()) {
    if (!IsOp(node, {"Loop"})) continue;
    for (const auto& input : Subgraphs(node).front()->input()) {
      const std::optional<TensorPosition> place = TensorPosition::Parse(spelling);
      const auto& dims = input.type().tensor_type().shape().dim();
      if ((place && place->tensor == working.OriginalValue(input.name())) ||
          std::ranges::count(dims, spelling, &onnx::TensorShapeProto::Dimension::dim_param) > 0)
        return true;
    }
  }
  return false;
}

// The sizes that the inputs name as sums of their other axes.
std::map<std::string, DimExpr> SumsOfAxes(const Graph& graph) {
  std::set<std::string, std::less<>> names;
  for (const auto& input : graph.input()) {
    for (const auto& dim : input.type().tensor_type().shape().dim()) names.insert(dim.dim_param());
  }
  std::map<std::string, DimExpr> sums;
  for (const std::string& name : names) {
    const std::vector<std::string> terms = absl::StrSplit(name, '+');
    DimExpr sum = 0;
    size_t known_terms = 0;
    for (const std::string& term : terms) {
      const std::string axis(absl::StripAsciiWhitespace(term));
      if (!names.contains(axis) || IsPlaceholder(axis) || IsAnonymous(axis)) continue;
      sum = sum + DimExpr::Axis(AxisName(axis));
      ++known_terms;
    }
    if (terms.size() > 1 && known_terms == terms.size()) sums[name] = sum;
  }
  return sums;
}

bool ShareAnInput(const Graph& graph, const std::string& a, const std::string& b) {
  return std::ranges::any_of(graph.input(), [&](const auto& input) {
    const auto& dims = input.type().tensor_type().shape().dim();
    return std::ranges::count(dims, a, &onnx::TensorShapeProto::Dimension::dim_param) > 0 &&
           std::ranges::count(dims, b, &onnx::TensorShapeProto::Dimension::dim_param) > 0;
  });
}

}  // namespace

absl::StatusOr<Axes> Axes::Name(WorkingGraph& working, const PackOptions& options) {
  std::map<std::string, const onnx::ValueInfoProto*> inputs;
  for (const auto& [name, buckets] : options.input_shapes) {
    SEAM_ASSIGN_OR_RETURN(inputs[name], Annotate(InputOfRank(name, buckets.size(), working.graph()),
                                                 Setting::kInputShapes));
  }
  Axes axes;
  axes.Collect(working);
  for (const auto& [name, buckets] : options.input_shapes) {
    SEAM_RETURN_IF_ERROR(
        Annotate(axes.AddInputBuckets(*inputs[name], buckets), Setting::kInputShapes));
  }
  for (const auto& [spelling, sizes] : options.buckets) {
    SEAM_RETURN_IF_ERROR(
        Annotate(axes.AddBuckets(spelling, sizes, working), Setting::kBuckets, " ", spelling));
  }
  while (axes.JoinNamesakes(working)) {
  }
  while (axes.JoinTied(working)) {
  }
  axes.ShareBucketsAmongNamesakes();
  return axes;
}

Axes Axes::OfPart(WorkingGraph& working, const Buckets& buckets) {
  Axes axes;
  working.analysis_options.derived_sizes.clear();
  for (auto& input : *working.graph().mutable_input()) {
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      if (!dim.has_dim_param()) continue;
      const DimExpr size = DimExpr::Parse(dim.dim_param()).value();
      const std::optional<std::string> axis = size.AsAxis();
      if (!axis) {
        working.analysis_options.derived_sizes[dim.dim_param()] = size;
        continue;
      }
      dim.set_dim_param(*axis);
      if (std::ranges::count(axes.names_, *axis) == 0) axes.names_.push_back(*axis);
      if (buckets.contains(*axis)) axes.buckets_[*axis] = buckets.at(*axis);
    }
  }
  return axes;
}

void Axes::Collect(WorkingGraph& working) {
  Graph& graph = working.graph();
  working.analysis_options.derived_sizes = SumsOfAxes(graph);
  const std::set<std::string> row_names = RowNames(graph);
  for (auto& input : *graph.mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    size_t position = 0;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      const std::string positional = PositionalName(input.name(), position++);
      if (dim.has_dim_value() && dim.dim_value() >= 0) continue;
      if (working.analysis_options.derived_sizes.contains(dim.dim_param())) {
        // Its buckets follow from those of its terms.
        spellings_.try_emplace(positional);
        spellings_.try_emplace(dim.dim_param());
        continue;
      }
      const std::string given = IsPlaceholder(dim.dim_param()) ? positional : dim.dim_param();
      std::string axis = AxisName(given);
      if (spellings_.contains(given) && !row_names.contains(given)) {
        namesakes_[AxisName(positional)] = axis;
        axis = AxisName(positional);
      }
      dim.set_dim_param(axis);
      spellings_[positional].insert(axis);
      spellings_[given].insert(axis);
      if (std::ranges::count(names_, axis) == 0) names_.push_back(axis);
    }
  }
}

absl::StatusOr<AxisSet> Axes::Find(absl::string_view spelling) const {
  const auto found = spellings_.find(absl::StripAsciiWhitespace(spelling));
  if (found != spellings_.end()) return found->second;
  std::vector<std::string> given = names_;
  std::erase_if(given, [&](const std::string& axis) { return namesakes_.contains(axis); });
  return InvalidArgument("the model has no variable axis '", spelling, "'; it has ",
                         given.empty() ? "none" : absl::StrJoin(given, ", "));
}

absl::Status Axes::AddBuckets(const std::string& spelling, const std::vector<int64_t>& sizes,
                              const WorkingGraph& working) {
  if (sizes.empty() || std::ranges::min(sizes) < 1)
    return InvalidArgument("buckets must be positive sizes");
  const std::optional<TensorPosition> place = TensorPosition::Parse(spelling);
  if (!spellings_.contains(spelling) && place && ComputesValue(working, place->tensor)) {
    MergeBuckets(sizes, inner_buckets_[spelling]);
    return absl::OkStatus();
  }
  if (!spellings_.contains(spelling) && IsCarriedSize(working, spelling)) {
    MergeBuckets(sizes, carried_buckets_[spelling]);
    return absl::OkStatus();
  }
  SEAM_ASSIGN_OR_RETURN(const AxisSet axes, Find(spelling));
  for (const std::string& axis : axes) MergeBuckets(sizes, buckets_[axis]);
  return absl::OkStatus();
}

absl::Status Axes::AddInputBuckets(const onnx::ValueInfoProto& input, const InputBuckets& buckets) {
  const auto& dims = input.type().tensor_type().shape().dim();
  if (std::ssize(buckets) != dims.size()) {
    return InvalidArgument("'", input.name(), "' has ", dims.size(), " axes, but ", buckets.size(),
                           " are given");
  }
  for (int i = 0; i < dims.size(); ++i) {
    if (buckets[i].empty()) continue;
    if (dims[i].has_dim_param()) {
      if (std::ranges::count(names_, dims[i].dim_param()) > 0)
        MergeBuckets(buckets[i], buckets_[dims[i].dim_param()]);
    } else if (buckets[i] != std::vector{dims[i].dim_value()}) {
      return InvalidArgument("the model fixes ", PositionalName(input.name(), i), " at ",
                             dims[i].dim_value(), ", so it cannot be ",
                             absl::StrJoin(buckets[i], " or "));
    }
  }
  return absl::OkStatus();
}

bool Axes::JoinTied(WorkingGraph& working) {
  if (names_.size() < 2 || std::ranges::none_of(names_, IsAnonymous)) return false;
  for (Tie& tie : working.Analyze().ties) {
    const auto a = std::ranges::find(names_, tie.a);
    const auto b = std::ranges::find(names_, tie.b);
    if (a == names_.end() || b == names_.end()) continue;
    if (std::pair(IsAnonymous(tie.a), a) > std::pair(IsAnonymous(tie.b), b))
      std::swap(tie.a, tie.b);
    const bool alike =
        buckets_.contains(tie.a) && buckets_.contains(tie.b) && buckets_[tie.a] == buckets_[tie.b];
    if (!IsAnonymous(tie.b) || !(tie.strict || alike)) continue;
    Join(tie.a, tie.b, working.graph());
    return true;
  }
  return false;
}

bool Axes::JoinNamesakes(WorkingGraph& working) {
  if (namesakes_.empty()) return false;
  AxisSet with_buckets;
  for (const auto& [axis, sizes] : buckets_) with_buckets.insert(axis);
  const Analysis analysis = working.Analyze();
  const AxisLinks links(working.graph(), analysis, with_buckets);
  const auto name_of = [&](const std::string& axis) {
    return namesakes_.contains(axis) ? namesakes_.at(axis) : axis;
  };
  // Height and width meet in many an operator, so within one input only a pairing counts.
  for (const bool pairings_only : {true, false}) {
    const size_t count = names_.size();
    for (const std::string& later : std::vector(names_)) {
      const auto is_one_with = [&](const std::string& earlier) {
        if (earlier == later) return true;
        if (name_of(earlier) != name_of(later)) return false;
        if (pairings_only) return links.ArePaired(earlier, later);
        return links.AreLinked(earlier, later) && !ShareAnInput(working.graph(), earlier, later);
      };
      const std::string first = *std::ranges::find_if(names_, is_one_with);
      if (first != later) Join(first, later, working.graph());
    }
    if (names_.size() < count) return true;
  }
  return false;
}

void Axes::ShareBucketsAmongNamesakes() {
  for (const auto& [axis, name] : namesakes_) {
    if (buckets_.contains(axis)) buckets_.try_emplace(name, buckets_.at(axis));
  }
  for (const auto& [axis, name] : namesakes_) {
    if (buckets_.contains(name)) buckets_.try_emplace(axis, buckets_.at(name));
  }
}

void Axes::Join(const std::string& kept, const std::string& dropped, Graph& graph) {
  if (auto moved = buckets_.extract(dropped); !moved.empty())
    buckets_.try_emplace(kept, std::move(moved.mapped()));
  std::erase(names_, dropped);
  namesakes_.erase(dropped);
  for (auto& [axis, name] : namesakes_) {
    if (name == dropped) name = kept;
  }
  std::erase_if(namesakes_, [](const auto& entry) { return entry.first == entry.second; });
  for (auto& [spelling, axes] : spellings_) {
    if (axes.erase(dropped) > 0) axes.insert(kept);
  }
  for (auto& input : *graph.mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      if (dim.dim_param() == dropped) dim.set_dim_param(kept);
    }
  }
}

bool IsNamedLikeBatch(const std::string& axis) {
  return (absl::StrContainsIgnoreCase(axis, "batch") && !IsAnonymous(axis)) ||
         IsOneOf(axis, {"B", "N", "bs"});
}

std::vector<int64_t> CoveringBuckets(std::vector<int64_t> sizes, size_t count) {
  std::erase(sizes, 0);
  std::ranges::sort(sizes);
  std::vector<int64_t> buckets = sizes;
  buckets.erase(std::ranges::unique(buckets).begin(), buckets.end());
  if (buckets.size() <= count) return buckets;
  buckets.clear();
  for (size_t i = 1; i <= count; ++i) buckets.push_back(sizes[i * sizes.size() / count - 1]);
  buckets.erase(std::ranges::unique(buckets).begin(), buckets.end());
  return buckets;
}

}  // namespace seam
