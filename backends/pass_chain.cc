#include "backends/pass_chain.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "backends/passes.h"
#include "backends/xla_passes_backend.h"

namespace convcheck {

namespace {

bool StartsWithPass(const std::string& backend) {
  return IsPassName(backend) && absl::StrContains(backend, '+');
}

std::string AfterPass(const std::string& backend) { return backend.substr(backend.find('+') + 1); }

// The rewrite's part of the name, and the next backend's.
std::pair<std::string, std::string> SplitVariant(const std::string& variant) {
  std::pair<std::string, std::string> parts = absl::StrSplit(variant, absl::MaxSplits('/', 1));
  if (parts.second.empty()) parts.second = "default";
  return parts;
}

}  // namespace

std::vector<ChainPart> PartsAtFault(const std::string& backend, const std::string& variant) {
  std::vector<ChainPart> parts = {{backend, variant}};
  for (ChainPart part = parts[0]; StartsWithPass(part.backend); parts.push_back(part)) {
    if (!IsXlaPasses(part.backend)) {
      const auto [own, next] = SplitVariant(part.variant);
      if (own != kUnchanged) break;
      part.variant = next;
    } else if (part.variant.empty() || part.variant == kEvaluatorVariant) {
      break;
    }
    part.backend = AfterPass(part.backend);
  }
  return parts;
}

std::string VariantWithoutLibrary(const std::string& backend, const std::string& variant) {
  if (!StartsWithPass(backend) || IsXlaPasses(backend)) return kNoLibrary;
  const auto [own, next] = SplitVariant(variant);
  return absl::StrCat(own.empty() ? "default" : own, "/",
                      VariantWithoutLibrary(AfterPass(backend), next));
}

std::string UnchangedVariant(const std::string& backend, const std::string& variant) {
  if (!StartsWithPass(backend) || IsXlaPasses(backend) || variant.empty()) return variant;
  const std::string next = UnchangedVariant(AfterPass(backend), SplitVariant(variant).second);
  return next == "default" ? kUnchanged : absl::StrCat(kUnchanged, "/", next);
}

std::string PartLeftOut(const std::string& backend, const std::string& variant) {
  if (!StartsWithPass(backend) || IsXlaPasses(backend) || variant.empty()) return "";
  if (VariantWithoutLibrary(backend, variant) == variant) return kNoLibrary;
  return UnchangedVariant(backend, variant) == variant ? kUnchanged : "";
}

std::string VariantLike(const std::string& backend, const std::string& variant,
                        const std::string& model) {
  const std::string part = PartLeftOut(backend, model);
  if (part.empty()) return variant;
  return part == kUnchanged ? UnchangedVariant(backend, variant)
                            : VariantWithoutLibrary(backend, variant);
}

}  // namespace convcheck
