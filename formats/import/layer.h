// A convolution as its source states it. Every reader gives a Layer, and Keep of kept.h makes the
// Conv of as much of it as a case can hold.
//
//   ASSIGN_OR_RETURN(Layer layer, Declare({.input = {.dims = {1, 3, 8}}, .kernel = ...}));
//   layer.Then("add", {AlongFeatures(ElementType::kF32)});
//   layer.Then("relu");
#ifndef CONVCHECK_FORMATS_IMPORT_LAYER_H_
#define CONVCHECK_FORMATS_IMPORT_LAYER_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "conv/conv.h"

namespace convcheck {

// A bit for each of the result's dimensions, in canonical order.
using Axes = uint64_t;
inline constexpr Axes kFeatureAxis = Axes{1} << kFeature;
inline constexpr Axes kAllAxes = ~Axes{0};

struct Argument {
  enum Kind : uint8_t { kValue, kScalar, kTensor };
  Kind kind = kValue;
  int value = 0;  // The position of an earlier operation.
  double scalar = 0;
  // Of a tensor, which does not come from the convolution.
  Axes axes = 0;  // Along which it varies.
  ElementType type = ElementType::kF32;
  std::optional<double> factor;
  std::string note;  // For the case that keeps it.
};

inline Argument ValueOf(int position) { return {.value = position}; }
inline Argument Constant(double scalar) { return {.kind = Argument::kScalar, .scalar = scalar}; }
inline Argument Along(Axes axes, ElementType type) {
  return {.kind = Argument::kTensor, .axes = axes, .type = type};
}
inline Argument AlongFeatures(ElementType type) { return Along(kFeatureAxis, type); }

struct Operation {
  // A function of formula.h, or one of these. Any other name ends the epilogue.
  //   convert(x), round-nearest-even(x), batch-norm(x)
  //   quantize(x, scale, zero point): round(x / scale) + zero point, saturated
  std::string name;
  std::vector<Argument> arguments;
  ElementType type = ElementType::kF32;  // What convert and quantize give.
  // The source's word for it. Empty for what no one would miss, such as the next convolution.
  std::string label;
  bool escapes = false;  // It has uses that are not listed.
};
inline constexpr size_t kMaxOperations = 160;

struct Layer {
  Conv conv;  // Valid. If it has post-ops, the epilogue adds none.
  // What depends on the result, each after its arguments. The first stands for the convolution.
  std::vector<Operation> epilogue = {{}};
  // Whether the result's scale joins the operands', with the activation then in the result's units.
  // That is how runtimes hand a model's quantized layer to a library.
  bool folds_scales = false;
  std::vector<std::string> notes;
  std::vector<std::string> cuts;  // What the source has and the case will lack.

  // Appends an operation on the last value, and on `more`.
  Operation& Then(const std::string& name, const std::vector<Argument>& more = {});
  // Rounds the last value, whose type is PostOpType's or else the sums', as libraries store it.
  void StoreAs(ElementType type, double scale = 1, double zero_point = 0);
};

struct DeclaredTensor {
  ElementType type = ElementType::kF32;
  Dims dims;  // In canonical order, with the features of all groups. The output may leave them out.
  // How it is stored: canonical positions from major to minor, or else strides. With neither, it
  // is stored as the others are.
  Dims order;
  Dims strides;
};

// A convolution in the terms of libraries and frameworks. A gradient is described by its forward
// convolution. An empty list stands for the usual values.
struct Declaration {
  Pass pass = Pass::kForward;
  bool transposed = false;  // Then the kernel's first dimension has the input's features.
  DeclaredTensor input;
  DeclaredTensor kernel;
  DeclaredTensor output;
  Dims stride;
  Dims dilation;
  Dims padding_low;
  Dims padding_high;  // If empty, it follows from the output's sizes, or else equals the low one.
  std::optional<int64_t> groups;
  bool flips_kernel = false;
  bool highest_precision = false;
};

// Of any size or padding, and of a stride or dilation. So no reader's arithmetic overflows.
inline constexpr int64_t kMaxDeclaredSize = int64_t{1} << 36;
inline constexpr int64_t kMaxDeclaredStep = int64_t{1} << 24;

// Checks that it all goes together. A forward layer gets the type of its sums, which is the
// output's only if that and the operands' are floats of 16 bits or more. So end it with StoreAs.
absl::StatusOr<Layer> Declare(const Declaration& declaration);

// What --size gives: the sizes that a model or a log line leaves open.
struct Sizes {
  std::map<std::string, int64_t> given;
  std::set<std::string> used;

  std::optional<int64_t> Use(const std::string& name);
};

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_LAYER_H_
