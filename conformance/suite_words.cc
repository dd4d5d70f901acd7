#include "conformance/suite_words.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/hash.h"
#include "conv/gradients.h"

namespace convcheck {

namespace {

using enum ElementType;

// The words of a name: plain ones, and those that end in numbers, such as "in5" or "in5x7".
class Words {
 public:
  explicit Words(absl::string_view text) {
    for (const absl::string_view word :
         absl::StrSplit(text, absl::ByAnyChar("._"), absl::SkipEmpty())) {
      unread_.insert(word);
    }
  }

  bool Take(absl::string_view word) { return unread_.erase(word) > 0; }

  template <typename Value>
  std::optional<Value> TakeOneOf(std::initializer_list<std::pair<const char*, Value>> choices) {
    for (const auto& [word, value] : choices) {
      if (Take(word)) return value;
    }
    return std::nullopt;
  }

  // The first value is the default.
  template <typename Enum, size_t kCount>
  Enum TakeNamed(const Names<Enum, kCount>& names) {
    for (const Enum value : names.Values()) {
      if (Take(names[value])) return value;
    }
    return Enum();
  }

  // One number stands for all `count`.
  Dims TakeNumbers(absl::string_view prefix, const Dims& otherwise) {
    for (const absl::string_view word : unread_) {
      if (word.substr(0, prefix.size()) != prefix) continue;
      Dims numbers;
      bool valid = true;
      for (const absl::string_view part : absl::StrSplit(word.substr(prefix.size()), 'x')) {
        valid = valid && absl::SimpleAtoi(part, &numbers.emplace_back());
      }
      if (!valid) continue;
      unread_.erase(word);
      numbers.resize(otherwise.size(), int64_t{numbers.back()});
      return numbers;
    }
    return otherwise;
  }
  int64_t TakeNumber(absl::string_view prefix, int64_t otherwise) {
    return TakeNumbers(prefix, {otherwise})[0];
  }

  bool done() const { return unread_.empty(); }

 private:
  std::set<absl::string_view> unread_;
};

void ReadTypes(Words& words, Conv& conv) {
  conv.set_types(*words.TakeOneOf<Types>({{"f32", {kF32, kF32, kF32}},
                                          {"f16", {kF16, kF16, kF16}},
                                          {"bf16", {kBF16, kBF16, kBF16}},
                                          {"f64", {kF64, kF64, kF64}},
                                          {"s8", {kS8, kS8, kS32}},
                                          {"u8s8", {kU8, kS8, kS32}},
                                          {"s32", {kS32, kS32, kS32}},
                                          {"pred", {kPred, kPred, kPred}},
                                          {"s8-to-s8", {kS8, kS8, kS8}},
                                          {"u8-to-u8", {kU8, kU8, kU8}},
                                          {"s8-to-f32", {kS8, kS8, kF32}},
                                          {"f16-to-f32", {kF16, kF16, kF32}},
                                          {"bf16-to-f32", {kBF16, kBF16, kF32}},
                                          {"f32-to-f16", {kF32, kF32, kF16}},
                                          {"f32-to-bf16", {kF32, kF32, kBF16}},
                                          {"f32-to-f64", {kF32, kF32, kF64}},
                                          {"f64-to-f32", {kF64, kF64, kF32}},
                                          {"u8u8", {kU8, kU8, kS32}},
                                          {"s8u8", {kS8, kU8, kS32}},
                                          {"s8s4", {kS8, kS4, kS32}},
                                          {"u8s4", {kU8, kS4, kS32}},
                                          {"f32s4", {kF32, kS4, kF32}},
                                          {"e4m3", {kF8E4M3, kF8E4M3, kF32}},
                                          {"e5m2", {kF8E5M2, kF8E5M2, kF32}},
                                          {"e5m2e4m3", {kF8E5M2, kF8E4M3, kF32}}}));
  conv.quantization = {.widened = words.Take("widened") || conv.kernel.type == kS4,
                       .input_zero_point = words.TakeNumber("zx", 0),
                       .kernel_zero_point = words.TakeNumber("zw", 0),
                       .per_channel = words.Take("zw-channel")};
  if (words.Take("highest")) conv.precision = {Precision::kHighest, Precision::kHighest};
}

void ReadSizes(Words& words, Conv& conv) {
  conv.batch = words.TakeNumber("n", 1);
  conv.input_features = words.TakeNumber("c", 1);
  conv.output_features = words.TakeNumber("o", 1);
  conv.feature_group_count = words.TakeNumber("g", 1);
  conv.batch_group_count = words.TakeNumber("bg", 1);
}

void ReadWindow(Words& words, Conv& conv) {
  const int rank = *words.TakeOneOf<int>({{"0d", 0}, {"1d", 1}, {"2d", 2}, {"3d", 3}, {"4d", 4}});
  const auto numbers = [&](const char* prefix, int64_t otherwise) {
    return words.TakeNumbers(prefix, Dims(rank, otherwise));
  };
  conv.input_sizes = numbers("in", 1);
  const Dims size = numbers("k", 1);
  const Dims stride = numbers("stride", 1);
  const Dims both = numbers("pad", 0);
  const Dims low = words.TakeNumbers("lo", both);
  const Dims high = words.TakeNumbers("hi", both);
  const Dims up = numbers("up", 1);
  const Dims dilation = numbers("dil", 1);
  const Dims before = numbers("prepad", 0);
  const bool reversal = words.Take("reversed");
  const bool reverse_in_front = words.Take("prereversed");
  // The window may hold in one dimension alone. The others then get a small one, or none.
  const bool flat = words.Take("flat");
  const int only =
      flat ? rank - 1 : words.TakeOneOf<int>({{"first", 0}, {"last", rank - 1}}).value_or(-1);
  if (std::ranges::count(before, 0) < rank) conv.input_padding.resize(rank);
  for (int d = 0; d < rank; ++d) {
    if (only >= 0 && d != only) {
      conv.window.push_back({.size = flat ? 1 : 2});
      conv.input_sizes[d] = flat ? 2 : 3;
      continue;
    }
    conv.window.push_back({size[d], stride[d], low[d], high[d], up[d], dilation[d], reversal});
    if (before[d] != 0) conv.input_padding[d].low = before[d];
    if (reverse_in_front) conv.reversed_kernel.push_back(d);
  }
}

void ReadLayout(Words& words, Conv& conv) {
  const int rank = conv.spatial_rank();
  const DimensionLabels first = ChannelsFirstLabels(rank);
  const DimensionLabels last = ChannelsLastLabels(rank);
  Dims spatial_first = Iota(rank);  // 01io
  spatial_first.insert(spatial_first.begin(), {rank + 1, rank});
  Dims batch_last = last.input;  // f01b
  std::swap(batch_last[0], batch_last[1]);
  Dims swapped = first.kernel;  // io01
  std::swap(swapped[0], swapped[1]);
  Dims mirrored = last.input;  // b10f
  std::reverse(mirrored.begin() + kSpatial, mirrored.end());
  conv.labels = *words.TakeOneOf<DimensionLabels>(
      {{"nchw", first},
       {"nhwc", last},
       {"hwio", {last.input, spatial_first, last.output}},
       {"iohw", {first.input, swapped, first.output}},
       {"chwn", {batch_last, batch_last, batch_last}},
       {"nwhc", {mirrored, mirrored, mirrored}},
       {"nchw-to-nhwc", {first.input, first.kernel, last.output}},
       {"nhwc-to-nchw", {last.input, last.kernel, first.output}}});
  const std::array columns = {"column-major-x", "column-major-w", "column-major-y"};
  for (size_t i = 0; i < columns.size(); ++i) {
    if (words.Take(columns[i])) conv.operands()[i]->layout = Iota(rank + 2);
  }
}

// False if it does not suit the types.
bool ReadPostOps(Words& words, Conv& conv) {
  using enum PostOpKind;
  PostOps& ops = conv.post_ops;
  const double tenth = ConvertTo(PostOpType(conv.output.type), 0.1);
  for (const auto& [word, op] : {std::pair<const char*, PostOp>("scale", {kScale, 0.5}),
                                 {"scale-tenth", {kScale, tenth}},
                                 {"scale-tiny", {kScale, 0x1p-7}},
                                 {"channel-scale", {kChannelScale}},
                                 {"side", {kSide}},
                                 {"side-scaled", {kSide, -2}},
                                 {"side-tenth", {kSide, tenth}},
                                 {"bias", {kBias}},
                                 {"integer-bias", {kIntegerBias}},
                                 {"bias-gradient", {kBiasGradient}},
                                 {"batch-bias", {.kind = kBias, .axis = kBatch}}}) {
    if (words.Take(word)) ops.Set(op);
  }
  if (words.Take("bias-first")) {
    ops.Set({kBias});
    ops.set_bias_first(true);
  }
  for (const PostOpInfo& activation : Activations()) {
    if (words.Take(activation.name)) ops.Set(Usual(activation.kind));
  }
  if (words.Take("shifted")) *ops.Find(Slot::kActivation)->constant += 1;
  if (const int64_t shift = words.TakeNumber("multiplier", -1); shift >= 0) {
    ops.Set({kScale, std::ldexp(0.6875, -static_cast<int>(shift))});
  }
  if (words.Take("activation-first"))
    std::rotate(ops.list.begin(), ops.list.end() - 1, ops.list.end());
  for (const auto& [word, op] :
       {std::pair<const char*, PostOp>("multiply-sample",
                                       {.kind = kMultiply, .extent = {true, true, false}}),
        {"multiply-whole", {.kind = kMultiply, .extent = {true, true, true}}},
        {"add-position", {.kind = kAdd, .extent = {false, false, true}}},
        {"add-image", {.kind = kAdd, .extent = {false, true, true}}},
        {"then-relu", Usual(kRelu)}}) {
    if (words.Take(word)) ops.list.push_back(op);
  }
  if (words.Take("quantized")) {
    PostOp convert = RoundTo(
        words.TakeOneOf<ElementType>({{"to-s8", kS8}, {"to-u8", kU8}}).value_or(conv.input.type));
    if (const int64_t zero_point = words.TakeNumber("zy", 0)) convert.constant = zero_point;
    ops.Set(convert);
    const ElementType x = conv.input.type;
    return (IsInteger(x) || IsNarrow(x)) && conv.output.type == AccumulatorType(x);
  }
  return ops.empty() || conv.output.type != kPred;
}

// For the input, the kernel and all other parameters.
using Recipes = std::array<Recipe, 3>;

std::optional<Recipes> ReadData(Words& words, const Conv& conv) {
  using enum Pattern;
  const int64_t products = conv.ProductsPerSum();
  const auto keeping = [&](Recipe recipe, int64_t kept) {
    recipe.thinning = std::max<int64_t>((products + kept - 1) / kept, 1);
    return recipe;
  };
  const auto special = [](const Dims& dims) {
    return Recipe{.pattern = kSpecial, .limit = std::max<int64_t>(Product(dims) / 2, 3)};
  };
  const Recipe small = {.limit = words.TakeNumber("max", 3)};
  const Recipe other = {.limit = 9};
  if (const auto any_type = words.TakeOneOf<Recipes>(
          {{"special-x", {special(conv.InputDims()), small, other}},
           {"special-w", {small, special(conv.KernelDims()), other}},
           {"special-addends", {small, small, special({})}},
           {"even-w", {small, Recipe{.pattern = kEvenIntegers, .limit = 6}, other}}})) {
    return any_type;
  }
  if (words.Take("full-range")) {
    const auto range = [](ElementType type) {
      return Recipe{.limit = type == kS32 ? 1 << 24 : type == kU8 ? 255 : 128};
    };
    if (!IsInteger(conv.input.type)) return std::nullopt;
    return Recipes{range(conv.input.type), range(conv.kernel.type), range(kS8)};
  }

  const bool floats = IsFloat(conv.input.type);
  const Recipe bits = {.pattern = kSignificands, .limit = 2};
  const Recipe powers = {.pattern = kPowers, .limit = 2};
  // A small term beside these is lost in a narrow sum, or lands on a tie.
  const int precision = floats ? FormatOf(conv.output.type).significand_bits : 0;
  const Recipe large = {.pattern = kCancelling,
                        .limit = floats ? std::min(precision <= 11 ? precision : precision - 6,
                                                   FormatOf(conv.input.type).max_exponent - 3)
                                        : 0};
  // With more products, a bound that allows for narrowed operands would let a dropped one pass.
  const auto real = [&](Pattern pattern) {
    return Recipes{Recipe{pattern},
                   keeping({pattern}, Holds(conv.output.type, conv.input.type) ? 192 : 24),
                   Recipe{kUniform}};
  };
  const auto chosen = words.TakeOneOf<Recipes>(
      {{"all-bits-x", {bits, keeping(powers, 1), other}},
       {"all-bits-w", {powers, keeping(bits, 1), other}},
       {"all-bits", {bits, keeping(bits, 2), bits}},
       {"cancelling", {large, keeping({.pattern = kPowers, .limit = 0}, 5), other}},
       {"subnormal-x", {Recipe{kSubnormals}, small, other}},
       {"subnormal-w", {small, Recipe{kSubnormals}, other}},
       {"uniform", real(kUniform)},
       {"normal", real(kNormal)},
       {"positive", real(kPositive)}});
  if (chosen) return floats ? chosen : std::nullopt;
  return Recipes{small, small, other};
}

}  // namespace

int64_t SpelledCase::LargestTensor() const {
  return std::max(
      {Product(conv.InputDims()), Product(conv.KernelDims()), Product(conv.OutputDims())});
}

std::optional<SpelledCase> SpellCase(absl::string_view text) {
  Words words(text);
  SpelledCase spelled;
  Conv& conv = spelled.conv;
  ReadTypes(words, conv);
  ReadSizes(words, conv);
  ReadWindow(words, conv);
  ReadLayout(words, conv);
  if (!IsValid(conv)) return std::nullopt;
  const auto gradient = words.TakeOneOf<Conv (*)(const Conv&)>(
      {{"input-gradient", InputGradient}, {"filter-gradient", FilterGradient}});
  if (gradient) conv = (*gradient)(conv);
  const int64_t channel_shift = words.TakeNumber("multipliers", -1);
  if (channel_shift >= 0) conv.post_ops.Set({PostOpKind::kChannelScale});
  if (!ReadPostOps(words, conv) || !IsValid(conv)) return std::nullopt;
  if (conv.quantization != Quantization()) conv = Normalized(conv);
  const std::optional<Recipes> recipes = ReadData(words, conv);
  if (!recipes) return std::nullopt;
  const Pattern scales = words.Take("fine") ? Pattern::kFineScales : Pattern::kScales;
  for (size_t i = 0; i < conv.Roles().size(); ++i) {
    Recipe recipe = (*recipes)[std::min<size_t>(i, 2)];
    if (channel_shift >= 0 && conv.Roles()[i] == Role::kChannelScale)
      recipe = {.pattern = scales, .limit = channel_shift};
    recipe.seed = Mix(HashText(text), i) >> 32;
    spelled.data.emplace_back(recipe);
  }
  spelled.conditions = {.least_alignment = words.Take("unaligned"),
                        .side_in_place = words.Take("in-place"),
                        .backward_passes = gradient.has_value(),
                        .runs = static_cast<int>(words.TakeNumber("runs", 1)),
                        .view = words.TakeNamed(kViewNames),
                        .constant_kernel = words.Take("constant-kernel"),
                        .warm_up = words.TakeNamed(kWarmUpNames),
                        .guard_page = words.TakeNamed(kGuardPageNames)};
  CONVCHECK_CHECK(words.done());
  return spelled;
}

}  // namespace convcheck
