#ifndef SEAM_RUNTIME_GRAPH_SHAPES_ORT_INFERENCE_H_
#define SEAM_RUNTIME_GRAPH_SHAPES_ORT_INFERENCE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/shapes/analysis.h"

namespace seam {

// Asks the CPU's runtime about one node at a time. It knows operators and opsets that no rule does.
class OrtInference {
 public:
  // `header` supplies the opsets and functions.
  OrtInference(const onnx::ModelProto& header, const Analysis& analysis)
      : header_(header), analysis_(analysis) {}

  // For a node that gives a type that Seam has no name for. Its readers are then asked about
  // together with it, so it must outlive this.
  void Remember(const Node& node);

  // The outputs' types and static sizes, one port for each output that has a name.
  std::optional<std::vector<Port>> Infer(const Node& node);

  // The same outputs, of a node whose inputs are all constant or have a value in `given`.
  using GivenValues = std::map<std::string, onnx::TensorProto>;
  std::optional<NamedValues> Evaluate(const Node& node, const GivenValues& given = {});

 private:
  // The node, after those that make its inputs of types that Seam has no name for.
  std::vector<const Node*> WithSources(const Node& node) const;
  std::optional<onnx::ModelProto> Isolate(const Node& node, bool with_all_constants,
                                          const GivenValues& given) const;

  const onnx::ModelProto& header_;
  const Analysis& analysis_;
  std::map<std::string, const Node*> producers_;  // By the remembered nodes' outputs.
  // Layers repeat, and each question costs a millisecond.
  std::map<std::string, std::optional<std::vector<Port>>> inferred_;
  std::map<std::string, std::optional<NamedValues>> evaluated_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_SHAPES_ORT_INFERENCE_H_
