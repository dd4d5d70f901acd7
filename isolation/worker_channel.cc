#include "isolation/worker_channel.h"

#include <sys/mman.h>

#include <ranges>
#include <sstream>

#include "absl/strings/escaping.h"
#include "cereal/archives/binary.hpp"
#include "cereal/types/array.hpp"
#include "cereal/types/bitset.hpp"
#include "cereal/types/map.hpp"
#include "cereal/types/optional.hpp"
#include "cereal/types/set.hpp"
#include "cereal/types/string.hpp"
#include "cereal/types/utility.hpp"
#include "cereal/types/variant.hpp"
#include "cereal/types/vector.hpp"

// cereal finds these functions by their names.
namespace cereal {

template <typename Archive>
void serialize(Archive& archive, convcheck::Dims& dims) {
  size_t size = dims.size();
  archive(size);
  dims.resize(size);
  archive(binary_data(dims.data(), size * sizeof(int64_t)));
}

template <typename Archive>
void serialize(Archive& archive, absl::Status& status) {
  absl::StatusCode code = status.code();
  std::string message(status.message());
  archive(code, message);
  if (Archive::is_loading::value) status = {code, message};
}

}  // namespace cereal

namespace convcheck {

// Takes a name for each member. The structured binding makes a forgotten one a compile error.
#define CONVCHECK_FIELDS(Type, ...)                                     \
  template <typename Archive>                                           \
  void serialize(Archive& archive, std::type_identity_t<Type>& value) { \
    auto& [__VA_ARGS__] = value;                                        \
    archive(__VA_ARGS__);                                               \
  }

CONVCHECK_FIELDS(Shape, type, dims, layout, is_tuple, elements)
CONVCHECK_FIELDS(WindowDimension, size, stride, low, high, lhs_dilation, rhs_dilation, reversal)
CONVCHECK_FIELDS(DimensionLabels, input, kernel, output)
CONVCHECK_FIELDS(ConvAttributes, window, labels, feature_groups, batch_groups, precision)
CONVCHECK_FIELDS(SliceDimension, start, limit, stride)
CONVCHECK_FIELDS(PadDimension, low, high, interior)
CONVCHECK_FIELDS(Instruction, opcode, shape, operands, name, index, literal, dimensions, slice,
                 padding, direction, conv, to_apply, target, backend_config)
CONVCHECK_FIELDS(Computation, name, instructions, root)
CONVCHECK_FIELDS(Module, name, called, entry)
CONVCHECK_FIELDS(Operand, type, layout)
CONVCHECK_FIELDS(Extent, batch, feature, spatial)
CONVCHECK_FIELDS(PostOp, kind, constant, axis, type, ceiling, extent)
CONVCHECK_FIELDS(Quantization, widened, input_zero_point, kernel_zero_point, per_channel)
CONVCHECK_FIELDS(Recipe, pattern, seed, limit, thinning)
CONVCHECK_FIELDS(Conditions, least_alignment, side_in_place, backward_passes, runs, view,
                 constant_kernel, warm_up, guard_page)
CONVCHECK_FIELDS(Case, program, data, conditions)
CONVCHECK_FIELDS(Steps, bits)
CONVCHECK_FIELDS(Mismatch, index, got)
CONVCHECK_FIELDS(CheckResult, variant, outcome, message, symptom, contract, steps, details, pass,
                 engine, refusal, first, crashed_in, rewritten, output_part)
CONVCHECK_FIELDS(TypeSupport, x, w, y, pass)
CONVCHECK_FIELDS(ValueRange, lowest, highest)
CONVCHECK_FIELDS(Capabilities, types, min_rank, max_rank, feature_groups, batch_groups, stride,
                 padding, asymmetric, negative, lhs_dilation, rhs_dilation, full_reversal,
                 partial_reversal, post_ops, partial_activations, max_listed, optional_bias,
                 no_float_bias, transposed_bias, input_zero_point, kernel_zero_point,
                 channel_zero_points, result_zero_point, positive_scales, input_range, kernel_range,
                 channels_first, channels_last, any_layout, side_in_place, views, constant_kernel,
                 dynamic_shapes, alignment, readable_margin)
CONVCHECK_FIELDS(BackendInfo, name, version, device, flags, declares, engine_count, capabilities,
                 rewrites)
CONVCHECK_FIELDS(OpenMessage, backends, options, memory_bytes, compile_share)
CONVCHECK_FIELDS(OpenedMessage, status, backends, asked_options)
CONVCHECK_FIELDS(CheckMessage, test_case, variant, diagnose, list_only, sample, backends)
CONVCHECK_FIELDS(CheckedMessage, results, poisoned_by, output_parts)

template <typename Archive>
void serialize(Archive& archive, Conv& c) {
  archive(static_cast<ConvAttributes&>(c), c.input, c.kernel, c.output, c.batch, c.input_features,
          c.output_features, c.input_sizes, c.input_padding, c.reversed_kernel, c.post_ops.list,
          c.quantization, c.call);
}

template <typename Archive>
void serialize(Archive& archive, Tensor& tensor) {
  ElementType type = tensor.type();
  Dims dims = tensor.dims();
  archive(type, dims);
  if (Archive::is_loading::value) tensor = Tensor(type, dims);
  archive(cereal::binary_data(tensor.bytes().data(), tensor.bytes().size()));
}

// Constrained, since a Conv and a Module convert to a Program.
template <typename Archive>
void save(Archive& archive, const std::same_as<Program> auto& program) {
  archive(program.is_built());
  program.is_built() ? archive(*program.whole_conv()) : archive(program.module());
}

template <typename Archive>
void load(Archive& archive, Program& program) {
  bool built = false;
  Conv conv;
  Module module;
  archive(built);
  built ? archive(conv) : archive(module);
  program = built ? Program(conv) : Program(std::move(module));
}

Activity* MapActivity(int descriptor) {
  void* memory = mmap(nullptr, sizeof(Activity), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Activity*>(memory);
}

template <typename Message>
std::string Encode(const Message& message) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(message);
  return absl::Base64Escape(bytes.str()) + '\n';
}

template <typename Message>
bool Decode(const std::string& line, Message& message) {
  std::string decoded;
  if (!absl::Base64Unescape(line, &decoded)) return false;
  std::istringstream bytes(decoded);
  try {
    cereal::BinaryInputArchive{bytes}(message);
  } catch (const std::exception&) {
    return false;
  }
  // A backend that damages its process's memory may also damage the reply.
  if constexpr (std::is_same_v<Message, CheckedMessage>) {
    for (const CheckResult& result : std::views::join(message.results)) {
      if (static_cast<int>(result.outcome) >= kOutcomeCount) return false;
    }
    return message.poisoned_by < std::ssize(message.results);
  }
  return true;
}

template std::string Encode(const OpenMessage&);
template std::string Encode(const OpenedMessage&);
template std::string Encode(const CheckMessage&);
template std::string Encode(const CheckedMessage&);
template bool Decode(const std::string&, OpenMessage&);
template bool Decode(const std::string&, OpenedMessage&);
template bool Decode(const std::string&, CheckMessage&);
template bool Decode(const std::string&, CheckedMessage&);

uint64_t HashCase(const Case& test_case) { return std::hash<std::string>()(Encode(test_case)); }

}  // namespace convcheck
