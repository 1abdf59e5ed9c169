#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "drivers/registry/registry.h"
#include "proto/report.pb.h"
#include "proto/seam.pb.h"
#include "runtime/base/files.h"
#include "runtime/base/machine.h"
#include "runtime/base/status.h"
#include "runtime/cases/cases.h"
#include "runtime/pack/pack.h"
#include "runtime/pack/precision/rank_layers.h"
#include "runtime/tensor/value.h"
#include "runtime/verify/summary.h"
#include "service/cli/commands/commands.h"
#include "service/cli/commands/endpoint.h"
#include "service/cli/commands/output.h"
#include "service/core/engine.h"

namespace seam {

namespace {

const report::Plan::Step* FindPlanStep(
    const google::protobuf::RepeatedPtrField<report::Plan::Step>& steps, const std::string& name) {
  for (const report::Plan::Step& step : steps) {
    if (step.name() == name) return &step;
    if (const report::Plan::Step* inner = FindPlanStep(step.steps(), name)) return inner;
  }
  return nullptr;
}

class Bisection {
 public:
  Bisection(const VerifyArguments& arguments, const report::Criteria& criteria)
      : arguments_(arguments), criteria_(criteria), packing_(arguments.packing) {
    packing_.models.insert(packing_.models.begin(), arguments.model);
    if (packing_.options.samples.empty()) packing_.options.samples = arguments.cases;
    packing_.options.keep_crumbs = true;  // A small piece must stay on the device.
    packing_.options.check = false;
    packing_.conversion.goal.is_sought = false;
    packing_.options.progress = PrintProgress;
  }

  absl::StatusOr<report::Verification> Run() {
    SEAM_RETURN_IF_ERROR(RecordReferences());
    SEAM_ASSIGN_OR_RETURN(Round last, Try());
    if (last.blamed.empty()) return last.verification;
    SEAM_ASSIGN_OR_RETURN(const bool is_explained, BlameRounding(last));
    if (is_explained) return last.verification;
    std::erase_if(cases_, [&](const auto& entry) { return entry.first != last.failing_case; });
    std::set<std::string> tried;
    while (true) {
      std::erase_if(last.inside, [&](const std::string& tensor) { return tried.contains(tensor); });
      if (last.inside.empty()) break;
      packing_.options.cuts.push_back(last.inside[last.inside.size() / 2]);
      tried.insert(packing_.options.cuts.back());
      PrintProgress(absl::StrCat(last.blamed, " is wrong and hides ", last.inside.size(),
                                 " tensors; cutting at ", packing_.options.cuts.back()));
      SEAM_ASSIGN_OR_RETURN(Round next, Try());
      // Some faults need two layers side by side, and go when a cut parts them.
      if (next.blamed.empty()) {
        packing_.options.cuts.pop_back();
      } else {
        last = std::move(next);
      }
    }
    last.verification.set_failure(absl::StrCat("The error starts in ", last.layers));
    return last.verification;
  }

 private:
  struct Round {
    report::Verification verification;
    std::string failing_case;
    std::string blamed;
    std::string layers;
    std::vector<std::string> inside;  // The blamed step's hidden tensors.
    double quantized_error = 0;       // What `pack` measured: the relative L2 of the worst output.
  };

  // Cuts cannot find what many layers' rounding adds up to, but a simulation can rank them at once.
  absl::StatusOr<bool> BlameRounding(Round& round) const {
    constexpr size_t kListed = 10;
    constexpr double kShareToExplain = 0.3;
    SEAM_ASSIGN_OR_RETURN(const Target* target, FindTarget(packing_.target));
    if (target->precision != Precision::kInt8 || round.quantized_error == 0) return false;
    SEAM_ASSIGN_OR_RETURN(const Packed packed,
                          PackFiles(packing_, packing_.options, /*convert=*/false));
    SEAM_ASSIGN_OR_RETURN(const auto cpu,
                          OpenDevice("cpu", {.cpu_threads_per_call = AvailableCores()}));
    SEAM_ASSIGN_OR_RETURN(const std::vector<report::Suspect> suspects,
                          RankLayers(packed, *target, packing_.conversion.settings,
                                     {&paths_.at(round.failing_case), 1}, *cpu, PrintProgress));
    double squares = 0;
    for (const report::Suspect& suspect : suspects)
      squares += suspect.relative_l2() * suspect.relative_l2();
    double on_device = 0;
    for (const report::Tensor& tensor : round.verification.cases().rbegin()->tensors())
      on_device = std::max(on_device, tensor.relative_l2());
    if (std::min(std::sqrt(squares), round.quantized_error) < kShareToExplain * on_device)
      return false;
    for (const report::Suspect& suspect :
         std::span(suspects).first(std::min(suspects.size(), kListed)))
      *round.verification.add_suspects() = suspect;
    round.verification.set_failure(
        absl::StrCat("The error is that of quantisation, most of all in '", suspects.front().node(),
                     "'. seam pack widens such layers, unless --accuracy is off"));
    return true;
  }

  absl::Status RecordReferences() {
    EngineOptions on_cpu = arguments_.engine;
    on_cpu.device = "cpu";
    SEAM_ASSIGN_OR_RETURN(const auto original, OpenOriginal(packing_.models, arguments_.cases,
                                                            packing_.options.image, on_cpu));
    SEAM_ASSIGN_OR_RETURN(const FoundCases all,
                          FindAndCountCases(arguments_.cases, original->interface()));
    for (const Path& path : all.paths) {
      SEAM_ASSIGN_OR_RETURN(Case found, ReadCase(path, original->interface()));
      SEAM_ASSIGN_OR_RETURN(NamedValues references,
                            Annotate(original->Record(found.inputs), path.string()));
      paths_[all.NameOf(path)] = path;
      cases_.emplace_back(all.NameOf(path), Case{std::move(found.inputs), std::move(references)});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Round> Try() const {
    SEAM_ASSIGN_OR_RETURN(const Packed packed,
                          PackFiles(packing_, packing_.options, arguments_.engine.device != "cpu"));
    SEAM_ASSIGN_OR_RETURN(const TemporaryFolder scratch, MakeScratchFolder());
    ModelArguments where{.model = scratch.path() / "model.seam", .engine = arguments_.engine};
    SEAM_RETURN_IF_ERROR(packed.bundle.Write(where.model));
    SEAM_ASSIGN_OR_RETURN(const auto endpoint, Endpoint::Open(where));
    Round round;
    round.verification.set_model(ModelName(arguments_.model));
    for (const report::Plan::Accuracy& output : packed.plan.accuracy())
      round.quantized_error = std::max(round.quantized_error, output.relative_l2());
    Summarizer summarizer(round.verification, /*keeps_details=*/true);
    for (const auto& [name, references] : cases_) {
      SEAM_ASSIGN_OR_RETURN(report::Case result, endpoint->Verify(references, criteria_));
      result.set_name(name);
      summarizer.Add(result);
      const report::Plan::Step* step = FindPlanStep(packed.plan.steps(), result.blamed_step());
      if (step == nullptr) continue;
      round.failing_case = name;
      round.blamed = step->name();
      round.layers = absl::StrCat(absl::StrJoin(step->ops(), ", "), ", from '",
                                  absl::StrJoin(step->inputs(), "', '"), "' to '",
                                  result.blamed_tensor(), "'");
      SEAM_ASSIGN_OR_RETURN(const v1::DescribeResponse::Model model, endpoint->Describe());
      for (const auto& tensor : model.hidden().tensors()) {
        if (tensor.step() == round.blamed) round.inside.push_back(tensor.name());
      }
      break;
    }
    Conclude(round.verification);
    return round;
  }

  const VerifyArguments& arguments_;
  const report::Criteria& criteria_;
  PackArguments packing_;
  std::vector<std::pair<std::string, Case>> cases_;
  std::map<std::string, Path> paths_;
};

}  // namespace

absl::StatusOr<report::Verification> Bisect(const VerifyArguments& arguments,
                                            const report::Criteria& criteria) {
  if (arguments.packing.target.empty() || arguments.cases.empty() ||
      Path(arguments.model).extension() != ".onnx") {
    return InvalidArgument(
        "--bisect packs again and again, so give it the ONNX file, cases, --target and the other "
        "flags of seam pack");
  }
  return Bisection(arguments, criteria).Run();
}

}  // namespace seam
