// Job::Compute: lists each result's products, and sums them in the job's arithmetic.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/faults/job.h"

namespace convcheck::zoo {
namespace {

// Spatial offsets. `x` is -1 in padding or a hole.
struct Site {
  int64_t x, w, y;
};

// All of a call's products are held at once, and a transposed patch embedding can have billions.
constexpr int64_t kMaxTerms = 1 << 26;

// Nothing if there are too many.
std::optional<std::vector<Site>> ListSites(const Job& job) {
  std::vector<Site> sites = {{0, 0, 0}};
  for (size_t d = 0; d < job.axes.size(); ++d) {
    const Axis& axis = job.axes[d];
    std::vector<Site> longer;
    for (int64_t p = 0; p < axis.output; ++p) {
      for (int64_t k = 0; k < axis.kernel; ++k) {
        Tap tap = job.CorrectTap(axis, p, k);
        if (job.edit_tap) job.edit_tap(d, p, k, tap);
        const bool inside = tap.x >= 0 && tap.x < axis.input;
        if (tap.w < 0 || tap.w >= axis.kernel || (!inside && !job.arithmetic.multiplies_padding)) {
          continue;
        }
        if (longer.size() + sites.size() > kMaxTerms / 4) return std::nullopt;
        for (const Site& s : sites) {
          longer.push_back({inside && s.x >= 0 ? s.x * axis.input + tap.x : -1,
                            s.w * axis.kernel + tap.w, s.y * axis.output + p});
        }
      }
    }
    sites = std::move(longer);
  }
  return sites;
}

// Calls visit(result offset, term) for every product.
template <typename Visit>
void ForEachTerm(const Job& job, const std::vector<Site>& sites, const Visit& visit) {
  const convcheck_problem& p = job.problem;
  const int64_t features = p.w->dims[0];
  const int64_t x_size = SizeOf(*p.x) / (p.x->dims[0] * p.x->dims[1]);
  const int64_t w_size = SizeOf(*p.w) / (features * job.inputs);
  const int64_t y_size = SizeOf(*p.y) / (job.batch * features);
  for (int64_t row = 0; row < job.batch * features; ++row) {
    const int64_t n = row / features;
    const int64_t o = row % features;
    const int64_t group = o / job.outputs;
    for (int64_t i = 0; i < job.inputs; ++i) {
      Channel c = {p.batch_groups > 1 ? group * job.batch + n : n,
                   p.feature_groups > 1 ? group * job.inputs + i : i, o, i};
      if (job.edit_channel) job.edit_channel(n, o, i, c);
      const auto within = [](int64_t value, int64_t size) { return value >= 0 && value < size; };
      if (!within(c.batch, p.x->dims[0]) || !within(c.feature, p.x->dims[1]) ||
          !within(c.kernel_output, features) || !within(c.kernel_input, job.inputs)) {
        continue;
      }
      for (const Site& site : sites) {
        const int64_t x = (c.batch * p.x->dims[1] + c.feature) * x_size + site.x;
        const int64_t w = (c.kernel_output * job.inputs + c.kernel_input) * w_size + site.w;
        const int64_t y = row * y_size + site.y;
        if (job.pass == CONVCHECK_BACKWARD_INPUT) {
          if (site.x >= 0) visit(x, Term{job.y[y], job.w[w]});
        } else {
          const bool filter = job.pass == CONVCHECK_BACKWARD_FILTER;
          visit(filter ? w : y,
                Term{site.x < 0 ? job.padding_value : job.x[x], filter ? job.y[y] : job.w[w]});
        }
      }
    }
  }
}

class FloatSums {
 public:
  FloatSums(const Job& job, ElementType result)
      : job_(job),
        format_(job.arithmetic.accumulator.value_or(result == ElementType::kF64 ? kF64Format
                                                                                : kF32Format)) {}

  double Round(double value) const {
    value = format_.Round(value);
    return job_.arithmetic.flushes && std::abs(value) < format_.SmallestNormal() ? 0 : value;
  }

  double Sum(Terms terms, double start) const {
    if (const TensorCore* core = job_.arithmetic.tensor_core) {
      return core->Sum(terms, start,
                       job_.x_type == ElementType::kF32 ? kTF32Format : FormatOf(job_.x_type),
                       format_);
    }
    const size_t half = terms.size() / 2;
    switch (job_.arithmetic.order) {
      case Order::kReversed:
        return std::accumulate(terms.rbegin(), terms.rend(), start,
                               [this](double s, const Term& t) { return Step(s, t); });
      case Order::kPairwise:
        return half == 0 ? InOrder(terms, start)
                         : Round(Sum(terms.first(half), start) + Sum(terms.subspan(half), 0));
      case Order::kSplit:
        for (size_t at = 0; at < terms.size(); at += 7) {
          start = Round(start + InOrder(Block(terms, at, 7), 0));
        }
        return start;
      case Order::kMatrixUnit:
        for (size_t at = 0; at < terms.size(); at += 4) {
          start = AlignedSum(Block(terms, at, 4), start);
        }
        return start;
      default:
        return InOrder(terms, start);
    }
  }

 private:
  static Terms Block(Terms terms, size_t at, size_t size) {
    return terms.subspan(at, std::min(size, terms.size() - at));
  }

  double Step(double sum, const Term& term) const {
    if (job_.arithmetic.fma && !job_.edit_product) return Round(std::fma(term.a, term.b, sum));
    double product = Round(term.a * term.b);
    if (job_.edit_product) job_.edit_product(product);
    return Round(sum + product);
  }

  double InOrder(Terms terms, double sum) const {
    for (const Term& term : terms) sum = Step(sum, term);
    return sum;
  }

  // Aligns exact products to the largest exponent, cuts them there, and truncates their sum.
  double AlignedSum(Terms terms, double start) const {
    double largest = std::abs(start);
    for (const Term& term : terms) largest = std::max(largest, std::abs(term.a * term.b));
    if (format_ == kF64Format || !(largest > 0 && largest <= format_.Largest())) {
      return InOrder(terms, start);
    }
    const int place = std::ilogb(largest) + 1 - format_.significand_bits;
    double sum = std::trunc(std::ldexp(start, -place));
    for (const Term& term : terms) sum += std::trunc(std::ldexp(term.a * term.b, -place));
    return format_.Truncate(std::ldexp(sum, place));
  }

  const Job& job_;
  FloatFormat format_;
};

__int128 ExactSum(const Job& job, Terms terms, int64_t x_zero_point, int64_t w_zero_point) {
  if (job.integer_sum) return job.integer_sum(terms, x_zero_point, w_zero_point);
  __int128 sum = 0;
  for (const Term& term : terms) {
    int64_t product = (static_cast<int64_t>(term.a) - x_zero_point) *
                      (static_cast<int64_t>(term.b) - w_zero_point);
    if (auto edited = static_cast<double>(product); job.edit_product) {
      job.edit_product(edited);
      product = static_cast<int64_t>(edited);
    }
    sum += product;
  }
  return sum;
}

// Of the result's element at `offset`, in an accumulator of `type`.
double IntegerSum(const Job& job, Terms terms, int64_t offset, ElementType type) {
  const bool forward = job.pass == CONVCHECK_FORWARD || job.pass == CONVCHECK_FUSED;
  const int64_t feature = forward ? job.Coordinate(offset, 1) : 0;
  __int128 sum = ExactSum(job, terms, static_cast<int64_t>(job.x_zero_point),
                          static_cast<int64_t>(job.w_zero_points[feature]));
  if (!job.arithmetic.scales_bias_apart) sum += static_cast<int64_t>(job.integer_bias[feature]);
  if (job.arithmetic.integers_through_f32) {
    return ConvertTo(type, kF32Format.Round(static_cast<double>(sum)));
  }
  return job.arithmetic.saturates ? ConvertTo(type, static_cast<double>(sum))
                                  : WrapTo(type, static_cast<int64_t>(sum));
}

void FlushOperands(Job& job) {
  const convcheck_problem& p = job.problem;
  for (auto [values, tensor] : {std::pair(&job.x, p.x),
                                {&job.w, p.w},
                                {&job.y, p.y},
                                {&job.bias, p.bias},
                                {&job.side, p.side}}) {
    // FP8 is widened first, and is then normal.
    if (tensor == nullptr || !IsFloat(TypeOf(*tensor)) || IsFloat8(TypeOf(*tensor))) continue;
    const double least = FormatOf(TypeOf(*tensor)).SmallestNormal();
    for (double& value : *values) value = std::abs(value) < least ? 0 : value;
  }
}

// From a fused job's sum to its activation.
double FixedPostOps(const Job& job, const FloatSums& floats, int64_t offset, double sum) {
  const auto step = [&](double value) { return floats.Round(value); };
  const int64_t o = job.Coordinate(offset, 1);
  if (job.epilogue) return job.epilogue(offset, sum * job.channel_scale[o]);
  const double scale = job.scale * job.channel_scale[o];  // One of them is 1.
  if (job.rescale) return job.Activate(job.rescale(static_cast<int64_t>(sum), scale));
  double value = step(scale * step(sum));
  if (job.arithmetic.scales_bias_apart)
    value = step(value + step(scale * step(job.integer_bias[o])));
  if (!job.side.empty()) value = step(value + step(job.side_scale * job.side[offset]));
  return job.Activate(step(value + job.bias[o]));
}

double ListedPostOps(const Job& job, const FloatSums& floats, int64_t offset, double value) {
  for (const ListedOp& op : job.post_ops) {
    const double operand = op.dims.empty() ? op.alpha : job.OperandAt(op, offset);
    if (op.kind == CONVCHECK_ADD) {
      value = floats.Round(value + floats.Round(op.alpha * operand));
    } else if (op.kind == CONVCHECK_MULTIPLY) {
      value = floats.Round(value * operand);
    } else if (op.kind == CONVCHECK_CLIP) {
      value = std::min(std::max(value, op.alpha), op.beta);
    } else {
      value = job.Activate(op.kind, operand, value);
    }
  }
  return value;
}

void SumBiasGradient(Job& job) {
  const size_t image = job.y.size() / (job.batch * job.bias.size());
  std::vector<std::vector<Term>> terms(job.bias.size());
  for (size_t i = 0; i < job.y.size(); ++i)
    terms[i / image % terms.size()].push_back({job.y[i], 1});
  const FloatSums floats(job, TypeOf(*job.problem.bias));
  for (size_t o = 0; o < terms.size(); ++o) job.bias[o] = floats.Sum(terms[o], 0);
}

}  // namespace

void Job::Compute() {
  if (arithmetic.flushes) FlushOperands(*this);
  std::vector<double>& out = result();
  const ElementType type = TypeOf(result_tensor());
  const bool fused = pass == CONVCHECK_FUSED;
  const bool integers = !IsFloat(fused ? x_type : type) || integer_sum;
  const std::vector<double> transformed =
      arithmetic.winograd ? WinogradSums(*this) : std::vector<double>();

  // A counting sort of the products by their result.
  const std::optional<std::vector<Site>> sites =
      arithmetic.winograd ? std::vector<Site>() : ListSites(*this);
  std::vector<int64_t> ends(out.size() + 1);
  if (sites) ForEachTerm(*this, *sites, [&](int64_t at, const Term&) { ++ends[at + 1]; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  if (!sites || ends.back() > kMaxTerms) {
    status = CONVCHECK_OUT_OF_MEMORY;
    return;
  }
  static thread_local std::vector<Term> terms;  // Fresh pages would take longer than the sums.
  if (std::ssize(terms) < ends.back()) terms.resize(ends.back());
  ForEachTerm(*this, *sites, [&](int64_t at, const Term& term) { terms[ends[at]++] = term; });

  const FloatSums floats(*this, type);
  const bool starts_from_bias =
      fused && arithmetic.bias_first && !integers && scale == 1 && problem.channel_scale == nullptr;
  for (size_t i = 0; i < out.size(); ++i) {
    const Terms own(terms.begin() + (i == 0 ? 0 : ends[i - 1]), terms.begin() + ends[i]);
    if (starts_from_bias) {
      const double own_side = side.empty() ? 0 : floats.Round(side_scale * side[i]);
      out[i] = Activate(floats.Sum(own, floats.Round(bias[Coordinate(i, 1)] + own_side)));
    } else {
      out[i] = arithmetic.winograd ? transformed[i]
               : integers
                   ? IntegerSum(*this, own, i, fused || IsFloat(type) ? ElementType::kS32 : type)
                   : floats.Sum(own, 0);
      if (fused) out[i] = FixedPostOps(*this, floats, i, out[i]);
    }
    if (fused) out[i] = ListedPostOps(*this, floats, i, out[i]);
    if (pass == CONVCHECK_BACKWARD_INPUT && !bias.empty()) {
      out[i] = floats.Round(out[i] + bias[Coordinate(i, 1)]);
    }
  }
  if (writes_bias()) SumBiasGradient(*this);
}

}  // namespace convcheck::zoo
