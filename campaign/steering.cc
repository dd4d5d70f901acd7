#include "campaign/steering.h"

#include "generators/common_draws.h"
#include "triage/attributes.h"

namespace convcheck {

namespace {

// A variant is rare if fewer than one pilot case in this many has it.
constexpr size_t kRare = 10;

// Each value of an attribute that has words is as likely as any other change, since each is a
// feature of its own. The data is drawn anew, and the totals follow from the sizes.
void ChangeAttribute(Draw& draw, Call& call) {
  static const std::vector<std::pair<int, const Attribute*>> kChoices = [] {
    std::vector<std::pair<int, const Attribute*>> choices;
    for (size_t i = 0; i < PositionOf("wide_data"); ++i) {
      const Attribute& attribute = Attributes()[i];
      const bool has_features = attribute.optional() && !attribute.words.empty();
      if (attribute.kind != Attribute::Kind::kTotal)
        choices.emplace_back(has_features ? attribute.words.size() - 1 : 1, &attribute);
    }
    return choices;
  }();
  const Attribute& attribute = *draw.Weighted<const Attribute*>(kChoices);
  const int64_t first = attribute.optional() && !attribute.IsIn(call) ? 1 : 0;
  const Conv before = call.conv;
  attribute.set(attribute.steps[draw.Between(first, std::ssize(attribute.steps) - 1)], draw, call);
  FitInput(before, /*same_outputs=*/false, call.conv);
}

}  // namespace

void Steering::Add(const Case& test_case, const CaseResults& listed) {
  for (size_t backend = 0; backend < listed.size(); ++backend) {
    const size_t position = pilot_.size();
    for (const CheckResult& result : listed[backend]) {
      if (result.outcome != Outcome::kPlanned) continue;
      if (pilot_.size() == position)
        pilot_.emplace_back(test_case, *CallOf(test_case, result.steps));
      reached_by_[{backend, result.engine, result.variant}].push_back(position);
    }
  }
}

std::optional<Case> Steering::Vary(uint64_t seed, const Profile& profile) const {
  Draw draw(rc::Random({seed, 0, 3, 0}));
  std::vector<std::pair<int, const std::vector<size_t>*>> rare;
  for (const auto& [variant, cases] : reached_by_) {
    if (cases.size() * kRare < pilot_.size())
      rare.emplace_back(pilot_.size() / cases.size(), &cases);
  }
  if (rare.empty()) return std::nullopt;
  const std::vector<size_t>& cases = *draw.Weighted<const std::vector<size_t>*>(rare);
  const auto& [start, start_call] = pilot_[cases[draw.Between(0, std::ssize(cases) - 1)]];
  Call call = start_call;
  call.values.clear();
  for (int64_t changes = draw.Size({1, 2, 2, 3, 4}); changes > 0; --changes)
    ChangeAttribute(draw, call);
  if (!IsValid(call.conv) ||
      call.conv.MultiplyAdds() >
          std::max(start_call.conv.MultiplyAdds(), static_cast<double>(profile.max_work)) ||
      call.conv.LargestTensor() >
          std::max(start_call.conv.LargestTensor(), static_cast<double>(profile.max_elements))) {
    return std::nullopt;
  }
  std::optional<Case> varied = CaseOf(call, start, /*seed=*/1);
  if (varied) varied->data = ChooseData(varied->program, DrawDataKind(draw), draw.Bits());
  return varied;
}

}  // namespace convcheck
