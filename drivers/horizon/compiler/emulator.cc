#include "drivers/horizon/compiler/emulator.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/io/npz.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/value.h"

namespace seam {

namespace {

// For each line that names a model, turns in.npz into out.npz. Where the file takes NV12, this
// model takes int8 [1,H,W,3], with each pixel's own colour.
constexpr char kEmulatorScript[] = R"(import os, sys
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
import numpy
from horizon_tc_ui import HB_ONNXRuntime
sessions = {}
def fed(given, wanted):
    if given.dtype == numpy.uint8 and len(wanted.shape) == 4:
        height = given.shape[1] // 3 * 2
        chroma = given[0, height:].reshape(height // 2, -1, 2).repeat(2, 0).repeat(2, 1)
        given = (numpy.dstack([given[0, :height], chroma]) ^ 128).view(numpy.int8)
    return given.reshape(wanted.shape)
for line in sys.stdin:
    if line not in sessions:
        sessions[line] = HB_ONNXRuntime(model_file=line.strip(), input_batch=1)
    session, given = sessions[line], numpy.load("in.npz")
    feed = {i.name: fed(given[i.name], i) for i in session.get_inputs()}
    names = [output.name for output in session.get_outputs()]
    numpy.savez("out.npz", **dict(zip(names, session.run(names, feed))))
    print(file=replies, flush=True)
)";

// The tool may leave among the inputs a scale that it no longer uses.
void RemoveUnreadInputs(onnx::GraphProto& graph) {
  std::set<std::string> read;
  for (const onnx::NodeProto& node : graph.node())
    read.insert(node.input().begin(), node.input().end());
  const auto is_unread = [&](const auto& input) { return !read.contains(input.name()); };
  auto& inputs = *graph.mutable_input();
  inputs.erase(std::ranges::remove_if(inputs, is_unread).begin(), inputs.end());
}

class HbEmulator : public Device {
 public:
  HbEmulator(std::unique_ptr<Subprocess> python, Path folder)
      : python_(std::move(python)), folder_(std::move(folder)) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) override {
    SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(source.converted));
    onnx::ModelProto model;
    if (!model.ParseFromString(bytes))
      return absl::DataLossError("the converter's quantised model is no ONNX file");
    RemoveUnreadInputs(*model.mutable_graph());
    // A container sees only the folder.
    auto segment = std::make_unique<Emulated>(*this, source.converted.stem().string() + ".onnx");
    SEAM_RETURN_IF_ERROR(WriteFile(folder_ / segment->file, model.SerializeAsString()));
    const auto port_of = [](const onnx::ValueInfoProto& value) {
      const DType dtype = DTypeFromOnnx(value.type().tensor_type().elem_type());
      return Port{.name = value.name(),
                  .layout = {.dtype = dtype == DType::kInt8 ? DType::kUint8 : dtype},
                  .any_rank = true};
    };
    std::ranges::transform(model.graph().input(), std::back_inserter(segment->ports.inputs),
                           port_of);
    std::ranges::transform(model.graph().output(), std::back_inserter(segment->ports.outputs),
                           port_of);
    return segment;
  }

 private:
  struct Emulated : Segment {
    Emulated(const HbEmulator& emulator, std::string name)
        : owner(emulator), file(std::move(name)) {}
    const Signature& signature() const override { return ports; }
    absl::Status Run(std::span<const Value> inputs, std::span<Value> outputs) override {
      NamedValues named;
      for (size_t i = 0; i < inputs.size(); ++i) named.push_back({ports.inputs[i].name, inputs[i]});
      SEAM_RETURN_IF_ERROR(WriteNpz(owner.folder_ / "in.npz", named));
      if (!owner.python_->Ask(file)) {
        return absl::FailedPreconditionError(
            absl::StrCat("the converter's Python failed; see --converter-python\n",
                         LogTail(ReadFile(owner.folder_ / "log").value_or(""))));
      }
      SEAM_ASSIGN_OR_RETURN(named, ReadNpz(owner.folder_ / "out.npz"));
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = named.at(i).value;
      return absl::OkStatus();
    }

    const HbEmulator& owner;
    const std::string file;
    Signature ports;
  };

  const std::unique_ptr<Subprocess> python_;
  const Path folder_;
  const DeviceInfo info_{.name = "emulator",
                         .description = "hb_mapper's quantised ONNX model",
                         .precision = Precision::kInt8};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenHbEmulator(const ConverterSettings& settings,
                                                       const Path& folder) {
  if (settings.python.empty() && !settings.command.empty())
    return absl::FailedPreconditionError("with --converter, give --converter-python too");
  SEAM_RETURN_IF_ERROR(WriteFile(folder / "emulate.py", kEmulatorScript));
  constexpr char kPythonBesideTheTool[] =
      R"sh(PATH="$(dirname "$(command -v hb_mapper)"):$PATH" python3)sh";
  SEAM_ASSIGN_OR_RETURN(
      auto python,
      Subprocess::Start(
          {"sh", "-c",
           (settings.python.empty() ? kPythonBesideTheTool : settings.python) + " emulate.py"},
          folder, folder / "log"));
  return std::make_unique<HbEmulator>(std::move(python), folder);
}

}  // namespace seam
