#include "tests/sdk/ascend/om_file.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "onnxruntime/onnxruntime_cxx_api.h"

namespace seam {

namespace standin {
namespace {

// AscendCL's number and the size of an element, by ONNX's number.
const std::map<int, std::pair<int, size_t>>& OmTypes() {
  static const auto& types = *new std::map<int, std::pair<int, size_t>>{
      {1, {0, 4}}, {10, {1, 2}}, {6, {3, 4}}, {2, {4, 1}}, {7, {9, 8}}, {9, {12, 1}}};
  return types;
}

std::function<std::vector<OmValue>(std::vector<OmValue>)> RunnerOf(const OmFile& file,
                                                                   const std::string& graph) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  // The process shares one environment, and Seam's sessions need it to have a pool.
  static const auto* const environment =
      new Ort::Env(Ort::ThreadingOptions(), ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableMemPattern();
  return [file, session = std::make_shared<Ort::Session>(*environment, graph.data(), graph.size(),
                                                         options)](std::vector<OmValue> inputs) {
    Ort::IoBinding binding(*session);
    const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    for (size_t i = 0; i < inputs.size(); ++i) {
      auto& [sizes, bytes] = inputs[i];
      binding.BindInput(file.inputs[i].name.c_str(),
                        Ort::Value::CreateTensor(
                            host, bytes.data(), bytes.size(), sizes.data(), sizes.size(),
                            static_cast<ONNXTensorElementDataType>(file.inputs[i].onnx_type)));
    }
    for (const OmTensor& output : file.outputs) binding.BindOutput(output.name.c_str(), host);
    session->Run(Ort::RunOptions(), binding);
    std::vector<OmValue> outputs;
    for (const Ort::Value& value : binding.GetOutputValues()) {
      const Sizes sizes = value.GetTensorTypeAndShapeInfo().GetShape();
      const char* bytes = value.GetTensorData<char>();
      outputs.push_back({sizes, {bytes, bytes + file.outputs[outputs.size()].Bytes(sizes)}});
    }
    return outputs;
  };
}

template <typename T>
std::vector<T> ReadCounted(std::istream& in) {
  size_t count = 0;
  in >> count;
  std::vector<T> list(count);
  for (T& item : list) in >> item;
  return list;
}

}  // namespace

Sizes OmTensor::Declared() const {
  Sizes declared = shapes.front();
  for (const Sizes& shape : shapes) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != declared[axis] || form == "unbounded") declared[axis] = -1;
    }
  }
  return declared;
}

size_t OmTensor::Bytes(const Sizes& sizes) const {
  return std::accumulate(sizes.begin(), sizes.end(), OmTypes().at(onnx_type).second,
                         std::multiplies());
}

size_t OmTensor::LargestBytes() const {
  size_t largest = 0;
  for (const Sizes& shape : shapes) largest = std::max(largest, Bytes(shape));
  return form == "unbounded" ? 0 : largest;
}

int OmTensor::AclType() const { return OmTypes().at(onnx_type).first; }

std::vector<Sizes> OmFile::Settings() const {
  std::vector<Sizes> settings(HasGears() ? inputs.front().shapes.size() : 0);
  for (size_t gear = 0; gear < settings.size(); ++gear) {
    Sizes& setting = settings[gear];
    for (const size_t input : flag_order) {
      const Sizes& shape = inputs[input].shapes[gear];
      const Sizes declared = inputs[input].Declared();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (kind == "dims" || declared[axis] < 0) setting.push_back(shape[axis]);
      }
    }
    if (kind != "dims") setting.resize(kind == "batch" ? 1 : 2);
  }
  return settings;
}

OmFile OmFile::Read(const std::string& path) {
  std::ifstream in(path);
  OmFile file;
  std::string magic;
  size_t inputs = 0;
  size_t outputs = 0;
  size_t shapes = 0;
  std::streamsize graph_bytes = 0;
  if (!(in >> magic >> file.soc >> file.kind >> inputs >> outputs >> shapes >> graph_bytes) ||
      magic != "IMOD")
    throw std::runtime_error("it is no model");
  std::vector<OmTensor> tensors(inputs + outputs);
  for (OmTensor& tensor : tensors)
    in >> std::quoted(tensor.name) >> tensor.onnx_type >> tensor.form;
  for (size_t i = 0; i < shapes * tensors.size(); ++i)
    tensors[i % tensors.size()].shapes.push_back(ReadCounted<int64_t>(in));
  for (OmTensor& tensor : tensors)
    (file.inputs.size() < inputs ? file.inputs : file.outputs).push_back(std::move(tensor));
  file.flag_order = ReadCounted<size_t>(in);
  std::string graph(graph_bytes, '\0');
  if (!in.ignore().read(graph.data(), graph_bytes)) throw std::runtime_error("it is cut short");
  file.run = RunnerOf(file, graph);
  return file;
}

}  // namespace standin

}  // namespace seam
