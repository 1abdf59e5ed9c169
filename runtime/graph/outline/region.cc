#include "runtime/graph/outline/region.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/graph/batching/axes.h"
#include "runtime/graph/ir/axis_names.h"
#include "runtime/graph/ir/producers.h"
#include "runtime/graph/outline/split_region.h"
#include "runtime/graph/passes/passes.h"
#include "runtime/graph/shapes/node_view.h"
#include "runtime/graph/shapes/size_builder.h"

namespace seam {
namespace {

// A body takes the trip and the condition before its carried values, and gives the condition.
constexpr int kFirstCarriedInput = 2;

// What one trip does to the shapes that it was taken to start from.
enum class Trip : uint8_t { kKeepsShapes, kChangesSizes, kChangesRanks };

// It leaves the inputs' sizes as Axes::OfPart reads them.
Analysis AnalyzeRegion(WorkingGraph& working) {
  const auto inputs = working.graph().input();
  Axes::OfPart(working, {});
  Analysis analysis = working.Analyze();
  *working.graph().mutable_input() = inputs;
  return analysis;
}

// A size that enters the region as a tensor would be mere data there. Where the region's own shapes
// tell it, it is read off those instead.
void RebuildEnteringSizes(const Analysis& outside, const AxisSet& plain_axes, Region& region) {
  WorkingGraph& working = region.working;
  Builder builder(absl::StrCat(working.graph().node(0).name(), "/entering"), working.opset());
  SizeBuilder sizes(builder, [](const std::string& /*axis*/) {});
  WorkingGraph header = EmptyLike(working);
  *header.graph().mutable_input() = working.graph().input();
  const Analysis inside = AnalyzeRegion(header);
  for (const auto& input : working.graph().input())
    sizes.Offer(input.name(), inside.Of(input.name()));
  for (const auto& input : working.graph().input()) {
    const InferredType& type = outside.Of(input.name());
    const auto is_told = [&](const DimExpr& size) {
      return std::ranges::includes(plain_axes, size.Axes());
    };
    if (!type.HasKnownSizes() || Present(type.sizes).empty() ||
        !std::ranges::all_of(Present(type.sizes), is_told))
      continue;
    const std::string rebuilt = absl::StrCat(input.name(), "/in/", working.graph().node(0).name());
    sizes.Define(rebuilt, type);
    for (Node& node : *working.graph().mutable_node()) ReplaceReads(node, input.name(), rebuilt);
  }
  AppendFragment(std::move(builder.fragment()), working.graph());
  SortNodes(working);
}

}  // namespace

// The shapes of a region's inputs. Each size that the region could not work out from its other
// sizes becomes an axis, and equal sizes become the same one.
class RegionCutter::InputShapes {
 public:
  struct Size {
    // Sizes with the same key are taken to be equal.
    std::string Key() const { return absl::StrCat(outside.ToString(), " ", varies, grows, family); }

    DimExpr outside;  // As the whole model has it. For a carried value, before the first trip.
    std::string declared_name;
    bool varies = false;  // From trip to trip.
    bool grows = false;
    int family = 0;  // Sizes that start alike but then part get different ones.
    DimExpr inside;
  };
  struct Input {
    std::string name;
    DType dtype;
    std::vector<Size> sizes;
  };

  explicit InputShapes(const RegionCutter& cutter) : cutter_(cutter) {}

  // False if the value is no tensor of known rank.
  bool Add(const std::string& name, const InferredType& type) {
    if (!type.IsTensor() || !type.shape) return false;
    Input& input = inputs.emplace_back(name, type.dtype);
    for (const Extent& extent : type.extents()) {
      const auto renamed = cutter_.axes_.renamed.find(extent.size.AsAxis().value_or(""));
      const bool is_renamed = renamed != cutter_.axes_.renamed.end();
      input.sizes.push_back({.outside = is_renamed ? DimExpr::Axis(renamed->second) : extent.size});
    }
    return true;
  }

  bool Has(const std::string& name) const {
    return std::ranges::count(inputs, name, &Input::name) > 0;
  }

  // The whole model's axes that some input has by themselves, on every trip.
  AxisSet PlainAxes() const {
    AxisSet axes;
    for (const Input& input : inputs) {
      for (const Size& size : input.sizes) {
        if (!size.varies && IsKnown(size.outside) && size.outside.AsAxis())
          axes.insert(Present(size.outside.AsAxis()));
      }
    }
    return axes;
  }

  // Gives each size its expression inside the region, and the region its inputs and axes.
  void Declare(Region& region) {
    const AxisSet plain = PlainAxes();
    region.buckets = cutter_.axes_.buckets;
    region.own_axes.clear();
    region.working.growing_axes.clear();
    for (const std::string& axis : plain) {
      if (cutter_.whole_.growing_axes.contains(axis)) region.working.growing_axes.insert(axis);
    }
    region.working.graph().clear_input();
    std::map<std::string, std::string> named;
    for (Input& input : inputs) {
      InferredType type{.dtype = input.dtype, .shape = Extents()};
      for (size_t position = 0; position < input.sizes.size(); ++position) {
        Size& size = input.sizes[position];
        size.inside = size.outside;
        if (size.varies || !IsSumOfAxes(size.outside) ||
            !std::ranges::includes(plain, size.outside.Axes())) {
          const TensorPosition place{cutter_.whole_.OriginalValue(input.name), position};
          const std::string& axis =
              named.try_emplace(size.Key(), NameOfAxis(size, place, region)).first->second;
          AddAxis(axis, size, place, region);
          size.inside = DimExpr::Axis(axis);
        }
        type.extents().emplace_back(size.inside);
      }
      *region.working.graph().add_input() = type.ToOnnx(input.name);
    }
  }

  // Marks the sizes that the trip has not given back, and parts those that it has made unlike. One
  // wrong guess may make many sizes unknown, so those that are known to differ go first.
  Trip FollowTrip(const Graph& body, const Analysis& analysis) {
    // Sizes that were alike, and that have become the same other size, stay alike.
    using Groups = std::map<std::pair<std::string, std::string>, std::vector<Size*>>;
    Groups known_to_differ;
    Groups unknown;
    std::map<std::string, DimExpr> next_of_axis;
    for (int i = kFirstCarriedInput; i < body.input_size(); ++i) {
      const InferredType& next = analysis.Of(body.output(i - 1).name());
      if (next.rank() != std::ssize(inputs[i].sizes)) return Trip::kChangesRanks;
      for (int position = 0; position < next.rank(); ++position) {
        Size& size = inputs[i].sizes[position];
        const DimExpr& given = next.extents()[position].size;
        const DimExpr& expected =
            size.varies ? next_of_axis.try_emplace(size.inside.ToString(), given).first->second
                        : size.inside;
        if (given == expected) continue;
        Groups& groups = IsKnown(given) ? known_to_differ : unknown;
        groups[{size.inside.ToString(), given.ToString()}].push_back(&size);
      }
    }
    const Groups& changed = known_to_differ.empty() ? unknown : known_to_differ;
    for (const auto& [change, sizes] : changed) {
      ++families_;
      for (Size* size : sizes) {
        if (size->varies) size->family = families_;
        size->varies = true;
      }
    }
    return changed.empty() ? Trip::kKeepsShapes : Trip::kChangesSizes;
  }

  std::vector<Input> inputs;

 private:
  std::string NameOfAxis(const Size& size, const TensorPosition& place,
                         const Region& region) const {
    for (const Input& input : inputs) {
      for (const Size& equal : input.sizes) {
        const std::string& name = equal.declared_name;
        const bool is_free = !name.empty() && !region.own_axes.contains(AxisName(name)) &&
                             !PlainAxes().contains(AxisName(name));
        if (is_free && equal.Key() == size.Key()) return AxisName(name);
      }
    }
    return AxisName(place.ToString());
  }

  void AddAxis(const std::string& axis, const Size& size, const TensorPosition& place,
               Region& region) const {
    const bool is_new = region.own_axes.insert(axis).second;
    if (size.grows) region.working.growing_axes.insert(axis);
    const Buckets& given = cutter_.axes_.other_buckets;
    for (const std::string& spelling : {size.declared_name, place.ToString()}) {
      if (!given.contains(spelling)) continue;
      region.buckets[axis] = given.at(spelling);
      return;
    }
    if (!is_new) return;
    std::vector<int64_t> buckets = DefaultBuckets(size);
    if (!buckets.empty()) region.buckets[axis] = std::move(buckets);
  }

  std::vector<int64_t> DefaultBuckets(const Size& size) const {
    const AxisSet axes = size.outside.Axes();
    const Buckets& known = cutter_.axes_.buckets;
    const bool has_source = axes.size() == 1 && known.contains(*axes.begin());
    if (size.grows && !has_source && !cutter_.whole_.target->is_cpu()) return {16, 64, 256};
    if (!has_source || (size.varies && !size.grows)) return {};
    std::vector<int64_t> buckets = known.at(*axes.begin());
    if (size.grows) {
      buckets.push_back(2 * buckets.back());
      return buckets;
    }
    for (int64_t& bucket : buckets)
      bucket = std::max<int64_t>(size.outside.Evaluate({{*axes.begin(), bucket}}).value_or(0), 0);
    return CoveringBuckets(buckets, buckets.size());
  }

  const RegionCutter& cutter_;
  int families_ = 0;
};

std::optional<WorkingGraph> RegionCutter::CopyNodes(std::span<const Node* const> nodes,
                                                    const std::vector<std::string>& outputs,
                                                    InputShapes& shapes) const {
  WorkingGraph working = EmptyLike(whole_);
  Graph& graph = working.graph();
  std::map<std::string, const onnx::TensorProto*> constants;
  for (const auto& constant : whole_.graph().initializer()) constants[constant.name()] = &constant;
  std::set<std::string> seen = {""};
  for (const Node* node : nodes) {
    for (const std::string& name : ReadsOf(*node)) {
      if (!seen.insert(name).second || shapes.Has(name)) continue;
      if (constants.contains(name)) {
        *graph.add_initializer() = *constants.at(name);
      } else if (!shapes.Add(name, analysis_.Of(name))) {
        return std::nullopt;
      }
    }
    seen.insert(node->output().begin(), node->output().end());
    *graph.add_node() = *node;
  }
  for (const std::string& output : outputs)
    *graph.add_output() = InferredType{.dtype = analysis_.Of(output).dtype}.ToOnnx(output);
  return working;
}

std::optional<Region> RegionCutter::Cut(std::span<const Node* const> nodes,
                                        const std::vector<std::string>& outputs) const {
  InputShapes shapes(*this);
  return Cut(nodes, outputs, shapes);
}

std::optional<Region> RegionCutter::Cut(std::span<const Node* const> nodes,
                                        const std::vector<std::string>& outputs,
                                        InputShapes& shapes) const {
  std::optional<WorkingGraph> working = CopyNodes(nodes, outputs, shapes);
  if (!working) return std::nullopt;
  Region region{*std::move(working)};
  shapes.Declare(region);
  RebuildEnteringSizes(analysis_, shapes.PlainAxes(), region);
  return region;
}

std::optional<Region> RegionCutter::CutBody(const Node& loop) const {
  const Graph& body = *Subgraphs(loop).front();
  InputShapes shapes(*this);
  for (int i = 0; i < body.input_size(); ++i) {
    const std::string& name = body.input(i).name();
    if (!shapes.Add(name, analysis_.Of(i < kFirstCarriedInput ? name : loop.input(i))))
      return std::nullopt;
    const auto& dims = body.input(i).type().tensor_type().shape().dim();
    std::vector<InputShapes::Size>& sizes = shapes.inputs.back().sizes;
    for (int position = 0; position < dims.size() && position < std::ssize(sizes); ++position) {
      sizes[position].declared_name = dims[position].dim_param();
      sizes[position].varies = axes_.other_buckets.contains(dims[position].dim_param());
    }
  }
  for (const auto& [input, position] : FindAppendedPositions(loop, whole_.opset(), analysis_)) {
    InputShapes::Size& size = shapes.inputs[input].sizes.at(position);
    size.varies = size.grows = true;
  }
  std::vector<const Node*> nodes(body.node().pointer_begin(), body.node().pointer_end());
  std::vector<std::string> outputs;
  for (const auto& output : body.output()) {
    const bool is_new = std::ranges::count(outputs, output.name()) == 0;
    if (is_new && !shapes.Has(output.name())) outputs.push_back(output.name());
  }
  // The shapes are a guess, which holds on every trip if one trip gives them back.
  while (true) {
    std::optional<Region> region = Cut(nodes, outputs, shapes);
    if (!region) return std::nullopt;
    const Trip trip = shapes.FollowTrip(body, AnalyzeRegion(region->working));
    if (trip == Trip::kKeepsShapes) return region;
    if (trip == Trip::kChangesRanks) return std::nullopt;
  }
}

std::map<int, int> FindAppendedPositions(const Node& loop, int opset, const Analysis& analysis) {
  const Graph& body = *Subgraphs(loop).front();
  const Producers producers(body);
  std::map<int, int> positions;
  for (int i = kFirstCarriedInput; i < body.input_size(); ++i) {
    const Node* concat = producers.Find(body.output(i - 1).name(), "Concat");
    if (concat == nullptr || concat->input_size() != 2 || concat->input(0) != body.input(i).name())
      continue;
    const NodeView view(*concat, opset, analysis);
    if (view.Axis(0) >= 0 && view.Axis(0) < view.Rank())
      positions[i] = static_cast<int>(view.Axis(0));
  }
  return positions;
}

}  // namespace seam
