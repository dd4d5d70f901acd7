#include "cases/program.h"

namespace convcheck {

Program::Program(const Conv& conv) {
  ConvMatch match = {Normalized(conv), ByRole<int64_t>()};
  int64_t next = 0;
  for (const Role role : match.conv.Roles()) (*match.parameters)[role] = next++;
  views_ = std::make_shared<Views>(Views{BuildModule(match.conv), match, /*built=*/true});
}

Program::Program(Module module) {
  std::optional<ConvMatch> match = MatchConv(module);
  views_ = std::make_shared<Views>(Views{std::move(module), std::move(match)});
}

}  // namespace convcheck
