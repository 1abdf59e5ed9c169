#include "runtime/exec/compiler.h"

#include <string>
#include <utility>
#include <variant>

#include "runtime/base/status.h"
#include "runtime/exec/constant.h"
#include "runtime/exec/loop_step.h"
#include "runtime/exec/move.h"
#include "runtime/exec/reframe_step.h"
#include "runtime/exec/supply.h"
#include "runtime/kernels/append.h"
#include "runtime/kernels/convert.h"

namespace seam {
namespace {

// Where a jump goes. It is set once the code there has been emitted, and never changes afterwards.
using Label = std::shared_ptr<size_t>;

Label NewLabel() { return std::make_shared<size_t>(); }

absl::StatusOr<Tensor> TensorViewOf(const Frame& frame, SlotId slot) {
  SEAM_ASSIGN_OR_RETURN(Value value, frame.GetView(slot));
  if (auto* tensor = std::get_if<Tensor>(&value)) return std::move(*tensor);
  return frame.GetHostTensor(slot);
}

class Compiler {
 public:
  Compiler(const CheckedManifest& manifest, const CheckedProgram& program, const Bundle& bundle,
           const Processors& processors)
      : slots_(manifest.slots()),
        program_(program),
        interface_(program.rules.interface()),
        bundle_(bundle),
        processors_(processors) {}

  absl::StatusOr<CompiledCode> CompileProgram() && {
    for (const checked::Constant& constant : program_.constants) {
      SEAM_RETURN_IF_ERROR(Annotate(EmitOrFail(CompileConstant(constant, bundle_)), "constant '",
                                    slots_[constant.slot].name, "'"));
    }
    SEAM_RETURN_IF_ERROR(EmitBody(program_.body));
    return std::move(code_);
  }

 private:
  void Emit(Instruction instruction) { code_.instructions.push_back(std::move(instruction)); }

  absl::Status EmitOrFail(absl::StatusOr<Instruction> instruction) {
    SEAM_RETURN_IF_ERROR(instruction.status());
    Emit(*std::move(instruction));
    return absl::OkStatus();
  }

  // Makes the label lead to the next instruction to be emitted.
  void Place(const Label& label) const { *label = code_.instructions.size(); }

  absl::Status EmitBody(const checked::Body& body) {
    for (const checked::Step& step : body.steps) {
      const auto emit = [&](const auto& kind) { return EmitStep(step.name, kind); };
      SEAM_RETURN_IF_ERROR(Annotate(std::visit(emit, step.kind), "step '", step.name, "'"));
      if (step.releases.empty()) continue;
      Emit([&step](Frame& frame) {
        for (const SlotId slot : step.releases) frame.Release(slot);
        return absl::OkStatus();
      });
    }
    return absl::OkStatus();
  }

  // An accelerator's call takes place between the two instructions.
  absl::Status EmitSegment(const absl::StatusOr<std::shared_ptr<SegmentStep>>& loaded) {
    SEAM_RETURN_IF_ERROR(loaded.status());
    code_.segments.push_back(*loaded);
    Emit([segment = *loaded](Frame& frame) { return segment->Start(frame); });
    Emit([segment = *loaded](Frame& frame) { return segment->Finish(frame); });
    return absl::OkStatus();
  }

  absl::Status EmitStep(const std::string& name, const checked::CpuStep& step) {
    return EmitSegment(SegmentStep::Load(name, step, bundle_, processors_));
  }

  absl::Status EmitStep(const std::string& name, const checked::DeviceStep& step) {
    return EmitSegment(
        SegmentStep::Load(name, step, interface_.padding_limits, bundle_, processors_));
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::MoveStep& step) {
    for (const checked::MoveStep::Move& move : step.moves)
      SEAM_RETURN_IF_ERROR(EmitOrFail(CompileMove(move.operation, move.inputs, move.output)));
    return absl::OkStatus();
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::SupplyStep& step) {
    return EmitOrFail(CompileSupply(step.supply, step.output, slots_[step.output],
                                    interface_.AllAxes(), program_.rules.row_axis()));
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::UnpadStep& step) {
    return EmitOrFail(CompileUnpad(step.input, step.output));
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::RepadStep& step) {
    return EmitOrFail(
        CompileRepad(step.input, step.output, slots_[step.output], step.binds, interface_));
  }

  // The executor makes the call, and sets its outputs, before the next instruction.
  absl::Status EmitStep(const std::string& /*name*/, const checked::CallStep& step) {
    Emit([&step](Frame& frame) {
      frame.awaited_callee = &step;
      return frame.CheckInterrupted();
    });
    return absl::OkStatus();
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::AppendStep& step) {
    Emit([&step](Frame& frame) -> absl::Status {
      SEAM_ASSIGN_OR_RETURN(const Tensor start, TensorViewOf(frame, step.input));
      SEAM_ASSIGN_OR_RETURN(const Tensor addition, TensorViewOf(frame, step.addition));
      SEAM_ASSIGN_OR_RETURN(Tensor joined, Annotate(Append(start, addition, step.position), "'",
                                                    frame.spec(step.output).original_name, "'"));
      return frame.Set(step.output, std::move(joined));
    });
    return absl::OkStatus();
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::ShapeStep& step) {
    Emit([&step](Frame& frame) -> absl::Status {
      SEAM_ASSIGN_OR_RETURN(const Tensor tensor, TensorViewOf(frame, step.input));
      return frame.Set(step.output, FromIntegers(DType::kInt64, {tensor.rank()}, tensor.shape()));
    });
    return absl::OkStatus();
  }

  absl::Status EmitStep(const std::string& name, const checked::LoopStep& step) {
    const LoopDriver loop(name, step, processors_.limits.trips);
    const Label top = NewLabel();
    const Label end = NewLabel();
    Emit([loop](Frame& frame) { return loop.Enter(frame); });
    Place(top);
    Emit([loop, end](Frame& frame) {
      if (LoopDriver::HasNextTrip(frame)) return loop.BeginTrip(frame);
      frame.next = *end;
      return loop.Leave(frame);
    });
    SEAM_RETURN_IF_ERROR(EmitBody(step.body));
    Emit([loop, top](Frame& frame) {
      frame.next = *top;
      return loop.EndTrip(frame);
    });
    Place(end);
    return absl::OkStatus();
  }

  absl::Status EmitStep(const std::string& /*name*/, const checked::IfStep& step) {
    const Label otherwise = NewLabel();
    const Label end = NewLabel();
    Emit([&step, otherwise](Frame& frame) -> absl::Status {
      SEAM_ASSIGN_OR_RETURN(const int64_t holds, frame.GetInteger(step.condition));
      if (holds == 0) frame.next = *otherwise;
      return absl::OkStatus();
    });
    SEAM_RETURN_IF_ERROR(EmitBranch(step.then_branch, step.outputs, end));
    Place(otherwise);
    SEAM_RETURN_IF_ERROR(EmitBranch(step.else_branch, step.outputs, end));
    Place(end);
    return absl::OkStatus();
  }

  absl::Status EmitBranch(const checked::Body& branch, const Slots& outputs, const Label& end) {
    SEAM_RETURN_IF_ERROR(EmitBody(branch));
    Emit([&branch, &outputs, end](Frame& frame) -> absl::Status {
      for (size_t i = 0; i < outputs.size(); ++i) {
        SEAM_ASSIGN_OR_RETURN(Value value, frame.Get(branch.outputs[i]));
        SEAM_RETURN_IF_ERROR(frame.Set(outputs[i], std::move(value)));
      }
      frame.next = *end;
      return absl::OkStatus();
    });
    return absl::OkStatus();
  }

  const std::vector<ValueSpec>& slots_;
  const CheckedProgram& program_;
  const Interface& interface_;
  const Bundle& bundle_;
  const Processors& processors_;
  CompiledCode code_;
};

}  // namespace

absl::StatusOr<CompiledCode> Compile(const CheckedManifest& manifest, const CheckedProgram& program,
                                     const Bundle& bundle, const Processors& processors) {
  return Compiler(manifest, program, bundle, processors).CompileProgram();
}

}  // namespace seam
