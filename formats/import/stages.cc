#include "formats/import/stages.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace convcheck {

namespace {

// Each end costs an evaluation. No activation is a longer chain.
constexpr size_t kMaxEnds = 8;
constexpr size_t kMaxStages = 24;

class Splitter {
 public:
  explicit Splitter(const Layer& layer)
      : operations_(layer.epilogue), type_(layer.conv.output.type) {
    const int count = static_cast<int>(std::min(operations_.size(), kMaxOperations));
    last_use_.assign(count, 0);
    for (int i = 0; i < std::ssize(operations_); ++i) {
      for (const Argument& argument : operations_[i].arguments) {
        if (argument.kind == Argument::kValue && argument.value < count) {
          last_use_[argument.value] = i;
        }
      }
    }
    for (int i = 0; i < count; ++i) {
      if (operations_[i].escapes || last_use_[i] == 0) last_use_[i] = kNever;
    }
  }

  std::vector<Stage> Split() && {
    while (stages_.size() < kMaxStages && Next()) {
    }
    return std::move(stages_);
  }

 private:
  static constexpr int kNever = std::numeric_limits<int>::max();

  // The operations after which no earlier value is needed.
  std::vector<int> Ends() const {
    std::vector<int> ends;
    for (int i = at_ + 1, reach = 0; i < std::ssize(last_use_) && ends.size() < kMaxEnds; ++i) {
      reach = std::max(reach, last_use_[i - 1]);
      if (reach <= i) ends.push_back(i);
    }
    return ends;
  }

  bool Push(Stage stage, int last) {
    if (stage.kind == Stage::kConvert || stage.kind == Stage::kQuantize) type_ = stage.type;
    stage.type = type_;
    stage.last = at_ = last;
    stages_.push_back(stage);
    return true;
  }

  bool Next() {
    const std::vector<int> ends = Ends();
    if (ends.empty()) return false;
    if (IsSpelledBatchNorm(ends)) return Push({Stage::kBatchNorm}, at_ + 3);
    for (auto end = ends.rbegin(); end != ends.rend(); ++end) {
      const std::optional<Recognized> function = Recognize(operations_, at_, *end, type_);
      if (function) return Push({.function = *function}, *end);
    }
    const int next = at_ + 1;
    const Operation& operation = operations_[next];
    const std::vector<Argument>& arguments = operation.arguments;
    if (ends[0] != next || arguments.empty() || arguments[0].kind != Argument::kValue) return false;
    if (operation.name == "batch-norm") return Push({Stage::kBatchNorm}, next);
    if (operation.name == "round-nearest-even") return Push({Stage::kRound}, next);
    if (operation.name == "convert") {
      return Saturate(operation.type) ||
             Push({.kind = Stage::kConvert, .type = operation.type}, next);
    }
    if (operation.name != "quantize" || arguments.size() != 3 ||
        arguments[1].kind != Argument::kScalar || arguments[2].kind != Argument::kScalar ||
        !std::isnormal(arguments[1].scalar)) {
      return false;
    }
    if (arguments[1].scalar != 1) {
      Push({.function = {PostOpKind::kMultiply, 1 / arguments[1].scalar}}, at_);
    }
    return Push(
        {.kind = Stage::kQuantize, .type = operation.type, .zero_point = arguments[2].scalar},
        next);
  }

  // (x - mean) * scale + offset, as Flax has it.
  bool IsSpelledBatchNorm(const std::vector<int>& ends) const {
    if (ends.size() < 3 || ends[2] != at_ + 3) return false;
    int position = at_;
    return std::ranges::all_of(std::array{"subtract", "multiply", "add"}, [&](const char* name) {
      const Operation& operation = operations_[++position];
      return operation.name == name && operation.arguments.size() == 2 &&
             operation.arguments[1].kind == Argument::kTensor &&
             operation.arguments[1].axes == kFeatureAxis;
    });
  }

  // Merges the rounding, zero point and clip before a convert to `type`, if they make it saturate.
  bool Saturate(ElementType type) {
    if (!IsInteger(type) && !IsFloat8(type)) return false;
    size_t kept = stages_.size();
    const auto take = [&](const auto& wanted) -> const Stage* {
      if (kept == 0 || !wanted(stages_[kept - 1])) return nullptr;
      return &stages_[--kept];
    };
    const auto is_round = [](const Stage& stage) { return stage.kind == Stage::kRound; };
    const auto is_zero_point = [](const Stage& stage) {
      return stage.Is(PostOpKind::kAdd) && stage.function.tensor == nullptr &&
             stage.function.a == std::round(stage.function.a);
    };
    const Stage* round = take(is_round);
    const Stage* clip = take([](const Stage& stage) { return stage.Is(PostOpKind::kClip); });
    if (round == nullptr) round = take(is_round);
    const Stage* shift = IsInteger(type) ? take(is_zero_point) : nullptr;
    if (round == nullptr) round = take(is_round);
    if (clip == nullptr || (round != nullptr) != (IsInteger(type) && IsFloat(type_))) return false;
    Recognized bounds = clip->function;
    if (bounds.a < Lowest(type) || bounds.b > Highest(type) ||
        (IsInteger(type) &&
         (bounds.a != std::round(bounds.a) || bounds.b != std::round(bounds.b)))) {
      return false;
    }
    const double zero_point = shift != nullptr ? shift->function.a : 0;
    const bool clips = bounds.a > Lowest(type) || bounds.b < Highest(type);
    bounds.a -= zero_point;
    bounds.b = bounds.b == Highest(type) ? INFINITY : bounds.b - zero_point;
    const int last = at_ + 1;
    stages_.resize(kept);
    if (clips) Push({.function = bounds}, stages_.empty() ? 0 : stages_.back().last);
    return Push({.kind = Stage::kQuantize, .type = type, .zero_point = zero_point}, last);
  }

  const std::vector<Operation>& operations_;
  std::vector<int> last_use_;
  std::vector<Stage> stages_;
  int at_ = 0;
  ElementType type_;
};

}  // namespace

std::vector<Stage> StagesOf(const Layer& layer) { return Splitter(layer).Split(); }

}  // namespace convcheck
