#include "runtime/graph/partition/schedule.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/shapes/multiply_adds.h"

namespace seam {
namespace {

// Odd phases are device stages. An even one is the host's work between two of them, in which
// CPU stages (even turns) alternate with control flow (odd turns).
struct Time {
  auto operator<=>(const Time&) const = default;

  int phase = 0;
  int turn = 0;
};

struct Task {
  Placed* placed;
  std::set<std::string> reads;
  std::vector<size_t> after;           // Its producers.
  std::vector<size_t> strictly_after;  // Those that may not share its stage.
  std::vector<size_t> consumers;
  int earliest_phase = 0;
  Time time;
};

// Running every node as early as it can gives the fewest device phases, and never a cycle.
class Scheduler {
 public:
  Scheduler(const Graph& graph, Placement& placement) : placement_(placement) {
    for (const auto& output : graph.output()) placement.AddSources(output.name(), returned_);
    CollectLiveTasks(graph);
    Connect();
  }

  std::vector<NodeGroup> Run(bool keep_crumbs) {
    do {
      AssignTimes();
    } while ((!keep_crumbs && (PeelScalars() || DemoteCrumbs() || TrimEdges() || TrimDecoding())) ||
             SplitOverfullStage());
    return Stages();
  }

 private:
  // A node may have been needed only for its shape.
  void CollectLiveTasks(const Graph& graph) {
    std::set<std::string> live = returned_;
    for (int i = graph.node_size(); i-- > 0;) {
      const Node& node = graph.node(i);
      if (std::ranges::none_of(node.output(),
                               [&](const std::string& name) { return live.contains(name); }))
        continue;
      Task& task = tasks_.emplace_back(&placement_.Of(node));
      for (const std::string& name : ReadsOf(node)) placement_.AddSources(name, task.reads);
      live.insert(task.reads.begin(), task.reads.end());
    }
    std::ranges::reverse(tasks_);
  }

  void Connect() {
    // Indices must pass through the host, to be checked.
    std::unordered_map<std::string, std::string> index_origins;
    for (const Lookup& lookup : placement_.analysis().lookups)
      index_origins[lookup.node] = lookup.origin;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Task& task = tasks_[i];
      for (const std::string& name : task.reads) {
        const auto producer = producers_.find(name);
        if (producer == producers_.end()) continue;
        task.after.push_back(producer->second);
        tasks_[producer->second].consumers.push_back(i);
        if (placement_.IsCut(name)) task.strictly_after.push_back(producer->second);
      }
      const auto origin = producers_.find(index_origins[task.placed->node->name()]);
      if (origin != producers_.end() && OnDevice(i) && OnDevice(origin->second))
        task.strictly_after.push_back(origin->second);
      for (const std::string& output : task.placed->node->output()) {
        if (!output.empty()) producers_[output] = i;
      }
    }
  }

  bool OnDevice(size_t task) const { return tasks_[task].placed->place == Place::kDevice; }
  bool Together(size_t a, size_t b) const {
    return OnDevice(a) && OnDevice(b) && tasks_[a].time == tasks_[b].time;
  }

  void AssignTimes() {
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Task& task = tasks_[i];
      // What the host supplies comes before everything else, so that it splits no CPU stage.
      const Node& node = *task.placed->node;
      const bool reads_only_a_shape = node.op_type() == "ShapeOf" && task.after.empty();
      if (IsHostStep(node) && (node.input().empty() || reads_only_a_shape)) {
        task.time = {.turn = -1};
        continue;
      }
      Time time{OnDevice(i) ? task.earliest_phase : 0};
      for (const size_t producer : task.after) time = std::max(time, tasks_[producer].time);
      for (const size_t producer : task.strictly_after) {
        const Time own = tasks_[producer].time;
        time = std::max(time,
                        OnDevice(producer) ? Time{own.phase + 1} : Time{own.phase, own.turn + 1});
      }
      if ((time.phase % 2 == 1) != OnDevice(i)) time = {time.phase + 1};
      if ((time.turn % 2 == 1) != (task.placed->place == Place::kHost)) ++time.turn;
      task.time = time;
    }
  }

  bool IsScalarWork(size_t task) const {
    const Node& node = *tasks_[task].placed->node;
    const auto single = [&](const std::string& name) {
      const InferredType& inferred = placement_.analysis().Of(name);
      return name.empty() || inferred.sizes || (inferred.shape && CountOf(*inferred.shape) == 1);
    };
    return std::ranges::all_of(node.input(), single) && std::ranges::all_of(node.output(), single);
  }

  // Counters and conditions at a stage's edge cost the CPU nothing, and stay exact there.
  bool PeelScalars() {
    bool changed = false;
    const auto peel = [&](size_t i, const std::vector<size_t>& neighbours) {
      if (!OnDevice(i) || !IsScalarWork(i) || AnyTogether(i, neighbours)) return;
      tasks_[i].placed->MoveToCpu("it computes only on scalars");
      changed = true;
    };
    for (size_t i = 0; i < tasks_.size(); ++i) peel(i, tasks_[i].after);
    for (size_t i = tasks_.size(); i-- > 0;) peel(i, tasks_[i].consumers);
    return changed;
  }

  bool AnyTogether(size_t task, const std::vector<size_t>& others) const {
    return std::ranges::any_of(others, [&](size_t other) { return Together(task, other); });
  }

  bool IsAccelerated(size_t task) const { return tasks_[task].placed->lowered.accelerated; }

  // What the vendor would run on its CPU before a stage's first accelerated node, or after its
  // last. In Seam's steps a table is stored once, and each slice of an input gets a scale of its
  // own.
  bool TrimEdges() {
    if (!placement_.target().trims_segments) return false;
    bool changed = false;
    const auto trim = [&](size_t i, const std::vector<size_t>& neighbours) {
      if (!OnDevice(i) || IsAccelerated(i) || AnyTogether(i, neighbours)) return;
      tasks_[i].placed->MoveToCpu("at a segment's edge the accelerator would not compute it");
      changed = true;
    };
    for (size_t i = 0; i < tasks_.size(); ++i) trim(i, tasks_[i].after);
    for (size_t i = tasks_.size(); i-- > 0;) trim(i, tasks_[i].consumers);
    return changed;
  }

  // A fixed sum over a softmax's bins is an expected value, as in YOLO's boxes, and not a layer.
  bool IsLayer(size_t task) const {
    const Node& node = *tasks_[task].placed->node;
    if (!OnDevice(task) || !SumsProducts(node.op_type())) return false;
    const Analysis& analysis = placement_.analysis();
    const auto source = producers_.find(analysis.Of(node.input(0)).origin);
    const bool reads_bins =
        source != producers_.end() && IsOp(*tasks_[source->second].placed->node, {"Softmax"});
    const InferredType& weights = analysis.Of(node.input(node.input_size() > 1 ? 1 : 0));
    constexpr int64_t kMostBins = 64;
    return !reads_bins || !weights.IsConstant() ||
           ElementCount(Present(weights.StaticShape())) > kMostBins;
  }

  // Once a stage's last layers have been rearranged or joined, what follows decodes them. That
  // mixes unlike ranges, such as boxes and scores, and costs the CPU little in float.
  bool TrimDecoding() {
    if (!placement_.target().trims_segments) return false;
    const auto any_of = [&](size_t i, const std::vector<size_t>& others,
                            const std::vector<bool>& marks) {
      return std::ranges::any_of(others,
                                 [&](size_t other) { return marks[other] && Together(i, other); });
    };
    std::vector<bool> reaches_layer(tasks_.size());
    for (size_t i = tasks_.size(); i-- > 0;)
      reaches_layer[i] = IsLayer(i) || any_of(i, tasks_[i].consumers, reaches_layer);
    std::vector<bool> follows_layer(tasks_.size());
    std::vector<bool> decodes(tasks_.size());
    for (size_t i = 0; i < tasks_.size(); ++i) {
      follows_layer[i] = IsLayer(i) || any_of(i, tasks_[i].after, follows_layer);
      const bool begins = follows_layer[i] && !reaches_layer[i] && !IsAccelerated(i);
      decodes[i] = begins || any_of(i, tasks_[i].after, decodes);
    }
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (decodes[i])
        tasks_[i].placed->MoveToCpu(
            "it decodes the last layers' results, which is more exact in float");
    }
    return std::ranges::count(decodes, true) > 0;
  }

  // Looks at each connected part of each device stage.
  bool DemoteCrumbs() {
    std::vector<size_t> parent(tasks_.size());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](size_t i) {
      while (parent[i] != i) i = parent[i] = parent[parent[i]];
      return i;
    };
    for (size_t i = 0; i < tasks_.size(); ++i) {
      for (const size_t producer : tasks_[i].after) {
        if (Together(i, producer)) parent[root(i)] = root(producer);
      }
    }
    std::vector<bool> worthwhile(tasks_.size());
    for (size_t i = 0; i < tasks_.size(); ++i) {
      const Placed& placed = *tasks_[i].placed;
      if (OnDevice(i) && placed.lowered.accelerated && !OnlyMovesData(*placed.node) &&
          !IsScalarWork(i))
        worthwhile[root(i)] = true;
    }
    bool changed = false;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!OnDevice(i) || worthwhile[root(i)]) continue;
      tasks_[i].placed->MoveToCpu("its segment would give the accelerator nothing to compute");
      changed = true;
    }
    return changed;
  }

  std::map<Time, std::vector<size_t>> Groups() const {
    std::map<Time, std::vector<size_t>> groups;
    for (size_t i = 0; i < tasks_.size(); ++i) groups[tasks_[i].time].push_back(i);
    return groups;
  }

  // How many of a stage's first tasks stay within the converter's limits on inputs and outputs.
  size_t LongestFit(const std::vector<size_t>& group) const {
    std::unordered_map<std::string, size_t> unread;
    for (const Task& task : tasks_) {
      for (const std::string& name : task.reads) ++unread[name];
    }
    for (const std::string& name : returned_) ++unread[name];
    std::set<std::string> inputs;
    std::set<std::string> outputs;
    size_t fit = 1;
    const Target& target = placement_.target();
    for (size_t count = 1; count <= group.size(); ++count) {
      const Task& task = tasks_[group[count - 1]];
      for (const std::string& name : task.reads) {
        if (!outputs.contains(name)) inputs.insert(name);
        if (--unread[name] == 0) outputs.erase(name);
      }
      for (const std::string& name : task.placed->node->output()) {
        if (unread[name] > 0) outputs.insert(name);
      }
      if (inputs.size() <= target.max_inputs && outputs.size() <= target.max_outputs) fit = count;
    }
    return fit;
  }

  bool SplitOverfullStage() {
    const Target& target = placement_.target();
    for (const auto& [time, group] : Groups()) {
      if (!OnDevice(group.front())) continue;
      size_t reads = 0;
      for (const size_t i : group) reads += tasks_[i].reads.size();
      if (reads <= target.max_inputs && OutputsOf(group).size() <= target.max_outputs) continue;
      const size_t fit = LongestFit(group);
      for (const size_t i : std::span(group).subspan(fit))
        tasks_[i].earliest_phase = time.phase + 2;
      if (fit < group.size()) return true;
    }
    return false;
  }

  std::vector<std::string> OutputsOf(const std::vector<size_t>& group) const {
    std::vector<std::string> outputs;
    for (const size_t i : group) {
      for (const std::string& name : tasks_[i].placed->node->output()) {
        const auto reads_later = [&](size_t other) {
          return tasks_[other].time != tasks_[i].time && tasks_[other].reads.contains(name);
        };
        if (returned_.contains(name) || placement_.IsExposed(name) ||
            std::ranges::any_of(tasks_[i].consumers, reads_later))
          outputs.push_back(name);
      }
    }
    return outputs;
  }

  std::vector<NodeGroup> Stages() const {
    std::vector<NodeGroup> stages;
    for (const auto& [time, group] : Groups()) {
      for (const size_t i : group) {
        const Place place = tasks_[i].placed->place;
        if (i == group.front() || place == Place::kHost) {
          stages.push_back(
              {.place = place,
               .outputs = place == Place::kHost ? std::vector<std::string>() : OutputsOf(group)});
        }
        stages.back().nodes.push_back(tasks_[i].placed);
      }
    }
    return stages;
  }

  Placement& placement_;
  std::set<std::string> returned_;
  std::vector<Task> tasks_;
  std::unordered_map<std::string, size_t> producers_;
};

}  // namespace

std::vector<NodeGroup> Schedule(const Graph& graph, Placement& placement, bool keep_crumbs) {
  return Scheduler(graph, placement).Run(keep_crumbs);
}

bool OnlyMovesData(const Node& node) {
  return ListHas(
      "Cast CastLike Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity "
      "Pad Reshape "
      "ScatterElements ScatterND Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze",
      node.op_type());
}

}  // namespace seam
