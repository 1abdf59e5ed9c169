#include "runtime/pack/wrap.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/manifest.pb.h"
#include "runtime/base/check.h"
#include "runtime/bundle/batch_rules.h"

namespace seam {
namespace {

constexpr char kRowAxis[] = "batch";

// What each position of each port holds, where that is not simply the port's own size.
class Declarations {
 public:
  explicit Declarations(const Signature& signature) : signature_(signature) {}

  absl::Status Read(const WrapOptions& options, manifest::Batching& batching) {
    DeclaredAxis rows{kRowAxis, options.rows};
    if (options.row_position) {
      for (const Port* port : Ports()) rows.places.push_back({{port->name, *options.row_position}});
    }
    SEAM_RETURN_IF_ERROR(Annotate(Declare(rows), Setting::kDeclaredRows));
    if (options.has_rows()) batching.set_row_axis(kRowAxis);
    for (const DeclaredAxis& axis : options.padded_axes) {
      SEAM_RETURN_IF_ERROR(Annotate(Declare(axis), Setting::kDeclaredPaddedAxes, " ", axis.name));
      batching.add_padded_axes()->set_axis(axis.name);
    }
    for (const auto& [input, value] : options.pad_values) {
      SEAM_RETURN_IF_ERROR(
          Annotate(AddFill(input, value, batching), Setting::kDeclaredPadValues, " ", input));
    }
    return absl::OkStatus();
  }

  // What differs between a file's models, and is not declared, is an axis too, but one that takes
  // exactly their sizes.
  void NameVaryingSizes(std::span<const Signature> models) {
    std::map<Shape, DimExpr> axes;  // By their sizes in the models.
    for (const auto& [place, sizes] : VaryingSizes(models, &Signature::inputs)) {
      const DimExpr own_axis = DimExpr::Axis(absl::StrCat(place.first, "_", place.second));
      const auto declared = sizes_.find(place);
      if (declared != sizes_.end()) {
        axes.try_emplace(sizes, Present(declared->second));
      } else {
        sizes_[place] = axes.try_emplace(sizes, own_axis).first->second;
      }
    }
    for (const auto& [place, sizes] : VaryingSizes(models, &Signature::outputs)) {
      if (sizes_.contains(place)) continue;
      const auto axis = axes.find(sizes);
      if (axis != axes.end() && !declared_axes_.contains(axis->second.AsAxis().value_or(""))) {
        sizes_[place] = axis->second;
      } else if (declared_axes_.empty()) {
        sizes_[place] = std::nullopt;
      }
    }
  }

  void Describe(const Port& port, manifest::ValueInfo& info) const {
    info.set_name(port.name);
    // Clients see real values, whatever the device stores.
    const DType dtype = port.layout.quantization != nullptr ? DType::kFloat32 : port.layout.dtype;
    info.set_type(std::string(NameOf(dtype)));
    info.set_any_rank(port.any_rank);
    if (port.any_rank) return;
    for (size_t i = 0; i < port.layout.shape.size(); ++i) {
      std::optional<DimExpr> size;
      if (port.layout.shape[i] >= 0) size = port.layout.shape[i];
      if (sizes_.contains({port.name, i})) size = sizes_.at({port.name, i});
      info.add_shape(size ? size->ToString() : "?");
    }
  }

 private:
  using PortPosition = std::pair<std::string, size_t>;

  std::vector<const Port*> Ports() const {
    std::vector<const Port*> ports;
    for (const auto* list : {&signature_.inputs, &signature_.outputs}) {
      for (const Port& port : *list) ports.push_back(&port);
    }
    return ports;
  }

  // Each position on one side whose size is not the same in all the models, with those sizes.
  std::vector<std::pair<PortPosition, Shape>> VaryingSizes(
      std::span<const Signature> models, std::vector<Port> Signature::* side) const {
    std::vector<std::pair<PortPosition, Shape>> varying;
    for (size_t port = 0; port < (signature_.*side).size(); ++port) {
      const Port& first = (signature_.*side)[port];
      for (size_t i = 0; i < first.layout.shape.size(); ++i) {
        Shape sizes;
        for (const Signature& model : models) sizes.push_back((model.*side)[port].layout.shape[i]);
        if (std::ranges::count(sizes, sizes.front()) < std::ssize(sizes))
          varying.emplace_back(PortPosition(first.name, i), sizes);
      }
    }
    return varying;
  }

  absl::Status Declare(const DeclaredAxis& axis) {
    const std::vector<const Port*> ports = Ports();
    for (const auto& [where, stride] : axis.places) {
      const bool exists = std::ranges::any_of(ports, [&](const Port* port) {
        return port->name == where.tensor && where.position < port->layout.shape.size();
      });
      if (!exists) {
        const auto describe = [](std::string* out, const Port* port) {
          absl::StrAppend(out, port->name, " ", ShapeToString(port->layout.shape));
        };
        return InvalidArgument("there is no ", where.ToString(), "; the file has ",
                               absl::StrJoin(ports, ", ", describe));
      }
      sizes_[{where.tensor, where.position}] = (DimExpr::Axis(axis.name) + (stride - 1)) / stride;
      declared_axes_.insert(axis.name);
    }
    return absl::OkStatus();
  }

  absl::Status AddFill(const std::string& input, double value, manifest::Batching& batching) const {
    for (manifest::PaddedAxis& padded : *batching.mutable_padded_axes()) {
      for (const auto& [place, size] : sizes_) {
        if (place.first != input || size != DimExpr::Axis(padded.axis())) continue;
        manifest::Fill& fill = *padded.add_fills();
        fill.set_input(input);
        fill.set_value(value);
        return absl::OkStatus();
      }
    }
    return InvalidArgument("no ", Setting::kDeclaredPaddedAxes, " names that input");
  }

  const Signature& signature_;
  std::map<PortPosition, std::optional<DimExpr>> sizes_;  // Empty where only a run can tell.
  AxisSet declared_axes_;
};

std::string SeeDeclarations() {
  return absl::StrCat("see ", Setting::kDeclaredRows, " and ", Setting::kDeclaredPaddedAxes);
}

// The sizes at which a file runs. An error if the declarations do not explain all its shapes.
absl::StatusOr<AxisSizes> SizesOfFile(const Signature& signature, const Interface& interface) {
  AxisSizes sizes;
  for (const auto& [specs, ports] : {std::pair(&interface.inputs, &signature.inputs),
                                     std::pair(&interface.outputs, &signature.outputs)}) {
    for (const ValueSpec& spec : *specs) {
      const auto port = std::ranges::find(*ports, spec.name, &Port::name);
      if (port == ports->end())
        return InvalidArgument("it has no '", spec.name, "', as the first file has");
      const Shape& shape = port->layout.shape;
      if (!port->fixed()) {
        spec.LearnAxes(port->largest, sizes);
        continue;
      }
      spec.LearnAxes(shape, sizes);
      if (spec.ShapeAt(sizes, shape) != shape) {
        return InvalidArgument("'", spec.name, "' has shape ", ShapeToString(shape),
                               ", which does not fit ", spec.ToString(), "; ", SeeDeclarations());
      }
    }
  }
  std::erase_if(sizes, [](const auto& entry) { return entry.second < 1; });
  return sizes;
}

absl::Status WriteBuckets(const manifest::Segment& segment, manifest::Manifest& manifest) {
  std::map<std::string, std::set<int64_t>> buckets;
  std::set<AxisSizes> distinct;
  for (const manifest::Variant& variant : segment.variants()) {
    if (!distinct.insert(SizesOf(variant)).second)
      return InvalidArgument("two files have the same sizes");
    for (const auto& [axis, size] : SizesOf(variant)) {
      buckets[axis].insert(size);
      if (!variant.up_to()) continue;
      // A range takes any size, so these only keep the padding small.
      for (int64_t smaller = 1; smaller < size; smaller *= 2) buckets[axis].insert(smaller);
    }
  }
  size_t combinations = 1;
  for (const auto& [name, sizes] : buckets) {
    manifest::Axis& axis = *manifest.add_axes();
    axis.set_name(name);
    axis.mutable_buckets()->Add(sizes.begin(), sizes.end());
    combinations *= sizes.size();
  }
  if (distinct.size() == combinations || segment.variants(0).up_to()) return absl::OkStatus();
  for (const manifest::Variant& variant : segment.variants())
    *manifest.mutable_batching()->add_shapes()->mutable_sizes() = variant.sizes();
  return absl::OkStatus();
}

struct LoadedFile {
  std::vector<std::string> models;
  std::vector<Signature> signatures;
  std::vector<std::unique_ptr<Segment>> segments;  // Held, so that the file is read once.
};

absl::StatusOr<LoadedFile> LoadEachModel(const ConvertedFile& file, Device& device) {
  LoadedFile loaded{.models = {file.model}};
  if (file.model.empty()) {
    SEAM_ASSIGN_OR_RETURN(loaded.models, device.ModelsIn(file.path));
  }
  for (const std::string& model : loaded.models) {
    SEAM_ASSIGN_OR_RETURN(loaded.segments.emplace_back(),
                          device.Load({.converted = file.path, .model = model}));
    loaded.signatures.push_back(loaded.segments.back()->signature());
  }
  return loaded;
}

absl::Status WriteDeclaredInterface(const LoadedFile& file, const WrapOptions& options,
                                    manifest::Segment& segment, manifest::Manifest& manifest) {
  const Signature& signature = file.signatures.front();
  Declarations declarations(signature);
  SEAM_RETURN_IF_ERROR(declarations.Read(options, *manifest.mutable_batching()));
  declarations.NameVaryingSizes(file.signatures);
  for (const Port& port : signature.inputs) {
    declarations.Describe(port, *manifest.add_inputs());
    segment.add_inputs()->set_name(port.name);
  }
  for (const Port& port : signature.outputs) declarations.Describe(port, *manifest.add_outputs());
  *segment.mutable_outputs() = manifest.outputs();
  return absl::OkStatus();
}

// The variants name the files by their paths.
absl::Status WriteWrapper(std::span<const ConvertedFile> files, const WrapOptions& options,
                          Device& device, manifest::Manifest& manifest) {
  manifest::Step& step = *manifest.add_steps();
  step.set_name("device_0");
  for (const ConvertedFile& file : files) {
    SEAM_ASSIGN_OR_RETURN(const LoadedFile loaded,
                          Annotate(LoadEachModel(file, device), file.path.string()));
    if (&file == files.data())
      SEAM_RETURN_IF_ERROR(
          WriteDeclaredInterface(loaded, options, *step.mutable_device(), manifest));
    SEAM_ASSIGN_OR_RETURN(const BatchRules rules, BatchRules::Parse(manifest));
    for (size_t i = 0; i < loaded.models.size(); ++i) {
      SEAM_ASSIGN_OR_RETURN(
          const AxisSizes sizes,
          Annotate(SizesOfFile(loaded.signatures[i], rules.interface()), file.path.string()));
      manifest::Variant& variant = *step.mutable_device()->add_variants();
      variant.set_file(file.path);
      variant.set_model(loaded.models[i]);
      variant.set_up_to(!std::ranges::all_of(loaded.signatures[i].inputs, &Port::fixed));
      for (const auto& [axis, size] : sizes) {
        manifest::Variant::AxisSize& entry = *variant.add_sizes();
        entry.set_axis(axis);
        entry.set_size(size);
      }
    }
  }
  return WriteBuckets(step.device(), manifest);
}

}  // namespace

ConvertedFile ConvertedFile::Parse(const Path& spelling) {
  const std::string name = spelling.filename();
  const size_t colon = name.find(':', name.find('.'));
  if (colon == std::string::npos || Exists(spelling)) return {spelling};
  return {spelling.parent_path() / name.substr(0, colon), name.substr(colon + 1)};
}

absl::StatusOr<Packed> Wrap(std::span<const Path> files, const WrapOptions& options,
                            const std::string& target, Device& device) {
  std::vector<ConvertedFile> parsed;
  std::ranges::transform(files, std::back_inserter(parsed), ConvertedFile::Parse);
  Packed packed;
  manifest::Manifest& manifest = packed.bundle.manifest();
  manifest.set_target(target);
  SEAM_RETURN_IF_ERROR(WriteWrapper(parsed, options, device, manifest));
  // Files from different folders may have one name, and several variants may share a file.
  std::map<Path, std::string> copies;
  for (manifest::Variant& variant :
       *manifest.mutable_steps(0)->mutable_device()->mutable_variants()) {
    const Path path = variant.file();
    const auto [copy, is_new] = copies.try_emplace(
        path, absl::StrCat("device_0_", copies.size(), path.extension().string()));
    variant.set_file(copy->second);
    if (!is_new) continue;
    SEAM_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
    packed.bundle.AddFile(copy->second, std::move(bytes));
  }
  packed.plan.set_target(target);
  packed.plan.set_share_basis("Seam does not see inside a converted file");
  report::Plan::Step& step = *packed.plan.add_steps();
  step.set_kind("device");
  step.set_name(manifest.steps(0).name());
  report::Plan::Batching& batching = *packed.plan.mutable_batching();
  batching.set_merges(options.has_rows());
  for (const manifest::PaddedAxis& padded : manifest.batching().padded_axes())
    batching.add_pads(padded.axis());
  batching.add_reasons(options.empty() ? "exact shapes only; " + SeeDeclarations()
                                       : "as declared, not proven");
  return packed;
}

absl::StatusOr<Bundle> WrapInPlace(const ConvertedFile& file, Device& device) {
  Bundle bundle(file.path.parent_path());
  bundle.manifest().set_target(device.info().target);
  SEAM_RETURN_IF_ERROR(WriteWrapper({&file, 1}, {}, device, bundle.manifest()));
  for (manifest::Variant& variant :
       *bundle.manifest().mutable_steps(0)->mutable_device()->mutable_variants())
    variant.set_file(file.path.filename());
  return bundle;
}

}  // namespace seam
