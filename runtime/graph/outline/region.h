#ifndef SEAM_RUNTIME_GRAPH_OUTLINE_REGION_H_
#define SEAM_RUNTIME_GRAPH_OUTLINE_REGION_H_

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/bundle/interface.h"
#include "runtime/graph/passes/working_graph.h"

namespace seam {

// Some nodes of a model, as a model of their own whose every size has a name.
struct Region {
  WorkingGraph working;  // Its inputs state their sizes as Axes::OfPart reads them.
  Buckets buckets;       // Of its axes, as far as they have some.
  AxisSet own_axes;      // Those that the whole model does not have.
};

// Cuts regions out of one model. That and its analysis must not change while this is used.
class RegionCutter {
 public:
  struct KnownAxes {
    Buckets buckets;  // Of the model's axes.
    // Those that the user has given to other sizes: as "VALUE[POSITION]", or for a value that a
    // loop carries also by the name that its body has for the size.
    Buckets other_buckets;
    std::map<std::string, std::string> renamed;  // Axes that are to be taken for another.
  };

  RegionCutter(const WorkingGraph& whole, const Analysis& analysis, KnownAxes axes)
      : whole_(whole), analysis_(analysis), axes_(std::move(axes)) {}

  // Each gives nothing if some value that enters the region is no tensor of known rank.

  // `outputs` are the values of the nodes that are read elsewhere.
  std::optional<Region> Cut(std::span<const Node* const> nodes,
                            const std::vector<std::string>& outputs) const;

  // One trip of a Loop. A size of a carried value that may change from trip to trip is an axis. If
  // a Concat appends along it, it grows: without buckets from the user it then gets those of the
  // axis that it starts from, and one of twice the largest.
  std::optional<Region> CutBody(const Node& loop) const;

 private:
  class InputShapes;

  std::optional<Region> Cut(std::span<const Node* const> nodes,
                            const std::vector<std::string>& outputs, InputShapes& shapes) const;
  std::optional<WorkingGraph> CopyNodes(std::span<const Node* const> nodes,
                                        const std::vector<std::string>& outputs,
                                        InputShapes& shapes) const;

  const WorkingGraph& whole_;
  const Analysis& analysis_;
  const KnownAxes axes_;
};

// The positions of the loop's carried values that a Concat appends along, by their numbers among
// the body's inputs.
std::map<int, int> FindAppendedPositions(const Node& loop, int opset, const Analysis& analysis);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_OUTLINE_REGION_H_
