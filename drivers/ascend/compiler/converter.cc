#include "drivers/ascend/compiler/converter.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "drivers/ascend/common/abi.h"
#include "drivers/ascend/common/log_patterns.h"
#include "proto/conversion.pb.h"
#include "re2/re2.h"
#include "runtime/base/files.h"
#include "runtime/base/machine.h"
#include "runtime/base/process.h"
#include "runtime/base/sha256.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/converter/log_pattern.h"
#include "runtime/graph/ir/graph.h"

namespace seam {

namespace {

constexpr size_t kMaxGears = 100;
// atc starts eight compilers, which exhaust a board.
constexpr int64_t kMemoryForParallelCompile = int64_t{16} << 30;

// The job's shapes as atc spells them, in the order of the graph's inputs.
struct AtcShapes {
  explicit AtcShapes(const ConversionJob& job) : gears(job.shapes.size()) {
    std::vector<std::string> inputs;
    for (const auto& input : job.graph.graph().input()) {
      std::vector<std::string> sizes(job.shapes.front().at(input.name()).size());
      for (size_t axis = 0; axis < sizes.size(); ++axis)
        sizes[axis] = SpellAxis(job, input.name(), axis);
      inputs.push_back(absl::StrCat(input.name(), ":", absl::StrJoin(sizes, ",")));
    }
    input_shape = absl::StrJoin(inputs, ";");
  }

  std::string SpellAxis(const ConversionJob& job, const std::string& input, size_t axis) {
    std::vector<int64_t> sizes;
    sizes.reserve(job.shapes.size());
    for (const InputShapes& shapes : job.shapes) sizes.push_back(shapes.at(input)[axis]);
    const auto [least, most] = std::ranges::minmax(sizes);
    if (least == most) return absl::StrCat(most);
    if (job.range) return absl::StrCat(least, "~", most);
    for (size_t i = 0; i < sizes.size(); ++i)
      absl::StrAppend(&gears[i], gears[i].empty() ? "" : ",", sizes[i]);
    only_rows_vary = only_rows_vary && axis == 0;
    return "-1";
  }

  std::string input_shape;
  std::vector<std::string> gears;  // For each of the job's shapes. Empty without gears.
  bool only_rows_vary = true;
};

// The sizes, after the rows, of the bytes that a static AIPP takes for an NCHW input.
absl::StatusOr<Shape> PixelSizes(const std::string& config, const Shape& input) {
  std::string aipp = config;
  RE2::GlobalReplace(&aipp, "#.*", "");
  std::string format;
  if (!RE2::PartialMatch(aipp, R"(aipp_mode\s*:\s*static)") ||
      !RE2::PartialMatch(aipp, R"(input_format\s*:\s*(\w+))", &format) ||
      RE2::PartialMatch(aipp, R"(related_input_rank\s*:\s*[1-9])")) {
    return InvalidArgument(
        "--aipp needs \"aipp_mode: static\" and an input_format, for the first input");
  }
  int64_t height = input[2];
  int64_t width = input[3];
  RE2::PartialMatch(aipp, R"(src_image_size_h\s*:\s*([1-9]\d*))", &height);
  RE2::PartialMatch(aipp, R"(src_image_size_w\s*:\s*([1-9]\d*))", &width);
  if (format == "YUV420SP_U8") return Shape{height * 3 / 2, width};
  if (format == "RGB888_U8") return Shape{height, width, 3};
  if (format == "XRGB8888_U8") return Shape{height, width, 4};
  if (format == "YUV400_U8") return Shape{height, width, 1};
  return InvalidArgument("--aipp: Seam does not know the input_format ", format);
}

// AIPP computes (matrix * (YUV - bias) / 256 - mean - min) * var_reci, with a whole number as its
// mean.
std::string AippForNv12(const manifest::Image& image) {
  constexpr int kRgbFromBt601[3][3] = {{298, 0, 409}, {298, -100, -208}, {298, 516, 0}};
  constexpr int kBiases[] = {16, 128, 128};
  std::string text = absl::StrCat(
      "aipp_op {\n  aipp_mode: static\n  input_format: YUV420SP_U8\n  src_image_size_w: ",
      image.width(), "\n  src_image_size_h: ", image.height(), "\n  csc_switch: true\n");
  for (int c = 0; c < 3; ++c) {
    const int colour = image.format() == manifest::Image::BGR ? 2 - c : c;
    for (int i = 0; i < 3; ++i)
      absl::StrAppendFormat(&text, "  matrix_r%dc%d: %d\n", c, i, kRgbFromBt601[colour][i]);
    const float mean = image.mean().empty() ? 0 : image.mean(c % image.mean_size());
    const float scale = image.scale().empty() ? 1 : image.scale(c % image.scale_size());
    absl::StrAppendFormat(&text,
                          "  input_bias_%1$d: %2$d\n  mean_chn_%1$d: %3$.0f\n  min_chn_%1$d: "
                          "%4$.6f\n  var_reci_chn_%1$d: %5$.9f\n",
                          c, kBiases[c], std::floor(mean), mean - std::floor(mean), scale);
  }
  return text + "}\n";
}

// These have atc keep the kernels that it compiles, which shortens every later run.
std::map<std::string, std::string> OperatorCacheFlags(const ConverterSettings& settings) {
  if (settings.tool_cache.empty()) return {};
  std::map<std::string, std::string> flags = {{"op_compiler_cache_mode", "enable"}};
  // atc takes few characters in this path, and the user's own command may run it where the path
  // does not exist. Without the flag it uses a folder of its own.
  if (settings.command.empty() && RE2::FullMatch(settings.tool_cache.string(), R"([\w./-]+)"))
    flags["op_compiler_cache_dir"] = settings.tool_cache.string();
  return flags;
}

// After a conversion, atc warns of each node that the AI Core has turned down, once for each gear.
void CountAiCpuNodes(const std::string& log, const Graph& graph, conversion::Result& result) {
  std::set<const Node*> nodes;
  std::set<std::string> added_by_compiler;
  for (const Finding& finding : FindPatterns(log, {&kAiCpuWarning, 1})) {
    for (std::string name : finding.subjects) {
      if (const Node* node = FindNodeInLog(name, graph)) {
        nodes.insert(node);
      } else {
        RE2::Replace(&name, R"(_ascend_mbatch_batch_\d+)", "");
        added_by_compiler.insert(name);
      }
    }
  }
  result.set_accelerated_nodes(graph.node_size() - nodes.size());
  for (const Node& node : graph.node()) {
    if (nodes.contains(&node)) result.add_vendor_cpu_ops(node.op_type());
  }
  for (const std::string& name : added_by_compiler) result.add_vendor_cpu_ops(Printable(name));
}

class AtcConverter : public Converter {
 public:
  AtcConverter(std::vector<std::string> chips, ShapeSupport shapes)
      : chips_(std::move(chips)), converts_ranges_(shapes == ShapeSupport::kRanges) {}

  std::string extension() const override { return ".om"; }
  int cache_generation() const override { return 1; }

  bool TakesPixels(const ConverterSettings& settings) const override {
    return !settings.DriverOption(kAtcAipp).empty();
  }

  // A frame's rows are read in blocks of 16 bytes, and a range of batches has no static AIPP.
  bool TakesNv12(const manifest::Image& image, int64_t rows) const override {
    const auto is_byte = [](float mean) { return mean >= 0 && mean <= 255; };
    return (rows == 1 || !converts_ranges_) && image.width() % 16 == 0 &&
           std::ranges::all_of(image.mean(), is_byte);
  }

  // One call selects a gear by all the inputs' axes.
  size_t MaxShapesPerFile(const onnx::GraphProto& graph) const override {
    size_t axes = 0;
    for (const auto& input : graph.input()) axes += input.type().tensor_type().shape().dim_size();
    return axes <= kAclMaxDims ? kMaxGears : 1;
  }

  absl::StatusOr<std::string> Identify(const ConverterSettings& settings,
                                       const Path& folder) const override {
    const std::string soc = settings.DriverOption(kAtcSoc);
    if (std::ranges::count(chips_, soc) == 0) {
      return InvalidArgument("atc converts for one exact chip. Give --soc with one of ",
                             absl::StrJoin(chips_, ", "), "; seam info on the board says which");
    }
    for (const auto& [node, precision] : settings.precisions) {
      if (precision != NodePrecision::kFloat32)
        return InvalidArgument("--precision ", node, "=", NameOf(precision),
                               ": an Ascend chip offers only fp32");
    }
    SEAM_ASSIGN_OR_RETURN(const ToolRun run, RunTool("atc", {"--help"}, settings, folder));
    if (!absl::StrContains(run.log, "soc_version"))
      return absl::FailedPreconditionError(absl::StrCat(
          "atc does not run:\n", LogTail(run.log), AdviceOnSetup(run.log, kAscendLogPatterns)));
    // It has no flag for its version. Its help and CANN's folder change with it.
    std::error_code ignored;
    const Path home = std::filesystem::weakly_canonical(
        std::string(absl::NullSafeStringView(std::getenv("ASCEND_TOOLKIT_HOME"))), ignored);
    const std::string release = ReadFile(home / "compiler/version.info").value_or("");
    std::string version = Sha256(run.log + release + home.string()).substr(0, 8);
    RE2::PartialMatch(release, R"(Version=(\S+))", &version);
    const std::string host_cpu = settings.DriverOption(kAtcHostCpu);
    return absl::StrCat("atc ", version, " for ", soc, host_cpu.empty() ? "" : " on ", host_cpu);
  }

  absl::StatusOr<conversion::Result> Convert(ConversionJob job, const ConverterSettings& settings,
                                             const Path& folder) const override {
    conversion::Result result;
    SEAM_ASSIGN_OR_RETURN(const std::vector<std::string> arguments,
                          Prepare(job, settings, folder, result));
    std::vector<std::string> environment;
    if (UsableMemory() < kMemoryForParallelCompile)
      environment = {"TE_PARALLEL_COMPILER=1", "MAX_COMPILE_CORE_NUMBER=1"};
    SEAM_ASSIGN_OR_RETURN(const ToolRun run,
                          RunTool("atc", arguments, settings, folder, environment));
    result.set_log(absl::StrCat("atc ",
                                absl::StrJoin(arguments, " ",
                                              [](std::string* out, const std::string& word) {
                                                out->append(ShellWord(word));
                                              }),
                                "\n", run.log));
    if (run.status != 0) {
      BlameNodes(run.log, kAscendLogPatterns, job.graph.graph(), result);
      return result;
    }
    // A model that embeds host code gets the platform added to its name.
    SEAM_ASSIGN_OR_RETURN(const std::vector<Path> files, ListFolder(folder));
    const auto file = std::ranges::find(files, ".om", &Path::extension);
    if (file == files.end())
      return absl::InternalError(
          absl::StrCat("atc succeeded, but wrote no model:\n", LogTail(run.log)));
    SEAM_ASSIGN_OR_RETURN(*result.mutable_file(), ReadFile(*file));
    CountAiCpuNodes(run.log, job.graph.graph(), result);
    return result;
  }

 private:
  // Writes atc's files, and returns its arguments.
  static absl::StatusOr<std::vector<std::string>> Prepare(ConversionJob& job,
                                                          const ConverterSettings& settings,
                                                          const Path& folder,
                                                          conversion::Result& result) {
    const AtcShapes shapes(job);
    std::map<std::string, std::string> flags = {{"framework", "5"},
                                                {"model", "segment.onnx"},
                                                {"output", "model"},
                                                {"soc_version", settings.DriverOption(kAtcSoc)},
                                                {"input_shape", shapes.input_shape}};
    // Only a range model embeds code for the host, and atc refuses a processor that its operator
    // package lacks.
    const std::string host_cpu = settings.DriverOption(kAtcHostCpu);
    if (job.range && !host_cpu.empty())
      flags.insert({{"host_env_os", "linux"}, {"host_env_cpu", host_cpu}});
    flags.merge(OperatorCacheFlags(settings));
    // Shapes that differ only in an axis that no input shows share a gear.
    const std::set<std::string> gears(shapes.gears.begin(), shapes.gears.end());
    if (gears.size() > 1) result.mutable_models()->Add(shapes.gears.begin(), shapes.gears.end());
    if (job.takes_pixels || job.nv12) {
      const std::string aipp = job.nv12 ? AippForNv12(*job.nv12) : settings.DriverOption(kAtcAipp);
      SEAM_RETURN_IF_ERROR(AddAipp(job, shapes, aipp, folder, flags, result));
    } else if (gears.size() > 1) {
      flags.insert({{"input_format", "ND"}, {"dynamic_dims", absl::StrJoin(gears, ";")}});
    }

    std::string kept;
    for (const Node& node : job.graph.graph().node()) {
      if (settings.precisions.contains(node.name())) absl::StrAppend(&kept, node.name(), "\n");
    }
    if (!kept.empty()) {
      flags["keep_dtype"] = "keep_dtype.cfg";
      SEAM_RETURN_IF_ERROR(WriteFile(folder / flags["keep_dtype"], kept));
    }
    SEAM_RETURN_IF_ERROR(WriteFile(folder / flags["model"], job.graph.SerializeAsString()));
    for (const auto& [key, value] : settings.tool_options) flags[key] = value;
    return AsFlags(flags);
  }

  static absl::Status AddAipp(const ConversionJob& job, const AtcShapes& shapes,
                              const std::string& aipp, const Path& folder,
                              std::map<std::string, std::string>& flags,
                              conversion::Result& result) {
    const std::string& image = job.graph.graph().input(0).name();
    const Shape& first = job.shapes.front().at(image);
    const Shape& last = job.shapes.back().at(image);
    if (!shapes.only_rows_vary ||
        !std::ranges::equal(std::span(first).subspan(1), std::span(last).subspan(1)))
      return InvalidArgument("with --aipp, only the batch may vary");
    SEAM_ASSIGN_OR_RETURN(const Shape pixels, PixelSizes(aipp, first));
    if (job.takes_pixels) result.mutable_pixel_sizes()->Add(pixels.begin(), pixels.end());
    std::set<int64_t> batches;
    for (const InputShapes& one : job.shapes) batches.insert(one.at(image)[0]);
    if (!result.models().empty()) flags["dynamic_batch_size"] = absl::StrJoin(batches, ",");
    flags["input_format"] = "NCHW";
    flags["insert_op_conf"] = "aipp.cfg";
    return WriteFile(folder / flags["insert_op_conf"], aipp);
  }

  const std::vector<std::string> chips_;
  const bool converts_ranges_;
};

}  // namespace

std::shared_ptr<const Converter> MakeAtcConverter(std::vector<std::string> chips,
                                                  ShapeSupport shapes) {
  return std::make_shared<AtcConverter>(std::move(chips), shapes);
}

}  // namespace seam
