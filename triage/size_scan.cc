#include "triage/size_scan.h"

#include <algorithm>

#include "generators/shrinker.h"

namespace convcheck {

namespace {

// Two periods of the largest modulus.
constexpr int64_t kLongScan = 64;
constexpr int64_t kShortScan = 16;
// A multiple of the usual block sizes.
constexpr int64_t kCommonPeriod = 96;
// A term stands once this many calls outside it have passed.
constexpr int kChallenges = 32;
// Of those, the ones that are drawn for it, and so tell it from its rivals.
constexpr int kOwnChallenges = 4;
constexpr int kDrawsPerChallenge = 24;
constexpr double kMaxScanWork = 0x1p22;

// The least modulus by which the remainders of the quantity tell the trials that fail from the
// rest.
std::optional<CaseClass> PeriodOf(const std::vector<CallTrial>& trials, Quantity quantity) {
  std::vector<Dims> values;
  std::set<int64_t> seen;
  for (const CallTrial& trial : trials) {
    for (const int64_t value : values.emplace_back(quantity.Of(trial.call))) seen.insert(value);
  }
  for (int64_t modulus = 2; 2 * modulus <= std::ssize(seen); ++modulus) {
    std::set<int64_t> passing;
    for (size_t i = 0; i < trials.size(); ++i) {
      for (const int64_t value : trials[i].fails ? Dims() : values[i])
        passing.insert(value % modulus);
    }
    const auto passes = [&](int64_t value) { return passing.contains(value % modulus); };
    bool fits = true;
    for (size_t i = 0; i < trials.size(); ++i) {
      fits &= trials[i].fails != std::ranges::all_of(values[i], passes);
    }
    if (!fits) continue;
    quantity.modulus = modulus;
    CaseClass term;
    for (int64_t rest = 0; rest < modulus; ++rest) {
      if (!passes(rest)) term.computed[quantity].Add(rest, rest);
    }
    return term;
  }
  return std::nullopt;
}

// One size of the reduced call, and the trials by its value.
struct Line {
  size_t attribute;
  size_t field;
  int64_t own;
  std::map<int64_t, std::optional<CallTrial>> trials;

  std::vector<CallTrial> From(int64_t first) const {
    std::vector<CallTrial> found;
    for (const auto& [value, trial] : trials) {
      if (trial && value >= first) found.push_back(*trial);
    }
    return found;
  }
  bool AllFail(int64_t first) const { return std::ranges::all_of(From(first), &CallTrial::fails); }
};

bool Refutes(const std::vector<CallTrial>& trials, const CaseClass& term) {
  return std::ranges::any_of(
      trials, [&](const CallTrial& trial) { return trial.fails && !term.Contains(trial.call); });
}

class Scanner {
 public:
  Scanner(CallTrials& trials, const Call& reduced)
      : trials_(trials), reduced_(WithPlainLabels(reduced)) {}

  // A few values of each size come first, so that a slow backend gets at least those.
  SizeScan Run() && {
    std::vector<Line> lines;
    for (const char* name : kScannedSizes) {
      const std::vector<int64_t*> fields = FieldsOf(PositionOf(name), reduced_.conv);
      for (size_t i = 0; i < fields.size(); ++i) {
        Probe(lines.emplace_back(Line{PositionOf(name), i, *fields[i]}));
      }
    }
    SizeScan scan;
    for (Line& line : lines) {
      if (line.AllFail(line.own)) continue;
      const auto is_explained = [&](const CallTrial& trial) {
        return trial.fails == scan.terms.Contains(trial.call);
      };
      if (std::ranges::all_of(line.From(line.own), is_explained)) continue;
      Fill(line);
      scan.terms.computed.merge(Choose(line).computed);
      std::ranges::copy(line.From(line.own + 1), std::back_inserter(scan.larger[line.attribute]));
    }
    return scan;
  }

 private:
  std::optional<CallTrial> Try(const Call& call) {
    return call.conv.MultiplyAdds() <= kMaxScanWork ? trials_.Try(call) : std::nullopt;
  }

  Call At(int64_t value, const Line& line) const {
    Call call = reduced_;
    *FieldsOf(line.attribute, call.conv)[line.field] = value;
    if (line.attribute == PositionOf("kernel"))
      FitInput(reduced_.conv, /*same_outputs=*/true, call.conv);
    return call;
  }

  void TryValue(int64_t value, Line& line) {
    if (!line.trials.contains(value)) line.trials[value] = Try(At(value, line));
  }

  void Probe(Line& line) {
    const int64_t own = line.own;
    line.trials[own] = {reduced_, true};
    const int64_t round = (own / kCommonPeriod + 1) * kCommonPeriod;
    for (const int64_t value : {own + 1, own + 2, round - 1, round}) TryValue(value, line);
  }

  // Where the failure does not come back after a common period, it has an upper bound or an unusual
  // period.
  void Fill(Line& line) {
    TryValue(line.own + kCommonPeriod, line);
    const int64_t length = line.AllFail(line.own + kCommonPeriod) ? kLongScan : kShortScan;
    for (int64_t step = 1; step < length; ++step) TryValue(line.own + step, line);
  }

  Call Varied(const Line& line, bool adds_features) {
    Call call = Nearby(At(line.own + draw_.Between(0, draw_.OneOf({2, 8, 32})), line), draw_);
    if (adds_features) AddGeometry(draw_, call);
    return call;
  }

  // Runs calls that some of the terms leave out, and returns those that were decided.
  std::vector<CallTrial> Challenge(const Line& line, const std::vector<CaseClass>& terms,
                                   bool adds_features) {
    const CaseClass features = WithFeaturesOf(reduced_);
    std::vector<CallTrial> trials;
    for (const CaseClass& term : terms) {
      const auto outside = [&](const CallTrial& trial) { return !term.Contains(trial.call); };
      for (int64_t tries = std::min<int64_t>(std::ranges::count_if(trials, outside),
                                             kChallenges - kOwnChallenges);
           tries < kChallenges && !trials_.stopped() && !Refutes(trials, term); ++tries) {
        // A call that a rival term holds is the likeliest to fail.
        const CaseClass& rival = terms[draw_.Between(0, std::ssize(terms) - 1)];
        std::optional<Call> chosen;
        for (int draws = 0; draws < kDrawsPerChallenge && !(chosen && rival.Contains(*chosen));
             ++draws) {
          Call call = Varied(line, adds_features);
          if (IsValid(call.conv) && !term.Contains(call) && features.Contains(call))
            chosen = std::move(call);
        }
        if (const auto trial = chosen ? Try(*chosen) : std::nullopt) trials.push_back(*trial);
      }
    }
    return trials;
  }

  // A feature that the reduced call lacks may bring in another fault. So calls with such features
  // refute no term, and only decide between terms, such as those on the input and on the result.
  CaseClass Choose(const Line& line) {
    std::vector<CallTrial> trials = line.From(line.own);
    if (std::ranges::count(trials, true, &CallTrial::fails) < 2) return {};
    // That has the period of the stride, whatever the stride, and gets a bound later.
    const CaseClass has_leftover = ValueOrDie(ParseCaseClass("leftover>=1"));
    const auto follows_leftover = [&](const CallTrial& trial) {
      return trial.fails == (has_leftover.Contains(trial.call) == has_leftover.Contains(reduced_));
    };
    if (std::ranges::all_of(trials, follows_leftover)) return {};
    std::vector<Quantity> quantities = QuantitiesFor(reduced_);
    quantities.insert(quantities.begin(), {{line.attribute}});
    std::vector<CaseClass> terms;
    for (const Quantity& quantity : quantities) {
      // It is the longest side, and no size by itself.
      if (quantity.factors[0] == PositionOf("input_size")) continue;
      if (std::optional<CaseClass> term = PeriodOf(trials, quantity)) terms.push_back(*term);
    }
    trials = Challenge(line, terms, /*adds_features=*/false);
    std::erase_if(terms, [&](const CaseClass& term) { return Refutes(trials, term); });
    if (terms.size() < 2) return terms.empty() ? CaseClass() : terms[0];
    std::ranges::copy(Challenge(line, terms, /*adds_features=*/true), std::back_inserter(trials));
    return std::ranges::min(terms, {}, [&](const CaseClass& term) {
      const auto misjudged = [&](bool fails) {
        return std::ranges::count_if(trials, [&](const CallTrial& trial) {
          return trial.fails == fails && term.Contains(trial.call) != fails;
        });
      };
      return std::pair(misjudged(/*fails=*/true), misjudged(/*fails=*/false));
    });
  }

  CallTrials& trials_;
  Call reduced_;
  Draw draw_{rc::Random({0, 0, 0, 0})};
};

}  // namespace

std::set<size_t> SizeScan::Unexplained(const CaseClass& cases) const {
  std::set<size_t> sizes;
  for (const auto& [attribute, trials] : larger) {
    int passes = 0;
    int fails = 0;
    for (const CallTrial& trial : trials) {
      if (cases.Contains(trial.call)) ++(trial.fails ? fails : passes);
    }
    if (passes >= std::max(fails, 3)) sizes.insert(attribute);
  }
  return sizes;
}

SizeScan ScanSizes(CallTrials& trials, const Call& reduced) {
  return Scanner(trials, reduced).Run();
}

bool PassesAtAnotherSize(CaseRunner& runner, const Failure& failure, size_t attribute) {
  const std::optional<Call> own = CallOf(failure.test_case, failure.result.steps);
  CallTrials trials(runner, failure, {.seconds = INFINITY});
  Draw draw(rc::Random({0, 0, 0, 0}));
  for (int tries = 0; own && tries < (IsCostly(failure.test_case) ? 2 : kChallenges); ++tries) {
    Call call = WithPlainLabels(*own);
    std::vector<int64_t*> sizes = draw.Shuffled(FieldsOf(attribute, call.conv));
    // One side of an image can grow much further than all of them together.
    if (tries % 2 == 1 && !sizes.empty()) sizes.resize(1);
    for (int64_t* size : sizes) *size += draw.Between(1, 2 + tries * tries / 4);
    if (attribute == PositionOf("kernel")) FitInput(own->conv, /*same_outputs=*/true, call.conv);
    const double max_work = std::max(4 * own->conv.MultiplyAdds(), kMaxScanWork);
    if (tries > 1 && call.conv.MultiplyAdds() > max_work) continue;
    const std::optional<CallTrial> trial = trials.Try(call);
    if (trial && !trial->fails) return true;
  }
  return false;
}

}  // namespace convcheck
