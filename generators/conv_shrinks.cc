#include "generators/conv_shrinks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <tuple>

#include "absl/functional/function_ref.h"

namespace convcheck {

namespace {

using enum ElementType;

// In order of preference.
constexpr std::array<Types, 11> kPlainTypes = {{{kF32, kF32, kF32},
                                                {kF16, kF16, kF16},
                                                {kBF16, kBF16, kBF16},
                                                {kF64, kF64, kF64},
                                                {kS8, kS8, kS32},
                                                {kS8, kS8, kS8},
                                                {kF16, kF16, kF32},
                                                {kBF16, kBF16, kF32},
                                                {kU8, kS8, kS32},
                                                {kS8, kS4, kS32},
                                                {kF8E4M3, kF8E4M3, kF32}}};

int64_t Inversions(const Dims& order) {
  int64_t count = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    count +=
        std::count_if(order.begin(), order.begin() + i, [&](int64_t v) { return v > order[i]; });
  }
  return count;
}

// What a reader finds easiest in the post-op's slot.
PostOp PlainestOf(const PostOp& op) {
  const Slot slot = Info(op.kind).slot;
  const absl::Span<const PostOpInfo> table = PostOpTable();
  return slot == Slot::kConvert ? PostOp{.kind = op.kind, .type = op.type}
                                : Usual(std::ranges::find(table, slot, &PostOpInfo::slot)->kind);
}

// The pairs of post-ops that are not in their slots' order.
int64_t Disorder(const PostOps& ops) {
  Dims slots;
  for (const PostOp& op : ops.list) slots.push_back(static_cast<int64_t>(Info(op.kind).slot));
  return Inversions(slots);
}

auto Cost(const Conv& conv) {
  const auto count = [](std::initializer_list<bool> flags) {
    return std::ranges::count(flags, true);
  };
  int64_t features = std::ranges::find(kPlainTypes, conv.types()) - kPlainTypes.begin() +
                     std::ssize(conv.reversed_kernel) + 2 * conv.spatial_rank() +
                     count({conv.groups() > 1, conv.precision != ConvAttributes().precision,
                            conv.quantization.widened, !conv.input.layout.empty(),
                            !conv.kernel.layout.empty(), !conv.output.layout.empty()});
  const Quantization& q = conv.quantization;
  features += Disorder(conv.post_ops) + count({q.input_zero_point != 0, q.kernel_zero_point != 0,
                                               q.per_channel, q.per_channel});
  int64_t numbers = 0;
  for (const int64_t zero_point :
       {q.input_zero_point, q.kernel_zero_point, conv.ResultZeroPoint()}) {
    numbers += 2 * std::abs(zero_point) + count({zero_point < 0});
  }
  for (const PostOp& op : conv.post_ops.list) {
    features += 1 + count({op.kind != PlainestOf(op).kind, op.axis != kFeature,
                           (op.kind == PostOpKind::kSide || op.kind == PostOpKind::kQuantize) &&
                               op.constant});
    numbers += count({op.constant && op.constant != Info(op.kind).constant.value_or(2),
                      op.ceiling != Usual(op.kind).ceiling, op.extent != Usual(op.kind).extent});
  }
  for (const Dims* labels : {&conv.labels.input, &conv.labels.kernel, &conv.labels.output}) {
    features += Inversions(*labels) > 0 ? 1 : 0;
    numbers += Inversions(*labels);
  }
  for (const PadDimension& pad : conv.input_padding) {
    features += 2 * count({pad.low != 0, pad.high != 0, pad.interior != 0});
    numbers += std::abs(pad.low) + std::abs(pad.high) + pad.interior;
  }
  int64_t order = 0;  // Breaks ties between mirror images, so that one cause has one smallest case.
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    const WindowDimension& w = conv.window[d];
    features += count({w.stride > 1, w.padding_low != 0, w.padding_high != 0, w.padding_low < 0,
                       w.padding_high < 0, w.lhs_dilation > 1, w.rhs_dilation > 1, w.reversal});
    const int64_t own = conv.input_sizes[d] + 2 * w.size + w.stride + std::abs(w.padding_low) +
                        std::abs(w.padding_high) + w.lhs_dilation + w.rhs_dilation;
    numbers += own;
    order += own * d + std::abs(w.padding_high);
  }
  // An empty tensor is a feature of its own, which costs more than any it could replace.
  int64_t elements = 0;
  for (Dims dims : {conv.InputDims(), conv.KernelDims(), conv.OutputDims()}) {
    features += 4 * std::ranges::count(dims, 0);
    std::ranges::replace(dims, 0, 1);
    elements += Product(dims);
  }
  return std::tuple(features, elements,
                    numbers + conv.batch + conv.input_features + conv.output_features, order);
}

constexpr int64_t kLargeSize = 1 << 13;

// Values nearer to `target`, the nearest first. Libraries change paths at powers of two.
std::vector<int64_t> Towards(int64_t value, int64_t target) {
  if (value < target) {
    std::vector<int64_t> mirrored = Towards(2 * target - value, target);
    for (int64_t& v : mirrored) v = 2 * target - v;
    return mirrored;
  }
  std::set<int64_t> values = {target, target + 1, target + 2, value / 2, value - value / 4};
  // Single steps would take a large size nowhere.
  for (const int64_t step : value > kLargeSize ? std::array{value / 16, value / 64, value / 256}
                                               : std::array<int64_t, 3>{4, 2, 1}) {
    values.insert(value - step);
  }
  for (int64_t power = 4; power < value; power *= 2) values.insert({power, power + 1});
  return {values.lower_bound(target), values.lower_bound(value)};
}

class Moves {
 public:
  explicit Moves(const Conv& conv) : conv_(conv), cost_(Cost(conv)), rank_(conv.spatial_rank()) {}

  std::vector<ConvShrink> All() && {
    SeveralAtOnce();
    Surroundings();
    Channels();
    for (int d = rank_ - 1; d >= 0; --d) DropDimension(d);
    for (int d = 0; d < rank_; ++d) WindowAttributes(d);
    Labels();
    PlainTypes();
    FewerPostOps();
    ZeroPoints();
    EqualSizes();
    for (int d = 0; d < rank_; ++d) SmallWindows(d);
    return std::move(shrinks_);
  }

 private:
  void Try(std::string change, absl::FunctionRef<void(Conv&)> edit, int dropped = -1) {
    Conv conv = conv_;
    edit(conv);
    conv = Normalized(std::move(conv));
    if (!IsValid(conv) || Cost(conv) >= cost_) return;
    const auto same = std::ranges::find(shrinks_, conv, &ConvShrink::conv);
    if (same == shrinks_.end()) {
      shrinks_.push_back({std::move(conv), std::move(change), dropped});
    } else if (same->change.empty()) {
      same->change = std::move(change);
    }
  }

  // For a size that tensors are proportional to. An index overflows where a whole tensor passes a
  // power of two, so a large one also offers the values on either side of that.
  std::vector<int64_t> Smaller(int64_t size) const {
    const std::vector<int64_t> usual = Towards(size, 1);
    std::set<int64_t> values(usual.begin(), usual.end());
    for (const Dims& dims : {conv_.InputDims(), conv_.KernelDims(), conv_.OutputDims()}) {
      const int64_t elements = Product(dims);
      if (size == 0 || elements < size || elements <= 128 * kLargeSize) continue;
      const auto below =
          static_cast<int64_t>(std::bit_floor<uint64_t>(elements - 1)) / (elements / size);
      for (const int64_t value : {below, below + 1}) {
        if (value >= 1 && value < size) values.insert(value);
      }
    }
    return {values.begin(), values.end()};
  }

  std::string In(int d) const { return rank_ > 1 ? absl::StrCat(" in dimension ", d) : ""; }

  // Most of a random case has nothing to do with its failure. Where that holds, each of these saves
  // a dozen runs of the backend.
  void SeveralAtOnce() {
    const auto bare = [&](Conv& s) {
      s.post_ops = {};
      s.quantization = {};
      s.precision = {};
      s.ClearLayouts();
      s.labels = ChannelsFirstLabels(rank_);
    };
    for (const int64_t most : {1, 2}) {
      const auto few = [&](Conv& s) {
        for (int64_t* size : {&s.batch, &s.input_features, &s.output_features})
          *size = std::min(*size, most);
        GroupCount(s) = std::min<int64_t>(s.groups(), 2);
      };
      Try("", [&](Conv& s) {
        bare(s);
        few(s);
      });
      Try("", few);
    }
  }

  void Surroundings() {
    Try("no post-ops", [](Conv& s) { s.post_ops = {}; });
    Try("no pad in front", [&](Conv& s) {
      for (int d = 0; d < rank_; ++d) s.input_sizes[d] = conv_.PaddedInputSize(d);
      s.input_padding.clear();
    });
    Try("no reverse in front", [](Conv& s) { s.reversed_kernel.clear(); });
    Try("default precision", [](Conv& s) { s.precision = {}; });
    Try("default layouts", [](Conv& s) { s.ClearLayouts(); });
  }

  void Channels() {
    const bool batches = conv_.batch_group_count > 1;
    const std::string group = conv_.groups() > 1 ? " per group" : "";
    for (const int64_t v : Smaller(conv_.groups())) {
      Try(absl::StrCat(batches ? "batch" : "feature", "_group_count=", v),
          [&](Conv& s) { (batches ? s.batch_group_count : s.feature_group_count) = v; });
    }
    for (const auto& [size, name] : {std::pair(&Conv::batch, "batch"),
                                     {&Conv::input_features, "input features"},
                                     {&Conv::output_features, "output features"}}) {
      for (const int64_t v : Smaller(conv_.*size)) {
        Try(absl::StrCat(name, size == &Conv::batch && !batches ? "" : group, "=", v),
            [&, size = size](Conv& s) { s.*size = v; });
      }
    }
    // Without groups, the same number of channels.
    Try("", [&](Conv& s) {
      s.batch *= std::exchange(s.batch_group_count, 1);
      s.input_features *= std::exchange(s.feature_group_count, 1);
      s.output_features *= conv_.groups();
    });
  }

  void DropDimension(int d) {
    const auto drop = [&](Conv& s) {
      const std::array parts = {&s.labels.input, &s.labels.kernel, &s.labels.output};
      for (int i = 0; i < 3; ++i) {
        const int64_t axis = (*parts[i])[kSpatial + d];
        for (Dims* order : {parts[i], &s.operands()[i]->layout}) {
          order->erase(std::remove(order->begin(), order->end(), axis), order->end());
          for (int64_t& other : *order) other -= other > axis ? 1 : 0;
        }
      }
      s.window.erase(s.window.begin() + d);
      s.input_sizes.erase(s.input_sizes.begin() + d);
      if (!s.input_padding.empty()) s.input_padding.erase(s.input_padding.begin() + d);
      s.reversed_kernel.erase(std::remove(s.reversed_kernel.begin(), s.reversed_kernel.end(), d),
                              s.reversed_kernel.end());
      for (int64_t& other : s.reversed_kernel) other -= other > d ? 1 : 0;
    };
    Try(absl::StrCat("no spatial dimension ", d), drop, d);
    // A fault that needs several products or results may take them along another dimension.
    Try(
        "",
        [&](Conv& s) {
          drop(s);
          s.input_features *= conv_.window[d].size;
        },
        d);
    Try(
        "",
        [&](Conv& s) {
          drop(s);
          s.batch *= conv_.OutputDims()[kSpatial + d];
        },
        d);
  }

  // Applies the edit alone, and then with the input resized to give as many outputs as before.
  void TryWindow(int d, const std::string& change, absl::FunctionRef<void(WindowDimension&)> edit) {
    Try(change + In(d), [&](Conv& s) { edit(s.window[d]); });
    Try("", [&](Conv& s) {
      WindowDimension& w = s.window[d];
      edit(w);
      const int64_t span = (std::max<int64_t>(conv_.OutputDims()[kSpatial + d], 1) - 1) * w.stride +
                           w.Extent() - w.padding_low - w.padding_high;
      s.input_sizes[d] = std::max<int64_t>((span + w.lhs_dilation - 2) / w.lhs_dilation + 1, 1);
    });
  }

  void WindowAttributes(int d) {
    using W = WindowDimension;
    const W& window = conv_.window[d];
    Try("", [&](Conv& s) {
      s.window[d] = {};
      s.input_sizes[d] = 1;
    });
    TryWindow(d, "no reversal", [](W& w) { w.reversal = false; });
    TryWindow(d, "no padding", [](W& w) { w.padding_low = w.padding_high = 0; });
    for (const auto& [field, name] : {std::pair(&W::lhs_dilation, "lhs_dilate"),
                                      {&W::rhs_dilation, "rhs_dilate"},
                                      {&W::stride, "stride"},
                                      {&W::padding_high, "high padding"},
                                      {&W::padding_low, "low padding"},
                                      {&W::size, "window size"}}) {
      for (const int64_t v : Towards(window.*field, W().*field)) {
        TryWindow(d, absl::StrCat(name, "=", v), [&, field = field](W& w) { w.*field = v; });
      }
    }
    for (const int64_t v : Smaller(conv_.input_sizes[d])) {
      Try(absl::StrCat("input size=", v, In(d)), [&](Conv& s) { s.input_sizes[d] = v; });
    }
    Try("", [&](Conv& s) {
      s.window[d].padding_low = std::exchange(s.window[d].padding_high, window.padding_low);
    });
    Try("", [&](Conv& s) {
      s.reversed_kernel.erase(std::remove(s.reversed_kernel.begin(), s.reversed_kernel.end(), d),
                              s.reversed_kernel.end());
    });
    for (const auto field : {&PadDimension::interior, &PadDimension::high, &PadDimension::low}) {
      if (conv_.input_padding.empty()) break;
      for (const int64_t v : Towards(conv_.input_padding[d].*field, 0)) {
        Try("", [&](Conv& s) { s.input_padding[d].*field = v; });
      }
    }
    if (d + 1 == rank_) return;
    Try("", [&](Conv& s) {
      std::swap(s.window[d], s.window[d + 1]);
      std::swap(s.input_sizes[d], s.input_sizes[d + 1]);
    });
  }

  void Labels() {
    Try("channels-first labels", [&](Conv& s) { s.labels = ChannelsFirstLabels(rank_); });
    Try("", [&](Conv& s) { s.labels = ChannelsLastLabels(rank_); });
    int i = 0;
    for (const auto part :
         {&DimensionLabels::input, &DimensionLabels::kernel, &DimensionLabels::output}) {
      Try("", [&](Conv& s) { s.labels.*part = Iota(rank_ + 2); });
      // The same order in memory, said with labels alone.
      Try("", [&](Conv& s) {
        if (s.operands()[i]->layout.empty()) return;
        s.labels.*part =
            Gather(Scatter(DefaultLayout(rank_ + 2), s.operands()[i]->layout), s.labels.*part);
        s.operands()[i]->layout.clear();
      });
      Try("", [&](Conv& s) { s.operands()[i]->layout.clear(); });
      for (int a = 0; a <= rank_; ++a) {
        Try("", [&](Conv& s) { std::swap((s.labels.*part)[a], (s.labels.*part)[a + 1]); });
      }
      ++i;
    }
  }

  void PlainTypes() {
    for (const Types& types : kPlainTypes) {
      Try(types[0] == types[2] ? kTypeNames[types[0]] : "", [&](Conv& s) {
        s.set_types(types);
        if (IsFloat(types[0])) s.post_ops.Remove(Slot::kConvert);
      });
    }
  }

  void FewerPostOps() {
    for (const auto& [slot, name] : {std::pair(Slot::kActivation, "activation"),
                                     {Slot::kBinary, "broadcast tensor"},
                                     {Slot::kSide, "side input"},
                                     {Slot::kBias, "bias"},
                                     {Slot::kIntegerBias, "integer bias"},
                                     {Slot::kScale, "scale"},
                                     {Slot::kConvert, "final convert"}}) {
      Try(absl::StrCat("no ", name), [slot = slot](Conv& s) { s.post_ops.Remove(slot); });
    }
    for (size_t i = 0; i < conv_.post_ops.list.size(); ++i) {
      PostOp op = conv_.post_ops.list[i];
      const auto replace = [&](const char* change, const PostOp& other) {
        Try(change, [&](Conv& s) { s.post_ops.list[i] = other; });
      };
      Try("", [&](Conv& s) { s.post_ops.list.erase(s.post_ops.list.begin() + i); });
      if (i > 0) Try("", [&](Conv& s) { std::swap(s.post_ops.list[i - 1], s.post_ops.list[i]); });
      const PostOp plain = PlainestOf(op);
      replace(plain.kind != op.kind              ? Info(plain.kind).name
              : op.kind == PostOpKind::kSide     ? "no side scale"
              : op.kind == PostOpKind::kQuantize ? "no result zero point"
                                                 : "",
              plain);
      if (op.kind != PostOpKind::kQuantize && op.kind != PostOpKind::kConvert)
        replace("", Usual(op.kind));
      if (op.constant && !op.ceiling) op.constant = Info(op.kind).constant.value_or(2);
      replace("", op);
    }
  }

  void ZeroPoints() {
    Try("no convert in front", [](Conv& s) { s.quantization.widened = false; });
    Try("", [](Conv& s) { s.quantization = {}; });
    if (conv_.quantization.per_channel) {
      Try("one kernel zero point", [](Conv& s) {
        s.quantization.per_channel = false;
        s.quantization.kernel_zero_point = 1;
      });
      Try("no kernel zero point", [](Conv& s) { s.quantization.per_channel = false; });
    }
    for (const auto& [field, name] : {std::pair(&Quantization::input_zero_point, "input"),
                                      {&Quantization::kernel_zero_point, "kernel"}}) {
      std::vector<int64_t> values = Towards(conv_.quantization.*field, 0);
      if (conv_.quantization.*field < 0) values.insert(values.begin() + 1, 1);
      for (const int64_t v : values) {
        Try(v == 0 ? absl::StrCat("no ", name, " zero point") : "",
            [&, field = field](Conv& s) { s.quantization.*field = v; });
      }
    }
    for (const int64_t v : Towards(conv_.ResultZeroPoint(), 0)) {
      Try("", [&](Conv& s) { s.post_ops.list.back().constant = v; });
    }
  }

  static std::vector<int64_t*> Sizes(Conv& s) {
    std::vector<int64_t*> sizes = {&s.batch, &s.input_features, &s.output_features,
                                   &s.feature_group_count, &s.batch_group_count};
    for (int d = 0; d < s.spatial_rank(); ++d) {
      WindowDimension& w = s.window[d];
      sizes.insert(sizes.end(), {&s.input_sizes[d], &w.size, &w.stride, &w.lhs_dilation,
                                 &w.rhs_dilation, &w.padding_low, &w.padding_high});
    }
    return sizes;
  }

  // Sizes that must stay equal can only shrink together.
  void EqualSizes() {
    Conv copy = conv_;
    std::multiset<int64_t> values;
    for (const int64_t* size : Sizes(copy)) values.insert(*size);
    for (const int64_t value : std::set(values.begin(), values.end())) {
      if (value < 2 || values.count(value) < 2) continue;
      for (const int64_t v : Towards(value, 1)) {
        Try("", [&](Conv& s) {
          for (int64_t* size : Sizes(s)) *size = *size == value ? v : *size;
        });
      }
    }
  }

  // Every tiny window with the features that this one has. Single moves often cannot reach the
  // smallest, and then one cause would come back in many shapes.
  void SmallWindows(int d) {
    const WindowDimension& window = conv_.window[d];
    if (std::get<1>(cost_) > 512) return;
    const auto least = [](int64_t value, int64_t unit) {
      return value > unit ? unit + 1 : value < unit ? unit - 1 : unit;
    };
    WindowDimension w = {.stride = least(window.stride, 1),
                         .padding_low = least(window.padding_low, 0),
                         .padding_high = least(window.padding_high, 0),
                         .lhs_dilation = least(window.lhs_dilation, 1),
                         .rhs_dilation = least(window.rhs_dilation, 1),
                         .reversal = window.reversal};
    std::vector<WindowDimension> windows = {w};
    for (const auto field :
         {&WindowDimension::stride, &WindowDimension::padding_low, &WindowDimension::padding_high,
          &WindowDimension::lhs_dilation, &WindowDimension::rhs_dilation}) {
      if (w.*field != WindowDimension().*field) {
        windows.emplace_back(w).*field = WindowDimension().*field;
      }
    }
    std::swap(w.padding_low, w.padding_high);
    windows.push_back(w);
    for (WindowDimension small : windows) {
      for (small.size = 1; small.size <= 3; ++small.size) {
        for (int64_t size = 1; size <= 4; ++size) {
          Try("", [&](Conv& s) {
            s.window[d] = small;
            s.input_sizes[d] = size;
          });
        }
      }
    }
  }

  const Conv& conv_;
  const std::tuple<int64_t, int64_t, int64_t, int64_t> cost_;
  const int rank_;
  std::vector<ConvShrink> shrinks_;
};

}  // namespace

std::vector<ConvShrink> ShrinkConv(const Conv& conv) { return Moves(conv).All(); }

}  // namespace convcheck
