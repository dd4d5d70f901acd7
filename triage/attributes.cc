#include "triage/attributes.h"

#include <algorithm>

#include "backends/problem.h"
#include "triage/attribute_rows.h"

namespace convcheck {

namespace {

using enum Attribute::Kind;
using enum ElementType;
using Value = int64_t;

enum Layout : uint8_t { kChannelsFirst, kChannelsLast, kOtherLayout };

// A new value goes to the dimensions that have one already, or else to one of them.
Attribute InWindow(const char* name, Attribute::Kind kind, const std::vector<Value>& steps,
                   Value (*get)(const WindowDimension&), void (*set)(Value, WindowDimension&)) {
  const Value none = steps[0];
  const auto values = [=](const Call& c) {
    Dims found;
    for (const WindowDimension& w : c.conv.window) {
      if (get(w) != none) found.push_back(get(w));
    }
    return found.empty() ? Dims{none} : found;
  };
  return {.name = name,
          .kind = kind,
          .steps = steps,
          .get = values,
          .set =
              [=](Value v, Draw& draw, Call& c) {
                Window& window = c.conv.window;
                if (values(c) == Dims{none} && !window.empty()) {
                  return set(v, window[draw.Between(0, std::ssize(window) - 1)]);
                }
                for (WindowDimension& w : window) {
                  if (get(w) != none) set(v, w);
                }
              },
          .of_window = true};
}

template <Value WindowDimension::* kField>
Attribute InWindow(const char* name, Attribute::Kind kind, const std::vector<Value>& steps) {
  return InWindow(
      name, kind, steps, [](const WindowDimension& w) { return w.*kField; },
      [](Value v, WindowDimension& w) { w.*kField = v; });
}

// With a sign of -1, cropping.
template <int kSign>
Attribute Padding(const char* name) {
  return InWindow(
      name, kOptional, {0, 1, 2, 3},
      [](const WindowDimension& w) {
        return std::max({Value{0}, kSign * w.padding_low, kSign * w.padding_high});
      },
      [](Value v, WindowDimension& w) {
        const bool low = kSign * w.padding_low > 0;
        const bool high = kSign * w.padding_high > 0;
        if (high || (!low && v > 0 && w.padding_high == 0)) w.padding_high = kSign * v;
        if (low || (!high && v > 0 && w.padding_low == 0)) w.padding_low = kSign * v;
      });
}

Attribute OfWindow(Attribute attribute) {
  attribute.of_window = true;
  return attribute;
}

// The setter moves padding that is there, and adds none to a dimension without.
template <int kSign>
Attribute Sides(const char* name) {
  const auto get = [](const Call& c) {
    Value sides = 0;
    for (const WindowDimension& w : c.conv.window) {
      sides |= (kSign * w.padding_low > 0 ? 1 : 0) | (kSign * w.padding_high > 0 ? 2 : 0);
    }
    return sides;
  };
  const auto set = [](Value sides, Draw& draw, Call& c) {
    for (WindowDimension& w : c.conv.window) {
      const Value width = std::max(kSign * w.padding_low, kSign * w.padding_high);
      if (width <= 0 || sides == 0) continue;
      if ((sides == 1 && kSign * w.padding_low <= 0) ||
          (sides == 2 && kSign * w.padding_high <= 0)) {
        std::swap(w.padding_low, w.padding_high);
      }
      for (const auto& [side, padding] : {std::pair(1, &w.padding_low), {2, &w.padding_high}}) {
        if (((sides & side) != 0) == (kSign * *padding > 0)) continue;
        *padding = (sides & side) != 0 ? kSign * draw.Between(1, width + 1) : 0;
      }
    }
  };
  return OfWindow(Named(name, kChoice, std::array{"none", "low", "high", "both"}, +get, set));
}

Value KernelShape(const Call& c) {
  const Window& window = c.conv.window;
  if (window.size() < 2) return 0;
  return std::ranges::count(window, window[0].size, &WindowDimension::size) == std::ssize(window)
             ? 1
             : 2;
}

void SetKernelShape(Value shape, Draw& draw, Call& c) {
  Window& window = c.conv.window;
  if (shape == 0 || window.size() < 2 || KernelShape(c) == shape) return;
  const Value largest = std::ranges::max(window, {}, &WindowDimension::size).size;
  for (WindowDimension& w : window) w.size = largest;
  if (shape == 2) window[draw.Between(0, std::ssize(window) - 1)].size += draw.Between(1, 2);
}

// With its padding, since taking that away leaves an input of this size.
Value LongestSide(const Call& c) {
  Value longest = 1;
  for (int d = 0; d < c.conv.spatial_rank(); ++d) {
    const WindowDimension& w = c.conv.window[d];
    longest = std::max({longest, c.conv.input_sizes[d],
                        c.conv.PaddedInputSize(d) + w.padding_low + w.padding_high});
  }
  return longest;
}

void SetLongestSide(Value size, Draw& /*draw*/, Call& c) {
  Dims& sizes = c.conv.input_sizes;
  if (sizes.empty()) return;
  const Value change = size - LongestSide(c);
  Value& longest = *std::ranges::max_element(sizes);
  longest = std::max<Value>(longest + change, 1);
  for (Value& other : sizes) other = std::min(other, size);
}

template <Value Conv::* kField>
Attribute Size(const char* name, std::vector<Value> steps) {
  return Number(
      name, kSize, std::move(steps),
      [](const Call& c) { return std::max<Value>(c.conv.*kField, 1); },
      [](Value v, Draw&, Call& c) { c.conv.*kField = v; });
}

// Shrinks sizes at random until the total is at most `limit`.
template <Value (*kTotalOf)(const Call&)>
void ShrinkTotal(Value limit, Draw& draw, Call& c) {
  Conv& conv = c.conv;
  std::vector<Value*> sizes = {&conv.batch, &conv.input_features, &conv.output_features};
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    sizes.insert(sizes.end(), {&conv.input_sizes[d], &conv.window[d].size});
  }
  for (int tries = 0; tries < 200 && kTotalOf(c) > limit; ++tries) {
    Value& size = *sizes[draw.Between(0, std::ssize(sizes) - 1)];
    size -= size / 4 + (size == 2 || size == 3 ? 1 : 0);
  }
}

Value LargestTensor(const Call& c) {
  return std::max(
      {Product(c.conv.InputDims()), Product(c.conv.KernelDims()), Product(c.conv.OutputDims())});
}

Value ProductsPerSum(const Call& c) {
  const bool of_filter = c.conv.call == Pass::kBackwardFilter;
  const Dims dims = of_filter ? c.conv.OutputDims() : c.conv.KernelDims();
  return Product({dims.begin() + kSpatial, dims.end()}) * (of_filter     ? c.conv.batch
                                                           : c.conv.call ? c.conv.output_features
                                                                         : c.conv.input_features);
}

// An attribute whose ranges are not tried. It enters a class only if a waiver's author writes it,
// or through size_scan.h or class_generalization.h.
Attribute Unmeasured(const char* name, Attribute::Kind kind, Value least,
                     Value (*get)(const Call&)) {
  return Number(name, kind, {least}, get, [](Value, Draw&, Call&) {});
}

template <Dims (Conv::*kDims)() const, int kAxis>
Attribute OverGroups(const char* name) {
  return Unmeasured(name, kTotal, 1,
                    [](const Call& c) { return std::max<Value>((c.conv.*kDims)()[kAxis], 1); });
}

Value InputPositions(const Call& c) { return std::max<Value>(Product(c.conv.input_sizes), 1); }

Value ResultPositions(const Call& c) {
  const Dims dims = c.conv.OutputDims();
  return std::max<Value>(Product({dims.begin() + kSpatial, dims.end()}), 1);
}

// The spatial sizes of the input, as the convolution sees it, or of the result.
template <bool kOfResult>
Dims Image(const Call& c) {
  const Dims result = c.conv.OutputDims();
  Dims sizes;
  for (int d = 0; d < c.conv.spatial_rank(); ++d) {
    sizes.push_back(
        std::max<Value>(kOfResult ? result[kSpatial + d] : c.conv.PaddedInputSize(d), 1));
  }
  return sizes.empty() ? Dims{1} : sizes;
}

template <bool kOfResult>
Value Width(const Call& c) {
  return Image<kOfResult>(c).back();
}

template <bool kOfResult>
Value Height(const Call& c) {
  const Dims sizes = Image<kOfResult>(c);
  return sizes.size() < 2 ? 1 : sizes[sizes.size() - 2];
}

template <int kSign>
Value WiderBy(const Call& c) {
  return std::max<Value>(kSign * (Width<false>(c) - Height<false>(c)), 0);
}

// In each dimension, the positions of the padded input that come after the last window.
Dims Leftover(const Call& c) {
  Dims left;
  for (int d = 0; d < c.conv.spatial_rank(); ++d) {
    const WindowDimension& w = c.conv.window[d];
    const Value padded =
        (c.conv.PaddedInputSize(d) - 1) * w.lhs_dilation + 1 + w.padding_low + w.padding_high;
    if (w.stride > 1) left.push_back(std::max<Value>(padded - w.Extent(), 0) % w.stride);
  }
  return left.empty() ? Dims{0} : left;
}

Attribute OfEachSide(const char* name, Value least, Dims (*get)(const Call&)) {
  Attribute attribute = Unmeasured(name, kDerived, least, nullptr);
  attribute.get = get;
  return attribute;
}

// The positions of the result at which every tap meets padding.
Value PaddingWindows(const Call& c) {
  Value all = 1;
  Value with_input = 1;
  for (int d = 0; d < c.conv.spatial_rank(); ++d) {
    const WindowDimension& w = c.conv.window[d];
    const Value size = c.conv.PaddedInputSize(d);
    const Value last = (size - 1) * w.lhs_dilation;
    Value count = 0;
    for (Value i = 0; i < w.OutputSize(size); ++i) {
      const Value start = i * w.stride - w.padding_low;
      const Value tap = start >= 0 ? 0 : (w.rhs_dilation - 1 - start) / w.rhs_dilation;
      if (tap < w.size && start + tap * w.rhs_dilation <= last) ++count;
    }
    all *= w.OutputSize(size);
    with_input *= count;
  }
  return all - with_input;
}

// Takes types that the generators pair, in which the operand or else the result is `type`.
void SetTypes(bool of_result, ElementType type, Draw& draw, Conv& conv) {
  std::vector<std::pair<ElementType, ElementType>> pairs = {
      {kPred, kPred},  {kS8, kS32},     {kS8, kS8},         {kS8, kF32},       {kU8, kS32},
      {kU8, kU8},      {kU8, kF32},     {kS32, kS32},       {kS32, kS8},       {kS32, kF32},
      {kF16, kF16},    {kF16, kF32},    {kBF16, kBF16},     {kBF16, kF32},     {kF32, kF32},
      {kF32, kF16},    {kF32, kBF16},   {kF32, kF64},       {kF64, kF64},      {kF64, kF32},
      {kF8E4M3, kF32}, {kF8E5M2, kF32}, {kF8E4M3, kF8E4M3}, {kF8E5M2, kF8E5M2}};
  std::erase_if(pairs, [&](const auto& p) { return (of_result ? p.second : p.first) != type; });
  if (pairs.empty()) return;
  const auto [operand, result] = pairs[draw.Between(0, std::ssize(pairs) - 1)];
  PostOps& ops = conv.post_ops;
  const bool fused = !ops.empty();
  conv.input.type = operand;
  conv.output.type =
      (IsInteger(operand) || IsNarrow(operand)) && fused ? AccumulatorType(operand) : result;
  conv.kernel.type = UsualKernelType(conv);
  if (fused && IsNarrow(result)) {
    PostOp convert = RoundTo(result);
    if (conv.ResultZeroPoint() != 0) convert.constant = conv.ResultZeroPoint();
    ops.Set(convert);
  } else {
    ops.Remove(Slot::kConvert);
  }
}

// By the order in memory, as a backend that has both is told it.
Value LayoutOf(const Call& c) {
  const bool last = PrefersChannelsLast(c.conv);
  return CountLaidOutAs(c.conv, last) < 3 ? kOtherLayout : last ? kChannelsLast : kChannelsFirst;
}

void SetLayout(Value layout, Draw& draw, Call& c) {
  const int rank = c.conv.spatial_rank();
  DimensionLabels& labels = c.conv.labels;
  c.conv.ClearLayouts();
  labels = layout == kChannelsFirst ? ChannelsFirstLabels(rank) : ChannelsLastLabels(rank);
  if (layout != kOtherLayout) return;
  for (Dims* part : {&labels.input, &labels.kernel, &labels.output}) *part = draw.Shuffled(*part);
}

void SetRank(Value rank, Draw& draw, Call& c) {
  const Value layout = LayoutOf(c);
  Conv& conv = c.conv;
  Window& window = conv.window;
  while (std::ssize(window) != rank) {
    const bool adds = std::ssize(window) < rank;
    const int64_t d = draw.Between(0, std::ssize(window) - (adds ? 0 : 1));
    const auto edit = [&](auto& list, const auto& added) {
      adds ? list.insert(list.begin() + d, added) : list.erase(list.begin() + d);
    };
    const Value size = draw.Between(1, 2);
    edit(window, WindowDimension{.size = size});
    edit(conv.input_sizes, size + draw.Between(0, 1));
    if (!conv.input_padding.empty()) edit(conv.input_padding, PadDimension());
  }
  if (!conv.reversed_kernel.empty()) conv.reversed_kernel = Iota(static_cast<int>(rank));
  if (PostOp* bias = conv.post_ops.Find(Slot::kBias); bias != nullptr && bias->axis >= kSpatial)
    bias->axis = kBatch;
  SetLayout(layout, draw, c);
}

void SetEmpty(bool empty, Call& c) {
  Conv& conv = c.conv;
  for (Value* size : {&conv.batch, &conv.input_features, &conv.output_features}) {
    *size = std::max<Value>(*size, 1);
  }
  for (Value& size : conv.input_sizes) size = std::max<Value>(size, 1);
  if (empty) conv.batch = 0;
}

std::vector<Attribute> Shapes() {
  const std::vector<Value> channels = {1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33};
  const std::vector<Value> totals = {0,       256,     1024,    4096,    1 << 14,
                                     1 << 16, 1 << 20, 1 << 24, 1 << 28, Value{1} << 31};
  return {
      Named(
          "type", kChoice, kTypeNames.spellings,
          [](const Call& c) { return static_cast<Value>(c.conv.input.type); },
          [](Value v, Draw& d, Call& c) {
            SetTypes(false, static_cast<ElementType>(v), d, c.conv);
          }),
      Named(
          "result", kChoice, kTypeNames.spellings,
          [](const Call& c) { return static_cast<Value>(c.conv.ResultType()); },
          [](Value v, Draw& d, Call& c) {
            SetTypes(true, static_cast<ElementType>(v), d, c.conv);
          }),
      Number(
          "rank", kChoice, {0, 1, 2, 3, 4},
          [](const Call& c) -> Value { return c.conv.spatial_rank(); }, SetRank),
      Named(
          "direction", kChoice,
          std::array{kPassNames[Pass::kForward], kPassNames[Pass::kBackwardInput],
                     kPassNames[Pass::kBackwardFilter]},
          [](const Call& c) { return static_cast<Value>(c.conv.call.value_or(Pass::kForward)); },
          [](Value v, Draw&, Call& c) {
            c.conv.call = v == 0 ? std::nullopt : std::optional(static_cast<Pass>(v));
          }),
      Named("layout", kChoice, std::array{"channels-first", "channels-last", "other"}, LayoutOf,
            SetLayout),
      Size<&Conv::batch>("batch", {1, 2, 3, 4, 5, 8, 9, 17, 64, 1024}),
      Size<&Conv::input_features>("input_features", channels),
      Size<&Conv::output_features>("output_features", channels),
      InWindow<&WindowDimension::size>("kernel", kSize, {1, 2, 3, 4, 5, 7}),
      OfWindow(Named("kernel_shape", kChoice, std::array{"line", "square", "oblong"}, KernelShape,
                     SetKernelShape)),
      OfWindow(
          Number("input_size", kSize, {1, 5, 9, 17, 33, 65, 257}, LongestSide, SetLongestSide)),
      Sides<1>("padded_sides"),
      Sides<-1>("cropped_sides"),
      Unmeasured("positions", kChoice, 1, InputPositions),
      Unmeasured("result_positions", kChoice, 1, ResultPositions),
      Unmeasured("width", kDerived, 1, Width<false>),
      Unmeasured("height", kDerived, 1, Height<false>),
      OfEachSide("side", 1, Image<false>),
      Unmeasured("wider_by", kDerived, 0, WiderBy<1>),
      Unmeasured("taller_by", kDerived, 0, WiderBy<-1>),
      Unmeasured("result_width", kChoice, 1, Width<true>),
      Unmeasured("result_height", kDerived, 1, Height<true>),
      OfEachSide("result_side", 1, Image<true>),
      OfEachSide("leftover", 0, Leftover),
      Unmeasured("padding_windows", kChoice, 0, PaddingWindows),
      OverGroups<&Conv::InputDims, kBatch>("total_batch"),
      OverGroups<&Conv::InputDims, kFeature>("total_input_features"),
      OverGroups<&Conv::OutputDims, kFeature>("total_output_features"),
      Unmeasured("listed_post_ops", kTotal, 0,
                 [](const Call& c) -> Value { return std::ssize(c.conv.post_ops.Listed()); }),
      Number("elements", kTotal, totals, LargestTensor, ShrinkTotal<LargestTensor>),
      Number("products", kTotal, totals, ProductsPerSum, ShrinkTotal<ProductsPerSum>)};
}

template <Value ConvAttributes::* kCount>
Attribute Groups(const char* name) {
  return Number(
      name, kOptional, {1, 2, 3, 4, 5, 16, 17}, [](const Call& c) { return c.conv.*kCount; },
      [](Value v, Draw&, Call& c) { c.conv.*kCount = v; });
}

std::vector<Attribute> Options() {
  return {
      Groups<&ConvAttributes::feature_group_count>("feature_groups"),
      Groups<&ConvAttributes::batch_group_count>("batch_groups"),
      InWindow<&WindowDimension::stride>("stride", kOptional, {1, 2, 3, 4}),
      Padding<1>("padding"),
      Padding<-1>("cropping"),
      InWindow<&WindowDimension::lhs_dilation>("lhs_dilation", kOptional, {1, 2, 3, 4}),
      InWindow<&WindowDimension::rhs_dilation>("rhs_dilation", kOptional, {1, 2, 3, 4}),
      InWindow(
          "reversal", kOptional, {0, 1},
          [](const WindowDimension& w) -> Value { return w.reversal ? 1 : 0; },
          [](Value v, WindowDimension& w) { w.reversal = v != 0; }),
      OfWindow(Flag(
          "pad_in_front", kOptional, [](const Call& c) { return !c.conv.input_padding.empty(); },
          [](bool on, Call& c) {
            Conv& conv = c.conv;
            for (int d = 0; d < conv.spatial_rank(); ++d) {
              conv.input_sizes[d] = conv.PaddedInputSize(d);
            }
            conv.input_padding.assign(on ? conv.spatial_rank() : 0, {.low = 1});
          })),
      Flag(
          "reverse_in_front", kOptional,
          [](const Call& c) { return !c.conv.reversed_kernel.empty(); },
          [](bool on, Call& c) { c.conv.reversed_kernel = Iota(on ? c.conv.spatial_rank() : 0); }),
      Flag(
          "precision", kOptional,
          [](const Call& c) { return c.conv.precision != ConvAttributes().precision; },
          [](bool on, Call& c) {
            c.conv.precision.fill(on ? Precision::kHighest : Precision::kDefault);
          }),
      Flag(
          "unaligned", kOptional, [](const Call& c) { return c.conditions.least_alignment; },
          [](bool on, Call& c) { c.conditions.least_alignment = on; }),
      Flag("empty", kOptional, [](const Call& c) { return c.conv.IsEmpty(); }, SetEmpty)};
}

// A kernel that loses bits mostly fails on all three kinds of wide value, so they are one
// attribute.
std::vector<Attribute> DataKinds() {
  constexpr auto kWideKinds = static_cast<Value>(ValueKind::kSubnormals);
  Attribute wide = {
      .name = "wide_data",
      .kind = kOptional,
      .steps = {0},
      .get =
          [](const Call& c) {
            Dims found;
            for (const ValueKind kind : c.values) {
              if (kind < ValueKind::kSubnormals) found.push_back(WideValue(kind));
            }
            return found.empty() ? Dims{0} : found;
          },
      .set =
          [](Value v, Draw&, Call& c) {
            std::erase_if(c.values, [](ValueKind kind) { return kind < ValueKind::kSubnormals; });
            if (v > 0) c.values.insert(static_cast<ValueKind>(v - 1));
          },
      .words = {"none"}};
  std::vector<Attribute> all;
  for (const ValueKind kind : kValueKindNames.Values()) {
    if (WideValue(kind) <= kWideKinds) {
      wide.steps.push_back(WideValue(kind));
      wide.words.emplace_back(kValueKindNames[kind]);
      continue;
    }
    all.push_back(Flag(
        kValueKindNames[kind], kOptional, [=](const Call& c) { return c.values.contains(kind); },
        [=](bool on, Call& c) {
          c.values.erase(kind);
          if (on) c.values.insert(kind);
        }));
  }
  all.insert(all.begin(), std::move(wide));
  return all;
}

}  // namespace

const std::vector<Attribute>& Attributes() {
  static const std::vector<Attribute> kAll = [] {
    std::vector<Attribute> all;
    for (const std::vector<Attribute>& part :
         {Shapes(), Options(), QuantizationAttributes(), ConditionAttributes(), PostOpAttributes(),
          DataKinds(), std::vector{Margins()}}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return kAll;
}

Call WithPlainLabels(Call call) {
  Draw unused(rc::Random{});
  if (const Value layout = LayoutOf(call); layout != kOtherLayout) SetLayout(layout, unused, call);
  return call;
}

size_t PositionOf(absl::string_view name) {
  return std::ranges::find(Attributes(), name, &Attribute::name) - Attributes().begin();
}

}  // namespace convcheck
