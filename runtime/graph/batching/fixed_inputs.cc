#include "runtime/graph/batching/fixed_inputs.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/status.h"
#include "runtime/graph/ir/axis_names.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

bool Varies(const Dimension& dim) { return !dim.has_dim_value() || dim.dim_value() < 0; }

onnx::ValueInfoProto* FindInput(const std::string& name, Graph& graph) {
  const auto input = std::ranges::find(*graph.mutable_input(), name, &onnx::ValueInfoProto::name);
  return input == graph.input().end() ? nullptr : &*input;
}

// Those of the inputs' axes that go by this name, or that stand at "input[position]".
std::vector<Dimension*> AxesSpelt(const std::string& spelling, Graph& graph) {
  std::vector<Dimension*> axes;
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    size_t position = 0;
    for (Dimension& dim :
         *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      if (TensorPosition{input.name(), position++}.ToString() == spelling ||
          dim.dim_param() == spelling)
        axes.push_back(&dim);
    }
  }
  return axes;
}

absl::Status FixSize(const std::string& spelling, const std::vector<double>& numbers,
                     Graph& graph) {
  const std::vector<Dimension*> axes = AxesSpelt(spelling, graph);
  if (axes.empty()) {
    std::vector<std::string> inputs;
    for (const auto& input : graph.input()) inputs.push_back(input.name());
    return InvalidArgument("the model has no such input, and no input has such an axis",
                           Suggestion(spelling, inputs));
  }
  const double size = numbers.front();
  if (numbers.size() > 1 || size < 1 || size > INT32_MAX || size != std::floor(size))
    return InvalidArgument("a size is one positive whole number");
  for (Dimension* dim : axes) {
    if (!Varies(*dim) && dim->dim_value() != static_cast<int64_t>(size))
      return InvalidArgument("the model fixes that size at ", dim->dim_value());
    dim->set_dim_value(static_cast<int64_t>(size));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ConstantFor(const onnx::ValueInfoProto& input, std::vector<double> numbers) {
  const InferredType type = InferredType::OfType(input.type());
  if (!type.IsTensor() || type.dtype == DType::kString)
    return InvalidArgument("only a tensor of numbers can be fixed");
  const auto& dims = input.type().tensor_type().shape().dim();
  Shape shape;
  for (const Dimension& dim : dims) {
    if (Varies(dim)) {
      return InvalidArgument("its shape varies, so fix ",
                             TensorPosition{input.name(), shape.size()}.ToString(), " too");
    }
    shape.push_back(dim.dim_value());
  }
  constexpr int64_t kMaxElements = 1 << 16;
  SEAM_ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(shape));
  if (count > kMaxElements) return InvalidArgument("it has more than ", kMaxElements, " elements");
  if (numbers.size() == 1) numbers.resize(count, numbers.front());
  if (std::ssize(numbers) != count)
    return InvalidArgument("it has ", count, " elements, but ", numbers.size(), " are given");
  Tensor constant = FromNumbers(type.dtype, shape, numbers);
  if (!IsFloat(type.dtype) && ToNumbers(constant) != numbers)
    return InvalidArgument("it is ", NameOf(type.dtype), ", which cannot hold that");
  return constant;
}

}  // namespace

absl::StatusOr<FixedInputs> FixInputs(const FixedInputs& wanted, WorkingGraph& working) {
  Graph& graph = working.graph();
  for (const auto& [name, numbers] : wanted) {
    if (FindInput(name, graph) != nullptr) continue;
    SEAM_RETURN_IF_ERROR(Annotate(FixSize(name, numbers, graph), Setting::kFixedInputs, " ", name));
  }
  FixedInputs fixed;
  for (const auto& [name, numbers] : wanted) {
    onnx::ValueInfoProto* input = FindInput(name, graph);
    if (input == nullptr) continue;
    SEAM_ASSIGN_OR_RETURN(const Tensor value,
                          Annotate(ConstantFor(*input, numbers), Setting::kFixedInputs, " ", name));
    input->mutable_type()->mutable_tensor_type()->mutable_shape();  // Without one, it is a scalar.
    onnx::TensorProto& constant = *graph.add_initializer();
    constant = TensorToProto(value);
    constant.set_name(name + "/fixed");
    for (Node& node : *graph.mutable_node()) ReplaceReads(node, name, constant.name());
    fixed[name] = ToNumbers(value);
  }
  return fixed;
}

void FixPictureSize(const PackOptions& options, Graph& graph) {
  const ImageOptions& image = options.image;
  if (!image.format || !image.size || image.format == manifest::Image::NV12) return;
  const auto takes_pictures = [&](const onnx::ValueInfoProto& input) {
    return input.type().tensor_type().shape().dim_size() >= 3 &&
           (image.input.empty() || input.name() == image.input);
  };
  const auto input = std::ranges::find_if(*graph.mutable_input(), takes_pictures);
  if (input == graph.mutable_input()->end() || options.input_shapes.contains(input->name())) return;
  auto& dims = *input->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
  const bool channels_last = image.layout
                                 ? image.layout == ImageLayout::kChannelsLast
                                 : Varies(dims[dims.size() - 3]) && !Varies(dims[dims.size() - 1]);
  const int height = dims.size() - (channels_last ? 3 : 2);
  const auto has_buckets = [&](int position) {
    return options.buckets.contains(dims[position].dim_param()) ||
           options.buckets.contains(
               TensorPosition{input->name(), static_cast<size_t>(position)}.ToString());
  };
  if (has_buckets(height) || has_buckets(height + 1)) return;
  for (const auto& [position, size] :
       {std::pair(height, image.size->height), {height + 1, image.size->width}}) {
    if (Varies(dims[position])) dims[position].set_dim_value(size);
  }
}

}  // namespace seam
