#include "drivers/mslite/converter.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "drivers/mslite/log_patterns.h"
#include "proto/conversion.pb.h"
#include "re2/re2.h"
#include "runtime/base/files.h"
#include "runtime/base/sha256.h"
#include "runtime/base/status.h"
#include "runtime/pack/convert/log_pattern.h"

namespace seam {

namespace {

// Takes converter_lite's flags. Some models convert and then do not load, so it tries that too.
constexpr char kMsliteScript[] = R"(import sys
import mindspore_lite as lite
if sys.argv[1] == "--help":
    sys.exit(print("--fmk; version", lite.__version__))
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
converter = lite.Converter()
converter.save_type = lite.ModelType.MINDIR
converter.optimize = flags["optimize"]
converter.convert(lite.FmkType.ONNX, flags["modelFile"], flags["outputFile"], "", flags.get("configFile", ""))
if flags["optimize"] != "ascend_oriented":
    lite.Model().build_from_file(flags["outputFile"] + ".mindir", lite.ModelType.MINDIR)
)";

class MsliteConverter : public Converter {
 public:
  std::string extension() const override { return ".mindir"; }

  absl::StatusOr<std::string> Identify(const ConverterSettings& settings,
                                       const Path& folder) const override {
    if (!settings.precisions.empty() || !settings.aipp.empty())
      return InvalidArgument(
          "MindSpore Lite takes neither --precision nor --aipp; see --converter-option "
          "configFile=FILE");
    ASSIGN_OR_RETURN(const ToolRun run,
                     Annotate(Run({"--help"}, settings, folder),
                              "for the Python package's converter, give --converter-python"));
    if (!absl::StrContains(run.log, "--fmk"))
      return absl::FailedPreconditionError(
          absl::StrCat("MindSpore Lite's converter does not run:\n", LogTail(run.log)));
    std::string version = Sha256(run.log).substr(0, 8);  // converter_lite does not say.
    RE2::PartialMatch(run.log, R"(; version (\S+))", &version);
    return "MindSpore Lite's converter " + version;
  }

  absl::StatusOr<conversion::Result> Convert(ConversionJob job, const ConverterSettings& settings,
                                             const Path& folder) const override {
    RETURN_IF_ERROR(WriteFile(folder / "segment.onnx", job.graph.SerializeAsString()));
    std::map<std::string, std::string> flags = {{"fmk", "ONNX"},
                                                {"modelFile", "segment.onnx"},
                                                {"outputFile", "model"},
                                                {"saveType", "MINDIR"},
                                                {"optimize", "none"}};
    for (const auto& [key, value] : settings.options) flags[key] = value;
    ASSIGN_OR_RETURN(const ToolRun run, Run(AsFlags(flags), settings, folder));
    conversion::Result result;
    result.set_log(run.log);
    if (run.status != 0) {
      BlameNodes(run.log, kMindSporeLogPatterns, job.graph.graph(), result);
      return result;
    }
    ASSIGN_OR_RETURN(*result.mutable_file(), ReadFile(folder / "model.mindir"));
    return result;
  }

 private:
  static absl::StatusOr<ToolRun> Run(std::vector<std::string> arguments,
                                     const ConverterSettings& settings, const Path& folder) {
    if (settings.python.empty())
      return RunTool("converter_lite", std::move(arguments), settings, folder);
    RETURN_IF_ERROR(WriteFile(folder / "convert.py", kMsliteScript));
    return RunTool("convert.py", std::move(arguments), {.command = settings.python + " convert.py"},
                   folder);
  }
};

}  // namespace

std::shared_ptr<const Converter> MakeMsliteConverter() {
  return std::make_shared<MsliteConverter>();
}

}  // namespace seam
