#include "cli/optimized_dump.h"

#include "backends/passes.h"
#include "base/files.h"
#include "hlo/optimized_parser.h"

namespace convcheck {

absl::StatusOr<CaseFile> ReadCaseFile(const std::string& path, const TensorFlags& flags,
                                      bool recompile) {
  const std::optional<OptimizedDump> dump = FindOptimizedDump(path);
  CaseFile file;
  if (!dump) {
    ASSIGN_OR_RETURN(file.reproducer, ReadWithInputs(path, flags));
    return file;
  }
  const absl::StatusOr<std::string> text = ReadTextFile(dump->original);
  RETURN_IF_ERROR(
      InContext(path + " is checked against the module before the passes", text.status()));
  RETURN_IF_ERROR(VerifyNotAnInput("--output", flags.output, {dump->original}));
  Case& test_case = file.reproducer.test_case;
  ASSIGN_OR_RETURN(test_case.program, ParseOptimizedModule(*text, dump->original));
  RETURN_IF_ERROR(InContext(dump->original, VerifyRunnable(test_case.program)));
  RETURN_IF_ERROR(ReadInputs(dump->original, flags, test_case));

  const std::string passes = recompile ? "xla-passes:" + dump->target : "xla-dump:" + path;
  if (flags.backends.empty()) file.backends = {passes};
  for (const std::string& backend : flags.backends) {
    const bool compiles = IsXlaPasses(backend) || backend == "xla";
    file.backends.push_back(compiles ? backend : absl::StrCat(passes, "+", backend));
  }
  return file;
}

}  // namespace convcheck
