#include "generators/data.h"

#include <algorithm>
#include <cmath>

#include "generators/draw.h"

namespace convcheck {

namespace {

// For the input, the kernel and all other parameters.
struct Recipes {
  Recipe input;
  Recipe kernel;
  Recipe other = {.limit = 9};
};

// Leaves about `kept` of a result's `products`.
int64_t Thinning(int64_t products, int64_t kept) {
  return std::max<int64_t>((products + kept - 1) / kept, 1);
}

Recipes Exact(Draw& draw, int64_t products) {
  Recipes recipes = {.input = {.limit = draw.Size({2, 3, 3, 7})},
                     .kernel = {.limit = draw.Size({2, 3, 3, 7})}};
  if (draw.Percent(12)) {  // Small enough to be exact in a bf16 accumulator.
    recipes.input.limit = recipes.kernel.limit = 2;
    recipes.kernel.thinning = Thinning(products, 32);
  }
  return recipes;
}

Recipes FullRange(Draw& draw, const Conv& conv) {
  const auto limit = [&](ElementType type) -> int64_t {
    if (type == ElementType::kS32) return draw.Size({1 << 10, 1 << 14, 1 << 20});
    if (type == ElementType::kS4) return 8;
    // Some backends take a symmetric range only, or seven bits.
    return type == ElementType::kU8 ? draw.Size({255, 255, 255, 127})
                                    : draw.Size({128, 128, 127, 63});
  };
  Recipes recipes = {.input = {.limit = limit(conv.input.type)},
                     .kernel = {.limit = limit(conv.kernel.type)}};
  recipes.other.limit = 128;
  // Scales are small where the result is to be quantized, so keep some sums from saturating.
  if (draw.Percent(25)) recipes.kernel.limit = 3;
  return recipes;
}

Recipes Probe(Draw& draw, const Conv& conv, int64_t products) {
  const ElementType result = IsFloat(conv.output.type) ? conv.output.type : conv.input.type;
  Recipes recipes;
  if (draw.Percent(50)) {  // Every bit of one operand must survive.
    recipes = {{.pattern = Pattern::kSignificands, .limit = 2},
               {.pattern = Pattern::kPowers, .limit = 2}};
    if (draw.Percent(30)) recipes.kernel.pattern = Pattern::kSignificands;
    recipes.kernel.thinning = Thinning(products, draw.Between(1, 2));
    if (draw.Percent(50)) recipes.other = {.pattern = Pattern::kSignificands, .limit = 2};
  } else {  // A small term beside large ones is lost in a narrow sum, or lands on a tie.
    const int bits = FormatOf(result).significand_bits;
    const int64_t exponent = bits <= 11 ? bits + draw.Between(0, 1) : bits - draw.Between(4, 11);
    recipes = {{.pattern = Pattern::kCancelling,
                .limit = std::min<int64_t>(exponent, FormatOf(conv.input.type).max_exponent - 3)},
               {.pattern = Pattern::kPowers,
                .limit = 0,
                .thinning = Thinning(products, draw.Between(3, 6))}};
  }
  if (conv.input.type == conv.kernel.type && draw.Percent(50)) {
    std::swap(recipes.input.pattern, recipes.kernel.pattern);
    std::swap(recipes.input.limit, recipes.kernel.limit);
  }
  return recipes;
}

Recipes Real(Draw& draw, const Conv& conv, int64_t products) {
  const Pattern pattern = draw.OneOf({Pattern::kUniform, Pattern::kUniform, Pattern::kNormal,
                                      Pattern::kPositive, Pattern::kSignificands});
  const bool half = IsNarrow(conv.input.type) || conv.input.type == ElementType::kF16 ||
                    conv.output.type == ElementType::kF16;
  const Recipe recipe = {.pattern = pattern, .limit = half ? 3 : draw.Size({4, 16})};
  Recipes recipes = {recipe, recipe, {.pattern = Pattern::kUniform}};
  // Models scale an FP8 tensor to fill its range, so that sums pass what the result can hold.
  if (IsFloat8(conv.input.type) && draw.Percent(50)) {
    recipes.input = {.limit = static_cast<int64_t>(Highest(conv.input.type))};
  }
  // With more products than this, a bound that allows for TF32, or for operands rounded to a
  // narrower result type, would let a dropped one pass.
  recipes.kernel.thinning = Thinning(products, Holds(conv.output.type, conv.input.type) ? 192 : 24);
  return recipes;
}

Recipes Special(Draw& draw, const Conv& conv) {
  Recipes recipes;
  const int64_t target = draw.Between(0, conv.Roles().size() > 2 ? 4 : 3);
  const auto special = [&](int64_t size) {
    return Recipe{.pattern = Pattern::kSpecial,
                  .limit = std::max<int64_t>(size / draw.Between(1, 3), 3)};
  };
  if (target <= 1 || target == 3) recipes.input = special(Product(conv.InputDims()));
  if (target == 2 || target == 3) recipes.kernel = special(Product(conv.KernelDims()));
  if (target == 4) recipes.other = special(8);
  return recipes;
}

// The mean, and the mean square, of what the recipe's values stand for.
std::pair<double, double> Moments(const Recipe& recipe, ElementType type, int64_t zero_point) {
  const bool integers = !IsFloat(type) || recipe.pattern == Pattern::kIntegers;
  const double limit = recipe.pattern == Pattern::kSpecial || !integers
                           ? 3
                           : std::min(static_cast<double>(recipe.limit), Highest(type));
  const double mean = (type == ElementType::kU8 ? limit / 2 : 0) - static_cast<double>(zero_point);
  return {mean, mean * mean + limit * limit / (type == ElementType::kU8 ? 12 : 3)};
}

// The scales and the integer bias of a quantized layer go with the size of its sums.
void FitToSums(const Program& program, DataKind kind, std::vector<Data>& data) {
  const Conv& conv = *program.conv();
  const auto recipe = [&](Role role) -> Recipe& {
    return std::get<Recipe>(data[program.ParameterOf(role)]);
  };
  const int shift = RequantizationShift(conv, recipe(Role::kInput), recipe(Role::kKernel));
  if (conv.post_ops.Has(PostOpKind::kChannelScale)) {
    Recipe& scales = recipe(Role::kChannelScale);
    scales = {kind == DataKind::kReal ? Pattern::kFineScales : Pattern::kScales, scales.seed,
              std::max(shift, 0)};
  }
  if (conv.post_ops.Has(Slot::kIntegerBias) && shift > 0) {
    Recipe& bias = recipe(Role::kIntegerBias);
    bias = {.seed = bias.seed, .limit = int64_t{32} << shift};
  }
}

DataKind KindOf(const Data& data) {
  if (const Recipe* recipe = std::get_if<Recipe>(&data)) {
    using enum Pattern;
    if (recipe->pattern == kIntegers || recipe->pattern == kEvenIntegers) return DataKind::kExact;
    // Scales say nothing of what is convolved.
    if (recipe->pattern == kScales || recipe->pattern == kFineScales) return DataKind::kExact;
    if (recipe->pattern == kSpecial || recipe->pattern == kSubnormals ||
        LoneValue(recipe->pattern)) {
      return DataKind::kSpecial;
    }
    const bool probe = recipe->pattern == kPowers || recipe->pattern == kCancelling ||
                       (recipe->pattern == kSignificands && recipe->limit <= 2);
    return probe ? DataKind::kProbe : DataKind::kReal;
  }
  const std::vector<double> values = std::get<Tensor>(data).ToDoubles();
  if (!std::ranges::all_of(values, [](double v) { return std::isfinite(v); })) {
    return DataKind::kSpecial;
  }
  return std::ranges::all_of(values, [](double v) { return v == std::trunc(v); }) ? DataKind::kExact
                                                                                  : DataKind::kReal;
}

// A module without one gets the data of a single f32 product.
const Conv& ConvOf(const Program& program) {
  static const Conv none;
  return program.first_conv() != nullptr ? *program.first_conv() : none;
}

// In a module of another form, the first two parameters are the best guess.
int64_t OperandOf(const Program& program, Role role) {
  return program.conv() != nullptr ? program.ParameterOf(role) : role == Role::kKernel ? 1 : 0;
}

std::vector<Data> DataFrom(const Recipes& recipes, const Program& program, DataKind kind,
                           Draw& draw) {
  const Conv& conv = ConvOf(program);
  const int64_t input = OperandOf(program, Role::kInput);
  const int64_t kernel = OperandOf(program, Role::kKernel);
  std::vector<Data> data;
  for (int64_t i = 0, count = std::ssize(program.module().entry.Parameters()); i < count; ++i) {
    Recipe recipe = i == input ? recipes.input : i == kernel ? recipes.kernel : recipes.other;
    recipe.seed = draw.Bits() >> 32;
    // Some int8 kernels halve their weights, and are exact on even ones only.
    if (i == kernel && conv.kernel.type == ElementType::kS8 && kind == DataKind::kExact &&
        recipe.seed % 2 == 0) {
      recipe.pattern = Pattern::kEvenIntegers;
      recipe.limit = std::min<int64_t>(2 * recipe.limit, 8);
    }
    recipe.limit = std::min(recipe.limit, kMaxRecipeLimit);
    recipe.thinning = std::min(recipe.thinning, kMaxRecipeLimit);
    data.emplace_back(recipe);
  }
  if (program.conv() != nullptr && IsNarrow(conv.kernel.type)) FitToSums(program, kind, data);
  return data;
}

}  // namespace

std::vector<Data> ChooseData(const Program& program, DataKind kind, uint64_t seed) {
  Draw draw(rc::Random({seed, 0, 0, 0}));
  const Conv& conv = ConvOf(program);
  const int64_t products = conv.ProductsPerSum();
  const bool floats = IsFloat(conv.input.type) && IsFloat(conv.kernel.type);
  const Recipes recipes = kind == DataKind::kExact     ? Exact(draw, products)
                          : kind == DataKind::kSpecial ? Special(draw, conv)
                          : !floats                    ? FullRange(draw, conv)
                          : kind == DataKind::kProbe   ? Probe(draw, conv, products)
                                                       : Real(draw, conv, products);
  return DataFrom(recipes, program, kind, draw);
}

std::vector<Data> DataAround(const Program& program, const Recipe& input, const Recipe& kernel,
                             uint64_t seed) {
  Draw draw(rc::Random({seed, 0, 0, 0}));
  return DataFrom({input, kernel}, program, DataKind::kReal, draw);
}

int RequantizationShift(const Conv& conv, const Recipe& input, const Recipe& kernel) {
  const auto [x, xx] = Moments(input, conv.input.type, conv.quantization.input_zero_point);
  const auto [w, ww] = Moments(kernel, conv.kernel.type, conv.quantization.kernel_zero_point);
  const double products =
      static_cast<double>(conv.ProductsPerSum()) / static_cast<double>(kernel.thinning);
  const double size = std::sqrt(products * xx * ww + products * x * w * products * x * w);
  // FP8 is to saturate now and then.
  return std::clamp(std::ilogb(size + 1) - (IsFloat(conv.input.type) ? 8 : 5),
                    IsFloat8(conv.input.type) ? -5 : 0, 25);
}

DataKind KindOfData(const Case& test_case) {
  DataKind kind = DataKind::kExact;
  for (const Data& data : test_case.data) kind = std::max(kind, KindOf(data));
  return kind;
}

}  // namespace convcheck
