// The HLO IR. Everything is a plain value: copying clones, and == compares every attribute.
#ifndef CONVCHECK_HLO_MODULE_H_
#define CONVCHECK_HLO_MODULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hlo/convolution.h"
#include "hlo/shape.h"
#include "hlo/tensor.h"

namespace convcheck {

enum class Opcode : uint8_t {
  kParameter,
  kConstant,
  kIota,
  kTuple,
  kGetTupleElement,
  kConvolution,
  kCustomCall,
  kReduceWindow,
  kCopy,
  kReshape,
  kTranspose,
  kBroadcast,
  kSlice,
  kConcatenate,
  kPad,
  kReverse,
  kConvert,
  kNegate,
  kAbs,
  kRoundNearestEven,
  kExpm1,
  kTanh,
  kLogistic,
  kErf,
  kAdd,
  kSubtract,
  kMultiply,
  kMaximum,
  kMinimum,
  kCompare,
  kSelect,
  kClamp,
  kExp,
  kDivide,
};

struct OpcodeInfo {
  enum Kind : uint8_t { kLeaf, kTuples, kSums, kMovement, kConversion, kArithmetic };

  Opcode opcode;
  const char* name;
  Kind kind;
  int arity;  // -1 for any number.
  bool needs_float = false;
};

// A row for each Opcode, in its order.
inline constexpr auto kOpcodes = std::to_array<OpcodeInfo>({
    {Opcode::kParameter, "parameter", OpcodeInfo::kLeaf, 0},
    {Opcode::kConstant, "constant", OpcodeInfo::kLeaf, 0},
    {Opcode::kIota, "iota", OpcodeInfo::kLeaf, 0},
    {Opcode::kTuple, "tuple", OpcodeInfo::kTuples, -1},
    {Opcode::kGetTupleElement, "get-tuple-element", OpcodeInfo::kTuples, 1},
    {Opcode::kConvolution, "convolution", OpcodeInfo::kSums, 2},
    {Opcode::kCustomCall, "custom-call", OpcodeInfo::kSums, -1},
    {Opcode::kReduceWindow, "reduce-window", OpcodeInfo::kSums, 2},
    {Opcode::kCopy, "copy", OpcodeInfo::kMovement, 1},
    {Opcode::kReshape, "reshape", OpcodeInfo::kMovement, 1},
    {Opcode::kTranspose, "transpose", OpcodeInfo::kMovement, 1},
    {Opcode::kBroadcast, "broadcast", OpcodeInfo::kMovement, 1},
    {Opcode::kSlice, "slice", OpcodeInfo::kMovement, 1},
    {Opcode::kConcatenate, "concatenate", OpcodeInfo::kMovement, -1},
    {Opcode::kPad, "pad", OpcodeInfo::kMovement, 2},
    {Opcode::kReverse, "reverse", OpcodeInfo::kMovement, 1},
    {Opcode::kConvert, "convert", OpcodeInfo::kConversion, 1},
    {Opcode::kNegate, "negate", OpcodeInfo::kArithmetic, 1},
    {Opcode::kAbs, "abs", OpcodeInfo::kArithmetic, 1},
    {Opcode::kRoundNearestEven, "round-nearest-even", OpcodeInfo::kArithmetic, 1,
     /*needs_float=*/true},
    {Opcode::kExpm1, "exponential-minus-one", OpcodeInfo::kArithmetic, 1, /*needs_float=*/true},
    {Opcode::kTanh, "tanh", OpcodeInfo::kArithmetic, 1, /*needs_float=*/true},
    {Opcode::kLogistic, "logistic", OpcodeInfo::kArithmetic, 1, /*needs_float=*/true},
    {Opcode::kErf, "erf", OpcodeInfo::kArithmetic, 1, /*needs_float=*/true},
    {Opcode::kAdd, "add", OpcodeInfo::kArithmetic, 2},
    {Opcode::kSubtract, "subtract", OpcodeInfo::kArithmetic, 2},
    {Opcode::kMultiply, "multiply", OpcodeInfo::kArithmetic, 2},
    {Opcode::kMaximum, "maximum", OpcodeInfo::kArithmetic, 2},
    {Opcode::kMinimum, "minimum", OpcodeInfo::kArithmetic, 2},
    {Opcode::kCompare, "compare", OpcodeInfo::kArithmetic, 2},
    {Opcode::kSelect, "select", OpcodeInfo::kArithmetic, 3},
    {Opcode::kClamp, "clamp", OpcodeInfo::kArithmetic, 3},
    {Opcode::kExp, "exponential", OpcodeInfo::kArithmetic, 1, /*needs_float=*/true},
    {Opcode::kDivide, "divide", OpcodeInfo::kArithmetic, 2, /*needs_float=*/true},
});
inline constexpr auto kOpcodeNames = Column<Opcode>(kOpcodes, &OpcodeInfo::name);

constexpr const OpcodeInfo& Info(Opcode op) { return kOpcodes[static_cast<size_t>(op)]; }
constexpr bool IsLeaf(Opcode op) { return Info(op).kind == OpcodeInfo::kLeaf; }
constexpr bool IsMovement(Opcode op) { return Info(op).kind == OpcodeInfo::kMovement; }
constexpr bool IsArithmetic(Opcode op) { return Info(op).kind == OpcodeInfo::kArithmetic; }
constexpr bool IsElementwise(Opcode op) { return IsArithmetic(op) || op == Opcode::kConvert; }

enum class Direction : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };
inline constexpr Names<Direction, 6> kDirectionNames = {{"EQ", "NE", "LT", "LE", "GT", "GE"}};

struct SliceDimension {
  int64_t start = 0;
  int64_t limit = 0;
  int64_t stride = 1;
  bool operator==(const SliceDimension&) const = default;
};

struct PadDimension {
  int64_t low = 0;
  int64_t high = 0;
  int64_t interior = 0;

  int64_t PaddedSize(int64_t n) const { return low + (n == 0 ? 0 : n + (n - 1) * interior) + high; }
  bool operator==(const PadDimension&) const = default;
};

// An instruction's position in its computation.
using Id = int;

// Attributes that an opcode does not use keep their defaults.
struct Instruction {
  Opcode opcode = Opcode::kParameter;
  Shape shape;
  std::vector<Id> operands;  // Earlier instructions.
  std::string name;

  int64_t index = 0;                     // parameter, get-tuple-element, iota
  Tensor literal;                        // constant
  Dims dimensions;                       // transpose, broadcast, concatenate, reverse
  std::vector<SliceDimension> slice;     // slice
  std::vector<PadDimension> padding;     // pad
  Direction direction = Direction::kEq;  // compare
  ConvAttributes conv;                   // convolution, custom-call; reduce-window has the window
  int to_apply = 0;                      // reduce-window: an earlier computation
  std::string target;                    // custom-call
  std::string backend_config;            // custom-call

  bool operator==(const Instruction&) const = default;
};

struct Computation {
  std::string name;
  std::vector<Instruction> instructions;
  Id root = 0;

  const Instruction& operator[](Id id) const { return instructions[id]; }
  Id size() const { return static_cast<Id>(instructions.size()); }
  const Shape& result_shape() const { return instructions[root].shape; }
  // In order of parameter number.
  std::vector<Id> Parameters() const;
  // For each instruction, those that use it, each once.
  std::vector<std::vector<Id>> Users() const;
  bool operator==(const Computation&) const = default;
};

struct Module {
  std::string name;
  std::vector<Computation> called;  // Those that instructions refer to.
  Computation entry;
  bool operator==(const Module&) const = default;
};

// The value of a finite scalar constant, broadcast or not. `id` may be -1.
std::optional<double> ScalarOf(const Computation& computation, Id id);

// Drops what the root does not depend on. Parameters stay.
void RemoveDeadInstructions(Computation& computation);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_MODULE_H_
