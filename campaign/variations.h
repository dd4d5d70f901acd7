// The changes by which steering makes a new case of an earlier one.
#ifndef CONVCHECK_CAMPAIGN_VARIATIONS_H_
#define CONVCHECK_CAMPAIGN_VARIATIONS_H_

#include <bitset>

#include "generators/case_generator.h"
#include "generators/data.h"
#include "triage/call.h"

namespace convcheck {

// An attribute with one of its values. A change gives a call a setting that it lacks.
struct Setting {
  const Attribute* attribute;
  int64_t value;  // For a number, the least of a range.
  // The position of the first setting that a library is likely to take or refuse along with this
  // one: all numbers of an attribute go together, and each word goes alone.
  size_t kind;
};
const std::vector<Setting>& AllSettings();

// By position in AllSettings().
using SettingSet = std::bitset<256>;
// Those that the call has.
SettingSet SettingsOf(const Call& call);

// As CallOf, which would make the case's tensors to look at their values.
Call CallWithoutData(const Case& test_case, const Steps& steps);

// A case that is being varied. An edit that returns false has left it as it was, because it had no
// effect, or gave no valid case of an allowed size.
class Variation {
 public:
  // The case stays within the profile's caps for small cases, unless it starts beyond them or
  // grows.
  Variation(Call start, const Profile& profile);

  bool Apply(const Setting& setting, Draw& draw);
  // Changes something by which libraries choose a kernel: mostly a size, or the type, layout or
  // pass.
  bool Reshape(Draw& draw);
  // Gives it sizes that span several tiles of a kernel.
  bool Grow(Draw& draw);
  // Makes a large case small.
  bool Shrink();

  // On new data. Nothing if the start was not valid, and no edit has made it so.
  std::optional<Case> Finish(DataKind data, Draw& draw) const;

 private:
  bool Take(Call call, const Profile& caps);

  Call call_;
  Profile profile_;
  Profile caps_;
};

// Whether the conv is beyond the profile's caps for small cases.
bool IsLarge(const Conv& conv, const Profile& profile);

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_VARIATIONS_H_
