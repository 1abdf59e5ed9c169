#include "runtime/pack/merge_exports.h"

#include <algorithm>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "proto/report.pb.h"
#include "runtime/base/status.h"
#include "runtime/bundle/dim_expr.h"
#include "runtime/compare/compare.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/graph/shapes/inferred_type.h"
#include "runtime/graph/shapes/size_builder.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"
#include "runtime/kernels/copy.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

namespace {

using Series = std::vector<int64_t>;  // One number from each export.
using NamedConstants = std::vector<std::pair<std::string, const onnx::TensorProto*>>;

NamedConstants ConstantsOf(Graph& main) {
  NamedConstants constants;
  ForEachGraph(main, [&](Graph& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer())
      constants.emplace_back(tensor.name(), &tensor);
    for (const Node& node : graph.node()) {
      if (const auto* value = FindAttribute(node, "value");
          value != nullptr && IsOp(node, {"Constant"}))
        constants.emplace_back(node.output(0), &value->t());
    }
  });
  return constants;
}

class ExportMerger {
 public:
  ExportMerger(std::vector<onnx::ModelProto> exports, Device& cpu)
      : exports_(std::move(exports)),
        merged_(exports_.front()),
        cpu_(cpu),
        builder_("seam_sizes", OpsetOf(merged_)),
        sizes_(builder_, [](const std::string&) {}) {}

  absl::StatusOr<onnx::ModelProto> Run() && {
    SEAM_RETURN_IF_ERROR(FindAxes());
    SEAM_RETURN_IF_ERROR(RewriteConstants());
    ForEachGraph(*merged_.mutable_graph(), [](Graph& graph) {
      graph.clear_value_info();
      for (auto& output : *graph.mutable_output()) {
        if (output.type().has_tensor_type())
          output.mutable_type()->mutable_tensor_type()->clear_shape();
      }
    });
    for (size_t i = 0; i < exports_.size(); ++i)
      SEAM_RETURN_IF_ERROR(
          Annotate(CheckAgainst(exports_[i]), "the merged model differs from export ", i + 1));
    return std::move(merged_);
  }

 private:
  static absl::Status NotOneModel(absl::string_view why) {
    return InvalidArgument("the files are not exports of one model: ", why);
  }

  absl::Status FindAxes() {
    for (const onnx::ModelProto& other : exports_) {
      const auto alike = [](const auto& a, const auto& b) {
        return a.name() == b.name() && a.type().tensor_type().shape().dim_size() ==
                                           b.type().tensor_type().shape().dim_size();
      };
      if (!std::ranges::equal(other.graph().input(), merged_.graph().input(), alike))
        return NotOneModel("their inputs differ");
      if (!std::ranges::equal(other.graph().node(), merged_.graph().node(), {}, &Node::op_type,
                              &Node::op_type))
        return NotOneModel("their layers differ");
    }
    for (int i = 0; i < merged_.graph().input_size(); ++i) SEAM_RETURN_IF_ERROR(FindAxesOfInput(i));
    return axes_.empty() ? InvalidArgument("the files have the same input shapes; ", kExportRemedy)
                         : absl::OkStatus();
  }

  absl::Status FindAxesOfInput(int index) {
    onnx::ValueInfoProto& input = *merged_.mutable_graph()->mutable_input(index);
    InferredType inferred{.shape = Extents()};
    AxisSet taken;  // Two axes of one input stay apart, even if they were equal in every export.
    for (int position = 0; position < input.type().tensor_type().shape().dim_size(); ++position) {
      Series series;
      for (const onnx::ModelProto& one : exports_)
        series.push_back(
            one.graph().input(index).type().tensor_type().shape().dim(position).dim_value());
      if (std::ranges::min(series) < 1)
        return InvalidArgument("'", input.name(), "' hides the size that it was exported at; ",
                               kExportRemedy);
      inferred.shape->emplace_back(series.front());
      if (std::ranges::count(series, series.front()) == std::ssize(series)) continue;
      const auto same = std::ranges::find_if(axes_, [&](const auto& axis) {
        return axis.second == series && !taken.contains(axis.first);
      });
      const std::string name =
          same != axes_.end()
              ? same->first
              : axes_.emplace_back(absl::StrCat(input.name(), "[", position, "]"), series).first;
      taken.insert(name);
      inferred.shape->back() = DimExpr::Axis(name);
      input.mutable_type()
          ->mutable_tensor_type()
          ->mutable_shape()
          ->mutable_dim(position)
          ->set_dim_param(name);
    }
    sizes_.Offer(input.name(), inferred);
    return absl::OkStatus();
  }

  absl::Status RewriteConstants() {
    std::vector<NamedConstants> all;
    for (onnx::ModelProto& one : exports_) {
      if (all.emplace_back(ConstantsOf(*one.mutable_graph())).size() != all.front().size())
        return NotOneModel("their constants differ");
    }
    std::set<std::string> replaced;
    for (size_t i = 0; i < all.front().size(); ++i) {
      const std::string& name = all.front()[i].first;
      std::vector<Tensor> versions;
      for (const NamedConstants& constants : all) {
        SEAM_ASSIGN_OR_RETURN(versions.emplace_back(), TensorFromProto(*constants[i].second));
      }
      if (std::ranges::all_of(versions, [&](const Tensor& version) {
            return Identical(version, versions.front());
          }))
        continue;
      SEAM_RETURN_IF_ERROR(Annotate(DefineFromAxes(name, versions), "the constant '", name, "'"));
      replaced.insert(name);
    }
    ForEachGraph(*merged_.mutable_graph(), [&](Graph& graph) {
      const auto is_replaced = [&](const auto& value) { return replaced.contains(value.name()); };
      EraseIf(*graph.mutable_initializer(), is_replaced);
      EraseIf(*graph.mutable_input(), is_replaced);
      EraseIf(*graph.mutable_node(), [&](const Node& node) {
        return IsOp(node, {"Constant"}) && replaced.contains(node.output(0));
      });
    });
    Graph& graph = *merged_.mutable_graph();
    google::protobuf::RepeatedPtrField<Node> nodes(builder_.fragment().nodes.begin(),
                                                   builder_.fragment().nodes.end());
    nodes.MergeFrom(graph.node());
    graph.mutable_node()->Swap(&nodes);
    graph.mutable_initializer()->Add(builder_.fragment().constants.begin(),
                                     builder_.fragment().constants.end());
    merged_.set_ir_version(std::max<int64_t>(merged_.ir_version(),
                                             4));  // Before, an initializer had to be an input too.
    return absl::OkStatus();
  }

  absl::Status DefineFromAxes(const std::string& name, std::span<const Tensor> versions) {
    const Tensor& first = versions.front();
    const bool alike = std::ranges::all_of(
        versions, [&](const Tensor& version) { return version.Describe() == first.Describe(); });
    if (!alike || !IsInteger(first.dtype()) || first.rank() > 1 ||
        first.size() > InferredType::kMaxSizes) {
      return InvalidArgument(
          "it differs between the files, and is not a list of sizes. Export the same weights each "
          "time, and make a table or factor that depends on the length an input");
    }
    InferredType inferred{.dtype = first.dtype(),
                          .shape = Extents(first.shape().begin(), first.shape().end()),
                          .sizes = std::vector<DimExpr>()};
    for (int64_t element = 0; element < first.size(); ++element) {
      Series series;
      for (const Tensor& version : versions) series.push_back(ToIntegers(version)[element]);
      SEAM_ASSIGN_OR_RETURN(inferred.sizes->emplace_back(), Explain(series));
    }
    sizes_.Define(name, inferred);
    return absl::OkStatus();
  }

  // Each axis by itself, and the products of two and of three.
  std::vector<std::pair<DimExpr, Series>> Products() const {
    std::vector<std::pair<DimExpr, Series>> products = {{1, Series(exports_.size(), 1)}};
    for (int degree = 0; degree < 3; ++degree) {
      for (const auto& [size, series] : std::vector(products)) {
        for (const auto& [axis, sizes] : axes_) {
          std::pair product(size * DimExpr::Axis(axis), series);
          std::ranges::transform(series, sizes, product.second.begin(), std::multiplies());
          if (std::ranges::count(products, product) == 0) products.push_back(std::move(product));
        }
      }
    }
    return products;
  }

  absl::StatusOr<DimExpr> Explain(const Series& values) const {
    std::vector<DimExpr> fitting;
    for (const auto& [size, series] : Products()) {
      if (values.front() % series.front() != 0) continue;
      const int64_t factor = values.front() / series.front();
      if (std::ranges::equal(values, series, [&](int64_t value, int64_t product) {
            return value == factor * product;
          }))
        fitting.push_back(size * factor);
      if (factor == 0 && !fitting.empty()) break;
    }
    // Such as a length less one. Two points would fit that by chance too often.
    for (const auto& [axis, series] : axes_) {
      const int64_t offset = values.front() - series.front();
      if (offset != 0 && values.size() > 2 &&
          std::ranges::equal(values, series,
                             [&](int64_t value, int64_t size) { return value == size + offset; }))
        fitting.push_back(DimExpr::Axis(axis) + offset);
    }
    if (fitting.size() == 1) return fitting.front();
    const std::string options =
        absl::StrJoin(fitting, " or ",
                      [](std::string* out, const DimExpr& size) { out->append(size.ToString()); });
    return InvalidArgument(
        "its element that is ", absl::StrJoin(values, ", "), " in the files ",
        fitting.empty() ? "is no multiple or product of their sizes" : "could be " + options,
        ". Export one more, with ", FurtherShape());
  }

  // Distinct primes have no product in common.
  std::string FurtherShape() const {
    std::vector<std::string> sizes;
    int64_t next = 2;
    for (const auto& [axis, series] : axes_) {
      const auto is_prime = [](int64_t n) {
        return std::ranges::none_of(std::views::iota(int64_t{2}, n),
                                    [&](int64_t d) { return n % d == 0; });
      };
      next = std::max(next, series.front()) + 1;
      while (!is_prime(next) || std::ranges::count(series, next) > 0) ++next;
      sizes.push_back(absl::StrCat(axis, " = ", next));
    }
    return absl::StrJoin(sizes, " and ");
  }

  absl::Status CheckAgainst(const onnx::ModelProto& one) const {
    SEAM_ASSIGN_OR_RETURN(const auto original, LoadOnCpu(cpu_, one));
    SEAM_ASSIGN_OR_RETURN(const auto merged, LoadOnCpu(cpu_, merged_));
    std::mt19937_64 random(0);
    NamedValues inputs;
    for (const Port& port : original->signature().inputs) {
      // Zero and one suit a token, a mask and a real number alike.
      std::vector<double> numbers(ElementCount(port.layout.shape));
      std::ranges::generate(numbers, [&] { return random() % 4 != 0; });
      inputs.push_back({port.name, FromNumbers(port.layout.dtype, port.layout.shape, numbers)});
    }
    SEAM_ASSIGN_OR_RETURN(const NamedValues expected, RunByName(*original, inputs));
    SEAM_ASSIGN_OR_RETURN(const NamedValues actual, RunByName(*merged, inputs));
    if (actual.size() != expected.size()) return NotOneModel("their outputs differ");
    for (size_t i = 0; i < expected.size(); ++i) {
      const report::Tensor compared =
          Compare("", actual[i].value, expected[i].value,
                  Tolerance::For(Precision::kFloat32, DTypeOf(expected[i].value)));
      if (!compared.passed())
        return InvalidArgument("output '", expected[i].name, "': ", compared.failure());
    }
    return absl::OkStatus();
  }

  std::vector<onnx::ModelProto> exports_;
  onnx::ModelProto merged_;
  Device& cpu_;
  std::vector<std::pair<std::string, Series>> axes_;
  Builder builder_;
  SizeBuilder sizes_;
};

}  // namespace

absl::StatusOr<onnx::ModelProto> MergeExports(std::vector<onnx::ModelProto> exports, Device& cpu) {
  if (exports.size() == 1) return std::move(exports.front());
  return ExportMerger(std::move(exports), cpu).Run();
}

absl::Status CheckAxesAreReal(const WorkingGraph& working, const Analysis& analysis,
                              const Buckets& buckets) {
  AxisSizes fixed;
  for (const auto& [axis, sizes] : buckets) {
    if (sizes.size() == 1) fixed[axis] = sizes.front();
  }
  for (const Node& node : working.graph().node()) {
    if (!IsOp(node, {"Reshape"})) continue;
    const InferredType& from = analysis.Of(node.input(0));
    const std::optional<Shape> to = analysis.Of(node.output(0)).StaticShape();
    if (!from.HasKnownShape() || !to ||
        CountOf(from.extents()).Evaluate(fixed) == ElementCount(*to) || from.StaticShape())
      continue;
    return InvalidArgument("the Reshape '", working.OriginalNode(node.name()),
                           "' has the fixed shape ", ShapeToString(*to), ", so ",
                           absl::StrJoin(from.ShapeAxes(), " and "),
                           " cannot really vary. Instead, ", kExportRemedy);
  }
  return absl::OkStatus();
}

}  // namespace seam
