#include "conformance/suite.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/hash.h"
#include "conformance/suite_additions.h"

namespace convcheck {

namespace {

constexpr int kFullRounds = 16;
constexpr int kAttempts = 24;
constexpr int64_t kMaxTensor = 1 << 15;
constexpr int64_t kMaxMultiplyAdds = 1 << 17;

// An axis lists choices in the words of suite_words.h, with spaces between them. "-" is none, and
// a repeated choice is taken more often.
constexpr const char* kTypes = "f32 f32 f16 bf16 f64 s8";
constexpr const char* kLayouts = "nchw nchw nhwc nhwc hwio";
constexpr const char* kRanks =
    "1d 1d 2d 2d 2d 2d 2d_first 2d_last 2d_last 2d_flat 3d 3d_first 3d_last";
constexpr const char* kBatches = "n1 n2 n3";
constexpr const char* kChannels =
    "c1_o1 c1_o3 c3_o2 c2_o2 c3_o5 c4_o8 c5_o9 c8_o4 c16_o17 g2_c2_o3 g3_c4_o2 g4 g3_o2";
constexpr const char* kFewChannels = "c1_o2 c2_o3 c3_o2 c4_o4 g2_c2_o1 g3 g2_o2";
constexpr const char* kWindows =
    "in4_k1 in5_k1_stride2 in4_k2 in6_k2_stride2 in5_k3 in5_k3_pad1 in6_k3_pad1 "
    "in7_k3_stride2_pad1 "
    "in7_k3_dil2 in5_k3_dil2_pad2 in6_k5_pad2 in8_k7";
constexpr const char* kOddWindows =
    "in5_k3_lo2 in5_k2_hi1 in6_k3_stride2_hi1 in4_k3_pad2 in3_k2_lo3 in3_k2_hi3 in2_k5_pad2 "
    "in1_k3_pad1 "
    "in3_k3 in3_k3_stride2_lo1 in3_k3_lo-1_hi1 in4_k1_lo1_hi-1 in6_k2_pad-1 in6_k3_lo-2 "
    "in6_k3_hi-1 "
    "in2_k2_lo-2_hi3 in7_k2_stride3 in8_k4_stride4 in6_k3_stride3 in9_k3_stride2_dil2 "
    "in9_k2_stride2_dil3_lo-1 in8_k2_dil4_pad1 in3_k2_up2 in3_k3_up2_pad1 in3_k4_up2_pad2 "
    "in3_k3_up3_pad2 "
    "in4_k3_up2_stride2_pad1 in4_k2_up3_stride2_lo2 in4_k2_up2_dil2 in4_k2_up3_dil2_lo-1 "
    "in5_k3_reversed "
    "in7_k3_dil2_reversed in6_k2_stride2_lo1_reversed in3_k3_up2_pad2_reversed in4_k3_prepad1 "
    "in5_k3_prereversed in17_k3_pad1 in33_k2 in9_k7_pad3 in2_k3 in2_k3_stride2";
constexpr const char* kPasses = "- - - input-gradient filter-gradient";
constexpr const char* kSomePostOps = "- - - - bias bias_relu scale_side_bias side_bias_relu";

// A group crosses its subject with its types in full. For each such pair, each round picks one
// choice of every other axis by hash. Quick is the first round.
struct Axes {
  const char* subject;
  const char* types;
  std::vector<const char*> others;
};

Axes AxesOf(Group group) {
  switch (group) {
    case Group::kPlain:
      return {
          "c1_o1 c1_o4 c2_o2 c3_o5 c4_o1 c4_o8 c7_o9 c8_o16 c15_o3 c16_o16 c17_o12 c32_o4 c33_o2 "
          "c2_o33 c64_o3 c3_o65",
          kTypes,
          {kLayouts, "0d 1d 1d 2d 2d 2d 2d 2d_last 2d_flat 2d_flat 3d 3d_last 4d_last",
           "n1 n1 n2 n3 n17", kWindows}};
    case Group::kGrouped:
      return {
          "g2_c2_o1 g2_c2_o2 g2_c3_o5 g3_c2_o3 g3_c3_o3 g3_c4_o6 g4_c4_o4 g5_c2_o2 g2_c8_o9 "
          "g2_c16_o16 g2_c17_o2 g8_c4_o8 g17_c2_o1 g32_c2_o2",
          kTypes,
          {kLayouts, kRanks, kBatches, kWindows, "- - - bias"}};
    case Group::kDepthwise:
      return {"g2 g3 g4 g8 g15 g16 g17 g33 g64 g2_o2 g3_o2 g2_o3 g4_o4 g16_o2 g3_o17",
              kTypes,
              {kLayouts, kRanks, kBatches, kWindows, "- - - bias side_relu6"}};
    case Group::kBatchGrouped:
      return {"bg2 bg3_c2 bg4_c3 bg16 bg17_c2 bg2_o2 bg2_c3_o3 bg3_c2_o2 bg4_c4_o5 bg2_c16_o8",
              kTypes,
              {"nchw nhwc hwio chwn", kRanks, kBatches, kWindows}};
    case Group::kWindow:
      return {kOddWindows,
              "f32 f32 f16 bf16 s8",
              {kLayouts, kRanks, "n1 n2", kFewChannels, "- - - - bias"}};
    case Group::kGradients:
      return {
          "in4_k1 in5_k1_stride2 in5_k3 in5_k3_pad1 in7_k3_stride2_pad1 in8_k3_stride2 "
          "in6_k2_stride2 in7_k2_stride3 "
          "in6_k4_stride2_pad1 in7_k3_dil2_pad1 in9_k3_stride2_dil2 in6_k3_stride2_hi1 in5_k3_lo2 "
          "in6_k5_pad2 in6_k2_pad-1",
          "f32_input-gradient f32_filter-gradient f16_input-gradient f16_filter-gradient "
          "bf16_input-gradient "
          "bf16_filter-gradient f64_input-gradient f64_filter-gradient",
          {kLayouts, kRanks, "n1 n2 n3 n17", kChannels}};
    case Group::kFused:
      return {
          "bias relu bias_relu scale_bias scale_bias_relu side side_bias side_bias-first_relu "
          "side-scaled_bias "
          "scale_side-scaled_bias_relu bias_relu6 side_bias_relu6 bias_elu bias_leaky-relu "
          "bias_tanh bias_tanh_max9 bias_sigmoid "
          "channel-scale_bias channel-scale_side_bias_relu batch-bias bias_relu_shifted "
          "bias_relu6_shifted "
          "scale_bias_quantized scale_bias_relu_quantized side_bias_quantized_max9 "
          "scale_side-scaled_bias_relu_quantized "
          "channel-scale_bias_quantized scale-tiny_bias_relu_quantized_full-range",
          "f32 f32 f16 bf16 f64 s8 s8 u8s8",
          {kLayouts, kRanks, kBatches, kChannels, kWindows}};
    case Group::kTypes:
      return {
          "c2_o3 c3_o4 c5_o2 c16_o4 c19_o8 g2_c4_o2 g4 c4_o3_full-range c7_o2_full-range "
          "c32_o2_full-range g3_uniform c4_o2_uniform",
          "f32 f16 bf16 f64 s8 u8s8 s32 pred s8-to-s8 u8-to-u8 s8-to-f32 f16-to-f32 bf16-to-f32 "
          "f32-to-f16 f32-to-bf16 f32-to-f64 f64-to-f32",
          {kLayouts, kRanks, "n1 n2", kWindows}};
    case Group::kLayouts:
      return {
          "nchw nhwc hwio iohw chwn nwhc nchw-to-nhwc nhwc-to-nchw nchw_column-major-x "
          "nchw_column-major-w nchw_column-major-y "
          "nhwc_column-major-x_column-major-w_column-major-y",
          kTypes,
          {kRanks, kBatches, kChannels, kWindows, kPasses}};
    case Group::kNumerics:
      return {
          "all-bits-x all-bits-w all-bits all-bits-x_highest all-bits-w_highest cancelling "
          "uniform_runs2 normal_runs2 positive uniform_highest "
          "scale-tenth_bias_all-bits scale-tenth_side-tenth_bias_uniform bias_tanh_uniform "
          "bias_elu_normal full-range scale-tenth_bias_quantized_full-range",
          "f32 f32 f16 bf16 f64 s8 u8s8",
          {kLayouts, kRanks, kBatches, kChannels, kWindows, kPasses}};
    case Group::kSpecialValues:
      return {
          "special-x special-x special-x special-w special-w bias_relu_special-x "
          "bias_relu6_special-w bias_leaky-relu_special-x "
          "bias_sigmoid_special-x side_bias_special-addends side_bias_relu_special-addends",
          kTypes,
          {kLayouts, kRanks, kBatches, kFewChannels, kWindows,
           "- - - - input-gradient filter-gradient"}};
    case Group::kMemory:
      return {
          "n1_c3_o5_unaligned n2_c4_o8_unaligned n1_c8_o16_unaligned n2_g8_unaligned "
          "n1_g2_c4_o4_unaligned n2_c2_o9 n1_c1_o17 n3_c3_o3_runs3 "
          "n1_c40_o2_runs3 n257 n1025 n4097 n24_c16_o1",
          kTypes,
          {kLayouts, kRanks, kWindows, kPasses, kSomePostOps, "- in-place"}};
    case Group::kReportedBugs:
      break;
  }
  return {};
}

// The shapes of public bug reports, by the report's project and number, and of convcheck's own
// findings.
constexpr std::array<std::pair<const char*, const char*>, 18> kReported = {{
    {"xla-49123", "s8.nchw.2d.g2_c2_o2"},
    {"pytorch-19912", "f32.nchw.2d.g2_c2_o8"},
    {"iree-4706", "f32.chwn.2d.bg16.in16_k16_pad1"},
    {"pytorch-62926", "f32.nchw.2d.in8.bias_relu"},
    {"tensorflow-57748", "f64.nhwc.2d.c2_o2.in1x3.bias_relu"},
    {"onednn-3803", "s8.nhwc.1d.n2.c2_o2.in2.bias_relu"},
    {"pytorch-40275", "f16.nchw.3d.c8_o8.in5x7x13_k3x1x1_pad1x0x0"},
    {"pytorch-59515", "f16.nchw.1d.n1251.c8_o8.in8_k3"},
    {"jax-37922", "bf16.nchw.1d.n2.c4_o16.in16_k3_stride2_lo1_hi2_dil2"},
    {"pytorch-157237", "f32.nchw.1d.n16.in14_k3.special-x"},
    {"pytorch-82060-smaller", "f32.nhwc.2d.o64.in12_k3_pad1"},
    {"miopen-936-smaller", "f16.nchw.2d.c32_o64.in2x8_k1x7_pad1"},
    {"miopen-1495-smaller", "f32.nchw.2d.n8.c64_o32.in2_stride2.input-gradient"},
    {"onednn-1870-smaller", "s8.nhwc.2d.n2.c32_o32.in5_k3.bias_relu_full-range"},
    {"onednn-4684-smaller", "s8.nhwc.2d.c3_o48.in32_k16_stride16"},
    {"tensorflow-32836-smaller", "f32.nchw.2d.n11.c2_o16.in12_k5.filter-gradient"},
    {"xla-cropped-window", "f32.nchw.1d.n2.c4_o2.in2_k2_lo-1_hi1"},
    {"cudnn-int8x4-groups", "s8.nchw.0d.g4_c4"},
}};

std::vector<absl::string_view> ChoicesOf(const char* axis) { return absl::StrSplit(axis, ' '); }

// Other picks are tried until the words go together and the case is small.
std::optional<SuiteCase> Pick(Group group, absl::string_view subject, absl::string_view type,
                              const std::vector<std::vector<absl::string_view>>& others,
                              uint64_t hash) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::string words = absl::StrCat(subject, ".", type);
    for (const std::vector<absl::string_view>& choices : others) {
      hash = Mix(hash);
      const absl::string_view choice = choices[hash % choices.size()];
      if (choice != "-") absl::StrAppend(&words, ".", choice);
    }
    std::optional<SpelledCase> spelled = SpellCase(words);
    if (spelled && spelled->LargestTensor() <= kMaxTensor &&
        spelled->MultiplyAdds() <= kMaxMultiplyAdds) {
      return SuiteCase{group, absl::StrCat(kGroupNames[group], "/", words), *std::move(spelled)};
    }
  }
  return std::nullopt;
}

void AddCrossing(const Crossing& crossing, std::vector<SuiteCase>& cases) {
  std::vector<std::string> names = {""};
  for (const char* axis : crossing.axes) {
    for (const std::string& start : std::exchange(names, {})) {
      for (const absl::string_view choice : ChoicesOf(axis)) {
        names.push_back(absl::StrCat(start, start.empty() ? "" : ".", choice));
      }
    }
  }
  for (const std::string& words : names) {
    if (std::optional<SpelledCase> spelled = SpellCase(words)) {
      cases.push_back({crossing.group, absl::StrCat(kGroupNames[crossing.group], "/", words),
                       *std::move(spelled)});
    }
  }
}

}  // namespace

std::vector<SuiteCase> SuiteCases(Group group, Level level, int version) {
  std::vector<SuiteCase> cases;
  if (group == Group::kReportedBugs) {
    for (const auto& [name, words] : kReported) {
      cases.push_back(
          {group, absl::StrCat(kGroupNames[group], "/", name), SpellCase(words).value()});
    }
    return cases;
  }
  const Axes axes = AxesOf(group);
  std::vector<std::vector<absl::string_view>> others(axes.others.size());
  std::ranges::transform(axes.others, others.begin(), ChoicesOf);
  std::set<std::string> names;
  uint64_t picks = 0;
  for (int round = 0; round < (level == Level::kFull ? kFullRounds : 1); ++round) {
    for (const absl::string_view subject : ChoicesOf(axes.subject)) {
      for (const absl::string_view type : ChoicesOf(axes.types)) {
        std::optional<SuiteCase> picked =
            Pick(group, subject, type, others, Mix(HashText(kGroupNames[group]), ++picks));
        if (picked && names.insert(picked->name).second) cases.push_back(*std::move(picked));
      }
    }
  }
  for (int added = 2; added <= version; ++added) {
    for (const Crossing& crossing : AddedBy(added)) {
      if (crossing.group == group && crossing.level <= level) AddCrossing(crossing, cases);
    }
  }
  return cases;
}

}  // namespace convcheck
