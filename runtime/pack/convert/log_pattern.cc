#include "runtime/pack/convert/log_pattern.h"

#include <utility>

#include "re2/re2.h"
#include "runtime/pack/graph/graph.h"

namespace seam {

namespace {

std::vector<std::string> NodesMeantBy(const std::string& subject, const Graph& graph) {
  std::vector<std::string> nodes;
  std::string stem;  // A compiler may add a suffix to a name.
  for (const Node& node : graph.node()) {
    if (node.name() == subject) return {subject};
    if (ListHas(subject, node.op_type())) nodes.push_back(node.name());
    if (subject.starts_with(node.name() + "_") && node.name().size() > stem.size())
      stem = node.name();
  }
  return nodes.empty() && !stem.empty() ? std::vector{stem} : nodes;
}

}  // namespace

std::vector<Finding> FindPatterns(const std::string& log, std::span<const LogPattern> patterns) {
  std::vector<Finding> findings;
  for (const LogPattern& pattern : patterns) {
    const RE2 expression(pattern.expression, RE2::Latin1);
    Finding finding{&pattern};
    re2::StringPiece match[2];
    for (size_t from = 0; expression.Match(log, from, log.size(), RE2::UNANCHORED, match, 2);
         from = match[0].end() - log.data()) {
      if (finding.line == 0)
        finding.line = 1 + static_cast<int>(std::count(log.data(), match[0].data(), '\n'));
      if (!match[1].empty()) finding.subjects.emplace(match[1]);
    }
    if (finding.line > 0) findings.push_back(std::move(finding));
  }
  return findings;
}

void BlameNodes(const std::string& log, std::span<const LogPattern> patterns,
                const onnx::GraphProto& graph, conversion::Result& result) {
  result.set_rejection("the converter fails on it");
  for (const Finding& finding : FindPatterns(log, patterns)) {
    for (const std::string& subject : finding.subjects) {
      for (std::string& node : NodesMeantBy(subject, graph))
        result.add_rejected_nodes(std::move(node));
    }
    if (result.rejected_nodes().empty()) continue;
    result.set_rejection(finding.pattern->cause);
    return;
  }
}

}  // namespace seam
