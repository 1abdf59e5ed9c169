#include "runtime/graph/ir/model_file.h"

#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "runtime/graph/ir/graph.h"

namespace seam {
namespace {

class ExternalDataReader {
 public:
  explicit ExternalDataReader(Path folder) : folder_(std::move(folder)) {}

  absl::Status Fill(onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return absl::OkStatus();
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    SEAM_ASSIGN_OR_RETURN(const Path path, PathWithin(folder_, entries["location"]));
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (error)
      return absl::NotFoundError(
          absl::StrCat("its weights are in ", path.string(), ": ", error.message()));
    uintmax_t offset = 0;
    if (entries.contains("offset") && !absl::SimpleAtoi(entries["offset"], &offset))
      offset = size + 1;
    uintmax_t length = size - offset;
    if (entries.contains("length") && !absl::SimpleAtoi(entries["length"], &length))
      length = size + 1;
    if (offset > size || length > size - offset) {
      return InvalidArgument(path.string(), " is too short for the weights '", tensor.name(), "'");
    }
    total_ += length;
    if (total_ > kMaxModelBytes) return InvalidArgument("its weights exceed the limit of 2 GB");
    tensor.mutable_raw_data()->resize(length);
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset))
        .read(tensor.mutable_raw_data()->data(), static_cast<std::streamsize>(length));
    if (!file) return absl::DataLossError(absl::StrCat("cannot read ", path.string()));
    tensor.clear_external_data();
    tensor.clear_data_location();
    return absl::OkStatus();
  }

  absl::Status Fill(google::protobuf::RepeatedPtrField<Node>& nodes) {
    for (Node& node : nodes) {
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) SEAM_RETURN_IF_ERROR(Fill(*attribute.mutable_t()));
        if (attribute.has_g()) SEAM_RETURN_IF_ERROR(Fill(*attribute.mutable_g()));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Fill(Graph& graph) {
    for (auto& constant : *graph.mutable_initializer()) SEAM_RETURN_IF_ERROR(Fill(constant));
    return Fill(*graph.mutable_node());
  }

 private:
  const Path folder_;
  uintmax_t total_ = 0;
};

}  // namespace

absl::StatusOr<onnx::ModelProto> ReadOnnxModel(const Path& path) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) {
    return InvalidArgument(
        path.string(), " is not an ONNX model, is cut short, or nests graphs more than 30 deep");
  }
  ExternalDataReader reader(path.parent_path());
  SEAM_RETURN_IF_ERROR(Annotate(reader.Fill(*model.mutable_graph()), path.string()));
  for (auto& function : *model.mutable_functions()) {
    SEAM_RETURN_IF_ERROR(Annotate(reader.Fill(*function.mutable_node()), path.string()));
  }
  return model;
}

absl::StatusOr<std::unique_ptr<Segment>> LoadOnCpu(Device& cpu, const onnx::ModelProto& model) {
  const std::string bytes = model.SerializeAsString();
  return cpu.Load({.onnx = bytes, .throwaway = true});
}

absl::StatusOr<NamedValues> RunByName(Segment& segment, const NamedValues& inputs) {
  const Signature& signature = segment.signature();
  std::vector<Value> arguments;
  for (const Port& port : signature.inputs) {
    const Value* value = FindValue(inputs, port.name);
    arguments.push_back(value == nullptr ? Value() : *value);
  }
  std::vector<Value> results(signature.outputs.size());
  SEAM_RETURN_IF_ERROR(segment.Run(arguments, results));
  NamedValues outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs.push_back({signature.outputs[i].name, std::move(results[i])});
  return outputs;
}

}  // namespace seam
