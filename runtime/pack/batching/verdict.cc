#include "runtime/pack/batching/verdict.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/pack/batching/trial.h"

namespace seam {
namespace {

class BatchingJudge {
 public:
  BatchingJudge(Draft& draft, const Analysis& analysis, const Interface& interface)
      : draft_(draft), analysis_(analysis), interface_(interface) {}

  manifest::Batching Decide(const std::vector<std::string>& axes,
                            const std::map<std::string, double>& accepted) && {
    if (const std::optional<std::string> obstacle = GeneralObstacle(axes)) {
      batching_.add_reasons("no merging or padding: " + *obstacle);
      return std::move(batching_);
    }
    ChooseRowAxis(axes, accepted);
    for (const std::string& axis : axes) {
      if (accepted.contains(axis)) Accept(axis, accepted.at(axis));
    }
    for (const std::string& axis : axes) {
      if (axis != batching_.row_axis() && !accepted.contains(axis)) DecidePadding(axis);
    }
    return std::move(batching_);
  }

 private:
  std::optional<std::string> GeneralObstacle(const std::vector<std::string>& axes) const {
    if (axes.empty()) return "the inputs have no variable axis";
    for (const auto* specs : {&interface_.inputs, &interface_.outputs}) {
      for (const ValueSpec& spec : *specs) {
        if (spec.sequence || spec.optional)
          return absl::StrCat("'", spec.name, "' is not a plain tensor");
      }
    }
    return std::nullopt;
  }

  std::string Explain(const Hazard& hazard) const {
    std::string op;
    ForEachNode(draft_.graph(), [&](const Node& node) {
      if (node.name() == hazard.node) op = node.op_type();
    });
    return absl::StrCat(op, " '", draft_.OriginalNode(hazard.node), "' ", hazard.why, " ",
                        hazard.axis);
  }

  // An output that holds sizes would report the batch's and not the request's.
  std::optional<std::string> OutputObstacle(const std::string& axis) const {
    for (const ValueSpec& output : interface_.outputs) {
      const Facts& facts = analysis_.Of(output.name);
      if (facts.sizes && std::ranges::any_of(*facts.sizes, [&](const Size& size) {
            return size.Axes().contains(axis);
          })) {
        return absl::StrCat("the output '", output.name, "' holds the size of ", axis);
      }
      if (facts.shape && !std::ranges::all_of(*facts.shape, [&](const Extent& extent) {
            return extent.GrowsAtEnd(axis);
          })) {
        return absl::StrCat("the output '", output.name, "' has ", axis,
                            " folded into another axis");
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> RowObstacle(const std::string& axis) const {
    if (analysis_.random) return "the model draws random numbers";
    for (const Hazard& hazard : analysis_.hazards) {
      if (hazard.axis == axis && hazard.forbids_merging()) return Explain(hazard);
    }
    for (const auto* specs : {&interface_.inputs, &interface_.outputs}) {
      for (const ValueSpec& spec : *specs) {
        const auto uses = std::ranges::count_if(
            spec.shape, [&](const auto& size) { return size && size->Axes().contains(axis); });
        if (uses > 1 || uses != std::ssize(spec.PositionsOf(axis))) {
          return absl::StrCat("'", spec.name, "' is ", spec.ToString(),
                              ", which does not divide into rows along ", axis);
        }
      }
    }
    return OutputObstacle(axis);
  }

  void ChooseRowAxis(std::vector<std::string> candidates,
                     const std::map<std::string, double>& accepted) {
    if (std::ranges::any_of(candidates, IsNamedLikeBatch))
      std::erase_if(candidates, std::not_fn(IsNamedLikeBatch));
    std::erase_if(candidates, [&](const std::string& axis) { return accepted.contains(axis); });
    // Inputs without the axis must be identical for requests to merge, so the fewer the better.
    std::ranges::stable_sort(candidates, {}, [&](const std::string& axis) {
      return std::ranges::count_if(interface_.inputs, [&](const ValueSpec& input) {
        return input.PositionsOf(axis).empty();
      });
    });
    const auto safe = std::ranges::find_if(
        candidates, [&](const std::string& axis) { return !RowObstacle(axis); });
    if (safe == candidates.end()) {
      batching_.add_reasons("no merging: " + (candidates.empty()
                                                  ? "no axis is left for rows"
                                                  : *RowObstacle(candidates.front())));
      return;
    }
    batching_.set_row_axis(*safe);
    batching_.set_never_split(draft_.limits_relied_on.contains(*safe));
    batching_.add_reasons(absl::StrCat("merges along ", *safe, ": no operator mixes its rows"));
  }

  manifest::PaddedAxis& AddPadded(const std::string& axis, manifest::PaddedAxis::Basis basis,
                                  absl::string_view why) {
    batching_.add_reasons(absl::StrCat("pads ", axis, ": ", why));
    manifest::PaddedAxis& padded = *batching_.add_padded_axes();
    padded.set_axis(axis);
    padded.set_basis(basis);
    return padded;
  }

  void Accept(const std::string& axis, double value) {
    manifest::PaddedAxis& padded = AddPadded(
        axis, manifest::PaddedAxis::ACCEPTED,
        absl::StrCat("with ", value, ", accepted by --pad although it may change the answers"));
    for (const ValueSpec& input : interface_.inputs) {
      if (input.PositionsOf(axis).empty()) continue;
      manifest::Fill& fill = *padded.add_fills();
      fill.set_input(input.name);
      fill.set_value(value);
    }
  }

  void DecidePadding(const std::string& axis) {
    const auto refuse = [&](absl::string_view why) {
      batching_.add_reasons(absl::StrCat("does not pad ", axis, ": ", why));
    };
    std::optional<std::string> obstacle = OutputObstacle(axis);
    std::set<std::string> watched;
    const Hazard* first = nullptr;
    for (const Hazard& hazard : analysis_.hazards) {
      if (hazard.axis != axis || hazard.kind == Hazard::Kind::kPositional) continue;
      // A trial cannot look inside a body.
      if ((hazard.kind == Hazard::Kind::kLeaks || hazard.nested) && !obstacle)
        obstacle = Explain(hazard);
      if (first == nullptr) first = &hazard;
      watched.insert(hazard.node);
    }
    for (const ValueSpec& input : interface_.inputs) {
      if (input.dtype == DType::kString && !input.PositionsOf(axis).empty())
        obstacle = absl::StrCat("'", input.name, "' holds strings");
    }
    if (obstacle) {
      refuse(*obstacle);
    } else if (first == nullptr) {
      AddPadded(axis, manifest::PaddedAxis::STRUCTURE, "no operator looks ahead along it");
    } else if (const absl::Status tried = Try(axis, watched); !tried.ok()) {
      refuse(absl::StrCat(Explain(*first), ", and ", tried.message()));
    }
  }

  absl::Status Try(const std::string& axis, const std::set<std::string>& watched) {
    if (analysis_.random) return InvalidArgument("a random model cannot be tried");
    if (!AlwaysEnds(draft_, analysis_))
      return InvalidArgument("a loop might not end on made-up inputs");
    ASSIGN_OR_RETURN(PaddingTrial trial,
                     PaddingTrial::Create(draft_, interface_, batching_, axis, watched));
    const std::optional<std::vector<manifest::Fill>> fills = trial.FindFills();
    if (!fills)
      return InvalidArgument(trial.had_evidence() ? "no pad value kept the results the same"
                                                  : "the model rejects made-up inputs");
    const std::string values =
        absl::StrJoin(*fills, ", ", [](std::string* out, const manifest::Fill& fill) {
          absl::StrAppend(out, fill.input(), "=", fill.value());
        });
    AddPadded(
        axis, manifest::PaddedAxis::TRIAL,
        absl::StrCat("with ", values, ", padded and unpadded runs agree wherever it is mixed"))
        .mutable_fills()
        ->Add(fills->begin(), fills->end());
    return absl::OkStatus();
  }

  Draft& draft_;
  const Analysis& analysis_;
  const Interface& interface_;
  manifest::Batching batching_;
};

}  // namespace

manifest::Batching DecideBatching(Draft& draft, const Analysis& analysis,
                                  const Interface& interface, const std::vector<std::string>& axes,
                                  const std::map<std::string, double>& accepted) {
  return BatchingJudge(draft, analysis, interface).Decide(axes, accepted);
}

bool AlwaysEnds(const Draft& draft, const Analysis& analysis) {
  bool ends = true;
  ForEachNode(draft.graph(), [&](const Node& node) {
    if (!IsOp(node, {"Loop"})) return;
    const NodeView loop(node, draft.opset(), analysis);
    // Exporters write a huge count for a while loop.
    constexpr int64_t kEndless = 1'000'000;
    const auto count = loop.ConstantInts(0);
    ends = ends && loop.Has(0) && (!count || count->at(0) < kEndless);
  });
  return ends;
}

}  // namespace seam
