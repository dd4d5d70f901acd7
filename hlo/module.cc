#include "hlo/module.h"

#include <algorithm>
#include <cmath>

namespace convcheck {

std::vector<Id> Computation::Parameters() const {
  std::vector<Id> parameters;
  for (Id id = 0; id < size(); ++id) {
    if (instructions[id].opcode == Opcode::kParameter) parameters.push_back(id);
  }
  std::ranges::sort(parameters, {}, [this](Id id) { return instructions[id].index; });
  return parameters;
}

std::vector<std::vector<Id>> Computation::Users() const {
  std::vector<std::vector<Id>> users(size());
  for (Id id = 0; id < size(); ++id) {
    for (const Id operand : instructions[id].operands) {
      if (users[operand].empty() || users[operand].back() != id) users[operand].push_back(id);
    }
  }
  return users;
}

std::optional<double> ScalarOf(const Computation& computation, Id id) {
  if (id < 0) return std::nullopt;
  if (computation[id].opcode == Opcode::kBroadcast) id = computation[id].operands[0];
  if (computation[id].opcode != Opcode::kConstant || computation[id].shape.rank() != 0)
    return std::nullopt;
  const double scalar = computation[id].literal.Get(0);
  return std::isfinite(scalar) ? std::optional(scalar) : std::nullopt;
}

void RemoveDeadInstructions(Computation& computation) {
  std::vector<bool> live(computation.size());
  live[computation.root] = true;
  for (Id id = computation.size() - 1; id >= 0; --id) {
    if (computation[id].opcode == Opcode::kParameter) live[id] = true;
    if (!live[id]) continue;
    for (const Id operand : computation[id].operands) live[operand] = true;
  }
  std::vector<Id> new_id(computation.size());
  Id kept = 0;
  for (Id id = 0; id < computation.size(); ++id) {
    if (!live[id]) continue;
    for (Id& operand : computation.instructions[id].operands) operand = new_id[operand];
    if (kept != id) computation.instructions[kept] = std::move(computation.instructions[id]);
    new_id[id] = kept++;
  }
  computation.instructions.resize(kept);
  computation.root = new_id[computation.root];
}

}  // namespace convcheck
