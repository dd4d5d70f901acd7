#include "tests/gpu/double_record.h"

#include "tests/gpu/double_device.h"

// The linker's --wrap dictates these names.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
decltype(cudnnBackendSetAttribute) __real_cudnnBackendSetAttribute;
decltype(cudnnBackendGetAttribute) __real_cudnnBackendGetAttribute;
decltype(cudnnBackendFinalize) __real_cudnnBackendFinalize;
decltype(cudnnBackendDestroyDescriptor) __real_cudnnBackendDestroyDescriptor;
}

namespace convcheck::gpu {
namespace {

// No multiple of any alignment.
constexpr int64_t kStandInWorkspaceBytes = 777;

// Only their number tells a generic graph: 11 in cuDNN 9.19 and 14 in 9.29. Others have over 60.
constexpr int64_t kMostGenericEngines = 30;

struct State {
  std::map<void*, Record> records;
  int64_t plans = 0;
  bool stands_in = false;
};

// Never destroyed, since descriptors may outlive it.
State& Watched() {
  static auto* state = new State;
  return *state;
}

template <typename T>
std::vector<long double> Widen(const void* values, int64_t count) {
  return {static_cast<const T*>(values), static_cast<const T*>(values) + count};
}

void Note(Record& record, Record::Attribute name, cudnnBackendAttributeType_t type, int64_t count,
          const void* values) {
  switch (type) {
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_CHAR:
      break;
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
    case CUDNN_TYPE_VOID_PTR:
      record.pointers[name].assign(static_cast<void* const*>(values),
                                   static_cast<void* const*>(values) + count);
      break;
    case CUDNN_TYPE_INT64:
      record.numbers[name] = Widen<int64_t>(values, count);
      break;
    case CUDNN_TYPE_FLOAT:
      record.numbers[name] = Widen<float>(values, count);
      break;
    case CUDNN_TYPE_DOUBLE:
      record.numbers[name] = Widen<double>(values, count);
      break;
    case CUDNN_TYPE_BOOLEAN:
      record.numbers[name] = Widen<bool>(values, count);
      break;
    default:
      record.numbers[name] = Widen<int32_t>(values, count);
  }
}

// Whether it is the engine that the double answers for, or a configuration or plan of that engine.
bool IsStandIn(void* descriptor) {
  const auto found = Watched().records.find(descriptor);
  if (!Watched().stands_in || found == Watched().records.end()) return false;
  const Record& record = found->second;
  for (const auto link : {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_ATTR_ENGINECFG_ENGINE}) {
    if (record.pointers.contains(link)) return IsStandIn(record.pointers.at(link).at(0));
  }
  if (record.NumberOr(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, -1) != 0) return false;
  void* graph = record.pointers.at(CUDNN_ATTR_ENGINE_OPERATION_GRAPH).at(0);
  int64_t count = 0;
  int64_t engines = 0;
  __real_cudnnBackendGetAttribute(static_cast<cudnnBackendDescriptor_t>(graph),
                                  CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64,
                                  1, &count, &engines);
  return engines <= kMostGenericEngines;
}

}  // namespace

const Record& Record::Child(Attribute name) const { return RecordOf(pointers.at(name).at(0)); }

const Record& RecordOf(void* descriptor) { return Watched().records.at(descriptor); }

void StandInForGenericFusion() { Watched().stands_in = true; }

int64_t PlansStarted() { return Watched().plans; }

extern "C" cudnnStatus_t __wrap_cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                                         cudnnBackendAttributeName_t name,
                                                         cudnnBackendAttributeType_t type,
                                                         int64_t count, const void* values) {
  Note(Watched().records[descriptor], name, type, count, values);
  if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) ++Watched().plans;
  if (IsStandIn(descriptor)) return CUDNN_STATUS_SUCCESS;
  return __real_cudnnBackendSetAttribute(descriptor, name, type, count, values);
}

extern "C" cudnnStatus_t __wrap_cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                                         cudnnBackendAttributeName_t name,
                                                         cudnnBackendAttributeType_t type,
                                                         int64_t capacity, int64_t* count,
                                                         void* values) {
  if (name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE && IsStandIn(descriptor)) {
    *count = 0;
    return CUDNN_STATUS_SUCCESS;
  }
  // This gives the tightest contract.
  if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE && IsStandIn(descriptor)) {
    *count = 1;
    *static_cast<cudnnBackendNumericalNote_t*>(values) = CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
    return CUDNN_STATUS_SUCCESS;
  }
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && IsStandIn(descriptor)) {
    *count = 1;
    *static_cast<int64_t*>(values) = kStandInWorkspaceBytes;
    return CUDNN_STATUS_SUCCESS;
  }
  return __real_cudnnBackendGetAttribute(descriptor, name, type, capacity, count, values);
}

extern "C" cudnnStatus_t __wrap_cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (IsStandIn(descriptor)) return CUDNN_STATUS_SUCCESS;
  return __real_cudnnBackendFinalize(descriptor);
}

extern "C" cudnnStatus_t __wrap_cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  Watched().records.erase(descriptor);
  return __real_cudnnBackendDestroyDescriptor(descriptor);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace convcheck::gpu
