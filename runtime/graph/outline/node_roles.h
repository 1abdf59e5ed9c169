#ifndef SEAM_RUNTIME_GRAPH_OUTLINE_NODE_ROLES_H_
#define SEAM_RUNTIME_GRAPH_OUTLINE_NODE_ROLES_H_

#include <set>
#include <string>

#include "runtime/graph/passes/working_graph.h"
#include "runtime/graph/shapes/node_view.h"

namespace seam {

// Whether the node, or one in its bodies, does multiply-adds that are worth an accelerator or a
// batch.
bool IsHeavy(const Node& node, int opset, const Analysis& analysis);

// Divides a region's nodes into those that requests can share and those that each runs by itself.
//
// The *core* is the heavy nodes, and whatever lies between them or follows from them alone. Before
// it comes the *head*, which makes masks and positions from what differs between requests although
// it has no rows: a trip's number, or the length of a cache. Whatever is left over comes after the
// core, such as a condition over all rows.
class NodeRoles {
 public:
  // `row_axis` may be empty. What follows from `exact_inputs` alone belongs to the head too.
  NodeRoles(const WorkingGraph& region, const Analysis& analysis, const std::string& row_axis,
            const std::set<std::string>& exact_inputs);

  bool IsInCore(const Node& node) const { return core_.contains(&node); }

  // Whether the value is a head's, or one of the region's inputs that a head starts from.
  bool IsOfHead(const std::string& value) const { return head_values_.contains(value); }

 private:
  void FindHead(const std::set<std::string>& exact_inputs);
  bool DependsOnGrowth(const std::string& value) const;
  bool IsConstantOfMask(const Node& node) const;
  void FindCore();
  bool CanFollowCore(const Node& node, const std::set<std::string>& core_values) const;
  bool GivesOnlySizes(const Node& node) const;
  bool HasRows(const std::string& value) const;

  const WorkingGraph& region_;
  const Analysis& analysis_;
  const std::string row_axis_;
  std::set<std::string> head_values_;
  std::set<std::string> data_values_;  // They depend on the elements of inputs that have rows.
  std::set<std::string> mixing_nodes_;
  std::set<const Node*> core_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_OUTLINE_NODE_ROLES_H_
