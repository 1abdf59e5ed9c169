#ifndef SEAM_RUNTIME_PACK_PACKED_H_
#define SEAM_RUNTIME_PACK_PACKED_H_

#include <map>
#include <string>

#include "proto/report.pb.h"
#include "runtime/bundle/bundle.h"
#include "runtime/pack/work_shares.h"

namespace seam {

// A bundle in memory, and its description. A copy shares the files.
struct Packed {
  Bundle bundle;
  report::Plan plan;
  Workload workload;

  // For each node of a device step, the name of the original that it stands for.
  std::map<std::string, std::string> original_nodes;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_PACKED_H_
