// Two backends, and the rule by which a failure on one is held against the other: the same case is
// run there. Nothing is concluded from how alike two failures look.
#ifndef CONVCHECK_CAMPAIGN_SIDE_PAIR_H_
#define CONVCHECK_CAMPAIGN_SIDE_PAIR_H_

#include <optional>

#include <algorithm>
#include <optional>

#include "base/names.h"
#include "triage/reducer.h"

namespace convcheck {

enum class Change : uint8_t {
  kRegression,  // The new side fails, and the old one passes.
  kNewOnly,     // The new side fails, and the old one does not check the case.
  kFixed,       // The old side fails, and the new one passes.
  kShared,      // Both fail.
  kUnsteady,    // The new side failed, but too rarely to tell whether the old one would.
  kDeclined,    // The old side runs the case, and the new one does not.
};
inline constexpr int kChangeCount = 6;
inline constexpr Names<Change, kChangeCount> kChangeNames = {
    {"regression", "new-only", "fixed", "shared", "unsteady", "declined"}};
// The changes that a SidePair can tell from one run of each side. To triage, each is a backend.
inline constexpr std::array kReducibleChanges = {Change::kRegression, Change::kNewOnly,
                                                 Change::kFixed, Change::kShared};
// Its number as such a backend.
inline std::optional<int> BackendFor(Change change) {
  const auto* found = std::ranges::find(kReducibleChanges, change);
  return found != kReducibleChanges.end() ? std::optional<int>(found - kReducibleChanges.begin())
                                          : std::nullopt;
}

enum class Side : uint8_t { kOld, kNew };
constexpr Side Other(Side side) { return side == Side::kOld ? Side::kNew : Side::kOld; }
// The side whose result stands for the change.
constexpr Side SideOf(Change change) { return change == Change::kFixed ? Side::kOld : Side::kNew; }

// What one side does with a case on which the other failed.
enum class Evidence : uint8_t { kNone, kPasses, kFails };

// What a failure on that side amounts to. A shared one counts once, from the new side.
std::optional<Change> ChangeOf(Side failing, Evidence of_other);

// As a CaseRunner it has a backend for each reducible Change, which fails only on cases that show
// that change. So a regression stays one while it is reduced.
class SidePair : public CaseRunner {
 public:
  // Each runner has one backend. With `one_library`, a variant's name means the same to both.
  SidePair(CaseRunner& old_side, CaseRunner& new_side, bool one_library)
      : old_(old_side), new_(new_side), one_library_(one_library) {}

  absl::StatusOr<Results> Run(Side side, const Case& test_case, CheckRequest request = {});

  // The failure's own variant decides if `side` runs it. Otherwise all of its variants do, and one
  // that fails is enough. `all` holds their results, and is filled if they are needed.
  absl::StatusOr<Evidence> Consult(Side side, const Case& test_case, const CheckResult& failure,
                                   std::optional<Results>& all, double timeout = 0);

  // Runs both sides in turn, so that a fault which both have at random is not taken for a change.
  // kPasses if `failing` goes on failing and the other never does; kNone if it stops failing.
  // If both fail equally often, whatever the rate, a `thorough` test errs less than once in 10,000
  // for a hang, and once in a million otherwise.
  absl::StatusOr<Evidence> Confirm(Side failing, const Case& test_case, const CheckResult& failure,
                                   bool thorough);

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override;
  void Reset() override;
  bool one_library() const { return one_library_; }

 private:
  CaseRunner& old_;
  CaseRunner& new_;
  bool one_library_;
};

bool HasFailure(const Results& results);

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_SIDE_PAIR_H_
