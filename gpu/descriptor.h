// A descriptor of cuDNN's graph API.
#ifndef CONVCHECK_GPU_DESCRIPTOR_H_
#define CONVCHECK_GPU_DESCRIPTOR_H_

#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "gpu/status.h"

namespace convcheck::gpu {

// Copies refer to one descriptor, which keeps alive those that were set as its attributes. The
// first failure sticks, turns later calls into no-ops, and passes to any descriptor that takes this
// one as an attribute. So a whole graph is built without checks, and asked once:
//
//   Descriptor config = Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
//                           .Set(CUDNN_ATTR_ENGINECFG_ENGINE, engine)
//                           .Finalize("finalizing the configuration");
//   if (!config.status().ok()) ...
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;
  using AttributeType = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->raw; }
  const Status& status() const { return state_->status; }

  Descriptor& Set(Attribute name, int64_t value);
  Descriptor& Set(Attribute name, std::span<const int64_t> values);
  Descriptor& Set(Attribute name, const Descriptor& child);
  Descriptor& Set(Attribute name, std::span<const Descriptor> children);
  Descriptor& SetArray(Attribute name, AttributeType type, int64_t count, const void* values);
  // T must be the C type that `type` names.
  template <typename T>
  Descriptor& Set(Attribute name, AttributeType type, T value) {
    return SetArray(name, type, /*count=*/1, static_cast<const void*>(&value));
  }

  // `doing` goes into the message of a failure.
  Descriptor& Finalize(const char* doing);

  // Getters of a finalized descriptor. After a failure they return zero or nothing.
  template <typename T>
  std::vector<T> GetArray(Attribute name, AttributeType type, int64_t capacity) {
    std::vector<T> values(capacity);
    values.resize(Read(name, type, capacity, static_cast<void*>(values.data())));
    return values;
  }
  template <typename T>
  T Get(Attribute name, AttributeType type) {
    T value{};
    Read(name, type, /*capacity=*/1, static_cast<void*>(&value));
    return value;
  }
  int64_t GetInt(Attribute name) { return Get<int64_t>(name, CUDNN_TYPE_INT64); }
  std::vector<Descriptor> GetChildren(Attribute name, cudnnBackendDescriptorType_t type,
                                      int64_t capacity);
  // Only some attributes support this. Others claim to be empty.
  int64_t CountChildren(Attribute name);
  // Shares this descriptor's failure if there is no such child.
  Descriptor GetChild(Attribute name, cudnnBackendDescriptorType_t type);

 private:
  struct State {
    ~State();

    cudnnBackendDescriptor_t raw = nullptr;
    Status status;
    std::vector<std::shared_ptr<State>> dependencies;
  };

  // Returns the number of elements written or, with no capacity, the number there are.
  int64_t Read(Attribute name, AttributeType type, int64_t capacity, void* values);

  std::shared_ptr<State> state_;
};

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_DESCRIPTOR_H_
