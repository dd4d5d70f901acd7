// A backend such as "group-converter+cudnn" is a chain of passes that ends in a library. Its name
// and a variant's say which of them a failure can be due to.
#ifndef CONVCHECK_BACKENDS_PASS_CHAIN_H_
#define CONVCHECK_BACKENDS_PASS_CHAIN_H_

#include <string>
#include <vector>

namespace convcheck {

struct ChainPart {
  std::string backend;
  std::string variant;
};

// The backend itself, and then what is left without each leading pass that has no part in a failure
// on the variant. That is a rewrite that leaves the module unchanged, or XLA's passes once the
// evaluator has accepted their result.
std::vector<ChainPart> PartsAtFault(const std::string& backend, const std::string& variant);

// Behind a rewrite, the variant of this name runs on the evaluator. It is there only on request.
inline constexpr const char* kNoLibrary = "no-library";

// The variant that checks the leading rewrites by themselves: "F3/no-library" for "F3/eng0".
std::string VariantWithoutLibrary(const std::string& backend, const std::string& variant);

// The variant that skips the leading rewrites: "unchanged/eng0" for "F3/eng0".
std::string UnchangedVariant(const std::string& backend, const std::string& variant);

// kNoLibrary or kUnchanged if the variant runs only one part of a chain with a rewrite, else empty.
std::string PartLeftOut(const std::string& backend, const std::string& variant);

// The form of `variant` that leaves out the same part of the chain as `model` does, if any.
std::string VariantLike(const std::string& backend, const std::string& variant,
                        const std::string& model);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PASS_CHAIN_H_
