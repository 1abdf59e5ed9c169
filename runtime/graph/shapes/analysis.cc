#include "runtime/graph/shapes/analysis.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "runtime/base/check.h"
#include "runtime/graph/ir/host_step.h"
#include "runtime/graph/shapes/control_flow_rules.h"
#include "runtime/graph/shapes/moved_sizes.h"
#include "runtime/graph/shapes/ort_inference.h"
#include "runtime/graph/shapes/rule.h"
#include "runtime/io/onnx_tensor.h"

namespace seam {
namespace {

const Rule* FindRule(const Node& node) {
  static const auto& rules = *[] {
    auto* by_op = new std::unordered_map<std::string, const Rule*>;
    for (const auto group : {ElementwiseRules(), ReshapingRules(), IndexingRules(), WindowRules(),
                             ResamplingRules(), ReducingRules(), SelectingRules(),
                             ScatteringRules(), GeneratingRules(), AttentionRules()}) {
      for (const Rule& rule : group) {
        for (const absl::string_view op : absl::StrSplit(rule.ops, ' ')) by_op->emplace(op, &rule);
      }
    }
    return by_op;
  }();
  const auto found = rules.find(node.op_type());
  return found != rules.end() && IsStandardDomain(node.domain()) ? found->second : nullptr;
}

// A size's text can double with each layer, and a manifest must be able to hold it.
bool IsUnwieldy(const DimExpr& size) {
  return size.terms().size() > DimExpr::kMaxTerms ||
         (!size.constant() && size.ToString().size() > DimExpr::kMaxLength / 4);
}

class Analyzer {
 public:
  Analyzer(const onnx::ModelProto& header, Analysis& analysis)
      : opset_(OpsetOf(header)), analysis_(analysis), ort_(header, analysis) {}

  void AddConstant(const onnx::TensorProto& constant) {
    Define(constant.name(), InferredType::OfConstant({std::shared_ptr<void>(), &constant}));
  }

  void Define(const std::string& name, InferredType inferred) {
    if (inferred.origin.empty()) inferred.origin = name;
    if (!name.empty()) analysis_.inferred[name] = std::move(inferred);
  }

  std::vector<InferredType> VisitGraph(const Graph& graph, std::vector<InferredType> inputs) {
    for (int i = 0; i < graph.input_size(); ++i)
      Define(graph.input(i).name(), std::move(inputs.at(i)));
    for (const onnx::TensorProto& constant : graph.initializer()) AddConstant(constant);
    for (const Node& node : graph.node()) Visit(node);
    std::vector<InferredType> outputs;
    for (const auto& output : graph.output()) outputs.push_back(analysis_.Of(output.name()));
    return outputs;
  }

  void Visit(const Node& node) {
    if (const std::optional<manifest::Step> step = ReadHostStep(node)) {
      VisitHostStep(node, *step);
      return;
    }
    std::optional<std::vector<InferredType>> outputs = ByRule(node);
    if (!outputs) outputs = ByOracle(node);
    if (std::ranges::count(*outputs, DType::kUnknown, &InferredType::dtype) > 0)
      ort_.Remember(node);
    const bool random = IsRandom(node, analysis_);
    analysis_.random |= random;
    const bool pure = !random && Subgraphs(node).empty();
    const auto all_inputs = [&](auto holds) {
      return pure && std::ranges::all_of(node.input(), [&](const std::string& name) {
               return name.empty() || holds(analysis_.Of(name));
             });
    };
    const bool from_data =
        !all_inputs([](const InferredType& inferred) { return !inferred.from_data; });
    if (all_inputs([](const InferredType& inferred) { return inferred.IsConstant(); }))
      Fold(node, *outputs);
    for (int i = 0; i < node.output_size(); ++i) {
      InferredType& inferred = outputs->at(i);
      inferred.from_data = from_data && !inferred.HasKnownSizes() && !inferred.IsConstant();
      const auto declared = analysis_.options.declared_shapes.find(node.output(i));
      if (declared != analysis_.options.declared_shapes.end()) Declare(declared->second, inferred);
      Define(node.output(i), std::move(inferred));
    }
  }

 private:
  void VisitHostStep(const Node& node, const manifest::Step& step) {
    const std::vector<const manifest::ValueInfo*> outputs = OutputsOf(step);
    for (int i = 0; i < node.output_size(); ++i) {
      InferredType inferred{.dtype = DTypeFromName(outputs[i]->type())};
      Declare(ReadShape(*outputs[i]), inferred);
      Define(node.output(i), std::move(inferred));
    }
  }

  void Declare(const PartialShape& shape, InferredType& inferred) {
    if (inferred.rank() != std::ssize(shape)) {
      inferred.shape.emplace();
      for (size_t i = 0; i < shape.size(); ++i)
        inferred.shape->emplace_back(analysis_.NewUnknown());
    }
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i]) inferred.extents()[i] = Present(shape[i]);
    }
  }

  std::optional<std::vector<InferredType>> ByRule(const Node& node) {
    RuleContext c(node, opset_, analysis_, depth_ > 0);
    try {
      if (IsControlFlow(node, opset_)) {
        // A branch that is always taken is as good as part of the graph around it.
        const int levels = CertainBranch(c) != nullptr ? 0 : 1;
        depth_ += levels;
        const absl::Cleanup leave = [&] { depth_ -= levels; };
        ApplyControlFlowRule(c, [&](const Graph& body, std::vector<InferredType> inputs) {
          return VisitGraph(body, std::move(inputs));
        });
        return std::move(c.outputs());
      }
      const Rule* rule = FindRule(node);
      for (int input = 0; input < c.inputs(); ++input) {
        if (c.Has(input) && !(c.In(input).IsTensor() && c.In(input).shape)) return std::nullopt;
      }
      if (rule == nullptr || !rule->apply(c)) return std::nullopt;
      FollowMovedSizes(c, ort_);
    } catch (const std::out_of_range&) {
      return std::nullopt;
    } catch (const std::bad_optional_access&) {
      return std::nullopt;
    }
    for (int input = 0; input < c.inputs(); ++input) {
      if (!c.UsedAsSizes(input)) c.UsesAsData(input);
    }
    for (InferredType& inferred : c.outputs()) Tame(c, inferred);
    return std::move(c.outputs());
  }

  static void Tame(RuleContext& c, InferredType& inferred) {
    if (inferred.sizes && (std::ssize(*inferred.sizes) > InferredType::kMaxSizes ||
                           std::ranges::any_of(*inferred.sizes, IsUnwieldy) ||
                           CountOf(inferred.extents()) != std::ssize(*inferred.sizes))) {
      c.LeaksAll(inferred, "uses as data the size of");
      inferred.sizes.reset();
    }
    for (int axis = 0; axis < inferred.rank(); ++axis) {
      Extent& extent = inferred.extents()[axis];
      if (!IsUnwieldy(extent.size) && extent.size.constant().value_or(0) >= 0) continue;
      c.Leaks(extent.size);
      extent = c.Unknown();
    }
  }

  // An operator without a rule may do anything with every axis.
  std::vector<InferredType> ByOracle(const Node& node) {
    RuleContext c(node, opset_, analysis_, depth_ > 0);
    for (const std::string& name : ReadsOf(node))
      c.LeaksAll(analysis_.Of(name), "has no rule for what it does along");
    const std::optional<std::vector<Port>> ports = ort_.Infer(node);
    size_t next = 0;
    for (int i = 0; ports && i < node.output_size(); ++i) {
      if (!c.HasOutput(i)) continue;
      const Port& port = ports->at(next++);
      InferredType& inferred = c.outputs()[i] = {
          .dtype = port.layout.dtype, .sequence = port.sequence, .optional = port.optional};
      if (port.any_rank || !inferred.IsTensor()) continue;
      inferred.shape.emplace();
      for (size_t axis = 0; axis < port.layout.shape.size(); ++axis) {
        const int64_t size = port.layout.shape[axis];
        inferred.shape->emplace_back(size < 0 ? SizeNamed(port.axis_names.at(axis), c) : size);
      }
    }
    return std::move(c.outputs());
  }

  // ONNX's own inference passes on the name of a size that an operator keeps. That of other domains
  // does so for sizes that change, too.
  static DimExpr SizeNamed(const std::string& name, RuleContext& c) {
    if (!IsStandardDomain(c.node().domain()) || !Subgraphs(c.node()).empty()) return c.Unknown();
    for (int input = 0; input < c.inputs(); ++input) {
      for (const Extent& extent : c.In(input).shape.value_or(Extents())) {
        if (extent.size.ToString() == name) return extent.size;
      }
    }
    return c.Unknown();
  }

  void Fold(const Node& node, std::vector<InferredType>& outputs) {
    // The runtime fuses a DequantizeLinear with the operator that it feeds.
    if (IsOp(node, {"DequantizeLinear"}) || std::ranges::all_of(outputs, &InferredType::IsConstant))
      return;
    for (const InferredType& inferred : outputs) {
      const std::optional<Shape> shape = inferred.StaticShape();
      if (!inferred.IsTensor() || (shape && CheckedElementCount(*shape).value_or(INT64_MAX) >
                                                analysis_.options.max_folded_elements))
        return;
    }
    const std::optional<NamedValues> values = ort_.Evaluate(node);
    if (!values || values->size() != outputs.size()) return;
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = InferredType::OfConstant(
          std::make_shared<onnx::TensorProto>(TensorToProto(std::get<Tensor>((*values)[i].value))));
    }
  }

  const int opset_;
  Analysis& analysis_;
  OrtInference ort_;
  int depth_ = 0;
};

InferredType DeclaredInput(const onnx::ValueInfoProto& input, const AnalysisOptions& options) {
  InferredType inferred = InferredType::OfType(input.type());
  if (!input.type().tensor_type().has_shape()) return inferred;
  inferred.shape.emplace();
  for (const auto& dim : input.type().tensor_type().shape().dim()) {
    if (dim.has_dim_value()) {
      inferred.shape->emplace_back(dim.dim_value());
    } else if (options.derived_sizes.contains(dim.dim_param())) {
      inferred.shape->emplace_back(options.derived_sizes.at(dim.dim_param()));
    } else {
      inferred.shape->emplace_back(DimExpr::Axis(dim.dim_param()));
    }
  }
  return inferred;
}

}  // namespace

Analysis Analysis::OfModel(const onnx::ModelProto& model, const AnalysisOptions& options) {
  Analysis analysis{.options = options, .least = options.least};
  std::vector<InferredType> inputs;
  for (const auto& input : model.graph().input()) {
    inputs.push_back(DeclaredInput(input, options));
    analysis.inputs.insert(input.name());
    analysis.input_axes.merge(inputs.back().ShapeAxes());
  }
  Analyzer(model, analysis).VisitGraph(model.graph(), std::move(inputs));
  return analysis;
}

Analysis Analysis::OfFragment(const Fragment& fragment, int opset, const Analysis& outer) {
  onnx::ModelProto header;
  header.set_ir_version(onnx::IR_VERSION);
  header.add_opset_import()->set_version(opset);
  Analysis analysis{.options = {.cpu = outer.options.cpu,
                                .limits = outer.options.limits,
                                .max_folded_elements = outer.options.max_folded_elements},
                    .outer = &outer,
                    .least = outer.least,
                    .unknown_sizes = outer.unknown_sizes};
  Analyzer analyzer(header, analysis);
  for (const onnx::TensorProto& constant : fragment.constants) analyzer.AddConstant(constant);
  for (const Node& node : fragment.nodes) analyzer.Visit(node);
  return analysis;
}

const InferredType& Analysis::Of(const std::string& name) const {
  static const InferredType& nothing = *new InferredType;
  if (const auto found = inferred.find(name); found != inferred.end()) return found->second;
  return outer != nullptr ? outer->Of(name) : nothing;
}

DimExpr Analysis::NewUnknown() { return DimExpr::Axis(absl::StrCat("?", unknown_sizes++)); }

bool HasShapeRule(const Node& node) {
  return FindRule(node) != nullptr || IsOp(node, {"If", "Loop", "Scan"});
}

bool IsRandom(const Node& node, const Analysis& analysis) {
  if (IsOp(node, {"Dropout"})) {
    const auto training = NodeView(node, 0, analysis).ConstantInts(2);
    return !training || std::ranges::count(*training, 1) > 0;
  }
  return IsOp(node, {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike",
                     "RandomUniform", "RandomUniformLike"});
}

}  // namespace seam
