#include "gpu/descriptor.h"

#include <algorithm>
#include <string>

namespace convcheck::gpu {

Descriptor::State::~State() {
  if (raw != nullptr) cudnnBackendDestroyDescriptor(raw);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  state_->status =
      FromCudnn(cudnnBackendCreateDescriptor(type, &state_->raw), "creating a descriptor");
}

Descriptor& Descriptor::Set(Attribute name, int64_t value) {
  return Set(name, CUDNN_TYPE_INT64, value);
}

Descriptor& Descriptor::Set(Attribute name, std::span<const int64_t> values) {
  return SetArray(name, CUDNN_TYPE_INT64, values.size(), values.data());
}

Descriptor& Descriptor::Set(Attribute name, const Descriptor& child) {
  return Set(name, std::span(&child, 1));
}

Descriptor& Descriptor::Set(Attribute name, std::span<const Descriptor> children) {
  std::vector<cudnnBackendDescriptor_t> raw;
  for (const Descriptor& child : children) {
    if (status().ok()) state_->status = child.status();
    state_->dependencies.push_back(child.state_);
    raw.push_back(child.get());
  }
  return SetArray(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw.size(),
                  static_cast<const void*>(raw.data()));
}

Descriptor& Descriptor::SetArray(Attribute name, AttributeType type, int64_t count,
                                 const void* values) {
  if (!status().ok()) return *this;
  const cudnnStatus_t result = cudnnBackendSetAttribute(get(), name, type, count, values);
  if (result != CUDNN_STATUS_SUCCESS) {
    state_->status = FromCudnn(result, "setting attribute " + std::to_string(name));
  }
  return *this;
}

Descriptor& Descriptor::Finalize(const char* doing) {
  if (status().ok()) state_->status = FromCudnn(cudnnBackendFinalize(get()), doing);
  return *this;
}

int64_t Descriptor::CountChildren(Attribute name) {
  return Read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, /*capacity=*/0, nullptr);
}

Descriptor Descriptor::GetChild(Attribute name, cudnnBackendDescriptorType_t type) {
  const std::vector<Descriptor> children = GetChildren(name, type, /*capacity=*/1);
  if (!children.empty()) return children.front();
  if (status().ok()) {
    state_->status = {CONVCHECK_ERROR, "attribute " + std::to_string(name) + " is empty"};
  }
  return *this;
}

int64_t Descriptor::Read(Attribute name, AttributeType type, int64_t capacity, void* values) {
  if (!status().ok()) return 0;
  int64_t count = 0;
  const cudnnStatus_t result =
      cudnnBackendGetAttribute(get(), name, type, capacity, &count, values);
  if (result != CUDNN_STATUS_SUCCESS) {
    state_->status = FromCudnn(result, "reading attribute " + std::to_string(name));
    return 0;
  }
  return capacity == 0 ? count : std::min(count, capacity);
}

std::vector<Descriptor> Descriptor::GetChildren(Attribute name, cudnnBackendDescriptorType_t type,
                                                int64_t capacity) {
  if (capacity == 0) return {};
  // cuDNN fills descriptors that the caller made, and may deliver fewer than it announced.
  std::vector<Descriptor> children;
  std::vector<cudnnBackendDescriptor_t> raw;
  for (int64_t i = 0; i < capacity; ++i) {
    Descriptor& child = children.emplace_back(type);
    if (status().ok()) state_->status = child.status();
    child.state_->dependencies.push_back(state_);
    raw.push_back(child.get());
  }
  const int64_t count =
      Read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, static_cast<void*>(raw.data()));
  children.erase(children.begin() + count, children.end());
  return children;
}

}  // namespace convcheck::gpu
