#ifndef SEAM_RUNTIME_PACK_WORK_SHARES_H_
#define SEAM_RUNTIME_PACK_WORK_SHARES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/report.pb.h"

namespace seam {

// Where a bundle's multiply-adds are computed. The plan's shares are written from this, first by
// the operator table and again once the converter has said where it put each layer.
struct Workload {
  struct Layer {
    std::string node;                // In the working graph.
    std::string step;                // Empty unless it is in a device step.
    std::vector<std::string> parts;  // The nodes of that step that do its multiplying.
    bool on_vendor_cpu = false;
    // One count for each sample, or else one at the largest buckets. None if they are unknown.
    std::vector<double> counts;
  };

  // Takes in another program's layers and causes.
  void Add(const Workload& other);

  // Fills in the shares of the plan and of its causes.
  void WriteShares(report::Plan& plan) const;

  // Takes the converter's word on one step: these nodes are on the vendor's CPU kernels, and no
  // others. A name may have a suffix of the converter's, or begin with "..." where it was cut.
  void PlaceByConverter(const std::string& step, const std::vector<std::string>& vendor_cpu_nodes);

  std::vector<Layer> layers;
  std::vector<report::Plan::Cause> causes;
  std::map<std::string, size_t> cause_of_node;
  // For each sample, the device steps that fall back to the CPU. Empty until they have been run.
  std::vector<std::set<std::string>> fallbacks;
  std::string basis;  // What the counts are of, to follow "counted".
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_WORK_SHARES_H_
