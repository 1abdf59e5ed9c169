#include "runtime/bundle/step_checker.h"

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

namespace seam {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

absl::Status CheckSameType(const ValueSpec& value, const ValueSpec& source) {
  if (value.dtype == source.dtype && value.sequence == source.sequence) return absl::OkStatus();
  return InvalidArgument("'", value.name, "' is ", value.ToString(), ", but takes its value from '",
                         source.name, "', ", source.ToString());
}

absl::Status CheckArity(const manifest::Body& body, size_t inputs, size_t outputs) {
  if (std::cmp_equal(body.inputs_size(), inputs) && std::cmp_equal(body.outputs_size(), outputs))
    return absl::OkStatus();
  return InvalidArgument("its body must take ", inputs, " values and give ", outputs,
                         ", but takes ", body.inputs_size(), " and gives ", body.outputs_size());
}

// A walk that the manifest leaves out goes forward along the first axis.
std::vector<checked::LoopStep::Walk> WalksOf(const Repeated<manifest::Scan::Walk>& given,
                                             size_t count) {
  std::vector<checked::LoopStep::Walk> walks;
  for (const manifest::Scan::Walk& walk : given) walks.push_back({walk.axis(), walk.reverse()});
  walks.resize(count);
  return walks;
}

class StepChecker {
 public:
  StepChecker(CheckedProgram& program, std::vector<ValueSpec>& slots,
              std::vector<Provenance>& provenances)
      : program_(program),
        axes_(program.rules.interface().AllAxes()),
        slots_(slots),
        provenances_(provenances) {}

  absl::Status CheckProgram(const manifest::Manifest& manifest) {
    callees_ = &manifest.callees();
    for (const manifest::Constant& constant : manifest.constants()) {
      SEAM_RETURN_IF_ERROR(
          Annotate(AddConstant(constant), "constant '", constant.info().name(), "'"));
    }
    const std::vector<ValueSpec>& outputs = program_.rules.interface().outputs;
    Repeated<std::string> output_names;
    for (const ValueSpec& output : outputs) *output_names.Add() = output.name;
    SEAM_ASSIGN_OR_RETURN(program_.body,
                          CheckBody(manifest.inputs(), manifest.steps(), output_names));
    for (size_t i = 0; i < outputs.size(); ++i)
      SEAM_RETURN_IF_ERROR(CheckSameType(outputs[i], slots_[program_.body.outputs[i]]));
    return absl::OkStatus();
  }

 private:
  using Kind = checked::Step::Kind;

  absl::StatusOr<SlotId> Define(const manifest::ValueInfo& info, const Provenance& provenance) {
    SEAM_ASSIGN_OR_RETURN(ValueSpec spec, ValueSpec::Parse(info, axes_));
    const SlotId slot = slots_.size();
    if (!visible_.emplace(spec.name, slot).second)
      return InvalidArgument("'", spec.name, "' is defined twice");
    slots_.push_back(std::move(spec));
    provenances_.push_back(provenance);
    return slot;
  }

  absl::StatusOr<Slots> DefineAll(const Repeated<manifest::ValueInfo>& infos,
                                  const Provenance& provenance) {
    Slots slots;
    for (const manifest::ValueInfo& info : infos) {
      SEAM_ASSIGN_OR_RETURN(slots.emplace_back(), Define(info, provenance));
    }
    return slots;
  }

  absl::StatusOr<SlotId> Read(const std::string& name) {
    const auto found = visible_.find(name);
    if (found == visible_.end())
      return InvalidArgument("no input, constant or earlier step gives '", name, "'");
    reads_.push_back(found->second);
    return found->second;
  }

  absl::StatusOr<std::optional<SlotId>> ReadIfNamed(const std::string& name) {
    if (name.empty()) return std::nullopt;
    return Read(name);
  }

  absl::StatusOr<Slots> ReadAll(const Repeated<std::string>& names) {
    Slots slots;
    for (const std::string& name : names) {
      SEAM_ASSIGN_OR_RETURN(slots.emplace_back(), Read(name));
    }
    return slots;
  }

  absl::StatusOr<Slots> ReadAll(const Repeated<manifest::ValueInfo>& infos) {
    Slots slots;
    for (const manifest::ValueInfo& info : infos) {
      SEAM_ASSIGN_OR_RETURN(slots.emplace_back(), Read(info.name()));
    }
    return slots;
  }

  absl::Status AddConstant(const manifest::Constant& declared) {
    checked::Constant& constant = program_.constants.emplace_back();
    SEAM_ASSIGN_OR_RETURN(constant.slot, Define(declared.info(), {}));
    if (!declared.file().empty()) {
      constant.file = declared.file();
      return absl::OkStatus();
    }
    const ValueSpec& spec = slots_[constant.slot];
    SEAM_ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(spec.StaticShape()));
    if (count != declared.sizes_size() || spec.dtype == DType::kString) {
      return InvalidArgument(spec.ToString(), " takes a file or ", count, " sizes, but has ",
                             declared.sizes_size());
    }
    for (const std::string& text : declared.sizes()) {
      SEAM_ASSIGN_OR_RETURN(constant.sizes.emplace_back(), DimExpr::Parse(text));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<checked::Body> CheckBody(const manifest::Body& body) {
    return CheckBody(body.inputs(), body.steps(), body.outputs());
  }

  // What the body defines is visible only inside it.
  absl::StatusOr<checked::Body> CheckBody(const Repeated<manifest::ValueInfo>& inputs,
                                          const Repeated<manifest::Step>& steps,
                                          const Repeated<std::string>& outputs) {
    const SlotId first_local = slots_.size();
    checked::Body body;
    SEAM_ASSIGN_OR_RETURN(body.inputs, DefineAll(inputs, {}));
    std::map<SlotId, size_t> last_readers;
    for (const manifest::Step& declared : steps) {
      const SlotId first_own = slots_.size();
      const size_t first_read = reads_.size();
      SEAM_ASSIGN_OR_RETURN(checked::Step step, CheckStep(declared));
      for (const SlotId slot : std::span(reads_).subspan(first_read)) {
        if (slot >= first_local && slot < first_own) last_readers[slot] = body.steps.size();
      }
      body.steps.push_back(std::move(step));
    }
    SEAM_ASSIGN_OR_RETURN(body.outputs, ReadAll(outputs));
    for (const SlotId slot : body.outputs) last_readers.erase(slot);
    for (const auto& [slot, step] : last_readers) body.steps[step].releases.push_back(slot);
    std::erase_if(visible_, [&](const auto& entry) { return entry.second >= first_local; });
    return body;
  }

  absl::StatusOr<checked::Step> CheckStep(const manifest::Step& declared) {
    checked::Step step{.name = declared.name()};
    if (step.name.empty()) step.name = absl::StrCat("step_", unnamed_steps_++);
    if (!step_names_.insert(step.name).second)
      return InvalidArgument("step '", step.name, "': another step has the same name");
    SEAM_ASSIGN_OR_RETURN(step.kind,
                          Annotate(CheckKind(declared, step.name), "step '", step.name, "'"));
    return step;
  }

  absl::StatusOr<Kind> CheckKind(const manifest::Step& step, const std::string& name) {
    switch (step.kind_case()) {
      case manifest::Step::kDevice:
        return CheckDeviceStep(step.device(), name);
      case manifest::Step::kCpu:
        if (!step.cpu().moves().empty()) return CheckMoves(step.cpu(), name);
        return CheckCpuStep(step.cpu(), name);
      case manifest::Step::kLoop:
        return CheckLoop(step.loop(), name);
      case manifest::Step::kScan:
        return CheckScan(step.scan(), name);
      case manifest::Step::kIf:
        return CheckIf(step.if_(), name);
      case manifest::Step::kSupply:
        return CheckSupply(step.supply());
      case manifest::Step::kUnpad:
      case manifest::Step::kRepad:
        return CheckReframe(step, name);
      case manifest::Step::kCall:
        return CheckCall(step.call());
      case manifest::Step::kAppend:
        return CheckAppend(step.append(), name);
      case manifest::Step::kShapeOf:
        return CheckShapeOf(step.shape_of());
      case manifest::Step::KIND_NOT_SET:
        break;
    }
    return InvalidArgument(
        "it must be one of device, cpu, loop, scan, if, supply, unpad, repad, call, append and "
        "shape_of");
  }

  absl::StatusOr<checked::Operands> CheckOperands(const manifest::Segment& segment,
                                                  Provenance provenance) {
    checked::Operands operands;
    SEAM_ASSIGN_OR_RETURN(operands.inputs, ReadAll(segment.inputs()));
    for (int i = 0; i < segment.inputs_size(); ++i) {
      const manifest::ValueInfo& input = segment.inputs(i);
      ValueSpec spec = slots_[operands.inputs[i]];
      spec.range.reset();
      if (input.has_range()) spec.range = {input.range().min(), input.range().max()};
      operands.input_specs.push_back(std::move(spec));
    }
    provenance.reads = operands.inputs;
    SEAM_ASSIGN_OR_RETURN(operands.outputs, DefineAll(segment.outputs(), provenance));
    for (const SlotId slot : operands.outputs) operands.output_specs.push_back(slots_[slot]);
    return operands;
  }

  absl::StatusOr<Kind> CheckCpuStep(const manifest::Segment& segment, const std::string& name) {
    checked::CpuStep step{.graph_file = segment.onnx()};
    SEAM_ASSIGN_OR_RETURN(step.operands, CheckOperands(segment, {.step = name, .computed = true}));
    if (step.graph_file.empty()) return InvalidArgument("it has no ONNX graph to run on the CPU");
    return step;
  }

  absl::StatusOr<Kind> CheckDeviceStep(const manifest::Segment& segment, const std::string& name) {
    checked::DeviceStep step{
        .variants = {segment.variants().begin(), segment.variants().end()},
        .padded_axes = {segment.padded_axes().begin(), segment.padded_axes().end()}};
    SEAM_ASSIGN_OR_RETURN(
        step.operands, CheckOperands(segment, {.step = name, .computed = true, .on_device = true}));
    if (!segment.onnx().empty()) step.graph_file = segment.onnx();
    if (step.variants.empty()) return InvalidArgument("a device step needs at least one variant");
    for (const manifest::Variant& variant : step.variants) {
      for (const manifest::Variant::AxisSize& entry : variant.sizes()) {
        if (!axes_.contains(entry.axis()))
          return InvalidArgument("no input has the axis '", entry.axis(), "'");
      }
    }
    return step;
  }

  absl::StatusOr<Kind> CheckMoves(const manifest::Segment& segment, const std::string& name) {
    Provenance provenance{.step = name, .computed = true};
    SEAM_ASSIGN_OR_RETURN(provenance.reads, ReadAll(segment.inputs()));
    checked::MoveStep step;
    for (const manifest::Move& operation : segment.moves()) {
      checked::MoveStep::Move move{.operation = operation};
      SEAM_ASSIGN_OR_RETURN(move.inputs, ReadAll(operation.inputs()));
      SEAM_ASSIGN_OR_RETURN(move.output, Define(operation.output(), provenance));
      step.moves.push_back(std::move(move));
    }
    SEAM_RETURN_IF_ERROR(ReadAll(segment.outputs()).status());
    return step;
  }

  absl::StatusOr<Kind> CheckLoop(const manifest::Loop& loop, const std::string& name) {
    checked::LoopStep step;
    checked::LoopStep::Controls controls;
    SEAM_ASSIGN_OR_RETURN(controls.trip_count, ReadIfNamed(loop.trip_count()));
    SEAM_ASSIGN_OR_RETURN(controls.condition, ReadIfNamed(loop.condition()));
    SEAM_ASSIGN_OR_RETURN(step.carried, ReadAll(loop.carried()));
    // The body also takes the trip and the condition, and also gives the condition.
    SEAM_RETURN_IF_ERROR(
        CheckArity(loop.body(), 2 + step.carried.size(), 1 + loop.outputs().size()));
    SEAM_ASSIGN_OR_RETURN(step.body, CheckBody(loop.body()));
    controls.trip_in_body = step.body.inputs[0];
    controls.condition_in_body = step.body.inputs[1];
    controls.condition_from_body = step.body.outputs[0];
    step.body.inputs.erase(step.body.inputs.begin(), step.body.inputs.begin() + 2);
    step.body.outputs.erase(step.body.outputs.begin());
    provenances_[controls.trip_in_body].step = name;
    provenances_[controls.condition_in_body].step = name;
    SEAM_RETURN_IF_ERROR(DefineLoopOutputs(loop.outputs(), {}, name, step));
    if (!loop.outputs().empty()) {
      SEAM_ASSIGN_OR_RETURN(controls.trips_taken,
                            DefineTripsTaken(loop.outputs(0).name(), controls, name));
    }
    step.controls = controls;
    return step;
  }

  absl::StatusOr<SlotId> DefineTripsTaken(const std::string& first_output,
                                          const checked::LoopStep::Controls& controls,
                                          const std::string& name) {
    manifest::ValueInfo info;
    info.set_name(absl::StrCat("trips(", first_output, ")"));
    info.set_type("int64");
    Provenance provenance{.step = name, .reads = {controls.condition_from_body}};
    if (controls.trip_count) provenance.reads.push_back(*controls.trip_count);
    if (controls.condition) provenance.reads.push_back(*controls.condition);
    return Define(info, provenance);
  }

  absl::StatusOr<Kind> CheckScan(const manifest::Scan& scan, const std::string& name) {
    checked::LoopStep step;
    SEAM_ASSIGN_OR_RETURN(step.carried, ReadAll(scan.carried()));
    SEAM_ASSIGN_OR_RETURN(step.sliced, ReadAll(scan.sliced()));
    if (step.sliced.empty()) return InvalidArgument("a scan must slice something");
    step.sliced_walks = WalksOf(scan.sliced_walks(), step.sliced.size());
    SEAM_RETURN_IF_ERROR(
        CheckArity(scan.body(), step.carried.size() + step.sliced.size(), scan.outputs().size()));
    SEAM_ASSIGN_OR_RETURN(step.body, CheckBody(scan.body()));
    SEAM_RETURN_IF_ERROR(DefineLoopOutputs(scan.outputs(), scan.scanned_walks(), name, step));
    return step;
  }

  // A carried value, in the body and after it, comes from before the loop or from the last trip.
  absl::Status DefineLoopOutputs(const Repeated<manifest::ValueInfo>& outputs,
                                 const Repeated<manifest::Scan::Walk>& scanned_walks,
                                 const std::string& name, checked::LoopStep& step) {
    const size_t carried = step.carried.size();
    if (std::cmp_less(outputs.size(), carried))
      return InvalidArgument("it must give an output for each carried value");
    step.scanned_walks = WalksOf(scanned_walks, outputs.size() - carried);
    for (int i = 0; i < outputs.size(); ++i) {
      const SlotId result = step.body.outputs[i];
      Provenance provenance{.step = name, .reads = {result}};
      if (std::cmp_less(i, carried)) {
        provenance.reads.push_back(step.carried[i]);
        provenances_[step.body.inputs[i]] = provenance;
      }
      SEAM_ASSIGN_OR_RETURN(step.outputs.emplace_back(), Define(outputs[i], provenance));
      SEAM_RETURN_IF_ERROR(CheckSameType(slots_[step.outputs.back()], slots_[result]));
    }
    for (size_t i = 0; i < step.sliced.size(); ++i)
      provenances_[step.body.inputs[carried + i]] = {.step = name, .reads = {step.sliced[i]}};
    program_.has_loops = true;
    return absl::OkStatus();
  }

  absl::StatusOr<Kind> CheckIf(const manifest::If& choice, const std::string& name) {
    checked::IfStep step;
    SEAM_ASSIGN_OR_RETURN(step.condition, Read(choice.condition()));
    for (const manifest::Body* branch : {&choice.then(), &choice.else_()}) {
      if (!branch->inputs().empty() || branch->outputs_size() != choice.outputs_size()) {
        return InvalidArgument("each branch must take nothing and give ", choice.outputs_size(),
                               " values");
      }
    }
    SEAM_ASSIGN_OR_RETURN(step.then_branch, CheckBody(choice.then()));
    SEAM_ASSIGN_OR_RETURN(step.else_branch, CheckBody(choice.else_()));
    for (int i = 0; i < choice.outputs_size(); ++i) {
      const Provenance provenance{
          .step = name, .reads = {step.then_branch.outputs[i], step.else_branch.outputs[i]}};
      SEAM_ASSIGN_OR_RETURN(step.outputs.emplace_back(), Define(choice.outputs(i), provenance));
    }
    return step;
  }

  absl::StatusOr<Kind> CheckSupply(const manifest::Supply& supply) {
    SEAM_ASSIGN_OR_RETURN(const SlotId output, Define(supply.output(), {}));
    return checked::SupplyStep{supply, output};
  }

  absl::StatusOr<Kind> CheckReframe(const manifest::Step& step, const std::string& name) {
    const manifest::Reframe& reframe = step.has_unpad() ? step.unpad() : step.repad();
    SEAM_ASSIGN_OR_RETURN(const SlotId input, Read(reframe.input()));
    SEAM_ASSIGN_OR_RETURN(const SlotId output,
                          Define(reframe.output(), {.step = name, .reads = {input}}));
    SEAM_RETURN_IF_ERROR(CheckSameType(slots_[output], slots_[input]));
    if (step.has_unpad()) return checked::UnpadStep{input, output};
    return checked::RepadStep{input, output, {reframe.binds().begin(), reframe.binds().end()}};
  }

  // What its values come from is filled in once the callees have their slots.
  absl::StatusOr<Kind> CheckCall(const manifest::Call& call) {
    const auto callee = std::ranges::find(*callees_, call.callee(), &manifest::Manifest::name);
    if (callee == callees_->end())
      return InvalidArgument("there is no callee '", call.callee(), "'");
    if (call.inputs_size() != callee->inputs_size() ||
        call.outputs_size() != callee->outputs_size()) {
      return InvalidArgument("'", call.callee(), "' takes ", callee->inputs_size(),
                             " values and gives ", callee->outputs_size());
    }
    checked::CallStep step{.callee = static_cast<size_t>(callee - callees_->begin())};
    SEAM_ASSIGN_OR_RETURN(step.inputs, ReadAll(call.inputs()));
    SEAM_ASSIGN_OR_RETURN(step.outputs, DefineAll(call.outputs(), {}));
    return step;
  }

  absl::StatusOr<Kind> CheckAppend(const manifest::Append& append, const std::string& name) {
    checked::AppendStep step{.position = append.position()};
    SEAM_ASSIGN_OR_RETURN(step.input, Read(append.input()));
    SEAM_ASSIGN_OR_RETURN(step.addition, Read(append.addition()));
    SEAM_ASSIGN_OR_RETURN(
        step.output, Define(append.output(), {.step = name, .reads = {step.input, step.addition}}));
    for (const SlotId part : {step.input, step.addition})
      SEAM_RETURN_IF_ERROR(CheckSameType(slots_[step.output], slots_[part]));
    if (slots_[step.output].dtype == DType::kString) return InvalidArgument("it takes no strings");
    return step;
  }

  absl::StatusOr<Kind> CheckShapeOf(const manifest::ShapeOf& shape) {
    checked::ShapeStep step;
    SEAM_ASSIGN_OR_RETURN(step.input, Read(shape.input()));
    SEAM_ASSIGN_OR_RETURN(step.output, Define(shape.output(), {}));
    if (slots_[step.output].dtype != DType::kInt64) return InvalidArgument("it gives int64");
    return step;
  }

  CheckedProgram& program_;
  const Repeated<manifest::Manifest>* callees_ = nullptr;
  const AxisSet axes_;
  std::vector<ValueSpec>& slots_;
  std::vector<Provenance>& provenances_;
  std::map<std::string, SlotId> visible_;
  Slots reads_;  // Every read so far, in order.
  std::set<std::string> step_names_;
  int unnamed_steps_ = 0;
};

}  // namespace

absl::Status CheckSteps(const manifest::Manifest& manifest, CheckedProgram& program,
                        std::vector<ValueSpec>& slots, std::vector<Provenance>& provenances) {
  return StepChecker(program, slots, provenances).CheckProgram(manifest);
}

}  // namespace seam
