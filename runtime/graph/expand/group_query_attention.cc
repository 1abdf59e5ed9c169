// The attention that ONNX Runtime's model builder writes. Each row has its own count of the keys in
// the cache that are real, and its new keys follow those.
#include <algorithm>
#include <cfloat>
#include <string>
#include <vector>

#include "runtime/graph/expand/attention_writer.h"
#include "runtime/graph/expand/expansion.h"

namespace seam {
namespace {

class GroupQueryAttention {
 public:
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotalLength,
    kCosines,
    kSines,
    kPositions,
  };

  GroupQueryAttention(const NodeView& node, Builder& builder)
      : n_(node), b_(builder), writer_(builder) {}

  Expansion::Results Write() {
    SplitHeads();
    CountKeys();
    if (n_.Int("do_rotary", 0) != 0) Rotate();
    const Heads keys = writer_.AfterPast(n_.Input(kPastKey), key_);
    const Heads values = writer_.AfterPast(n_.Input(kPastValue), value_);
    const std::string scores =
        writer_.Scores(query_, keys, n_.Float("scale", 0), n_.Float("softcap", 0));
    const std::string bias =
        b_.Op("Where", {IsVisible(), writer_.Number(0), writer_.Number(-FLT_MAX)});
    const std::string weights = writer_.Softmax(b_.Op("Add", {scores, bias}));
    return {writer_.Join(writer_.Attend(weights, query_, values)), NextCache(keys),
            NextCache(values)};
  }

 private:
  std::string Integer(int64_t value) { return b_.Ints({{value}}); }

  void SplitHeads() {
    const int64_t heads = n_.Int("num_heads", 1);
    const int64_t kv_heads = n_.Int("kv_num_heads", 1);
    const bool is_packed = !n_.Has(kKey);
    const int64_t size = n_.StaticSize(kQuery, 2) / (is_packed ? heads + 2 * kv_heads : heads);
    const auto split = [&](int input, int64_t first, int64_t count) {
      const std::string x =
          is_packed ? b_.Slice(n_.Input(kQuery), 2, first * size, (first + count) * size)
                    : n_.Input(input);
      return writer_.Split(x, count, count * size);
    };
    query_ = split(kQuery, 0, heads);
    key_ = split(kKey, heads, kv_heads);
    value_ = split(kValue, heads + kv_heads, kv_heads);
  }

  void CountKeys() {
    const std::string last =
        b_.Cast(b_.Reshape(n_.Input(kLastPositions), {{-1, 1}}), DType::kInt64);
    total_ = b_.Op("Add", {last, Integer(1)});
    // A first prompt that is padded on the right has fewer keys than queries.
    const std::string before = b_.Op("Sub", {total_, b_.SizeOfAxis(query_.name, 2)});
    past_ = b_.Op("Where", {b_.Op("Less", {before, Integer(0)}), Integer(0), before});
    places_ = b_.Op("Add", {past_, writer_.PositionsOf(query_)});
  }

  void Rotate() {
    const Rotation rotation{b_.Op("Gather", {n_.Input(kCosines), places_}),
                            b_.Op("Gather", {n_.Input(kSines), places_}),
                            2 * n_.StaticSize(kCosines, -1), n_.Int("rotary_interleaved", 0) != 0};
    query_ = writer_.Rotate(query_, rotation);
    key_ = writer_.Rotate(key_, rotation);
  }

  // Whether each query sees each of some keys, which have these places and are real below `end`.
  std::string Sees(const std::string& key_places, const std::string& end) {
    const std::string queries = b_.WithAxes("Unsqueeze", places_, {{1, 3}});
    const std::string keys = b_.WithAxes("Unsqueeze", key_places, {{1, 2}});
    const std::string distance = b_.Op("Sub", {queries, keys});
    const std::string is_real = b_.Op("Less", {keys, b_.WithAxes("Unsqueeze", end, {{1, 2}})});
    std::string sees = b_.Op("And", {is_real, b_.Op("Greater", {distance, Integer(-1)})});
    const int64_t window = n_.Int("local_window_size", -1);
    if (window < 0) return sees;
    return b_.Op("And", {sees, b_.Op("Less", {distance, Integer(window)})});
  }

  std::string IsVisible() {
    std::string among_new = Sees(places_, total_);
    if (!n_.Has(kPastKey)) return among_new;
    const std::string cached = b_.Positions(b_.SizeOfAxis(n_.Input(kPastKey), 2));
    return b_.Concat({Sees(b_.WithAxes("Unsqueeze", cached, {{0}}), past_), among_new}, 3);
  }

  // The next cache has each row's real keys and its new ones, and then zeros.
  std::string NextCache(const Heads& all) {
    if (!n_.Has(kPastKey)) return all.name;
    const std::string capacity = b_.SizeOfAxis(n_.Input(kPastKey), 2);
    const std::string stated = b_.Cast(b_.Reshape(n_.Input(kTotalLength), {{1}}), DType::kInt64);
    const std::string length = b_.Op("Max", {stated, capacity});
    const std::string places = b_.Positions(length);
    const std::string end = b_.Op("Add", {past_, b_.SizeOfAxis(query_.name, 2)});
    const std::string is_filled = b_.Op("Less", {places, end});
    const std::string among_new = b_.Op("Add", {b_.Op("Sub", {places, past_}), capacity});
    const std::string source = b_.Op("Where", {b_.Op("Less", {places, past_}), places,
                                               b_.Op("Where", {is_filled, among_new, Integer(0)})});
    const auto for_each_element = [&](const std::string& x) {
      return b_.Op("Expand",
                   {b_.WithAxes("Unsqueeze", x, {{1, 3}}), b_.Ints({{1, all.count, 1, all.size}})});
    };
    const std::string picked =
        b_.Op("GatherElements", {all.name, for_each_element(source)}, {IntAttribute("axis", 2)});
    return b_.Op("Where", {for_each_element(is_filled), picked, writer_.Number(0)});
  }

  const NodeView& n_;
  Builder& b_;
  AttentionWriter writer_;
  Heads query_;
  Heads key_;
  Heads value_;
  std::string total_;   // The count of each row's keys, as [batch, 1].
  std::string past_;    // Those of them that are in the cache.
  std::string places_;  // The place of each query among its row's keys, as [batch, queries].
};

}  // namespace

Expansion::Results ExpandGroupQueryAttention(const NodeView& node, Builder& builder) {
  constexpr int kFirstOpsetWithIntegerMax = 12;
  const bool has_known_attributes =
      std::ranges::all_of(node.node().attribute(), [](const onnx::AttributeProto& attribute) {
        const bool is_unset = attribute.type() == onnx::AttributeProto::INT && attribute.i() <= 0;
        return (is_unset && attribute.name() != "causal") ||
               ListHas(
                   "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale "
                   "softcap",
                   attribute.name());
      });
  if (!has_known_attributes || node.opset() < kFirstOpsetWithIntegerMax ||
      node.In(0).dtype != DType::kFloat32 || node.StaticSize(0, 2) < 1 ||
      HasInputFrom(node, GroupQueryAttention::kPositions))
    return {};
  return GroupQueryAttention(node, builder).Write();
}

}  // namespace seam
