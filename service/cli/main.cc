#include <algorithm>
#include <exception>
#include <iostream>
#include <span>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/str_join.h"
#include "runtime/base/process.h"
#include "service/commands/commands.h"
#include "service/rpc/daemon.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace seam {
namespace {

constexpr int kVerificationFailed = 1;
constexpr int kError = 2;

// A flag that may be repeated, and takes one value each time.
void AddRepeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                 const std::string& form, const std::string& help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void AddJsonFlag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON document");
}

CLI::Option* AddEngineOptions(CLI::App& command, EngineOptions& options) {
  command.add_option("--threads", options.threads, "CPU threads for inference")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  command
      .add_option_function<double>(
          "--device-timeout",
          [&](double seconds) { options.device_timeout = absl::Seconds(seconds); },
          "Seconds that one call to an accelerator may take")
      ->check(CLI::Range(0.001, 1e6));
  return command.add_option("--device", options.device,
                            "Run on this device instead of the bundle's own, such as cpu");
}

CLI::Option* AddModelOptions(CLI::App& command, ModelArguments& arguments) {
  CLI::Option* device = AddEngineOptions(command, arguments.engine);
  command.add_option("--server", arguments.server, "Use the daemon at this address")
      ->type_name("HOST:PORT")
      ->excludes(device);
  return command.add_option("MODEL", arguments.model,
                            "A bundle or an ONNX file; with --server, a served model's name");
}

void AddPackOptions(CLI::App& command, PackArguments& arguments) {
  PackOptions& options = arguments.options;
  command
      .add_option("MODEL", arguments.models,
                  "An ONNX file, or a vendor's converted files of one model")
      ->required();
  command.add_option("--target", arguments.target, "cpu, ascend-310b, rdk-x5 and so on")
      ->required();
  AddRepeated(command, "--dim", options.dims, "AXIS=SIZES",
              "Buckets, such as seq=16,32,64, seq=16~128 or 'ids[1]=16,32'");
  command.add_option("--input_shape,--input-shape", options.input_shape,
                     "Buckets as atc spells them, such as 'ids:1~8,16~128'");
  command
      .add_option("--samples", options.samples,
                  "Real inputs, to check the bundle with and to take buckets from")
      ->type_name("DIR");
  AddRepeated(command, "--pad", options.pads, "AXIS=VALUE",
              "Pad this axis although that changes the answers");
  command
      .add_option_function<std::string>(
          "--oversize",
          [&](const std::string& choice) { options.oversize_on_cpu = choice == "cpu"; },
          "What becomes of a request above the largest bucket")
      ->check(CLI::IsMember({"refuse", "cpu"}));
  AddRepeated(command, "--cpu", options.on_cpu, "NODE_OR_OP",
              "Keep this node or operator off the device");
  AddRepeated(command, "--try", arguments.tried, "OP",
              "Offer this operator to the converter, whatever Seam's table says");
  AddRepeated(command, "--cut", options.cuts, "TENSOR",
              "End a segment at this tensor, which exposes it");
  command.add_flag("--keep-crumbs", options.keep_crumbs,
                   "Give the device even segments that only move data");
  command.add_option("--svg", arguments.svg, "Draw the plan with Graphviz")->type_name("FILE");
  AddJsonFlag(command, arguments.json);
}

void AddConversionOptions(CLI::App& command, PackArguments& arguments) {
  ConvertOptions& conversion = arguments.conversion;
  command.add_flag("--no-convert", arguments.no_convert,
                   "Skip the vendor's converter; the bundle then runs only with --device cpu");
  command
      .add_option("--converter", conversion.command,
                  "A shell command to run in place of the vendor's tool")
      ->type_name("COMMAND");
  command
      .add_option("--converter-python", conversion.python,
                  "A shell command that starts hb_mapper's own Python")
      ->type_name("COMMAND")
      ->envname("SEAM_CONVERTER_PYTHON");
  command.add_option("--soc", conversion.soc, "The exact Ascend chip, such as Ascend310B4")
      ->envname("SEAM_SOC");
  command.add_option("--host-cpu", conversion.host_cpu, "The processor beside an Ascend chip")
      ->check(CLI::IsMember({"aarch64", "x86_64"}));
  command.add_option("--aipp", conversion.aipp, "atc's image preprocessing for the first input")
      ->type_name("FILE");
  command.add_flag("--no-fp16-guard", conversion.unguarded,
                   "Leave in fp16 even nodes that could overflow it");
  AddRepeated(command, "--converter-option", conversion.options, "KEY=VALUE",
              "A setting for the vendor's tool");
  AddRepeated(command, "--precision", conversion.precisions, "NODE=int16|fp32",
              "Compute this node more exactly");
  command.add_option("--jobs", conversion.jobs, "Conversions at once")
      ->check(CLI::Range(1, 256))
      ->capture_default_str();

  WrapOptions& wrapping = arguments.wrapping;
  command.add_option("--rows", wrapping.rows,
                     "Of a converted file: where its rows are, such as 0 or 'x[0],y[1]'");
  AddRepeated(command, "--pad-axis", wrapping.padded_axes, "AXIS=PLACES",
              "Of a converted file: an axis to pad and crop, such as 'seq=ids[1],out[1]/2'");
  AddRepeated(command, "--pad-value", wrapping.pad_values, "INPUT=VALUE",
              "Of a converted file: what to pad an input with, if not 0");
}

int ExitStatus(const absl::Status& status) {
  if (status.ok() && std::cout.flush()) return 0;
  std::cerr << "seam: " << (status.ok() ? "cannot write to standard output" : status.message())
            << '\n';
  return kError;
}

int Main(std::span<char*> words) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("seam"));
  CLI::App app(
      "Serves ONNX models on Ascend and Horizon boards, cut where the vendor's converter gives up.",
      "seam");
  app.set_version_flag("--version", "seam " SEAM_VERSION);
  app.require_subcommand(1);

  PackArguments packing;
  packing.options.command = absl::StrJoin(
      words, " ", [](std::string* out, const char* word) { out->append(ShellWord(word)); });
  CLI::App& plan = *app.add_subcommand("plan", "Show where each layer will run, and why");
  AddPackOptions(plan, packing);
  CLI::App& pack = *app.add_subcommand("pack", "Write a bundle");
  AddPackOptions(pack, packing);
  pack.add_option("-o,--output", packing.output, "The bundle's folder")
      ->type_name("NAME.seam")
      ->required();
  AddConversionOptions(pack, packing);

  DaemonOptions daemon;
  CLI::App& serve = *app.add_subcommand("serve", "Serve models over gRPC");
  serve.add_option("MODEL", daemon.models, "Bundles, ONNX files, or folders of them")->required();
  serve.add_option("--listen", daemon.listen, "The address")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  AddEngineOptions(serve, daemon.engine);

  RunArguments running;
  CLI::App& run = *app.add_subcommand("run", "Run one inference");
  AddModelOptions(run, running)->required();
  AddRepeated(run, "-i,--input", running.inputs, "[NAME=]FILE",
              "An npz file of inputs, or one input's npy or pb file");
  run.add_option("-o,--output", running.output, "Write the outputs")->type_name("FILE.npz");

  VerifyArguments verifying;
  CLI::App& verify = *app.add_subcommand("verify", "Compare a model's tensors with references");
  AddModelOptions(verify, verifying)->required();
  verify.add_option("CASES", verifying.cases, "One case's folder, or a folder of them")->required();
  AddJsonFlag(verify, verifying.json);

  InfoArguments informing;
  CLI::App& info = *app.add_subcommand("info", "Show the devices, the served models, or one model");
  AddModelOptions(info, informing);
  AddJsonFlag(info, informing.json);
  info.add_option("--target", informing.target, "List the operators that this target takes")
      ->excludes("MODEL", "--server", "--json");

  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kError;
  }
  if (verify.parsed()) {
    const absl::StatusOr<bool> passed = VerifyCommand(verifying);
    return std::max(ExitStatus(passed.status()), passed.value_or(true) ? 0 : kVerificationFailed);
  }
  return ExitStatus(plan.parsed()    ? PlanCommand(packing)
                    : pack.parsed()  ? PackCommand(packing)
                    : serve.parsed() ? RunDaemon(daemon)
                    : run.parsed()   ? RunCommand(running)
                                     : InfoCommand(informing));
}

}  // namespace
}  // namespace seam

int main(int argc, char** argv) {
  try {
    return seam::Main({argv, argv + argc});
  } catch (const std::exception& error) {  // From a library, or for want of memory.
    std::cerr << "seam: " << error.what() << '\n';
    return seam::kError;
  }
}
