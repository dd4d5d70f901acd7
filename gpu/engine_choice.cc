#include "gpu/engine_choice.h"

#include <charconv>

namespace convcheck::gpu {
namespace {

// Removes `prefix` and an integer from the front of `text`.
std::optional<int64_t> ConsumeNumber(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  int64_t value = 0;
  const auto [end, error] =
      std::from_chars(text.data() + prefix.size(), text.data() + text.size(), value);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

}  // namespace

std::string ToString(const EngineChoice& choice) {
  std::string name = "eng" + std::to_string(choice.engine);
  const char* separator = ":k";
  for (const auto& [type, value] : choice.knobs) {
    name += separator + std::to_string(type) + "=" + std::to_string(value);
    separator = ",k";
  }
  return name;
}

std::optional<EngineChoice> ParseEngineChoice(std::string_view name) {
  std::string_view rest = name;
  const std::optional<int64_t> engine = ConsumeNumber(rest, "eng");
  if (!engine.has_value() || *engine < 0) return std::nullopt;
  EngineChoice choice{.engine = *engine};
  while (!rest.empty()) {
    const std::optional<int64_t> type = ConsumeNumber(rest, choice.knobs.empty() ? ":k" : ",k");
    const std::optional<int64_t> value = ConsumeNumber(rest, "=");
    if (!type.has_value() || !value.has_value()) return std::nullopt;
    choice.knobs[static_cast<int32_t>(*type)] = *value;
  }
  if (ToString(choice) != name) return std::nullopt;
  return choice;
}

}  // namespace convcheck::gpu
