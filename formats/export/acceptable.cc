#include "formats/export/acceptable.h"

#include <algorithm>
#include <limits>

#include "formats/export/subject.h"
#include "oracle/reference.h"
#include "oracle/verdict.h"
#include "oracle/zeros.h"
#include "properties/outcome.h"

namespace convcheck {

namespace {

bool AcceptsRecordedValue(const Notes& notes, const Dims& dims, const Expected& expected) {
  const std::optional<Mismatch> first = RecordedMismatch(notes, expected.type);
  if (!first || first->index.size() != dims.size()) return false;
  int64_t offset = 0;
  for (size_t d = 0; d < dims.size(); ++d) {
    if (first->index[d] < 0 || first->index[d] >= dims[d]) return false;
    offset = offset * dims[d] + first->index[d];
  }
  return expected.Accepts(offset, first->got);
}

// Whether a kernel that gave zeros would fail, though the ranges are too wide to say so.
bool IsHeldAgainstZeros(const Case& source, Reference& reference, absl::Span<const Tensor> inputs,
                        const Contract& contract) {
  const Tensor zeros(reference.result_shape().type, reference.result_shape().dims);
  return Judge(reference.Under(contract), zeros).mostly_weak() &&
         IsNoNearerThanZeros(source.program, reference, inputs, zeros);
}

}  // namespace

std::vector<std::pair<std::string, const Tensor*>> Acceptable::Named() const {
  if (exact) return {{"expected", &ranges[0].first}};
  std::vector<std::pair<std::string, const Tensor*>> named;
  for (const auto& [low, high] : ranges) {
    const std::string prefix = named.empty() ? "" : "other_";
    named.insert(named.end(), {{prefix + "low", &low}, {prefix + "high", &high}});
  }
  if (may_be_nan) named.emplace_back("may_be_nan", &*may_be_nan);
  if (truth) named.emplace_back("truth", &*truth);
  return named;
}

Acceptable AcceptableValues(Subject& subject) {
  // The verdict's own ranges, where they are for this result. A lowered module can have others: its
  // padding may be stored zeros, which must then make NaN of an infinity.
  const Case* source = subject.same_result ? subject.source : nullptr;
  const std::vector<Tensor> inputs = source != nullptr ? MakeInputs(*source) : subject.inputs;
  Reference reference(source != nullptr ? source->module() : subject.module, inputs);
  const Expected& expected = reference.Under(subject.contract);
  const Tensor zeros(expected.type, subject.module.entry.result_shape().dims);
  Acceptable acceptable;
  for (const auto* elements : {&expected.elements, &expected.alternatives}) {
    if (elements == &expected.alternatives && elements->empty()) break;
    auto& [low, high] = acceptable.ranges.emplace_back(zeros, zeros);
    for (int64_t i = 0; i < zeros.size(); ++i) {
      const Interval& values = (*elements)[i].values;
      const bool numbers = values.has_numbers();
      low.Set(i, numbers ? values.low : std::numeric_limits<double>::quiet_NaN());
      high.Set(i, numbers ? values.high : std::numeric_limits<double>::quiet_NaN());
      acceptable.exact &= (values.is_point() || !numbers) && values == expected.elements[i].values;
      if (!values.nan) continue;
      if (!acceptable.may_be_nan) acceptable.may_be_nan.emplace(ElementType::kPred, zeros.dims());
      acceptable.may_be_nan->Set(i, 1);
    }
  }
  if (zeros.size() == 0) {
    subject.out.remarks.emplace_back("The result is empty, so only a crash or an error can show.");
  }
  if (Judge(expected, zeros).mostly_weak()) {
    subject.out.remarks.emplace_back(
        "On this data most ranges are wide enough to hide a dropped product: a pass shows little.");
  }
  if (source == nullptr) return acceptable;
  if (!acceptable.exact && IsHeldAgainstZeros(*source, reference, inputs, subject.contract)) {
    const BoundsArray& exact = reference.Under(ExactSums()).elements;
    Tensor& truth = acceptable.truth.emplace(zeros);
    for (int64_t i = 0; i < truth.size(); ++i) truth.Set(i, exact[i].values.low);
  } else if (AcceptsRecordedValue(subject.notes, reference.result_shape().dims, expected)) {
    subject.out.remarks.emplace_back(
        "Under this contract the recorded wrong value is acceptable, so the check may pass.");
  }
  return acceptable;
}

bool FailedOnlyAsAWhole(const Subject& subject) {
  if (!subject.has_values || subject.other_library || FindNote(subject.notes, "first").empty()) {
    return false;
  }
  const std::vector<Tensor> inputs = MakeInputs(*subject.source);
  Reference reference(subject.source->module(), inputs);
  return AcceptsRecordedValue(subject.notes, reference.result_shape().dims,
                              reference.Under(subject.contract)) &&
         IsHeldAgainstZeros(*subject.source, reference, inputs, subject.contract);
}

}  // namespace convcheck
