#include "formats/export/cudnn_variant.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

using enum PostOpKind;

constexpr const char* kUnfused = "unfused:";
constexpr const char* kGeneric = "generic:";

std::optional<std::string> Integer(absl::string_view text, absl::string_view prefix) {
  int32_t value = 0;
  if (!absl::ConsumePrefix(&text, prefix) || !absl::SimpleAtoi(text, &value)) return std::nullopt;
  return absl::StrCat(value);
}

// What gpu/capabilities.cc adds to those of the precompiled engines, on a card with FP8.
std::vector<Capabilities> WithGenericFusion(Capabilities precompiled) {
  using enum ElementType;
  precompiled.optional_bias = true;
  Capabilities generic = precompiled;
  std::erase_if(generic.types, [](const TypeSupport& types) { return types.x == kF64; });
  generic.min_spatial_rank = 2;
  generic.channels_first = false;
  generic.post_ops.insert(
      {kChannelScale, kLeakyRelu, kSilu, kGelu, kGeluTanh, kPrelu, kClip, kAdd, kMultiply});
  generic.max_listed_post_ops = 4;
  Capabilities float8 = generic;
  float8.types.clear();
  for (const ElementType x : {kF8E4M3, kF8E5M2}) {
    for (const ElementType w : {kF8E4M3, kF8E5M2}) {
      for (const ElementType y : {kF16, kBF16, kF32, kF8E4M3, kF8E5M2}) {
        float8.types.insert({x, w, y, Pass::kFused});
        if (!IsFloat8(y)) float8.types.insert({x, w, y, Pass::kForward});
      }
    }
  }
  return {precompiled, generic, float8};
}

}  // namespace

std::optional<CudnnChoice> ParseCudnnChoice(absl::string_view name, Pass pass) {
  CudnnChoice choice;
  absl::ConsumePrefix(&name, kUnfused);
  choice.generic = absl::ConsumePrefix(&name, kGeneric);
  const bool legacy = !choice.generic && absl::ConsumePrefix(&name, "legacy:");
  if (!choice.generic && absl::ConsumePrefix(&name, "x4:")) choice.lanes = 4;
  const std::pair<std::string, std::string> words = absl::StrSplit(name, absl::MaxSplits(':', 1));
  if (!legacy) {
    choice.engine = Integer(words.first, "eng").value_or("");
    for (const absl::string_view knob : absl::StrSplit(words.second, ',', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> sides =
          absl::StrSplit(knob, absl::MaxSplits('=', 1));
      const auto type = Integer(sides.first, "k");
      const auto value = Integer(sides.second, "");
      if (!type || !value) return std::nullopt;
      choice.knobs.push_back(absl::StrCat(*type, ", ", *value));
    }
    return choice.engine.empty() ? std::nullopt : std::optional(choice);
  }
  constexpr Names<Pass, 4> kAlgorithms = {
      {" implicit_gemm precomp_gemm gemm fft fft_tiling winograd winograd_nonfused ",
       " algo0 algo1 fft fft_tiling winograd winograd_nonfused ",
       " algo0 algo1 algo3 fft fft_tiling winograd_nonfused ",
       " implicit_gemm precomp_gemm gemm fft fft_tiling winograd winograd_nonfused "}};
  constexpr Names<Pass, 4> kFamilies = {{"FWD", "BWD_DATA", "BWD_FILTER", "FWD"}};
  const std::map<std::string, std::string> maths = {
      {"fma", "CUDNN_FMA_MATH"},
      {"default", "CUDNN_DEFAULT_MATH"},
      {"tensor_op", "CUDNN_TENSOR_OP_MATH"},
      {"convert", "CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION"}};
  if (absl::StrContains(words.first, ' ') || !maths.contains(words.second) ||
      !absl::StrContains(kAlgorithms[pass], " " + words.first + " ")) {
    return std::nullopt;
  }
  choice.algorithm =
      absl::StrCat("CUDNN_CONVOLUTION_", kFamilies[pass], "_ALGO_",
                   absl::AsciiStrToUpper(absl::StrReplaceAll(
                       words.first, {{"algo", ""}, {"precomp", "implicit_precomp"}})));
  choice.math = maths.at(words.second);
  return choice;
}

absl::StatusOr<Capabilities> CudnnCapabilitiesFor(const Subject& subject,
                                                  absl::string_view variant) {
  Capabilities precompiled = CudnnCapabilities();
  precompiled.channels_first = precompiled.channels_last = true;
  // With no variant to force, any engine may be asked about it.
  if (!variant.empty() || subject.library == "cudnn-plan") precompiled.post_ops.erase(kLeakyRelu);
  // Otherwise the bias would make it a fused forward call, whose engines are others.
  precompiled.transposed_bias = !variant.empty() && subject.library != "cudnn-plan";
  const bool unfused = absl::ConsumePrefix(&variant, kUnfused);
  if (!unfused && !absl::StartsWith(variant, kGeneric)) return precompiled;

  const std::vector<Capabilities> choices = WithGenericFusion(precompiled);
  ASSIGN_OR_RETURN(const Lowered lowered,
                   LowerToBest(subject.module, choices, subject.conditions.backward_passes));
  Capabilities chosen = choices[lowered.choice];
  if (unfused) chosen.post_ops = {kScale, kSide};
  return chosen;
}

}  // namespace convcheck
