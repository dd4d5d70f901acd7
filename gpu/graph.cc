#include "gpu/graph.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace convcheck::gpu {
namespace {

// Each pass has an operation type and attribute names of its own.
struct PassAttributes {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Attribute x, w, y, convolution, alpha, beta;
};

PassAttributes AttributesOf(uint32_t pass) {
  switch (pass) {
    case CONVCHECK_BACKWARD_INPUT:
      return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
    case CONVCHECK_BACKWARD_FILTER:
      return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};
    default:
      return {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
  }
}

enum class Storage : uint8_t { kPlain, kReordered, kVirtual };

// A tensor of the graph.
struct Value {
  Descriptor descriptor;
  Sizes dims;
};

// A pointwise operation whose result is yet to be given: the graph's own, if it is the last.
struct Node {
  Descriptor operation;
  Sizes dims;
  cudnnDataType_t type;
};

class GraphBuilder {
 public:
  GraphBuilder(const Problem& problem, GraphForm form) : problem_(problem), form_(form) {}

  Graph Build(cudnnHandle_t handle) && {
    const bool backward = problem_.pass == CONVCHECK_BACKWARD_INPUT;
    const Value x = Given(problem_.x, &convcheck_buffers::x);
    const Value w = Given(problem_.w, &convcheck_buffers::w);
    const Value y = Given(problem_.y, &convcheck_buffers::y);
    const Value& result = backward ? x : y;
    const bool fuses = form_.generic ? HasPostOps(problem_) : problem_.pass == CONVCHECK_FUSED;
    const Value sums = fuses ? Virtual(result.dims, AccumulatorType(problem_)) : result;
    operations_.push_back(backward ? Convolve(sums, w, y) : Convolve(x, w, sums));
    if (fuses) Finish(form_.generic ? GenericPostOps(sums) : PrecompiledPostOps(sums), result);

    Descriptor& graph = graph_.descriptor;
    if (handle != nullptr) graph.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
    if (SharesKernels(problem_, form_)) {
      graph.Set(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, CUDNN_TYPE_BOOLEAN, true);
    }
    graph.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
        .Finalize("finalizing the operation graph");
    return std::move(graph_);
  }

 private:
  Node PrecompiledPostOps(Value value) {
    if (problem_.has_side || problem_.scale != 1) {
      Node sum = Binary(CUDNN_POINTWISE_ADD, value, Given(problem_.y, &convcheck_buffers::side));
      SetScale(sum.operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, problem_.scale);
      SetScale(sum.operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, problem_.side_scale);
      value = Finish(sum);
    }
    const Node biased = Binary(CUDNN_POINTWISE_ADD, value, Bias());
    // An identity node would break the match, so with no activation the bias writes y.
    if (problem_.activation == CONVCHECK_NO_ACTIVATION) return biased;
    return Apply({.kind = problem_.activation}, Finish(biased), std::nullopt);
  }

  Node GenericPostOps(const Value& sums) {
    std::optional<Node> last;
    const auto append = [&](const PostOp& op, const std::optional<Value>& tensor) {
      last = Apply(op, last.has_value() ? Finish(*last) : sums, tensor);
    };
    if (problem_.scale != 1) append({CONVCHECK_MULTIPLY, problem_.scale}, std::nullopt);
    if (problem_.has_channel_scale) {
      append({CONVCHECK_MULTIPLY}, Given(BiasTensor(problem_), &convcheck_buffers::channel_scale));
    }
    if (problem_.has_side) {
      append({CONVCHECK_ADD, problem_.side_scale}, Given(problem_.y, &convcheck_buffers::side));
    }
    if (problem_.bias_type != 0) append({CONVCHECK_ADD, /*alpha=*/1}, Bias());
    if (problem_.activation != CONVCHECK_NO_ACTIVATION) {
      append({problem_.activation, problem_.leaky_relu_alpha}, std::nullopt);
    }
    for (int i = 0; i < problem_.post_op_count; ++i) {
      const PostOp& op = problem_.post_ops[i];
      const auto locate = [i](const convcheck_buffers& buffers, Scratch&) {
        return buffers.post_ops[i];
      };
      append(op, op.tensor.type != 0 ? std::optional(Stored(op.tensor, locate)) : std::nullopt);
    }
    return last.value();
  }

  Node Apply(const PostOp& op, const Value& value, const std::optional<Value>& tensor) {
    switch (op.kind) {
      case CONVCHECK_MULTIPLY:
        return Binary(CUDNN_POINTWISE_MUL, value, tensor.has_value() ? *tensor : Scalar(op.alpha));
      case CONVCHECK_ADD:
        if (op.alpha == 1) return Binary(CUDNN_POINTWISE_ADD, value, tensor.value());
        return Binary(CUDNN_POINTWISE_ADD, value,
                      Finish(Binary(CUDNN_POINTWISE_MUL, tensor.value(), Scalar(op.alpha))));
      case CONVCHECK_CLIP: {
        const Value raised = Finish(Binary(CUDNN_POINTWISE_MAX, value, Scalar(op.alpha)));
        return Binary(CUDNN_POINTWISE_MIN, raised, Scalar(op.beta));
      }
      case CONVCHECK_HARD_SIGMOID: {
        const Value sixth = Finish(Binary(CUDNN_POINTWISE_MUL, value, Scalar(1.0 / 6)));
        const Value shifted = Finish(Binary(CUDNN_POINTWISE_ADD, sixth, Scalar(0.5)));
        return Apply({CONVCHECK_CLIP, 0, 1}, shifted, std::nullopt);
      }
      case CONVCHECK_HARD_SWISH:
        return Binary(CUDNN_POINTWISE_MUL, value,
                      Finish(Apply({CONVCHECK_HARD_SIGMOID}, value, std::nullopt)));
      case CONVCHECK_PRELU: {
        Node compare = Binary(CUDNN_POINTWISE_CMP_GT, value, Scalar(0));
        compare.type = CUDNN_DATA_BOOLEAN;
        const Value positive = Finish(compare);
        const Value product = Finish(Binary(CUDNN_POINTWISE_MUL, value, tensor.value()));
        Node select = Binary(CUDNN_POINTWISE_BINARY_SELECT, value, product);
        select.operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, positive.descriptor);
        return select;
      }
      default:
        return Unary(Activation(op), value);
    }
  }

  Node Unary(Descriptor pointwise, const Value& value) const {
    return {Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                .Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                     pointwise.Finalize("finalizing a pointwise function"))
                .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, value.descriptor),
            value.dims, PostOpType(problem_)};
  }

  // `b` is broadcast to the sizes of `a`.
  Node Binary(cudnnPointwiseMode_t mode, const Value& a, const Value& b) const {
    Node node = Unary(Pointwise(mode), a);
    node.operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b.descriptor);
    return node;
  }

  Value Finish(const Node& node) { return Finish(node, Virtual(node.dims, node.type)); }

  Value Finish(Node node, Value result) {
    operations_.push_back(
        node.operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor)
            .Finalize("finalizing a pointwise operation"));
    return result;
  }

  Value Given(const Tensor& tensor, void* convcheck_buffers::* field) {
    const auto locate = [field, tensor](const convcheck_buffers& buffers, Scratch& scratch) {
      return scratch.OrZeros(buffers.*field, SpanBytes(tensor));
    };
    // The bias is marked too, though it is f32. Or else cuDNN would reorder it a second time.
    const bool reordered = form_.feature_block == kReorderedWidth &&
                           (field == &convcheck_buffers::w || field == &convcheck_buffers::bias);
    return Stored(tensor, locate, reordered ? Storage::kReordered : Storage::kPlain);
  }

  Value Bias() { return Given(BiasTensor(problem_), &convcheck_buffers::bias); }

  Value Scalar(double number) {
    Sizes ones = problem_.y.dims;
    for (size_t d = 0; d < ones.size(); ++d) ones[d] = 1;
    return Stored({CONVCHECK_F32, ones, ones},
                  [number](const convcheck_buffers&, Scratch& scratch) {
                    return scratch.Holding(static_cast<float>(number));
                  });
  }

  Value Stored(const Tensor& tensor, Graph::Locate locate, Storage storage = Storage::kPlain) {
    graph_.stored[++last_uid_] = std::move(locate);
    return {Describe(last_uid_, tensor, DataType(tensor.type), storage), tensor.dims};
  }

  Value Virtual(const Sizes& dims, cudnnDataType_t type) {
    const Tensor dense = {.dims = dims, .strides = DenseStrides(dims, problem_.layout)};
    return {Describe(++last_uid_, dense, type, Storage::kVirtual), dims};
  }

  Descriptor Describe(int64_t uid, Tensor tensor, cudnnDataType_t type, Storage storage) const {
    Descriptor descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    if (form_.feature_block > 1) {
      // Sizes and strides count vectors.
      tensor.dims[1] /= form_.feature_block;
      tensor.strides = DenseStrides(tensor.dims, CONVCHECK_CHANNELS_FIRST);
      descriptor.Set(CUDNN_ATTR_TENSOR_VECTOR_COUNT, form_.feature_block)
          .Set(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, 1);
    }
    if (storage == Storage::kReordered) {
      descriptor.Set(CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE,
                     CUDNN_TENSOR_REORDERING_INT8x32);
    }
    return descriptor.Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, uid)
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.dims)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, tensor.strides)
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT,
             std::max(problem_.alignment, ElementBytes(problem_.y.type)))
        .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, storage == Storage::kVirtual)
        .Finalize("finalizing a tensor");
  }

  // Groups have no attribute: cuDNN divides the features of x by those of w.
  Descriptor Convolve(const Value& x, const Value& w, const Value& y) const {
    const Descriptor convolution =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, AccumulatorType(problem_))
            .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                 ConvolutionMode(problem_))
            .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(problem_.stride))
            .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, problem_.padding_low)
            .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, problem_.padding_high)
            .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, problem_.kernel_dilation)
            .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem_.stride)
            .Finalize("finalizing the convolution");
    const PassAttributes attributes = AttributesOf(problem_.pass);
    Descriptor operation(attributes.operation);
    SetScale(operation, attributes.alpha, 1);
    SetScale(operation, attributes.beta, 0);
    return operation.Set(attributes.x, x.descriptor)
        .Set(attributes.w, w.descriptor)
        .Set(attributes.y, y.descriptor)
        .Set(attributes.convolution, convolution)
        .Finalize("finalizing the convolution operation");
  }

  Descriptor Activation(const PostOp& op) const {
    switch (op.kind) {
      case CONVCHECK_RELU6:
        return Pointwise(CUDNN_POINTWISE_RELU_FWD)
            .Set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, 6.0);
      case CONVCHECK_LEAKY_RELU:
        return Pointwise(CUDNN_POINTWISE_RELU_FWD)
            .Set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_DOUBLE, op.alpha);
      case CONVCHECK_ELU:
        return Pointwise(CUDNN_POINTWISE_ELU_FWD)
            .Set(CUDNN_ATTR_POINTWISE_ELU_ALPHA, CUDNN_TYPE_DOUBLE, 1.0);
      case CONVCHECK_TANH:
        return Pointwise(CUDNN_POINTWISE_TANH_FWD);
      case CONVCHECK_SIGMOID:
        return Pointwise(CUDNN_POINTWISE_SIGMOID_FWD);
      case CONVCHECK_SILU:
        return Pointwise(CUDNN_POINTWISE_SWISH_FWD)
            .Set(CUDNN_ATTR_POINTWISE_SWISH_BETA, CUDNN_TYPE_DOUBLE, 1.0);
      case CONVCHECK_GELU:
        return Pointwise(CUDNN_POINTWISE_GELU_FWD);
      case CONVCHECK_GELU_TANH:
        return Pointwise(CUDNN_POINTWISE_GELU_APPROX_TANH_FWD);
      default:
        return Pointwise(CUDNN_POINTWISE_RELU_FWD);
    }
  }

  Descriptor Pointwise(cudnnPointwiseMode_t mode) const {
    return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, PostOpType(problem_));
  }

  void SetScale(Descriptor& operation, Descriptor::Attribute name, double value) const {
    if (PostOpType(problem_) == CUDNN_DATA_DOUBLE) {
      operation.Set(name, CUDNN_TYPE_DOUBLE, value);
    } else {
      operation.Set(name, CUDNN_TYPE_FLOAT, static_cast<float>(value));
    }
  }

  const Problem& problem_;
  const GraphForm form_;
  Graph graph_;
  std::vector<Descriptor> operations_;
  int64_t last_uid_ = 0;
};

}  // namespace

std::vector<GraphForm> GraphForms(const Problem& problem) {
  const bool precompiled = !NeedsGenericFusion(problem);
  std::vector<GraphForm> forms;
  if (precompiled) {
    for (const int64_t block : FeatureBlocks(problem)) forms.push_back({block});
    if (FitsReordering(problem)) forms.push_back({kReorderedWidth});
  }
  // The precompiled graph has a bias that such a problem lacks, or lacks the bias that it has.
  const bool other_bias =
      HasPostOps(problem) && (problem.pass != CONVCHECK_FUSED || problem.bias_type == 0);
  if ((!precompiled || other_bias) && problem.x.type != CONVCHECK_F64) {
    forms.push_back({.generic = true});
  }
  return forms;
}

bool SharesKernels(const Problem& problem, GraphForm form) {
  return problem.dynamic_shapes && form.generic;
}

Graph BuildGraph(const Problem& problem, GraphForm form, cudnnHandle_t handle) {
  return GraphBuilder(problem, form).Build(handle);
}

Descriptor BuildVariantPack(const Graph& graph, const convcheck_buffers& buffers,
                            Scratch& scratch) {
  std::vector<int64_t> uids;
  std::vector<void*> pointers;
  for (const auto& [uid, locate] : graph.stored) {
    uids.push_back(uid);
    pointers.push_back(locate(buffers, scratch));
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids)
      .SetArray(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(),
                static_cast<const void*>(pointers.data()))
      .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, buffers.workspace)
      .Finalize("finalizing the variant pack");
}

}  // namespace convcheck::gpu
