#include "runtime/pack/work_shares.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/base/setting.h"

namespace seam {
namespace {

bool IsCalled(const std::string& node, absl::string_view reported) {
  if (absl::ConsumePrefix(&reported, "...")) return absl::EndsWith(node, reported);
  if (!absl::ConsumePrefix(&reported, node)) return false;
  // "Conv_1" is not "Conv_12", and an exporter numbers "Conv" on as "Conv_1".
  return reported.empty() ||
         (reported.size() > 1 && reported[0] == '_' && !absl::ascii_isdigit(reported[1]));
}

// The multiply-adds of all the runs that were counted.
struct Totals {
  double all = 0;
  double accelerator = 0;
  double vendor_cpu = 0;
  double fallen_back = 0;
  std::vector<double> by_cause;
};

Totals AddUp(const Workload& workload, bool by_layers) {
  Totals totals{.by_cause = std::vector<double>(workload.causes.size())};
  for (const Workload::Layer& layer : workload.layers) {
    const std::vector<double> counts = by_layers ? std::vector<double>{1} : layer.counts;
    const auto cause = workload.cause_of_node.find(layer.node);
    for (size_t run = 0; run < counts.size(); ++run) {
      totals.all += counts[run];
      if (cause != workload.cause_of_node.end()) totals.by_cause[cause->second] += counts[run];
      if (layer.step.empty()) continue;
      if (!by_layers && run < workload.fallbacks.size() &&
          workload.fallbacks[run].contains(layer.step)) {
        totals.fallen_back += counts[run];
      } else if (layer.on_vendor_cpu) {
        totals.vendor_cpu += counts[run];
      } else {
        totals.accelerator += counts[run];
      }
    }
  }
  return totals;
}

void WriteCauses(const Workload& workload, const std::optional<Totals>& totals,
                 report::Plan& plan) {
  std::vector<report::Plan::Cause> causes = workload.causes;
  for (size_t i = 0; totals && i < causes.size(); ++i)
    causes[i].set_share(totals->by_cause[i] / totals->all);
  if (totals && totals->fallen_back > 0) {
    report::Plan::Cause& cause = causes.emplace_back();
    cause.set_what("Some samples fit no bucket of a device step");
    cause.set_remedy("give buckets that cover them, and see which axes are padded");
    cause.set_share(totals->fallen_back / totals->all);
  }
  // Without counts, what has the most Convs and MatMuls behind it is likely to cost the most.
  const Totals by_layers = AddUp(workload, /*by_layers=*/true);
  std::vector<size_t> order(causes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    return std::pair(totals ? causes[i].share() : by_layers.by_cause[i], causes[i].layers());
  });
  plan.clear_causes();
  for (const size_t i : order) *plan.add_causes() = causes[i];
}

}  // namespace

void Workload::Add(const Workload& other) {
  layers.insert(layers.end(), other.layers.begin(), other.layers.end());
  for (const auto& [node, cause] : other.cause_of_node) cause_of_node[node] = causes.size() + cause;
  causes.insert(causes.end(), other.causes.begin(), other.causes.end());
}

void Workload::WriteShares(report::Plan& plan) const {
  const bool is_counted =
      std::ranges::none_of(layers, [](const Layer& layer) { return layer.counts.empty(); });
  std::optional<Totals> totals = AddUp(*this, /*by_layers=*/!is_counted);
  // If every layer is in one place, their sizes do not matter.
  const bool is_one_place =
      std::max({totals->accelerator, totals->vendor_cpu,
                totals->all - totals->accelerator - totals->vendor_cpu}) == totals->all;
  plan.clear_device_share();
  plan.clear_vendor_cpu_share();
  plan.set_share_basis(
      absl::StrCat("counted ", is_counted ? basis : "by layers, which all run in one place"));
  if (is_counted || is_one_place) {
    const double all = totals->all > 0 ? totals->all : 1;
    plan.set_device_share(totals->accelerator / all);
    plan.set_vendor_cpu_share(totals->vendor_cpu / all);
  } else {
    plan.set_share_basis(absl::StrCat("sizes, branches or iterations depend on the data; ",
                                      Setting::kSamples, " lets Seam count them"));
  }
  if (!is_counted || totals->all == 0) totals.reset();
  WriteCauses(*this, totals, plan);
  if (fallbacks.empty()) return;
  const auto whole = std::ranges::count_if(fallbacks, &std::set<std::string>::empty);
  plan.set_samples_on_device(static_cast<double>(whole) / static_cast<double>(fallbacks.size()));
}

void Workload::PlaceByConverter(const std::string& step,
                                const std::vector<std::string>& vendor_cpu_nodes) {
  const auto is_reported = [&](const std::string& part) {
    return std::ranges::any_of(
        vendor_cpu_nodes, [&](const std::string& reported) { return IsCalled(part, reported); });
  };
  for (Layer& layer : layers) {
    if (layer.step == step) layer.on_vendor_cpu = std::ranges::any_of(layer.parts, is_reported);
  }
}

}  // namespace seam
