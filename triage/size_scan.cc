#include "triage/size_scan.h"

#include <algorithm>

#include "base/clock.h"
#include "generators/shrinker.h"
#include "isolation/stop_signal.h"

namespace convcheck {

namespace {

// Two periods of the largest modulus.
constexpr int64_t kLongScan = 64;
constexpr int64_t kShortScan = 16;
// A multiple of the usual block sizes.
constexpr int64_t kCommonPeriod = 96;
// Above this, the ranges of `input_size` tell small images from those that fail.
constexpr int64_t kMaxScannedDown = 8;
constexpr size_t kMaxRanges = 2;
// A term stands once this many cases outside it have passed.
constexpr int kChallenges = 32;
constexpr int kDrawsPerChallenge = 24;
constexpr double kMaxWork = 0x1p22;

// The attributes that may describe a size of the image. Of two that do so equally well, the first
// is taken.
constexpr std::array kOfImage = {
    "result_width", "result_height", "result_side",      "width",    "height", "side", "leftover",
    "wider_by",     "taller_by",     "result_positions", "positions"};
constexpr std::array kOfChannels = {
    "batch",        "input_features", "output_features",      "feature_groups",
    "batch_groups", "total_batch",    "total_input_features", "total_output_features",
    "products"};

bool IsImage(size_t attribute) { return attribute == PositionOf("input_size"); }

// The fields behind one of kScannedSizes. A call without groups has none for them.
std::vector<int64_t*> FieldsOf(size_t attribute, Conv& conv) {
  std::vector<int64_t*> fields;
  for (int64_t& size : conv.input_sizes) {
    if (IsImage(attribute)) fields.push_back(&size);
  }
  for (const auto& [name, field] : {std::pair("batch", &conv.batch),
                                    {"input_features", &conv.input_features},
                                    {"output_features", &conv.output_features},
                                    {"feature_groups", &conv.feature_group_count},
                                    {"batch_groups", &conv.batch_group_count}}) {
    const Attribute& named = Attributes()[attribute];
    if (named.name == name && (!named.optional() || *field > 1)) fields.push_back(field);
  }
  return fields;
}

// A call passes only on two sets of data. Unavailable if the backend no longer starts; any other
// error leaves the call undecided.
absl::StatusOr<SizeTrial> RunCall(CaseRunner& runner, const Failure& failure, const Call& call,
                                  const std::function<bool(const Failure&)>& is_known) {
  SizeTrial trial;
  for (uint64_t seed = 0; seed < 2 && !trial.fails; ++seed) {
    const std::optional<Case> made = CaseOf(call, failure.test_case, seed);
    if (!made) return Invalid("the call is not valid");
    ASSIGN_OR_RETURN(const Results results, RunAgain(runner, failure, *made));
    if (results.empty()) return Unsupported("the variant does not take it");
    const CheckResult& result = results[0];
    trial = {*CallOf(*made, result.steps), !IsClean(result.outcome)};
    if (trial.fails && (!SameFailure(result, failure.result) ||
                        (is_known && is_known({*made, failure.backend, result})))) {
      return absl::UnknownError("it is declined, or another fault fails it");
    }
  }
  return trial;
}

// The values of the attribute, or with a modulus their remainders, that lie between those of
// passing trials and hold one that failed. Nothing unless that tells the two kinds apart in a
// simple way.
std::optional<CaseClass> TermFor(const std::vector<SizeTrial>& trials, size_t attribute,
                                 int64_t modulus) {
  std::set<int64_t> seen;
  std::set<int64_t> passing;
  for (const SizeTrial& trial : trials) {
    for (const int64_t value : Attributes()[attribute].get(trial.call)) {
      seen.insert(value);
      if (!trial.fails) passing.insert(modulus > 0 ? value % modulus : value);
    }
  }
  if (passing.empty() || std::ssize(seen) < 2 * modulus) return std::nullopt;
  ValueSet rest;
  for (const int64_t own : seen) {
    const int64_t value = modulus > 0 ? own % modulus : own;
    if (passing.contains(value)) continue;
    const auto above = passing.upper_bound(value);
    const int64_t least = modulus > 0 ? 0 : Attributes()[attribute].steps[0];
    const int64_t most = modulus > 0 ? modulus - 1 : ValueSet::kNoEnd;
    rest.Add(above == passing.begin() ? least : *std::prev(above) + 1,
             above == passing.end() ? most : *above - 1);
  }
  if (modulus == 0 && rest.ranges().size() > kMaxRanges) return std::nullopt;
  CaseClass term;
  (modulus > 0 ? term.remainders[{attribute, modulus}] : term.allowed[attribute]) = rest;
  const auto fits = [&](const SizeTrial& trial) {
    return term.Contains(trial.call) == trial.fails;
  };
  return std::ranges::all_of(trials, fits) ? std::optional(term) : std::nullopt;
}

// One size of the reduced call, and the trials by its value.
struct Line {
  size_t attribute;
  size_t field;
  int64_t own;
  std::map<int64_t, std::optional<SizeTrial>> trials;

  std::vector<SizeTrial> Between(int64_t first, int64_t last) const {
    std::vector<SizeTrial> found;
    for (const auto& [value, trial] : trials) {
      if (trial && first <= value && value <= last) found.push_back(*trial);
    }
    return found;
  }
  bool AllFail(int64_t first) const {
    return std::ranges::all_of(Between(first, ValueSet::kNoEnd), &SizeTrial::fails);
  }
};

class Scanner {
 public:
  Scanner(CaseRunner& runner, const Failure& failure, const Call& reduced, bool sporadic,
          const ReduceOptions& options)
      : runner_(runner),
        failure_(failure),
        reduced_(WithPlainLabels(reduced)),
        sporadic_(sporadic),
        options_(options),
        deadline_(Now() + options.seconds) {}

  // A few values of each size come first, so that a slow backend gets at least those.
  std::optional<SizeScan> Run() && {
    std::vector<Line> lines;
    for (const char* name : kScannedSizes) {
      const std::vector<int64_t*> fields = FieldsOf(PositionOf(name), reduced_.conv);
      for (size_t i = 0; i < fields.size(); ++i) {
        Probe(lines.emplace_back(Line{PositionOf(name), i, *fields[i]}));
      }
    }
    SizeScan scan;
    for (Line& line : lines) {
      if (line.AllFail(1)) continue;
      Fill(line);
      CaseClass term = Choose(line, Candidates(line));
      scan.terms.allowed.merge(term.allowed);
      scan.terms.remainders.merge(term.remainders);
      if (line.AllFail(line.own) || sporadic_) continue;
      std::ranges::copy(line.Between(line.own + 1, ValueSet::kNoEnd),
                        std::back_inserter(scan.larger[line.attribute]));
    }
    return starts_ ? std::optional(scan) : std::nullopt;
  }

 private:
  std::optional<SizeTrial> Try(const Call& call) {
    // An empty result cannot be wrong.
    if (!starts_ || Now() > deadline_ || StopSignal() != 0 || call.conv.MultiplyAdds() > kMaxWork ||
        call.conv.IsEmpty() != reduced_.conv.IsEmpty()) {
      return std::nullopt;
    }
    const absl::StatusOr<SizeTrial> trial = RunCall(runner_, failure_, call, options_.is_known);
    starts_ = !absl::IsUnavailable(trial.status());
    // At some sizes, a gradient is handed over as a forward call.
    return trial.ok() && trial->call.conv.call == reduced_.conv.call ? std::optional(*trial)
                                                                     : std::nullopt;
  }

  void TryValue(int64_t value, Line& line) {
    if (line.trials.contains(value)) return;
    Call call = reduced_;
    *FieldsOf(line.attribute, call.conv)[line.field] = value;
    line.trials[value] = Try(call);
  }

  void Probe(Line& line) {
    const int64_t own = line.own;
    line.trials[own] = {reduced_, true};
    const int64_t round = (own / kCommonPeriod + 1) * kCommonPeriod;
    for (const int64_t value : {own + 1, own + 2, round - 1, round}) TryValue(value, line);
    if (!IsImage(line.attribute) || own > kMaxScannedDown || sporadic_) return;
    for (int64_t value = 1; value < own; ++value) TryValue(value, line);
  }

  // Where the failure does not come back after a common period, it most likely has an upper bound.
  // Those of the batch and the channels are measured as ranges.
  void Fill(Line& line) {
    if (line.AllFail(line.own)) return;
    TryValue(line.own + kCommonPeriod, line);
    const int64_t length = line.AllFail(line.own + kCommonPeriod) ? kLongScan
                           : IsImage(line.attribute)              ? kShortScan
                                                                  : 0;
    for (int64_t step = 1; step < length; ++step) TryValue(line.own + step, line);
  }

  // For each attribute, the simplest term that fits the trials. A period starts at the reduced
  // size.
  std::vector<CaseClass> Candidates(const Line& line) const {
    const bool image = IsImage(line.attribute);
    const std::vector<SizeTrial> all = line.Between(1, ValueSet::kNoEnd);
    const std::vector<SizeTrial> upward = line.Between(line.own, ValueSet::kNoEnd);
    const bool recurs = std::ranges::count(upward, true, &SizeTrial::fails) > 1;
    std::vector<CaseClass> terms;
    for (const char* name :
         image ? absl::MakeConstSpan(kOfImage) : absl::MakeConstSpan(kOfChannels)) {
      std::optional<CaseClass> term;
      for (int64_t modulus = 2; recurs && !term && 2 * modulus <= kLongScan; ++modulus) {
        term = TermFor(upward, PositionOf(name), modulus);
      }
      if (!term && image && !sporadic_) term = TermFor(all, PositionOf(name), 0);
      if (term) terms.push_back(*std::move(term));
    }
    return terms;
  }

  // The reduced call with another value of the line's size, and a few other changes.
  Call Varied(const Line& line, bool adds_features) {
    Call call = reduced_;
    Conv& conv = call.conv;
    const int64_t end = line.own + draw_.OneOf({2, 8, 32});
    *FieldsOf(line.attribute, conv)[line.field] =
        draw_.Between(Attributes()[line.attribute].optional() ? 2 : 1, end);
    if (draw_.Percent(30)) KeepRelations(reduced_.conv, draw_, conv);
    // What holds of an image may be so only beside a kernel of its size.
    const int64_t factor = draw_.Percent(20) ? 2 : 1;
    for (int d = 0; d < conv.spatial_rank(); ++d) {
      WindowDimension& w = conv.window[d];
      for (int64_t* size : {&conv.input_sizes[d], &w.size, &w.padding_low, &w.padding_high})
        *size *= factor;
    }
    for (const char* name : {"rank", "kernel", "stride", "padding", "cropping", "lhs_dilation",
                             "rhs_dilation", "feature_groups"}) {
      const Attribute& attribute = Attributes()[PositionOf(name)];
      if (!draw_.Percent(25) || (attribute.optional() && !attribute.IsIn(call) && !adds_features)) {
        continue;
      }
      const int64_t more = attribute.name == "rank" ? 1 : draw_.Between(1, 3);
      attribute.set(std::ranges::max(attribute.get(call)) + more, draw_, call);
    }
    for (const char* name : kScannedSizes) {
      for (int64_t* size : FieldsOf(PositionOf(name), conv)) {
        *size += draw_.Percent(20) ? draw_.Between(1, 4) : 0;
      }
    }
    FitInput(reduced_.conv, /*same_outputs=*/false, conv);
    return call;
  }

  // Runs calls that some of the terms leave out, and returns those that were decided.
  std::vector<SizeTrial> Challenge(const Line& line, const std::vector<CaseClass>& terms,
                                   bool adds_features) {
    std::vector<SizeTrial> trials;
    for (const CaseClass& term : terms) {
      const auto outside = [&](const SizeTrial& trial) { return !term.Contains(trial.call); };
      for (int tries = static_cast<int>(std::ranges::count_if(trials, outside));
           tries < kChallenges && !Refutes(trials, term); ++tries) {
        // A call that a rival term holds is the likeliest to fail.
        const CaseClass& rival = terms[draw_.Between(0, std::ssize(terms) - 1)];
        std::optional<Call> chosen;
        for (int draws = 0; draws < kDrawsPerChallenge && !(chosen && rival.Contains(*chosen));
             ++draws) {
          if (Call call = Varied(line, adds_features); !term.Contains(call))
            chosen = std::move(call);
        }
        if (const auto trial = chosen ? Try(*chosen) : std::nullopt) trials.push_back(*trial);
      }
    }
    return trials;
  }

  static bool Refutes(const std::vector<SizeTrial>& trials, const CaseClass& term) {
    return std::ranges::any_of(
        trials, [&](const SizeTrial& trial) { return trial.fails && !term.Contains(trial.call); });
  }

  // A feature that the reduced call lacks may bring in another fault. So calls with such features
  // refute only a lower bound, which leaves out few cases. Otherwise they decide between terms,
  // such as those on the input and on the result.
  CaseClass Choose(const Line& line, std::vector<CaseClass> terms) {
    std::vector<SizeTrial> trials;
    for (const bool adds_features : {false, true}) {
      const bool refutes = !adds_features || line.AllFail(line.own);
      if (!refutes && terms.size() < 2) break;
      std::ranges::copy(Challenge(line, terms, adds_features), std::back_inserter(trials));
      std::erase_if(terms, [&](const CaseClass& term) { return refutes && Refutes(trials, term); });
    }
    if (terms.empty()) return {};
    return std::ranges::min(terms, {}, [&](const CaseClass& term) {
      const auto misjudged = [&](bool fails) {
        return std::ranges::count_if(trials, [&](const SizeTrial& trial) {
          return trial.fails == fails && term.Contains(trial.call) != fails;
        });
      };
      return std::pair(misjudged(/*fails=*/true), misjudged(/*fails=*/false));
    });
  }

  CaseRunner& runner_;
  const Failure& failure_;
  Call reduced_;
  const bool sporadic_;
  const ReduceOptions& options_;
  const double deadline_;
  bool starts_ = true;  // The backend still does.
  Draw draw_{rc::Random({0, 0, 0, 0})};
};

std::vector<int64_t*> AllSizesOf(Conv& conv) {
  std::vector<int64_t*> sizes = {&conv.batch, &conv.input_features, &conv.output_features};
  for (int64_t& size : conv.input_sizes) sizes.push_back(&size);
  for (WindowDimension& w : conv.window) {
    sizes.insert(sizes.end(), {&w.size, &w.stride, &w.lhs_dilation, &w.rhs_dilation});
  }
  sizes.insert(sizes.end(), {&conv.feature_group_count, &conv.batch_group_count});
  return sizes;
}

}  // namespace

std::set<size_t> SizeScan::Unexplained(const CaseClass& cases) const {
  std::set<size_t> sizes;
  for (const auto& [attribute, trials] : larger) {
    int passes = 0;
    int fails = 0;
    for (const SizeTrial& trial : trials) {
      if (cases.Contains(trial.call)) ++(trial.fails ? fails : passes);
    }
    if (passes >= std::max(fails, 3)) sizes.insert(attribute);
  }
  return sizes;
}

std::optional<SizeScan> ScanSizes(CaseRunner& runner, const Failure& failure, const Call& reduced,
                                  bool sporadic, const ReduceOptions& options) {
  if (IsCostly(failure.test_case) || reduced.conv.IsEmpty()) return SizeScan();
  return Scanner(runner, failure, reduced, sporadic, options).Run();
}

bool PassesAtAnotherSize(CaseRunner& runner, const Failure& failure, size_t attribute) {
  const std::optional<Call> own = CallOf(failure.test_case, failure.result.steps);
  Draw draw(rc::Random({0, 0, 0, 0}));
  for (int tries = 0; own && tries < (IsCostly(failure.test_case) ? 2 : kChallenges); ++tries) {
    Call call = WithPlainLabels(*own);
    std::vector<int64_t*> sizes = draw.Shuffled(FieldsOf(attribute, call.conv));
    // One side of an image can grow much further than all of them together.
    if (tries % 2 == 1 && !sizes.empty()) sizes.resize(1);
    for (int64_t* size : sizes) *size += draw.Between(1, 2 + tries * tries / 4);
    if (tries > 1 && call.conv.MultiplyAdds() > std::max(4 * own->conv.MultiplyAdds(), kMaxWork))
      continue;
    const absl::StatusOr<SizeTrial> trial = RunCall(runner, failure, call, nullptr);
    if (absl::IsUnavailable(trial.status())) break;
    if (trial.ok() && !trial->fails) return true;
  }
  return false;
}

void KeepRelations(Conv before, Draw& draw, Conv& conv) {
  const std::vector<int64_t*> old = AllSizesOf(before);
  const std::vector<int64_t*> now = AllSizesOf(conv);
  if (old.size() != now.size()) return;
  const size_t changed =
      std::ranges::mismatch(old, now, [](auto* a, auto* b) { return *a == *b; }).in1 - old.begin();
  if (changed == old.size() || *now[changed] == 0) return;
  const int64_t from = *old[changed];
  const int64_t to = *now[changed];
  const size_t other = draw.Between(0, 2 + conv.spatial_rank());
  if (draw.Percent(50)) {
    for (int64_t* size : now) *size = *size == from && from > 1 && draw.Percent(70) ? to : *size;
  } else if (other != changed) {
    *now[other] = to < from ? *now[other] * ((from + to - 1) / to)
                            : std::max<int64_t>(*now[other] * from / to + 1, 1);
  }
}

}  // namespace convcheck
