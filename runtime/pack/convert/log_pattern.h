#ifndef SEAM_RUNTIME_PACK_CONVERT_LOG_PATTERN_H_
#define SEAM_RUNTIME_PACK_CONVERT_LOG_PATTERN_H_

#include <set>
#include <span>
#include <string>
#include <vector>

#include "onnx/onnx_pb.h"
#include "proto/conversion.pb.h"

namespace seam {

// A line in a vendor's log whose meaning is known. `pack` and `seam explain` read the same tables.
struct LogPattern {
  // If it has a group, that is the name of a refused node, or a list of operators.
  const char* expression;
  const char* cause;
  const char* remedy = "seam pack moves such a node to the CPU, and converts the rest";
};

// Gives the result a reason, and the graph's nodes that the log blames.
void BlameNodes(const std::string& log, std::span<const LogPattern> patterns,
                const onnx::GraphProto& graph, conversion::Result& result);

struct Finding {
  const LogPattern* pattern;
  int line = 0;  // The first that matches, from 1.
  std::set<std::string> subjects;
};
std::vector<Finding> FindPatterns(const std::string& log, std::span<const LogPattern> patterns);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_LOG_PATTERN_H_
