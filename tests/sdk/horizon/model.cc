#include "tests/sdk/horizon/model.h"

#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <stdexcept>

#include "onnxruntime/onnxruntime_cxx_api.h"

namespace seam {

namespace standin {
namespace {

constexpr char kMarker[] = "SEAM-STANDIN";

const std::pair<ONNXTensorElementDataType, int>& TypeOf(const TensorInfo& tensor) {
  static const std::map<std::string, std::pair<ONNXTensorElementDataType, int>> kTypes = {
      {"s8", {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, 1}},
      {"u8", {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 1}},
      {"s16", {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, 2}},
      {"s32", {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, 4}},
      {"s64", {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, 8}},
      {"f32", {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 4}},
      {"bool", {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, 1}},
      {"gray", {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 1}},
      {"nv12", {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 1}}};
  return kTypes.at(tensor.type);
}

// One process for all files. A message is its length in eight bytes, then its bytes.
class Worker {
 public:
  static Dense Call(const Dense& request, size_t replies) {
    static Worker worker;
    const std::lock_guard lock(worker.mutex_);
    for (const std::string& message : request) {
      const uint64_t size = message.size();
      const std::string framed =
          std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + message;
      Expect(send(worker.socket_, framed.data(), framed.size(), MSG_NOSIGNAL) ==
             std::ssize(framed));
    }
    if (const std::string error = worker.Receive(); !error.empty()) throw std::runtime_error(error);
    Dense reply(replies);
    for (std::string& message : reply) message = worker.Receive();
    return reply;
  }

 private:
  Worker() {
    char* argv[] = {std::getenv("SEAM_HB_WORKER"), nullptr};
    int ends[2];
    Expect(argv[0] != nullptr && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    pid_t child = 0;
    const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    Expect(error == 0);
  }

  static void Expect(bool condition) {
    if (!condition) throw std::runtime_error("this is no stand-in's file, and no worker answers");
  }

  std::string Receive() const {
    uint64_t size = 0;
    Expect(recv(socket_, &size, sizeof(size), MSG_WAITALL) == sizeof(size));
    std::string message(size, '\0');
    Expect(size == 0 || recv(socket_, message.data(), size, MSG_WAITALL) == std::ssize(message));
    return message;
  }

  std::mutex mutex_;
  int socket_ = -1;
};

template <typename T>
std::vector<T> ReadList(std::istream& in, size_t count) {
  std::vector<T> list(count);
  for (T& item : list) in >> item;
  return list;
}

TensorInfo ReadTensor(std::istream& in) {
  TensorInfo tensor;
  size_t count = 0;
  std::string type;
  in >> std::quoted(tensor.name) >> type >> count;
  tensor.type = type.substr(0, type.find('/'));
  if (type.find("/nhwc") != std::string::npos) tensor.layout = kNhwc;
  if (type.find("/native") != std::string::npos) tensor.layout = kNative;
  tensor.from_resizer = type.ends_with("/resizer");
  tensor.sizes = ReadList<int64_t>(in, count);
  tensor.aligned = ReadList<int64_t>(in, count);
  in >> tensor.quantization >> tensor.axis >> count;
  tensor.scales = ReadList<float>(in, count);
  in >> count;
  tensor.zero_points = ReadList<int32_t>(in, count);
  tensor.narrow_zero_points.assign(tensor.zero_points.begin(), tensor.zero_points.end());
  if (tensor.quantization == "shift")
    tensor.shifts.assign(tensor.scales.begin(), tensor.scales.end());
  return tensor;
}

std::function<Dense(Dense)> GraphRunner(const Model& model, const std::string& graph) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  // The process shares one environment, and Seam's sessions need it to have a pool.
  static const auto* const environment =
      new Ort::Env(Ort::ThreadingOptions(), ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  return [model, session = std::make_shared<Ort::Session>(*environment, graph.data(), graph.size(),
                                                          options)](Dense inputs) {
    Ort::IoBinding binding(*session);
    const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    const auto lend = [&](const TensorInfo& info, std::string& bytes) {
      return Ort::Value::CreateTensor(host, bytes.data(), bytes.size(), info.sizes.data(),
                                      info.sizes.size(), TypeOf(info).first);
    };
    for (size_t i = 0; i < inputs.size(); ++i)
      binding.BindInput(model.inputs[i].name.c_str(), lend(model.inputs[i], inputs[i]));
    Dense outputs(model.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].resize(model.outputs[i].Count() * model.outputs[i].ElementBytes());
      binding.BindOutput(model.outputs[i].name.c_str(), lend(model.outputs[i], outputs[i]));
    }
    session->Run(Ort::RunOptions(), binding);
    return outputs;
  };
}

}  // namespace

int64_t TensorInfo::ElementBytes() const { return TypeOf(*this).second; }

int64_t TensorInfo::Count() const {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

File ReadModelFile(const std::string& path) {
  const std::string bytes = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  const size_t start = bytes.find(kMarker);
  std::istringstream in(start == std::string::npos ? Worker::Call({"describe", path}, 1).front()
                                                   : bytes.substr(start));
  File file;
  std::string word;
  in >> word >> file.march;
  while (in >> word && (word == "cores" || word == "model")) {
    Model& model = file.models.emplace_back();
    if (word == "cores") in >> model.cores >> word;
    size_t inputs = 0;
    size_t outputs = 0;
    std::streamsize graph_bytes = 0;
    in >> std::quoted(model.name) >> inputs >> outputs >> graph_bytes;
    for (size_t i = 0; i < inputs + outputs; ++i)
      (i < inputs ? model.inputs : model.outputs).push_back(ReadTensor(in));
    std::string graph(graph_bytes, '\0');
    if (!in.ignore().read(graph.data(), graph_bytes))
      throw std::runtime_error("the file is cut short");
    model.run = graph_bytes > 0 ? GraphRunner(model, graph) : [path, outputs](Dense request) {
      request.insert(request.begin(), {"run", path});
      return Worker::Call(request, outputs);
    };
  }
  for (const Model& model : file.models) file.names.push_back(model.name.c_str());
  return file;
}

}  // namespace standin

}  // namespace seam
