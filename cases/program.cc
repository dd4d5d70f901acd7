#include "cases/program.h"

#include <algorithm>

#include "hlo/cudnn_call.h"

namespace convcheck {

Program::Program(const Conv& conv) {
  ConvMatch match = {Normalized(conv), ByRole<int64_t>()};
  int64_t next = 0;
  for (const Role role : match.conv.Roles()) (*match.parameters)[role] = next++;
  const auto views = std::make_shared<Views>(Views{.match = std::move(match), .built = true});
  views->module = BuildModule(views->match->conv, &views->sites);
  views_ = views;
}

Program::Program(Module module) {
  std::optional<ConvMatch> match = MatchConv(module);
  views_ = std::make_shared<Views>(Views{std::move(module), std::move(match)});
}

const Conv* Program::sole_conv() const {
  if (first_conv() == nullptr || whole_conv() != nullptr) return first_conv();
  const Computation& entry = module().entry;
  const auto count = std::ranges::count_if(entry.instructions, [&](const Instruction& instruction) {
    return ViewConvolution(entry, instruction).has_value();
  });
  return count == (first_conv()->post_ops.Has(Slot::kBiasGradient) ? 2 : 1) ? first_conv()
                                                                            : nullptr;
}

}  // namespace convcheck
