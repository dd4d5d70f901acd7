// What a case computes: a Conv, or a module from outside. Both views are made once, and copies
// share them.
#ifndef CONVCHECK_CASES_PROGRAM_H_
#define CONVCHECK_CASES_PROGRAM_H_

#include <memory>
#include <optional>

#include "conv/conv_hlo.h"

namespace convcheck {

class Program {
 public:
  // NOLINTBEGIN(google-explicit-constructor): each is a program.
  Program(const Conv& conv);  // It must be valid.
  Program(Module module = {});
  // NOLINTEND(google-explicit-constructor)

  const Module& module() const { return views_->module; }
  // The first convolution or library call, whatever else the module holds. Null if there is none.
  const Conv* first_conv() const { return views_->match ? &views_->match->conv : nullptr; }
  // Null unless the module has exactly one convolution. A bias gradient's sum does not count.
  const Conv* sole_conv() const;
  // Null unless one Conv describes the whole module.
  const Conv* whole_conv() const {
    return views_->match && views_->match->parameters ? first_conv() : nullptr;
  }
  // Null unless one Conv describes the whole module, and is no library call.
  const Conv* conv() const {
    return whole_conv() != nullptr && !whole_conv()->call ? whole_conv() : nullptr;
  }

  // Where the module's convolutions are. They are recorded when it is built, and else matched.
  std::vector<ConvSite> sites() const {
    return is_built() ? views_->sites : MatchSites(module().entry);
  }

  // Needs whole_conv().
  int64_t ParameterOf(Role role) const { return (*views_->match->parameters)[role]; }
  // Whether it was made from a Conv. Otherwise the module has names and an order of its own.
  bool is_built() const { return views_->built; }

  bool operator==(const Program& other) const {
    return views_ == other.views_ || module() == other.module();
  }

 private:
  struct Views {
    Module module;
    std::optional<ConvMatch> match;
    bool built = false;
    std::vector<ConvSite> sites;
  };
  std::shared_ptr<const Views> views_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CASES_PROGRAM_H_
