#include "drivers/horizon/compiler/mapper_config.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "drivers/horizon/common/chips.h"
#include "runtime/base/text.h"
#include "runtime/graph/ir/model_file.h"
#include "runtime/io/npy.h"
#include "runtime/io/npz.h"
#include "runtime/kernels/convert.h"
#include "yaml-cpp/yaml.h"

namespace seam {
namespace {

// One input, as the file's lists describe it.
struct MapperInput {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
  bool channels_last = false;
  std::vector<float> mean;
  std::vector<float> scale;
  DType stored_as = DType::kFloat32;
  std::vector<Path> samples;
};

absl::StatusOr<std::vector<float>> NumbersIn(absl::string_view text) {
  std::vector<float> numbers;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" ,x"), absl::SkipEmpty())) {
    if (word == "None") continue;
    if (!absl::SimpleAtof(word, &numbers.emplace_back()))
      return InvalidArgument("'", word, "' is not a number");
  }
  return numbers;
}

// The vendor's samples are not normalised yet, and say nothing of their shape.
absl::StatusOr<Tensor> ReadSample(const Path& file, const MapperInput& input) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  SEAM_ASSIGN_OR_RETURN(
      const Tensor stored,
      Annotate(file.extension() == ".npy" ? ParseNpy(bytes)
                                          : Tensor::FromBytes(input.stored_as, input.shape, bytes),
               file.string()));
  if (stored.size() != ElementCount(input.shape))
    return InvalidArgument(file.string(), " is ", stored.Describe(), ", not ",
                           ShapeToString(input.shape));
  std::vector<double> numbers = ToNumbers(stored);
  const int64_t run = input.channels_last || input.shape.size() < 2
                          ? 1
                          : ElementCount(std::span(input.shape).subspan(2));
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!input.mean.empty()) numbers[i] -= input.mean[i / run % input.mean.size()];
    if (!input.scale.empty()) numbers[i] *= input.scale[i / run % input.scale.size()];
  }
  return FromNumbers(input.dtype, input.shape, numbers);
}

class MapperConfigReader {
 public:
  MapperConfigReader(const YAML::Node& root, Path home) : home_(std::move(home)) {
    for (const auto& group : root) {
      for (const auto& entry : group.second) entries_[entry.first.as<std::string>()] = entry.second;
    }
  }

  absl::StatusOr<VendorConfig> Read(const Path& folder) && {
    const std::string model = Take("onnx_model");
    if (model.empty()) return InvalidArgument("it has no onnx_model under model_parameters");
    config_.model = home_ / model;
    const std::string march = Take("march");
    const auto* chip = std::ranges::find(kHorizonChips, march, &HorizonChip::march);
    if (chip == std::end(kHorizonChips))
      return InvalidArgument("Seam knows no chip of the march '", march, "'");
    config_.target = std::string(chip->target);
    SEAM_RETURN_IF_ERROR(ReadInputs());
    SEAM_RETURN_IF_ERROR(WriteSamples(folder));
    ReadPrecisions();
    for (const char* key :
         {"calibration_type", "compile_mode", "core_num", "jobs", "max_percentile",
          "max_time_per_fc", "optimization", "optimize_level", "per_channel"}) {
      if (const std::string value = Take(key); !value.empty())
        config_.settings.tool_options[key] = value;
    }
    for (const auto& [key, value] : entries_) config_.dropped_keys.push_back(key);
    return std::move(config_);
  }

 private:
  std::string Take(const std::string& key) {
    const auto entry = entries_.extract(key);
    return entry.empty() || entry.mapped().IsNull() ? "" : entry.mapped().as<std::string>();
  }

  // One value for each input. A single one holds for them all.
  std::vector<std::string> TakeList(const std::string& key) {
    std::vector<std::string> values = absl::StrSplit(Take(key), ';', absl::SkipWhitespace());
    for (std::string& value : values) absl::StripAsciiWhitespace(&value);
    if (values.size() < inputs_.size())
      values.resize(inputs_.size(), values.size() == 1 ? values.front() : "");
    return values;
  }

  absl::Status ListInputs() {
    SEAM_ASSIGN_OR_RETURN(const onnx::ModelProto model, ReadOnnxModel(config_.model));
    const Graph& graph = model.graph();
    std::vector<std::string> names = TakeList("input_name");
    const bool are_named = !names.empty();
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!are_named &&
          std::ranges::count(graph.initializer(), input.name(), &onnx::TensorProto::name) == 0)
        names.push_back(input.name());
    }
    for (const std::string& name : names) {
      const auto declared = std::ranges::find(graph.input(), name, &onnx::ValueInfoProto::name);
      if (declared == graph.input().end())
        return InvalidArgument("the model has no input '", name, "'");
      MapperInput& input =
          inputs_.emplace_back(name, DTypeFromOnnx(declared->type().tensor_type().elem_type()));
      for (const auto& dim : declared->type().tensor_type().shape().dim())
        input.shape.push_back(dim.dim_value());
      if (!input.shape.empty() && input.shape.front() < 1) input.shape.front() = 1;
    }
    return absl::OkStatus();
  }

  absl::Status SetShape(const std::string& text, MapperInput& input) {
    SEAM_ASSIGN_OR_RETURN(const std::vector<float> sizes, Annotate(NumbersIn(text), "input_shape"));
    if (!sizes.empty() && sizes.size() != input.shape.size())
      return InvalidArgument("input_shape: '", input.name, "' has ", input.shape.size(), " axes");
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (input.shape[axis] < 1)
        config_.options.fixed[absl::StrCat(input.name, "[", axis, "]")] = {sizes[axis]};
      input.shape[axis] = static_cast<int64_t>(sizes[axis]);
    }
    if (std::ranges::all_of(input.shape, [](int64_t size) { return size > 0; }))
      return absl::OkStatus();
    return InvalidArgument("the shape of '", input.name,
                           "' varies, and input_shape does not give it");
  }

  absl::Status SetImage(const std::string& colours, const MapperInput& input) {
    manifest::Image::Format format = manifest::Image::RGB;
    if (colours == "featuremap") return absl::OkStatus();
    if (!manifest::Image::Format_Parse(absl::AsciiStrToUpper(colours), &format) ||
        config_.options.image.format)
      return InvalidArgument("input_type_train '", colours,
                             "': Seam takes featuremaps, and one image of rgb, bgr or gray");
    config_.options.image = {
        .format = format,
        .input = input.name,
        .layout = input.channels_last ? ImageLayout::kChannelsLast : ImageLayout::kChannelsFirst,
        .mean = input.mean};
    for (const float scale : input.scale) config_.options.image.deviation.push_back(1 / scale);
    return absl::OkStatus();
  }

  absl::Status ReadInputs() {
    SEAM_RETURN_IF_ERROR(ListInputs());
    std::map<std::string, std::vector<std::string>> lists;
    for (const char* key :
         {"input_shape", "input_type_train", "input_layout_train", "input_type_rt", "norm_type",
          "mean_value", "scale_value", "cal_data_dir", "cal_data_type"})
      lists[key] = TakeList(key);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      MapperInput& input = inputs_[i];
      SEAM_RETURN_IF_ERROR(SetShape(lists["input_shape"][i], input));
      input.channels_last = lists["input_layout_train"][i] == "NHWC";
      const std::string& norm = lists["norm_type"][i];
      SEAM_ASSIGN_OR_RETURN(
          input.mean,
          Annotate(NumbersIn(absl::StrContains(norm, "mean") ? lists["mean_value"][i] : ""),
                   "mean_value"));
      SEAM_ASSIGN_OR_RETURN(
          input.scale,
          Annotate(NumbersIn(absl::StrContains(norm, "scale") ? lists["scale_value"][i] : ""),
                   "scale_value"));
      SEAM_RETURN_IF_ERROR(SetImage(lists["input_type_train"][i], input));
      if (lists["input_type_rt"][i] == "nv12") config_.takes_nv12 = true;
      const std::string& folder = lists["cal_data_dir"][i];
      if (folder.empty()) continue;
      SEAM_ASSIGN_OR_RETURN(input.samples, Annotate(ListFolder(home_ / folder), "cal_data_dir"));
      // Without a type, the tool goes by the folder's name.
      const bool holds_floats = absl::EndsWith(absl::StripSuffix(folder, "/"), "_f32") ||
                                lists["input_type_train"][i] == "featuremap";
      input.stored_as = holds_floats ? DType::kFloat32 : DType::kUint8;
      if (!lists["cal_data_type"][i].empty())
        input.stored_as = DTypeFromName(lists["cal_data_type"][i]);
      if (input.stored_as == DType::kUnknown || input.stored_as == DType::kString)
        return InvalidArgument("cal_data_type '", lists["cal_data_type"][i],
                               "' is no type of number");
    }
    return absl::OkStatus();
  }

  absl::Status WriteSamples(const Path& folder) {
    const size_t count = inputs_.empty() ? 0 : inputs_.front().samples.size();
    for (size_t n = 0; n < count; ++n) {
      NamedValues sample;
      for (const MapperInput& input : inputs_) {
        if (input.samples.size() != count)
          return InvalidArgument("the folders of cal_data_dir have unequal numbers of files");
        SEAM_ASSIGN_OR_RETURN(Tensor tensor, ReadSample(input.samples[n], input));
        sample.push_back({input.name, std::move(tensor)});
      }
      SEAM_RETURN_IF_ERROR(
          WriteNpz(folder / (inputs_.front().samples[n].filename() += ".npz"), sample));
      config_.options.samples = folder;
    }
    return absl::OkStatus();
  }

  void ReadPrecisions() {
    Precisions& precisions = config_.settings.precisions;
    for (const absl::string_view node :
         absl::StrSplit(Take("run_on_cpu"), ';', absl::SkipWhitespace()))
      precisions[std::string(absl::StripAsciiWhitespace(node))] = NodePrecision::kFloat32;
    if (!entries_.contains("node_info") || !entries_.at("node_info").IsMap()) return;
    const auto nodes = entries_.extract("node_info");
    for (const auto& node : nodes.mapped()) {
      const auto name = node.first.as<std::string>();
      const auto says = [&](const char* key, const char* value) {
        return node.second[key].as<std::string>("") == value;
      };
      if (says("ON", "CPU")) {
        precisions[name] = NodePrecision::kFloat32;
      } else if (says("InputType", "int16") || says("OutputType", "int16")) {
        precisions[name] = NodePrecision::kInt16;
      } else {
        config_.dropped_keys.push_back("node_info." + name);
      }
    }
  }

  const Path home_;
  std::map<std::string, YAML::Node> entries_;  // Those that have not been read yet.
  std::vector<MapperInput> inputs_;
  VendorConfig config_;
};

}  // namespace

absl::StatusOr<VendorConfig> ReadMapperConfig(const Path& file, const Path& folder) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  SEAM_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  try {
    return MapperConfigReader(YAML::Load(text), file.parent_path()).Read(folder);
  } catch (const YAML::Exception& error) {
    return InvalidArgument("it is no configuration of hb_mapper: ", error.what());
  }
}

}  // namespace seam
