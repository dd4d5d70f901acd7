// Runs calls near a reduced one, to learn where its failure occurs.
#ifndef CONVCHECK_TRIAGE_CALL_TRIALS_H_
#define CONVCHECK_TRIAGE_CALL_TRIALS_H_

#include <optional>
#include <vector>

#include "triage/case_class.h"
#include "triage/reducer.h"

namespace convcheck {

struct CallTrial {
  Call call;
  bool fails = false;
};

class CallTrials {
 public:
  // It stops after `options.seconds`.
  CallTrials(CaseRunner& runner, const Failure& failure, ReduceOptions options);

  // A call passes only on two sets of data. Nothing if it is invalid or declined, if another fault
  // fails it, or if it is not the same kind of call by the time that the backend receives it.
  std::optional<CallTrial> Try(const Call& call);

  bool backend_starts() const { return starts_; }
  bool stopped() const;

 private:
  CaseRunner& runner_;
  const Failure& failure_;
  const ReduceOptions options_;
  const double deadline_;
  bool starts_ = true;
};

// Of running it, in multiply-adds and elements.
double CostOf(const Conv& conv);

// The fields behind one of kScannedSizes. A call without groups has none for those.
std::vector<int64_t*> FieldsOf(size_t attribute, Conv& conv);

// A few changes to the sizes and the window. They give it no new feature, but may take one away.
Call Nearby(const Call& call, Draw& draw);

// Gives it each of a stride, padding and so on by chance.
void AddGeometry(Draw& draw, Call& call);

// A fault often depends on a relation between sizes, which changing one of them alone would break.
// So other sizes follow: one that was equal stays equal, or another makes up for the change.
void KeepRelations(Conv before, Draw& draw, Conv& conv);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CALL_TRIALS_H_
