#include "drivers/horizon/compiler/config.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "runtime/converter/wide_values.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/partition/schedule.h"

namespace seam {
namespace {

using google::protobuf::Struct;

constexpr std::pair<const char*, const char*> kConfigGroups[] = {
    {"model_parameters", "debug_mode layer_out_dump remove_node_name remove_node_type"},
    {"calibration_parameters",
     "calibration_type max_percentile optimization per_channel run_on_bpu run_on_cpu"},
    {"compiler_parameters",
     "advice compile_mode core_num debug jobs max_time_per_fc optimize_level"},
};

// "GROUP.KEY", or a key whose group is known.
absl::StatusOr<std::pair<std::string, std::string>> PlaceOfOption(const std::string& key) {
  if (const size_t dot = key.find('.'); dot != std::string::npos)
    return std::pair(key.substr(0, dot), key.substr(dot + 1));
  for (const auto& [group, keys] : kConfigGroups) {
    if (ListHas(keys, key)) return std::pair<std::string, std::string>(group, key);
  }
  return InvalidArgument("--converter-option ", key,
                         ": write it with its group, as in compiler_parameters.", key);
}

google::protobuf::Value& Entry(Struct& config, const std::string& group, const std::string& key) {
  return (*(*config.mutable_fields())[group].mutable_struct_value()->mutable_fields())[key];
}

void SetTyped(google::protobuf::Value& entry, const std::string& text) {
  if (double number = 0; absl::SimpleAtod(text, &number)) {
    entry.set_number_value(number);
  } else if (IsOneOf(text, {"true", "True", "false", "False"})) {
    entry.set_bool_value(IsOneOf(text, {"true", "True"}));
  } else {
    entry.set_string_value(text);
  }
}

void SetInputs(Struct& config, const Graph& graph, bool nash,
               const std::set<std::string>& nhwc_inputs) {
  const auto set = [&](const char* group, const char* key, auto value_of) {
    Entry(config, group, key)
        .set_string_value(absl::StrJoin(
            graph.input(), ";",
            [&](std::string* out, const auto& input) { absl::StrAppend(out, value_of(input)); }));
  };
  const auto name = [](const auto& input) { return input.name(); };
  set("input_parameters", "input_name", name);
  set("calibration_parameters", "cal_data_dir", name);
  for (const char* key : {"input_type_train", "input_type_rt"})
    set("input_parameters", key, [](const auto&) { return "featuremap"; });
  if (nash) return;
  for (const char* key : {"input_layout_train", "input_layout_rt"}) {
    set("input_parameters", key,
        [&](const auto& input) { return nhwc_inputs.contains(input.name()) ? "NHWC" : "NCHW"; });
  }
  set("calibration_parameters", "cal_data_type", [](const auto& input) {
    return NameOf(DTypeFromOnnx(input.type().tensor_type().elem_type()));
  });
}

// The calibration files are then pixels of 0 to 255, in the model's order of colours.
void SetNv12(Struct& config, const manifest::Image& image) {
  const auto three = [](const google::protobuf::RepeatedField<float>& values, float fallback) {
    std::vector<std::string> words(3);
    for (int c = 0; c < 3; ++c)
      words[c] = absl::StrFormat("%.9g", values.empty() ? fallback : values[c % values.size()]);
    return absl::StrJoin(words, " ");
  };
  (*config.mutable_fields())["input_parameters"].mutable_struct_value()->mutable_fields()->erase(
      "input_layout_rt");
  const std::pair<const char*, std::string> entries[] = {
      {"input_type_rt", "nv12"},
      {"input_space_and_range", "bt601_video"},
      {"input_type_train", image.format() == manifest::Image::BGR ? "bgr" : "rgb"},
      {"norm_type", "data_mean_and_scale"},
      {"mean_value", three(image.mean(), 0)},
      {"scale_value", three(image.scale(), 1)}};
  for (const auto& [key, value] : entries)
    Entry(config, "input_parameters", key).set_string_value(value);
}

// A widened node gains nothing unless the nodes before it hand their results on in int16.
void SetInt16Nodes(Struct& config, const Graph& graph, const Precisions& precisions) {
  const std::set<std::string> wide = WideValues(graph, precisions);
  for (const Node& node : graph.node()) {
    const auto own = precisions.find(node.name());
    const bool is_float = own != precisions.end() && own->second == NodePrecision::kFloat32;
    const bool gives_wide = std::ranges::any_of(
        node.output(), [&](const std::string& name) { return wide.contains(name); });
    const bool takes_wide = own != precisions.end() || (gives_wide && HandsOnSteps(node));
    if (is_float || (!takes_wide && !gives_wide)) continue;
    Struct& nodes = *Entry(config, "model_parameters", "node_info").mutable_struct_value();
    if (takes_wide) Entry(nodes, node.name(), "InputType").set_string_value("int16");
    if (gives_wide) Entry(nodes, node.name(), "OutputType").set_string_value("int16");
    if (own != precisions.end()) Entry(nodes, node.name(), "ON").set_string_value("BPU");
  }
}

void SetPrecisions(Struct& config, const Graph& graph, const HorizonChip& chip,
                   const Precisions& precisions) {
  std::vector<std::string> in_float;
  for (const auto& [node, precision] : precisions) {
    if (precision == NodePrecision::kFloat32) in_float.push_back(node);
  }
  if (!in_float.empty())
    Entry(config, "calibration_parameters", "run_on_cpu")
        .set_string_value(absl::StrJoin(in_float, ";"));
  if (chip.family == BpuFamily::kBernoulli) return;
  const auto is_widened = [&](const Node& node) {
    return precisions.contains(node.name()) || OnlyMovesData(node);
  };
  if (in_float.size() == precisions.size() || !std::ranges::all_of(graph.node(), is_widened)) {
    SetInt16Nodes(config, graph, precisions);
  } else if (chip.family == BpuFamily::kNash) {
    Struct& quant = *Entry(config, "calibration_parameters", "quant_config").mutable_struct_value();
    Entry(quant, "model_config", "all_node_type").set_string_value("int16");
  } else {
    Entry(config, "calibration_parameters", "optimization").set_string_value("set_all_nodes_int16");
  }
}

}  // namespace

absl::Status CheckSettings(const ConverterSettings& settings, const HorizonChip& chip) {
  for (const auto& [key, value] : settings.tool_options)
    SEAM_RETURN_IF_ERROR(PlaceOfOption(key).status());
  for (const auto& [node, precision] : settings.precisions) {
    if (chip.family == BpuFamily::kBernoulli && precision == NodePrecision::kInt16) {
      return InvalidArgument("--precision ", node, "=", NameOf(precision),
                             ": choose fp32, or on any chip but the X3's, int16");
    }
  }
  return absl::OkStatus();
}

bool CalibratesByPeaks(const ConverterSettings& settings, const HorizonChip& chip) {
  const auto tunes_calibration = [](const auto& option) {
    const auto place = PlaceOfOption(option.first);
    return place.ok() && place->first == "calibration_parameters" &&
           !IsOneOf(place->second, {"run_on_bpu", "run_on_cpu"});
  };
  return chip.family != BpuFamily::kNash &&
         std::ranges::none_of(settings.tool_options, tunes_calibration);
}

absl::StatusOr<std::string> ConfigFor(const ConversionJob& job, const std::string& model_name,
                                      const HorizonChip& chip, const ConverterSettings& settings,
                                      const Edges& edges) {
  const bool nash = chip.family == BpuFamily::kNash;
  Struct config;
  SetInputs(config, job.graph.graph(), nash, edges.nhwc_inputs);
  if (job.nv12) SetNv12(config, *job.nv12);
  SetPrecisions(config, job.graph.graph(), chip, settings.precisions);

  std::vector<std::pair<std::string, std::string>> options = {
      {"model_parameters.onnx_model", kHbGraphFile},
      {"model_parameters.march", std::string(chip.march)},
      {"model_parameters.working_dir", kHbOutputFolder},
      {"model_parameters.output_model_file_prefix", model_name},
      {"optimize_level", "O2"}};
  if (!edges.removed_ops.empty()) options.emplace_back("remove_node_type", edges.removed_ops);
  // For int16 on Nash the vendor finds that only the tool's own search will do. The tool's scales
  // for each channel stay off, since it folds them into the weights that Seam has already rounded.
  const bool wide = std::ranges::count(settings.precisions, NodePrecision::kInt16,
                                       &Precisions::value_type::second) > 0;
  if (!settings.tool_options.contains("calibration_type") && !(wide && nash)) {
    options.emplace_back("calibration_type", "max");
    // A percentile would clip the outliers that int16 is there to keep.
    if (!wide && !CalibratesByPeaks(settings, chip))
      options.emplace_back("max_percentile", absl::StrCat(kMaxPercentile));
  }
  options.insert(options.end(), settings.tool_options.begin(), settings.tool_options.end());
  for (const auto& [key, value] : options) {
    SEAM_ASSIGN_OR_RETURN(const auto place, PlaceOfOption(key));
    SetTyped(Entry(config, place.first, place.second), value);
  }
  std::string json;
  google::protobuf::util::JsonPrintOptions indented;
  indented.add_whitespace = true;
  if (!google::protobuf::util::MessageToJsonString(config, &json, indented).ok())
    return InvalidArgument("a converter option is not valid text");
  return json;
}

}  // namespace seam
