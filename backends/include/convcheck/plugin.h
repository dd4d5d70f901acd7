/* The convcheck plugin interface: C99, no dependencies.
 *
 * A plugin is a shared library that exports convcheck_plugin_open. It declares what it can do, and
 * is then handed one described convolution at a time. convcheck brings each case into the declared
 * form, owns every buffer, and judges the result.
 *
 *   static convcheck_status run(void* context, const convcheck_problem* problem,
 *                               const char* variant, const convcheck_buffers* buffers) { ... }
 *
 *   CONVCHECK_EXPORT convcheck_status convcheck_plugin_open(const convcheck_host* host,
 *                                                           const convcheck_plugin** out) {
 *     static const convcheck_types types[] = {
 *         {CONVCHECK_F32, CONVCHECK_F32, CONVCHECK_F32, CONVCHECK_FORWARD}};
 *     static const convcheck_capabilities capabilities = {
 *         .struct_size = sizeof capabilities, .types = types, .type_count = 1,
 *         .min_spatial_rank = 2, .max_spatial_rank = 2, .layouts = CONVCHECK_CHANNELS_LAST};
 *     static const convcheck_plugin plugin = {
 *         .struct_size = sizeof plugin, .abi_version = CONVCHECK_ABI_VERSION, .name = "mine",
 *         .version = "1.0", .capabilities = &capabilities, .run = run};
 *     *out = &plugin;
 *     return CONVCHECK_OK;
 *   }
 *
 * Structs that start with struct_size only ever grow at the end, and zero is every field's default.
 * Unless a comment says otherwise, a pointer is borrowed for the duration of the call. Calls come
 * from one thread.
 */
#ifndef CONVCHECK_PLUGIN_H_
#define CONVCHECK_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CONVCHECK_ABI_VERSION 1
#define CONVCHECK_EXPORT __attribute__((visibility("default")))

/* Before returning a failure, give its cause to convcheck_host.set_message. */
typedef int32_t convcheck_status;
enum {
  CONVCHECK_OK = 0,
  CONVCHECK_UNSUPPORTED = 1,   /* Declined: never a pass, and a failure only in conform. */
  CONVCHECK_ERROR = 2,         /* A finding. From convcheck_plugin_open: a bad option. */
  CONVCHECK_OUT_OF_MEMORY = 3, /* Counted as unsupported. */
  CONVCHECK_UNAVAILABLE = 4,   /* From convcheck_plugin_open: no device, driver or library. */
  CONVCHECK_DEVICE_LOST = 5,   /* A finding, after which the process is replaced. */
  CONVCHECK_MEMORY_DAMAGE = 6  /* A finding: an overrun of memory that the plugin guards. */
};

typedef int32_t convcheck_type;
enum {
  CONVCHECK_PRED = 1, /* One byte, 0 or 1. */
  CONVCHECK_S8 = 2,
  CONVCHECK_U8 = 3,
  CONVCHECK_S32 = 4,
  CONVCHECK_F16 = 5,
  CONVCHECK_BF16 = 6,
  CONVCHECK_F32 = 7,
  CONVCHECK_F64 = 8,
  CONVCHECK_F8E4M3FN = 9,
  CONVCHECK_F8E5M2 = 10,
  CONVCHECK_S4 = 11 /* Two to a byte, the first in the low bits. Strides count elements. */
};

/* Passes. Whichever it is, a problem describes the forward convolution y = conv(x, w). */
enum {
  CONVCHECK_FORWARD = 1,         /* Reads x and w, writes y. */
  CONVCHECK_BACKWARD_INPUT = 2,  /* Reads y (a gradient) and w, writes x. */
  CONVCHECK_BACKWARD_FILTER = 4, /* Reads x and y (a gradient), writes w. */
  /* y = post_ops(activation(scale * (conv(x, w) + integer_bias) + side_scale * side + bias)),
   * rounded to nearest. An FP8 y saturates. An integer y is rounded as the contract says, and
   * saturates after its zero point is added. */
  CONVCHECK_FUSED = 8
};

/* Memory layouts, as in NCHW with OIHW filters and NHWC with OHWI filters. */
enum {
  CONVCHECK_CHANNELS_FIRST = 1,
  CONVCHECK_CHANNELS_LAST = 2,
  CONVCHECK_ANY_LAYOUT = 4 /* Each tensor is dense, with its dimensions in any order. */
};

/* Features. Feature groups aside, convcheck stands in for those that a plugin lacks. */
enum {
  CONVCHECK_FEATURE_GROUPS = 1 << 0,
  CONVCHECK_BATCH_GROUPS = 1 << 1,
  CONVCHECK_STRIDE = 1 << 2,
  CONVCHECK_PADDING = 1 << 3, /* Equal on both sides, and not negative. */
  CONVCHECK_ASYMMETRIC_PADDING = 1 << 4,
  CONVCHECK_NEGATIVE_PADDING = 1 << 5,
  CONVCHECK_INPUT_DILATION = 1 << 6,
  CONVCHECK_KERNEL_DILATION = 1 << 7,
  CONVCHECK_FULL_REVERSAL = 1 << 8,    /* All spatial dimensions at once. */
  CONVCHECK_PARTIAL_REVERSAL = 1 << 9, /* Any subset of them. */
  CONVCHECK_SCALE = 1 << 10,           /* Fused: scale other than 1. */
  CONVCHECK_SIDE_INPUT = 1 << 11,      /* Fused: side and side_scale. */
  CONVCHECK_SIDE_IN_PLACE = 1 << 12,   /* Fused: side may be the same buffer as y. */
  CONVCHECK_CHANNEL_SCALE = 1 << 13,   /* Fused: a scale for each output feature. */
  /* A case with a zero point of x or w runs only on a plugin that declares it. */
  CONVCHECK_INPUT_ZERO_POINT = 1 << 14,
  CONVCHECK_KERNEL_ZERO_POINT = 1 << 15,
  CONVCHECK_CHANNEL_ZERO_POINTS = 1 << 16,  /* Of w, one for each output feature. */
  CONVCHECK_RESULT_ZERO_POINT = 1 << 17,    /* Fused. */
  CONVCHECK_INTEGER_BIAS = 1 << 18,         /* Fused. */
  CONVCHECK_OPTIONAL_BIAS = 1 << 19,        /* Fused: bias may be NULL. */
  CONVCHECK_NO_FLOAT_BIAS = 1 << 20,        /* Fused: bias is always NULL. */
  CONVCHECK_POSITIVE_SCALES_ONLY = 1 << 21, /* Fused: scale and channel_scale are above 0. */
  /* Backward-input may have a bias [C], which it adds to x: a transposed convolution. */
  CONVCHECK_TRANSPOSED_BIAS = 1 << 22,
  /* Backward-filter may have a bias [K]. It then writes the bias gradient there, which is the sum
   * of y over all dimensions but the features. If it writes w as usual, that is checked too; if it
   * leaves w, which arrives filled with NaN, it is called again without the bias. */
  CONVCHECK_BIAS_GRADIENT = 1 << 23,
  /* The strides of x, y and side may leave gaps, which are to be neither used nor changed. */
  CONVCHECK_VIEWS = 1 << 24,
  CONVCHECK_CONSTANT_KERNEL = 1 << 25, /* See the problem's fields of these two names. */
  CONVCHECK_DYNAMIC_SHAPES = 1 << 26
};

enum {
  CONVCHECK_NO_ACTIVATION = 0,
  CONVCHECK_RELU = 1 << 0,
  CONVCHECK_RELU6 = 1 << 1,
  CONVCHECK_ELU = 1 << 2,        /* v > 0 ? v : exp(v) - 1 */
  CONVCHECK_LEAKY_RELU = 1 << 3, /* v > 0 ? v : leaky_relu_alpha * v */
  CONVCHECK_TANH = 1 << 4,
  CONVCHECK_SIGMOID = 1 << 5,
  CONVCHECK_SILU = 1 << 6,          /* v * sigmoid(v) */
  CONVCHECK_GELU = 1 << 7,          /* v / 2 * (1 + erf(v / sqrt(2))) */
  CONVCHECK_GELU_TANH = 1 << 8,     /* v / 2 * (1 + tanh(sqrt(2 / pi) * (v + 0.044715 * v^3))) */
  CONVCHECK_HARD_SWISH = 1 << 9,    /* v * hard_sigmoid(v) */
  CONVCHECK_HARD_SIGMOID = 1 << 10, /* min(max(v / 6 + 0.5, 0), 1) */
  /* These come only as a convcheck_post_op. */
  CONVCHECK_PRELU = 1 << 11,   /* v > 0 ? v : tensor * v */
  CONVCHECK_CLIP = 1 << 12,    /* min(max(v, alpha), beta), where alpha <= beta */
  CONVCHECK_ADD = 1 << 13,     /* v + alpha * tensor */
  CONVCHECK_MULTIPLY = 1 << 14 /* v * tensor, or with no tensor v * alpha */
};

/* One combination of element types and the passes that take it. It is used in arrays, so unlike
 * the other structs it never grows. */
typedef struct convcheck_types {
  convcheck_type x, w, y;
  uint32_t passes;
} convcheck_types;

typedef struct convcheck_capabilities {
  size_t struct_size;
  const convcheck_types* types;
  size_t type_count;
  int32_t min_spatial_rank, max_spatial_rank; /* Lower ranks get dimensions of size 1. */
  uint32_t layouts, features, activations;    /* Unions of the constants above. */
  /* The least alignment of a buffer in bytes, a power of two up to 256; 0 is the element size. */
  uint32_t alignment;
  /* Those of `activations` that many problems find no variant for. Such a case is also run with
   * the activation outside the call, on variants whose names convcheck starts with "unfused:". */
  uint64_t partial_activations;
  /* The longest convcheck_problem.post_ops. It is at least 1 if `activations` has one of the kinds
   * that come only there. */
  int32_t max_post_ops;
  /* The bytes past the end of a buffer that the library documents it may read. */
  uint32_t readable_margin;
  /* The stored integers that x and w may hold, such as -127 to 127. Two zeros are the whole type.
   */
  int32_t x_min, x_max, w_min, w_max;
  /* Optional: capabilities of other types or passes. A case goes to those that need least help. */
  const struct convcheck_capabilities* next;
} convcheck_capabilities;

/* How a variant computes, which decides the results that are accepted. All zeros is the default:
 * whole operands, round-to-nearest sums in f32 (f64 for f64), NaN propagates, subnormals may flush,
 * integers may wrap or saturate, and every run gives the same bits. */
enum { CONVCHECK_TF32 = 100 }; /* Only in a contract. */
enum { CONVCHECK_WRAP_OR_SATURATE = 0, CONVCHECK_WRAP = 1, CONVCHECK_SATURATE = 2 };
enum {
  CONVCHECK_TRUNCATING_SUMS = 1 << 0, /* As matrix units add. */
  CONVCHECK_KEEPS_SUBNORMALS = 1 << 1,
  CONVCHECK_NONDETERMINISTIC = 1 << 2,
  CONVCHECK_MAY_LOSE_NAN = 1 << 3,   /* Any value may stand where NaN is due. */
  CONVCHECK_MAY_SPREAD_NAN = 1 << 4, /* A non-finite operand may make any result NaN. */
  CONVCHECK_INTEGERS_THROUGH_F32 = 1 << 5,
  CONVCHECK_EXACT_ON_EVEN_KERNEL_ONLY = 1 << 6,
  CONVCHECK_MAY_ROUND_TO_INTEGER = 1 << 7, /* Where HLO's convert truncates. */
  /* ReLU and leaky ReLU may turn +Inf into the largest finite value, and ReLU -Inf into NaN. */
  CONVCHECK_LOOSE_RELU = 1 << 8,
  /* Two products of stored integers may be added in 16 bits, with an s8 x moved up by 128. */
  CONVCHECK_SATURATING_PAIRS = 1 << 9,
  /* A scale s may be applied as a division by 1/s, and after addends and limits that were divided
   * by s. Only a power of two is then exact. */
  CONVCHECK_DIVIDES_BY_SCALES = 1 << 10
};
/* How a fused pass rounds to an integer result. Nearest-even is accepted under each. */
enum {
  CONVCHECK_NEAREST_EVEN = 0,
  CONVCHECK_NEAREST_AWAY = 1, /* Ties away from zero, as round() has it. */
  CONVCHECK_NEAREST_UP = 2,   /* floor(v + 0.5) */
  CONVCHECK_TOWARD_ZERO = 3,
  CONVCHECK_DOWN = 4,
  CONVCHECK_EITHER_NEIGHBOUR = 5,
  CONVCHECK_NEAREST_ANY_TIE = 6, /* As when the zero point is added in f32, before rounding. */
  /* The scale is a 31-bit multiplier and a shift, each of which rounds to nearest, as in LiteRT. */
  CONVCHECK_FIXED_POINT = 7
};
typedef struct convcheck_contract {
  size_t struct_size;
  /* Operands may be narrowed to this: TF32, F16, F32, or BF16, which stands for either 16-bit type.
   */
  convcheck_type operand_type;
  convcheck_type accumulator_type; /* Partial sums may be held in this: F16, BF16, TF32 or F32. */
  uint32_t flags;
  int32_t integer_overflow;
  /* Above 0 for FFT and Winograd: about 7, 256 and 509 for Winograd tiles of 2, 4 and 6. */
  double transform_gain;
  /* Of exp, tanh, sigmoid and erf, in units of 2^-24 (2^-53 for f64); 0 means 8. */
  double activation_error;
  int64_t max_exact_kernel; /* Integer results are exact only up to this |w|; 0 is no limit. */
  int64_t rounding;
  uint64_t may_lose_nan_in; /* Activations under which CONVCHECK_MAY_LOSE_NAN holds. */
} convcheck_contract;

/* Whatever the layout, dimensions come in the order x [N, C, spatial...], w [K, C / groups,
 * spatial...], y and side [N, K, spatial...], bias [K]. No dimension is 0. */
typedef struct convcheck_tensor {
  size_t struct_size;
  convcheck_type type;
  int32_t rank;
  const int64_t* dims;
  /* In elements. They are those of the problem's layout, also for dimensions of size 1. */
  const int64_t* strides;
} convcheck_tensor;

typedef struct convcheck_post_op {
  size_t struct_size;
  uint32_t kind;      /* One of the activations. */
  double alpha, beta; /* alpha is also the slope of leaky ReLU. */
  /* NULL, or of y's rank, with size 1 where it is broadcast. It has the type of a bias, or of y. */
  const convcheck_tensor* tensor;
} convcheck_post_op;

/* With G feature groups or B batch groups, and o' = o / (K / G), o" = o / (K / B):
 *
 *   y[n, o, p] = sum over k and i < C / G of x[o" * N_y + n, o' * C / G + i, u] * w[o, i, k']
 *   u = (p * stride + k * kernel_dilation - padding_low) / input_dilation, if whole and inside x
 *   k' = reversed ? size - 1 - k : k
 *
 * Zero points are subtracted from x and w first, so padding stands for x_zero_point.
 */
typedef struct convcheck_problem {
  size_t struct_size;
  uint32_t pass;
  uint32_t layout; /* Of x, w, y and side: one of those declared. */
  const convcheck_tensor *x, *w, *y;
  /* Fused only, else NULL, unless a declared feature says otherwise. The bias is always there, and
   * is f32 where x is an integer or FP8. The side input may be NULL, and has the type and strides
   * of y. */
  const convcheck_tensor *bias, *side;
  int32_t spatial_rank;
  /* Not 0 if the module forbids narrowing operands: offer no variant that does. */
  int32_t highest_precision;
  const int64_t *stride, *padding_low, *padding_high, *input_dilation, *kernel_dilation, *reversed;
  int64_t feature_groups, batch_groups;
  double scale, side_scale, leaky_relu_alpha;
  uint32_t activation;
  uint32_t alignment; /* In bytes, of every buffer but the workspace. */
  /* Fused only, and may be NULL: [K], of the bias's type. It takes the place of scale, then 1. */
  const convcheck_tensor* channel_scale;
  int32_t x_zero_point, w_zero_point, y_zero_point;
  int32_t post_op_count;
  const convcheck_post_op* const* post_ops; /* Fused only. They apply in order. */
  /* Both are [K], and may be NULL. The first has w's type, and takes the place of w_zero_point. The
   * second is s32, and fused only. */
  const convcheck_tensor *w_zero_points, *integer_bias;
  /* Not 0 if, in the runs of one plan, w and all else whose size stays are the same, but for x, y
   * and side. They may be packed once. */
  int32_t constant_kernel;
  /* Not 0 if the runs of one plan differ in batch and in the spatial sizes of x and y. */
  int32_t dynamic_shapes;
} convcheck_problem;

/* A plugin whose planning can be slow, fail or crash may list names first, and plan later. For each
 * deferred name convcheck calls list_variants again, with that name as `only`. Each such call has
 * its own timeout, and its failure is a finding of that name alone. It lists the variant itself,
 * declines, or lists further deferred names, as a heuristic would. A variant that has passed its
 * support check and must now compile may list itself once more, as a deferred compilation. */
enum {
  CONVCHECK_PLANNED = 0,
  CONVCHECK_DEFERRED = 1,
  CONVCHECK_DEFERRED_COMPILATION = 2 /* Planning compiles code, so fuzz rations it. */
};

/* One way of computing a problem: an engine, an algorithm, an implementation. */
typedef struct convcheck_variant {
  size_t struct_size;
  const char* name;                   /* Stable across runs; reproducers record it. */
  const convcheck_contract* contract; /* NULL is the default. */
  uint64_t workspace_bytes;
  /* If above 1, this variant takes x, w, y and side as [dims[0], dims[1] / feature_block,
   * spatial..., feature_block], dense and in that order, whatever their strides say. It must divide
   * dims[1] of each. */
  int64_t feature_block;
  int64_t deferred; /* If not CONVCHECK_PLANNED, only `name` and `engine` are read. */
  /* Optional: the code behind the variant, which several variants may share. Reports count the
   * engines reached, and the time for compiling is shared out among engines. */
  const char* engine;
} convcheck_variant;

/* Device pointers if the plugin has memory hooks, else host pointers. Each buffer lies between
 * guard zones, and on the host sometimes at a page that cannot be read. The result and the
 * workspace arrive filled with 0xFF bytes. */
typedef struct convcheck_buffers {
  size_t struct_size;
  void *x, *w, *y, *bias, *side;
  void* workspace; /* Aligned to 256 bytes, and exactly as large as the variant asked. */
  uint64_t workspace_bytes;
  void* channel_scale;
  void *w_zero_points, *integer_bias;
  void* const* post_ops; /* The tensor of each. */
  /* If not 0, runs with the same number are to share what the library made for the first of them,
   * as a caller's would. They are consecutive, and of one variant. */
  uint64_t plan;
} convcheck_buffers;

/* Owned by convcheck, and valid until convcheck_plugin.close returns. It copies what it is given.
 */
typedef struct convcheck_host {
  size_t struct_size;
  int32_t abi_version;
  void* handle; /* The first argument of each function. */
  void (*set_message)(void* handle, const char* text);
  /* The value of --option KEY=VALUE, or NULL. Ask for every key in convcheck_plugin_open: a key
   * that no backend asked for is reported to the user as a mistake. */
  const char* (*get_option)(void* handle, const char* key);
  void (*add_variant)(void* handle, const convcheck_variant* variant); /* In list_variants only. */
} convcheck_host;

/* Owned by the plugin, and valid with all that it points to until close is called. */
typedef struct convcheck_plugin {
  size_t struct_size;
  int32_t abi_version;
  /* Not 0 if variants are only planned: run is never called, and no value is checked. */
  int32_t plans_only;
  void* context; /* The first argument of each function. */
  const char *name, *version;
  const char* device; /* Optional. */
  /* Optional: settings beside the options that change results, such as environment variables. */
  const char* flags;
  const convcheck_capabilities* capabilities;

  /* Computes the problem, and returns when the result is complete. */
  convcheck_status (*run)(void* context, const convcheck_problem* problem, const char* variant,
                          const convcheck_buffers* buffers);

  /* Optional; without it there is one variant, "default", under the default contract. Calls
   * add_variant for each. If `only` is not NULL, variants of other names may be left out. A call of
   * run always names a variant that was listed for an equal problem, though not always last. */
  convcheck_status (*list_variants)(void* context, const convcheck_problem* problem,
                                    const char* only);

  /* Optional, all four or none: device memory, aligned to 256 bytes. A copy may be of any part of
   * an allocation. */
  convcheck_status (*allocate)(void* context, uint64_t bytes, void** device);
  void (*release)(void* context, void* device);
  convcheck_status (*copy_to_device)(void* context, void* device, const void* host, uint64_t bytes);
  convcheck_status (*copy_to_host)(void* context, void* host, const void* device, uint64_t bytes);

  void (*close)(void* context); /* Optional. */

  /* Optional beside the memory hooks, for a device that can work on the host's memory. It is called
   * in place of allocate and the copies for a huge buffer, which lies in a file of `bytes` that can
   * be mapped, and stays open until release. */
  convcheck_status (*share)(void* context, int file_descriptor, uint64_t bytes, void** device);

  int64_t engine_count; /* Optional: how many values convcheck_variant.engine can have. */

  /* Optional beside the memory hooks, for a device that can have guard pages. It is allocate for
   * whole pages of the host's size, of which run is not to read the first or the last. If it does,
   * it goes on, and stores the byte's offset in *touched, which is valid until release. */
  convcheck_status (*allocate_fenced)(void* context, uint64_t bytes, int64_t* touched,
                                      void** device);
} convcheck_plugin;

/* The one symbol that a plugin exports. It may be called more than once in a process. */
CONVCHECK_EXPORT convcheck_status convcheck_plugin_open(const convcheck_host* host,
                                                        const convcheck_plugin** out);

#ifdef __cplusplus
}
#endif

#endif /* CONVCHECK_PLUGIN_H_ */
