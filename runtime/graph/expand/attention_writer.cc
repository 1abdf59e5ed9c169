#include "runtime/graph/expand/attention_writer.h"

#include <cmath>
#include <vector>

namespace seam {
namespace {

constexpr int64_t kLengthAxis = 2;
constexpr int64_t kSizeAxis = 3;
constexpr int64_t kSwapHeadsAndLength[] = {0, 2, 1, 3};

}  // namespace

Heads AttentionWriter::Split(const std::string& x, int64_t count, int64_t width) {
  const int64_t size = width / count;
  const std::string apart = builder_.Reshape(x, {{0, 0, count, size}});
  return {builder_.Transpose(apart, kSwapHeadsAndLength), count, size};
}

std::string AttentionWriter::Join(const Heads& heads) {
  return builder_.Reshape(builder_.Transpose(heads.name, kSwapHeadsAndLength),
                          {{0, 0, heads.count * heads.size}});
}

Heads AttentionWriter::AfterPast(const std::string& past, const Heads& heads) {
  if (past.empty()) return heads;
  return {builder_.Concat({past, heads.name}, kLengthAxis), heads.count, heads.size};
}

Heads AttentionWriter::Rotate(const Heads& heads, const Rotation& rotation) {
  const int64_t width = rotation.width;
  const auto half = [&](int64_t which) {
    if (rotation.interleaved) return builder_.Slice(heads.name, kSizeAxis, which, width, 2);
    return builder_.Slice(heads.name, kSizeAxis, which * width / 2, (which + 1) * width / 2);
  };
  const auto times = [&](const std::string& x, const std::string& table) {
    return builder_.Op("Mul", {x, builder_.WithAxes("Unsqueeze", table, {{1}})});
  };
  const std::string real = half(0);
  const std::string imaginary = half(1);
  std::vector<std::string> parts = {
      builder_.Op("Sub", {times(real, rotation.cosines), times(imaginary, rotation.sines)}),
      builder_.Op("Add", {times(real, rotation.sines), times(imaginary, rotation.cosines)})};
  if (rotation.interleaved) {
    for (std::string& part : parts) part = builder_.WithAxes("Unsqueeze", part, {{kSizeAxis + 1}});
    parts = {builder_.Reshape(builder_.Concat(parts, kSizeAxis + 1), {{0, 0, 0, width}})};
  }
  if (width < heads.size) parts.push_back(builder_.Slice(heads.name, kSizeAxis, width, heads.size));
  return {parts.size() > 1 ? builder_.Concat(parts, kSizeAxis) : parts.front(), heads.count,
          heads.size};
}

std::string AttentionWriter::Scores(const Heads& query, const Heads& key, double scale,
                                    double softcap) {
  if (scale == 0) scale = 1 / std::sqrt(query.size);
  // The query is scaled first, so that the product stays within fp16.
  const std::string scaled = builder_.Op("Mul", {query.name, Number(scale)});
  const std::string keys = builder_.Transpose(Repeat(key, query.count), {{0, 1, 3, 2}});
  std::string scores = builder_.Op("MatMul", {scaled, keys});
  if (softcap == 0) return scores;
  const std::string capped =
      builder_.Op("Tanh", {builder_.Op("Mul", {scores, Number(1 / softcap)})});
  return builder_.Op("Mul", {capped, Number(softcap)});
}

Heads AttentionWriter::Attend(const std::string& weights, const Heads& query, const Heads& value) {
  return {builder_.Op("MatMul", {weights, Repeat(value, query.count)}), query.count, value.size};
}

std::string AttentionWriter::PositionsOf(const Heads& heads) {
  return builder_.Positions(builder_.SizeOfAxis(heads.name, kLengthAxis));
}

std::string AttentionWriter::IsLater(const Heads& query, const Heads& key,
                                     const std::string& past) {
  std::string places = builder_.WithAxes("Unsqueeze", PositionsOf(query), {{1}});
  if (!past.empty()) places = builder_.Op("Add", {places, builder_.SizeOfAxis(past, kLengthAxis)});
  return builder_.Op("Greater", {PositionsOf(key), places});
}

std::string AttentionWriter::Repeat(const Heads& heads, int64_t count) {
  if (heads.count == count) return heads.name;
  const std::string grouped = builder_.WithAxes("Unsqueeze", heads.name, {{2}});
  const std::string repeated =
      builder_.Op("Expand", {grouped, builder_.Ints({{1, 1, count / heads.count, 1, 1}})});
  return builder_.Reshape(repeated, {{0, count, -1, heads.size}});
}

}  // namespace seam
