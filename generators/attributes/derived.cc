// The rows for what follows from the sizes and the window.
#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using Value = int64_t;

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
// or as a remainder, a bound or a restatement that triage/ finds.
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

using Get = std::function<Value(const Call&)>;

Attribute Follows(const std::string& name, Value least, Get get) {
  Attribute attribute = Unmeasured(name.c_str(), kDerived, least, nullptr);
  attribute.get = [get = std::move(get)](const Call& c) { return Dims{get(c)}; };
  return attribute;
}

// A call with fewer dimensions has the default there.
template <int kFromEnd>
Get OfAxis(Value WindowDimension::* field) {
  return [field](const Call& c) {
    const Window& window = c.conv.window;
    const WindowDimension w =
        std::ssize(window) > kFromEnd ? window.rbegin()[kFromEnd] : WindowDimension();
    return std::max<Value>(w.*field, 0);
  };
}

Attribute Aspect(const std::string& name, const Get& width, const Get& height) {
  Attribute attribute = Follows(name + "_aspect", 0, [=](const Call& c) {
    return width(c) == height(c) ? 0 : width(c) > height(c) ? 1 : 2;
  });
  attribute.steps = {0, 1, 2};
  attribute.words = {"square", "wide", "tall"};
  return attribute;
}

Attribute ChannelChange() {
  Attribute attribute = Aspect(
      "", [](const Call& c) { return c.conv.output_features; },
      [](const Call& c) { return c.conv.input_features; });
  attribute.name = "channel_change";
  attribute.words = {"none", "more", "fewer"};
  return attribute;
}

// The window in the last two dimensions, each by itself.
void AddAxes(Rows& rows) {
  using W = WindowDimension;
  for (const auto& [name, field] : {std::pair<std::string, Value W::*>("kernel", &W::size),
                                    {"stride", &W::stride},
                                    {"lhs_dilation", &W::lhs_dilation},
                                    {"rhs_dilation", &W::rhs_dilation},
                                    {"low_padding", &W::padding_low},
                                    {"high_padding", &W::padding_high}}) {
    const Get width = OfAxis<0>(field);
    const Get height = OfAxis<1>(field);
    for (const Attribute& row :
         {Follows(name + "_width", W().*field, width),
          Follows(name + "_height", W().*field, height), Aspect(name, width, height)}) {
      rows.push_back(OfWindow(row));
    }
  }
}

template <int kFromEnd>
Value Unevenness(const Call& c) {
  return std::abs(OfAxis<kFromEnd>(&WindowDimension::padding_low)(c) -
                  OfAxis<kFromEnd>(&WindowDimension::padding_high)(c));
}

// The positions between two windows that neither meets, where those are most.
Value Gap(const Call& c) {
  Value most = 0;
  for (const WindowDimension& w : c.conv.window) most = std::max(most, w.stride - w.Extent());
  return most;
}

// By how much the window is larger than the input, where that is most.
Value Overhang(const Call& c) {
  Value most = 0;
  for (int d = 0; d < c.conv.spatial_rank(); ++d) {
    most = std::max(most, c.conv.window[d].Extent() - c.conv.PaddedInputSize(d));
  }
  return most;
}

Value Taps(const Call& c) {
  const Dims dims = c.conv.KernelDims();
  return Product({dims.begin() + kSpatial, dims.end()});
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
  attribute.per_dimension = true;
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

}  // namespace

Rows Derived() {
  const std::vector<Value> totals = {0,       256,     1024,    4096,    1 << 14,
                                     1 << 16, 1 << 20, 1 << 24, 1 << 28, Value{1} << 31};
  Rows rows = {
      ShownAs("input positions", Unmeasured("positions", kChoice, 1, InputPositions)),
      Unmeasured("result_positions", kChoice, 1, ResultPositions),
      Unmeasured("result_width", kChoice, 1, Width<true>),
      Unmeasured("result_height", kDerived, 1, Height<true>),
      ShownAs("a side of the result", OfEachSide("result_side", 1, Image<true>)),
      ShownAs("input width", Unmeasured("width", kDerived, 1, Width<false>)),
      ShownAs("input height", Unmeasured("height", kDerived, 1, Height<false>)),
      ShownAs("a side of the input", OfEachSide("side", 1, Image<false>)),
      Aspect("input", Width<false>, Height<false>),
      ChannelChange(),
      ShownAs("input left over by the stride", OfEachSide("leftover", 0, Leftover)),
      ShownAs("taps in the kernel", Unmeasured("taps", kDerived, 1, Taps)),
      Unmeasured("padding_windows", kChoice, 0, PaddingWindows),
      OverGroups<&Conv::InputDims, kBatch>("total_batch"),
      OverGroups<&Conv::InputDims, kFeature>("total_input_features"),
      OverGroups<&Conv::OutputDims, kFeature>("total_output_features"),
      Unmeasured("listed_post_ops", kTotal, 0,
                 [](const Call& c) -> Value { return std::ssize(c.conv.post_ops.Listed()); }),
      ShownAs("elements in the largest tensor",
              Number("elements", kTotal, totals, LargestTensor, ShrinkTotal<LargestTensor>)),
      ShownAs("products in a sum",
              Number("products", kTotal, totals, ProductsPerSum, ShrinkTotal<ProductsPerSum>))};
  for (const Attribute& row :
       {ShownAs("gap between windows", Follows("gap", 0, Gap)),
        ShownAs("kernel beyond the input by", Follows("overhang", 0, Overhang)),
        ShownAs("left and right padding apart by", Follows("uneven_width", 0, Unevenness<0>)),
        ShownAs("top and bottom padding apart by", Follows("uneven_height", 0, Unevenness<1>))}) {
    rows.push_back(OfWindow(row));
  }
  AddAxes(rows);
  return rows;
}

}  // namespace convcheck::attributes
