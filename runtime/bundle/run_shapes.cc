#include "runtime/bundle/run_shapes.h"

#include <algorithm>
#include <utility>

#include "runtime/bundle/bundle.h"

namespace seam {

RunShapes::RunShapes(const Interface& interface, const manifest::Batching& batching) {
  for (const std::string& name : interface.axes) {
    if (name == batching.row_axis()) row_axis_ = axes_.size();
    Axis axis{.name = name, .grows = interface.growing_axes.contains(name)};
    if (interface.buckets.contains(name)) axis.buckets = interface.buckets.at(name);
    axis.padded = std::ranges::count(batching.padded_axes(), name, &manifest::PaddedAxis::axis) > 0;
    axes_.push_back(std::move(axis));
  }
  for (const manifest::Variant& shape : batching.shapes())
    listed_shapes_.push_back(Flatten(SizesOf(shape)));
}

RunShapes::Sizes RunShapes::Flatten(const AxisSizes& sizes) const {
  Sizes flat;
  for (const Axis& axis : axes_) {
    const auto size = sizes.find(axis.name);
    flat.push_back(size == sizes.end() ? 0 : size->second);
  }
  return flat;
}

AxisSizes RunShapes::Unflatten(const Sizes& flat, AxisSizes sizes) const {
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    const auto size = sizes.find(axes_[axis].name);
    if (size != sizes.end()) size->second = flat[axis];
  }
  return sizes;
}

void RunShapes::Join(const Sizes& other, Sizes& sizes) const {
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axis == row_axis_) {
      sizes[axis] += other[axis];
    } else {
      sizes[axis] = std::max(sizes[axis], other[axis]);
    }
  }
}

bool RunShapes::MayGrow(size_t axis, Growth growth) const {
  if (axis == row_axis_) return growth != Growth::kNone;
  return axes_[axis].padded && growth == Growth::kRowsAndLengths;
}

std::optional<RunShapes::Sizes> RunShapes::GrowTo(const Sizes& shape, Sizes needed,
                                                  Growth growth) const {
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (shape[axis] == 0 || shape[axis] == needed[axis]) continue;
    if (shape[axis] < needed[axis] || !MayGrow(axis, growth)) return std::nullopt;
    needed[axis] = shape[axis];
  }
  return needed;
}

RunShapes::Sizes RunShapes::Cover(Sizes needed, Growth growth) const {
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!MayGrow(axis, growth)) continue;
    const auto bucket = std::ranges::lower_bound(axes_[axis].buckets, needed[axis]);
    if (bucket != axes_[axis].buckets.end()) needed[axis] = *bucket;
  }
  std::optional<Sizes> smallest;
  for (const Sizes& shape : listed_shapes_) {
    std::optional<Sizes> grown = GrowTo(shape, needed, growth);
    if (grown && (!smallest || VolumeOf(*grown) < VolumeOf(*smallest))) smallest = std::move(grown);
  }
  if (smallest) return *std::move(smallest);
  return needed;
}

double RunShapes::VolumeOf(const Sizes& sizes) const {
  double volume = 1;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!axes_[axis].grows) volume *= static_cast<double>(std::max<int64_t>(sizes[axis], 1));
  }
  return volume;
}

}  // namespace seam
