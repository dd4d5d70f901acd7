// An engine of the graph API with values for its knobs, and its name.
#ifndef CONVCHECK_GPU_ENGINE_CHOICE_H_
#define CONVCHECK_GPU_ENGINE_CHOICE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace convcheck::gpu {

struct EngineChoice {
  int64_t engine = 0;                // The global index, which depends on pass and version.
  std::map<int32_t, int64_t> knobs;  // By cudnnBackendKnobType_t. The rest keep their defaults.

  auto operator<=>(const EngineChoice&) const = default;
};

// "eng12" or "eng12:k2=1,k14=3".
std::string ToString(const EngineChoice& choice);

// Accepts only what ToString prints, so that a choice has one name.
std::optional<EngineChoice> ParseEngineChoice(std::string_view name);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_ENGINE_CHOICE_H_
