#include "service/cli/flags.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "drivers/registry/registry.h"
#include "proto/report.pb.h"
#include "runtime/base/files.h"
#include "runtime/base/text.h"
#include "runtime/graph/options/declare_image.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/pack/convert/convert.h"
#include "runtime/pack/wrap.h"
#include "service/cli/commands/endpoint.h"
#include "service/cli/syntax/option_syntax.h"
#include "service/core/engine.h"
#include "service/grpc/access.h"

namespace seam {

namespace {

// A flag that may be repeated, and takes one value each time.
template <typename T>
CLI::Option* AddRepeated(CLI::App& command, const std::string& name, std::vector<T>& values,
                         const std::string& form, const std::string& help) {
  return command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

// This is how CLI11 is told of a bad value.
void ThrowIfInvalid(const absl::Status& status) {
  if (!status.ok()) throw CLI::ValidationError(Printable(status.message()));
}

// A flag that may be repeated, and whose every value `parse` adds to `result`.
template <typename T>
CLI::Option* AddParsed(CLI::App& command, const std::string& name,
                       absl::Status (*parse)(absl::string_view, T&), T& result,
                       const std::string& form, const std::string& help) {
  const std::string first_name = name.substr(0, name.find(','));
  const auto parse_each = [first_name, parse, &result](const std::vector<std::string>& values) {
    for (const std::string& value : values)
      ThrowIfInvalid(Annotate(parse(value, result), first_name, " ", value));
  };
  return command.add_option_function<std::vector<std::string>>(name, parse_each, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

// A flag whose value is one of some words, each of which stands for a value of `result`.
template <typename T, typename Choice>
CLI::Option* AddChoice(CLI::App& command, const std::string& name, T& result,
                       const std::vector<std::pair<std::string, Choice>>& choices,
                       const std::string& help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& [word, value] : choices) words.push_back(word);
  const auto choose = [&result, choices](const std::string& given) {
    for (const auto& [word, value] : choices) {
      if (word == given) result = value;
    }
  };
  return command.add_option_function<std::string>(name, choose, help)
      ->type_name(absl::StrJoin(words, "|"))
      ->check(CLI::IsMember(words).description(""));
}

CLI::Option* AddText(CLI::App& command, const std::string& name, std::string& value,
                     const std::string& form, const std::string& help) {
  return command.add_option(name, value, help)->type_name(form);
}
CLI::Option* AddPath(CLI::App& command, const std::string& name, Path& value,
                     const std::string& help, const std::string& form = "FILE") {
  return command.add_option(name, value, help)->type_name(form);
}

template <typename T>
CLI::Option* AddNumber(CLI::App& command, const std::string& name, T& value, double least,
                       double most, const std::string& help) {
  return command.add_option(name, value, help)
      ->check(CLI::Range(least, most).description(""))
      ->capture_default_str();
}

CLI::Option* AddMegabytes(CLI::App& command, const std::string& name, int64_t& bytes,
                          const std::string& help) {
  return command
      .add_option_function<int>(
          name, [&bytes](int megabytes) { bytes = int64_t{megabytes} << 20; }, help)
      ->check(CLI::PositiveNumber.description(""))
      ->default_str(absl::StrCat(bytes >> 20));
}

void AddSeconds(CLI::App& command, const std::string& name, absl::Duration& time,
                const std::string& help) {
  command
      .add_option_function<double>(
          name, [&time](double seconds) { time = absl::Seconds(seconds); }, help)
      ->check(CLI::Range(0.001, 1e6).description(""))
      ->default_str(absl::StrCat(absl::ToDoubleSeconds(time)));
}

void AddJsonFlag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON document");
}

void AddEngineFlags(CLI::App& command, EngineOptions& options) {
  AddText(command, "--device", options.device, "NAME",
          "In place of the bundle's own: cpu, ascend:1, mslite:cpu");
  AddNumber(command, "--threads", options.threads, 1, 1024, "CPU threads for inference")
      ->default_str("all cores");
  AddNumber(command, "--calls-per-core", options.calls_per_core, 1, 8,
            "Calls in flight for each core of a BPU");
  AddSeconds(command, "--device-timeout", options.device_timeout,
             "Seconds that one call to an accelerator may take");
  AddNumber(command, "--max-trips", options.run_limits.trips, 1, 1e18, "Iterations of one loop");
  AddMegabytes(command, "--max-request-mb", options.run_limits.request_bytes,
               "Host memory for one run")
      ->default_str("1/2 of memory");
}

void AddCredentialFlags(CLI::App& command, Credentials& credentials, const std::string& other_end) {
  AddPath(command, "--token-file", credentials.token_file,
          "The daemon's token. Default: $SEAM_TOKEN");
  CLI::Option* key = AddPath(command, "--tls-key", credentials.key, "The key of --tls-cert");
  key->needs(AddPath(command, "--tls-cert", credentials.certificate, "This end's certificate")
                 ->needs(key));
  CLI::Option* authority =
      AddPath(command, "--tls-ca", credentials.authority, "The authority behind " + other_end);
  command
      .add_flag("--plaintext", credentials.plaintext, "Let the token cross the network unencrypted")
      ->excludes(key, authority);
}

void AddClientFlags(CLI::App& command, Credentials& credentials, absl::Duration& timeout) {
  AddCredentialFlags(command, credentials, "the daemon's certificate");
  AddSeconds(command, "--timeout", timeout, "Seconds that one call to a daemon may take");
}

void AddModel(CLI::App& command, ModelArguments& arguments, bool required = true) {
  AddText(command, "MODEL", arguments.model, "",
          "A bundle, an ONNX file or a converted file; with --server, a served model's name")
      ->required(required);
  AddEngineFlags(command, arguments.engine);
  AddClientFlags(command, arguments.credentials, arguments.timeout);
}

// A daemon runs models by its own flags.
void ExcludeEngineFlags(CLI::Option* server) {
  server->excludes("--device", "--threads", "--calls-per-core", "--device-timeout", "--max-trips",
                   "--max-request-mb");
}

void AddServer(CLI::App& command, ModelArguments& arguments) {
  ExcludeEngineFlags(AddText(command, "--server", arguments.server, "HOST:PORT",
                             "Use this daemon. Default: $SEAM_SERVER, unless MODEL is a path"));
}

void AddImageFlags(CLI::App& command, ImageOptions& image) {
  using Image = manifest::Image;
  const std::vector<std::pair<std::string, Image::Format>> formats = {
      {"rgb", Image::RGB}, {"bgr", Image::BGR}, {"gray", Image::GRAY}, {"nv12", Image::NV12}};
  const std::vector<std::pair<std::string, Image::Fit>> fits = {
      {"stretch", Image::STRETCH}, {"crop", Image::CROP}, {"letterbox", Image::LETTERBOX}};
  const std::vector<std::pair<std::string, ImageLayout>> layouts = {
      {"nchw", ImageLayout::kChannelsFirst}, {"nhwc", ImageLayout::kChannelsLast}};
  CLI::Option* format = AddChoice(command, "--image", image.format, formats,
                                  "Let an input take images, in this colour order");
  for (CLI::Option* detail :
       {AddText(command, "--image-input", image.input, "NAME", "Which input, if several could"),
        AddChoice(command, "--fit", image.fit, fits, "How an image gets the input's size"),
        AddNumber(command, "--resize", image.resize, 0, 1 << 14,
                  "Before a crop, scale the shorter side to this")
            ->default_str("just enough"),
        AddParsed(command, "--size", ParseImageSize, image, "WxH",
                  "The size, if the model leaves it open"),
        AddChoice(command, "--layout", image.layout, layouts,
                  "Where the channels are, if the shape leaves it open"),
        AddRepeated(command, "--mean", image.mean, "V[,V,V]",
                    "Subtract this from pixels of 0 to 255,")
            ->delimiter(','),
        AddRepeated(command, "--std", image.deviation, "V[,V,V]", "then divide by this")
            ->delimiter(',')}) {
    detail->needs(format);
  }
}

void AddCuttingFlags(CLI::App& command, PackArguments& arguments) {
  PackOptions& options = arguments.options;
  AddText(command, "--target", arguments.target, "NAME",
          "cpu, ascend-310b, rdk-x5 and so on. Needed unless a vendor's YAML names it");
  AddParsed(command, "--dim", ParseBuckets, options.buckets, "AXIS=SIZES",
            "Buckets, such as seq=16,32,64, seq=16~128, or 'z[2]=16,32' for any tensor's axis");
  AddParsed(command, "--input_shape,--input-shape", ParseInputShapes, options.input_shapes, "TEXT",
            "Buckets as atc spells them, such as 'ids:1~8,16~128'");
  AddParsed(command, "--fix", ParseFixed, options.fixed, "NAME=VALUE",
            "Make an input a constant, as in sr=16000, or a size exact, as in 'input[1]=576'");
  AddParsed(command, "--state", ParseState, options, "OUTPUT=INPUT",
            "In a sequence, this output is the next request's input. A * stands for any text");
  command.add_flag("--generate", arguments.generates,
                   "MODEL is a folder from optimum: build the greedy loop around its decoder");
  AddPath(command, "--samples", options.samples,
          "Real inputs, to calibrate on, check with and take buckets from", "DIR");
  AddParsed(command, "--pad", ParsePadValue, options.accepted_padding, "AXIS=VALUE",
            "Pad this axis although that may change the answers");
  const std::vector<std::pair<std::string, bool>> fates = {{"refuse", false}, {"cpu", true}};
  AddChoice(command, "--oversize", options.oversize_on_cpu, fates,
            "What becomes of a request above the largest bucket");
  AddRepeated(command, "--cpu", options.on_cpu, "NODE_OR_OP",
              "Keep this node or operator off the device");
  AddRepeated(command, "--try", arguments.tried, "OP",
              "Offer this operator to the converter, whatever Seam's table says");
  AddRepeated(command, "--cut", options.cuts, "TENSOR",
              "End a segment at this tensor, which exposes it");
  command.add_flag(
      "--keep-crumbs", options.keep_crumbs,
      "Keep on the device even what gains nothing there, such as a segment that only moves data");
  command.add_flag("--all", arguments.lists_all, "List every step and layer of the plan");
  AddImageFlags(command, options.image);
}

absl::StatusOr<std::string> ValueOfDriverOption(const DriverOption& option,
                                                const std::string& given) {
  if (!option.is_text_file) return given;
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(given));
  return Annotate(DecodeText(bytes), given);
}

// Drivers may share an option, and the first to declare it then describes it.
void AddDriverFlags(CLI::App& command, std::map<std::string, std::string>& values) {
  for (const Driver& driver : AllDrivers()) {
    for (const DriverOption& option : driver.options) {
      const std::string name = "--" + option.name;
      if (command.get_option_no_throw(name) != nullptr) continue;
      const auto store = [&option, &values](const std::string& given) {
        const absl::StatusOr<std::string> value = ValueOfDriverOption(option, given);
        ThrowIfInvalid(value.status());
        values[option.name] = *value;
      };
      CLI::Option* flag = command.add_option_function<std::string>(name, store, option.help);
      flag->type_name(option.value_form)->envname(option.environment_variable);
      if (!option.choices.empty()) flag->check(CLI::IsMember(option.choices));
    }
  }
}

void AddConversionFlags(CLI::App& command, ConvertOptions& conversion) {
  ConverterSettings& settings = conversion.settings;
  AddText(command, "--converter", settings.command, "COMMAND",
          "A shell command to run in place of the vendor's tool");
  AddText(command, "--converter-python", settings.python, "COMMAND",
          "A shell command that starts the vendor's Python")
      ->envname("SEAM_CONVERTER_PYTHON");
  AddParsed(command, "--converter-option", ParseToolOption, settings, "KEY=VALUE",
            "A setting for the vendor's tool");
  AddParsed(command, "--precision", ParsePrecision, settings, "NODE=int16|fp32",
            "Compute this node more exactly");
  AddParsed(command, "--accuracy", ParseAccuracy, conversion.goal, "GOAL",
            "What each output must keep, or off. Default: l2:0.2,kept:0.9, and for text kept:0.95");
  command.add_flag_callback(
      "--no-nv12", [&] { conversion.allows_nv12 = false; },
      "Give the device an image as its tensor, with every pixel's own colour");
  AddDriverFlags(command, settings.driver_options);
  command.add_flag("--no-fp16-guard", conversion.unguarded,
                   "Do not keep nodes that could overflow fp16 in fp32");
  AddNumber(command, "--jobs", conversion.jobs, 1, 256, "Conversions at once")
      ->default_str("all cores");
  command.add_flag_callback(
      "--no-cache", [&] { conversion.cache.clear(); },
      "Convert everything afresh, and keep nothing for next time");
}

void AddOutputKinds(CLI::App& command, std::map<std::string, manifest::OutputKind>& kinds) {
  AddParsed(command, "--output-kind", ParseOutputKind, kinds, "OUTPUT=KIND[:THRESHOLD]",
            "What an output decides: classes, text, map, boxes or none");
}

void AddInputs(CLI::App& command, std::vector<std::string>& inputs) {
  AddRepeated(command, "-i,--input", inputs, "[NAME=]FILE",
              "An npz file of inputs, or one input's file, image or literal");
}

}  // namespace

void AddPlanFlags(CLI::App& command, PackArguments& arguments) {
  command
      .add_option(
          "MODEL", arguments.models,
          "An ONNX file, its exports at several shapes, or a vendor's converted files or YAML")
      ->type_name("")
      ->required();
  AddCuttingFlags(command, arguments);
  AddOutputKinds(command, arguments.options.output_kinds);
  AddPath(command, "--post", arguments.post,
          "An ONNX model that each request's outputs go through, on the CPU");
  AddPath(command, "--labels", arguments.labels,
          "The names of the first output's classes, one a line");
  AddPath(command, "--svg", arguments.svg, "Draw the plan with Graphviz");
  AddJsonFlag(command, arguments.json);
}

void AddPackFlags(CLI::App& command, PackArguments& arguments) {
  AddPlanFlags(command, arguments);
  AddPath(command, "-o,--output", arguments.output, "The bundle's folder", "NAME.seam")->required();
  command.add_flag("--no-convert", arguments.no_convert,
                   "Skip the vendor's converter; the bundle then runs only with --device cpu");
  AddConversionFlags(command, arguments.conversion);
  WrapOptions& wrapping = arguments.wrapping;
  AddParsed(command, "--rows", ParseRows, wrapping, "PLACES",
            "Of a converted file: where its rows are, such as 0 or 'x[0],y[1]'");
  AddParsed(command, "--pad-axis", ParseDeclaredAxis, wrapping.padded_axes, "AXIS=PLACES",
            "Of a converted file: an axis to pad and crop, such as 'seq=ids[1],out[1]/2'");
  AddParsed(command, "--pad-value", ParsePadValue, wrapping.pad_values, "INPUT=VALUE",
            "Of a converted file: what to pad an input with, if not 0");
}

void AddServeFlags(CLI::App& command, DaemonOptions& options) {
  command
      .add_option("MODEL", options.models,
                  "Bundles, ONNX files, converted files, or folders of them")
      ->type_name("")
      ->required();
  AddText(command, "--listen", options.listen, "HOST:PORT", "The address, or unix:PATH")
      ->capture_default_str();
  AddCredentialFlags(command, options.credentials,
                     "clients' certificates, which they must then have");
  command.add_flag("--allow-anonymous", options.allow_anonymous,
                   "Let callers without the token run the models");
  AddText(command, "--metrics", options.metrics, "HOST:PORT", "Serve Prometheus's /metrics here");
  command.add_flag("--log-json", options.log_json, "Log one JSON object a line");
  command.add_flag("--verbose", options.verbose, "Log every request");
  AddEngineFlags(command, options.engine);
  AddNumber(command, "--max-message-mb", options.max_message_mb, 1, 2047,
            "One request's size, and at most a sixth of the budget");
  AddNumber(command, "--max-queued", options.engine.queue_limits.requests, 1, 1e6,
            "Requests waiting for one model");
  AddMegabytes(command, "--max-queued-mb", options.engine.queue_limits.bytes,
               "Their size, and at most a quarter of the budget")
      ->default_str("1/4 of the budget");
  AddNumber(command, "--max-streams", options.max_streams, 1, 1e6, "Streams of requests");
  AddNumber(command, "--max-sequences", options.sequences.sequences, 1, 1e6, "Open sequences");
  AddSeconds(command, "--sequence-timeout", options.sequences.idle,
             "Seconds after which an idle sequence expires");
  AddNumber(command, "--max-connections", options.max_connections, 1, 1e6, "Connections at once");
  AddMegabytes(command, "--max-memory-mb", options.max_memory,
               "The budget for all models, requests, runs and replies")
      ->default_str("3/4 of memory");
  AddSeconds(
      command, "--stall-timeout", options.stall_timeout,
      "Seconds that a message may take to cross. Idle streams and connections get ten times that");
}

void AddRunFlags(CLI::App& command, RunArguments& arguments) {
  AddModel(command, arguments);
  AddServer(command, arguments);
  AddInputs(command, arguments.inputs);
  AddRepeated(command, "-o,--output", arguments.outputs, "[NAME=]FILE",
              "Write outputs to an npz, npy, bin or raw file, or a folder/");
  CLI::Option* top = AddNumber(command, "--top", arguments.top, 0, 1e6,
                               "Print so many best classes of the first output");
  AddPath(command, "--labels", arguments.labels, "The classes' names, one a line")->needs(top);
}

void AddRecordFlags(CLI::App& command, RecordArguments& arguments) {
  AddModel(command, arguments);
  AddServer(command, arguments);
  AddPath(command, "--samples", arguments.samples, "Real inputs", "DIR")->required();
  AddPath(command, "-o,--output", arguments.output, "The folder for the cases", "DIR")->required();
  command.add_flag("--outputs-only", arguments.outputs_only, "Leave out the inner tensors");
  AddImageFlags(command, arguments.image);
}

void AddVerifyFlags(CLI::App& command, VerifyArguments& arguments) {
  report::Criteria& criteria = arguments.criteria;
  AddModel(command, arguments);
  AddPath(command, "CASES", arguments.cases,
          "One case, or a folder of them. Default: the bundle's golden outputs", "");
  ExcludeEngineFlags(
      AddRepeated(
          command, "--server", arguments.servers, "HOST:PORT",
          "Use this daemon, or each of these. Default: $SEAM_SERVER, unless MODEL is a path")
          ->delimiter(','));
  AddParsed(
      command, "--tolerance", ParseTolerance, criteria, "TENSOR=LIMITS",
      "Of abs, rel, peak, l2 and channel, as in 'scores=peak:0.1,l2:0.2'; * is every float tensor");
  AddOutputKinds(command, arguments.packing.options.output_kinds);
  command
      .add_option_function<double>(
          "--max-changed", [&](double share) { criteria.set_max_changed(share); },
          "The share of integers that reduced precision may flip")
      ->check(CLI::Range(0.0, 1.0).description(""));
  command
      .add_option_function<std::string>(
          "--against", [&](const std::string&) { criteria.set_against_cpu(true); },
          "Take the references from the bundle's ONNX graphs")
      ->type_name("cpu")
      ->check(CLI::IsMember({"cpu"}).description(""));
  command.add_flag_callback(
      "--in-batch", [&] { criteria.set_in_batch(true); },
      "Run each case again, inside a padded batch");
  AddPath(command, "--save-baseline", arguments.save_baseline, "Store this run's errors and times");
  CLI::Option* baseline = AddPath(command, "--baseline", arguments.baseline,
                                  "Fail if an error has grown since that run");
  AddNumber(command, "--max-slowdown", arguments.max_slowdown, 0, 1e3,
            "Fail too if a case takes longer by this share, such as 0.2")
      ->needs(baseline);
  AddJsonFlag(command, arguments.json);
  AddPath(command, "--junit", arguments.junit, "Write a report for CI");
  AddPath(command, "--html", arguments.html, "Write a report with charts");
  CLI::Option* bisect =
      command
          .add_flag("--bisect", arguments.bisect,
                    "Pack MODEL with more and more cuts, to find the layer at fault")
          ->excludes("--server", "--baseline", "--save-baseline");
  CLI::App& packing = *command.add_option_group("To bisect with");
  AddRepeated(packing, "--export", arguments.packing.models, "FILE",
              "A further export of MODEL, at another shape");
  AddCuttingFlags(packing, arguments.packing);
  AddConversionFlags(packing, arguments.packing.conversion);
  for (CLI::Option* option : packing.get_options()) {
    // A variable of the environment counts as given, and may be set for other commands.
    if (option->get_envname().empty() && option != packing.get_help_ptr()) option->needs(bisect);
  }
}

void AddBenchFlags(CLI::App& command, BenchArguments& arguments) {
  AddModel(command, arguments);
  AddServer(command, arguments);
  AddInputs(command, arguments.inputs);
  AddPath(command, "--samples", arguments.samples, "Send these in turn. Default: made-up inputs",
          "DIR")
      ->excludes("--input");
  AddParsed(command, "--dim", ParseSizeMix, arguments.size_mix, "AXIS=SIZES",
            "The mix of made-up sizes, such as seq=16,16,64")
      ->excludes("--samples", "--input");
  AddNumber(command, "--concurrency", arguments.concurrency, 1, 1e5,
            "Callers, each of which waits for its answer");
  AddNumber(command, "--rate", arguments.rate, 0, 1e7, "Instead, send so many requests a second")
      ->excludes("--concurrency");
  AddNumber(command, "--seconds", arguments.seconds, 0.01, 1e6, "How long to measure");
  AddPath(command, "--trace", arguments.trace, "Write a timeline for Perfetto");
  AddJsonFlag(command, arguments.json);
}

void AddInfoFlags(CLI::App& command, InfoArguments& arguments) {
  AddModel(command, arguments, /*required=*/false);
  AddServer(command, arguments);
  AddJsonFlag(command, arguments.json);
  AddText(command, "--target", arguments.target, "NAME",
          "List the operators that this target takes")
      ->excludes("MODEL", "--server", "--json");
}

void AddPushFlags(CLI::App& command, PushArguments& arguments) {
  AddPath(command, "BUNDLE", arguments.bundle, "What seam pack wrote", "")->required();
  AddRepeated(command, "--server", arguments.servers, "HOST:PORT", "The daemon, or each of these")
      ->delimiter(',')
      ->envname("SEAM_SERVER")
      ->required();
  AddText(command, "--name", arguments.name, "NAME",
          "Serve it under this name, and not the folder's");
  AddClientFlags(command, arguments.credentials, arguments.timeout);
}

}  // namespace seam
