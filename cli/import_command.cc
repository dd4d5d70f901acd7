#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"
#include "campaign/run_verdict.h"
#include "cli/commands.h"
#include "cli/import_flags.h"
#include "formats/import/foreign.h"
#include "formats/import/kept.h"

namespace convcheck {

namespace {

void PrintCases(const Import& import, const std::filesystem::path& folder) {
  for (const auto& [name, imported] : import.cases) {
    std::cout << Printable((folder / name).string()) << "\n  " << imported.summary << "\n  from "
              << imported.origins[0];
    if (imported.places > 1) std::cout << " and " << Counted(imported.places - 1, "more place");
    std::cout << "\n";
    const std::vector<std::string> kept = DescribeSurroundings(imported.conv);
    std::cout << "  kept: " << (kept.empty() ? "the convolution alone" : absl::StrJoin(kept, ", "))
              << "\n";
    if (!imported.cuts.empty())
      std::cout << "  cut: " << absl::StrJoin(imported.cuts, "; ") << "\n";
    for (const std::string& note : imported.notes) std::cout << "  note: " << note << "\n";
  }
}

ExitCode ImportCommand(const ImportFlags& flags) {
  if (flags.paths.empty() && isatty(STDIN_FILENO) != 0) {
    return Invalid("name files or folders, or '-' to paste into standard input");
  }
  if (!flags.overwrite && !EarlierImports(flags.out).empty()) {
    return Invalid(flags.out, " holds an earlier import: name another folder, or add --overwrite");
  }
  for (const std::string& name : EarlierImports(flags.out)) {
    RETURN_IF_ERROR(VerifyNotAnInput("--overwrite", flags.out + "/" + name, flags.paths));
  }
  if (std::error_code ignored;
      !EarlierImports(flags.out).empty() && std::ranges::any_of(flags.paths, [&](const auto& path) {
        return std::filesystem::equivalent(path, flags.out, ignored);
      })) {
    return Invalid("--overwrite would replace files of ", flags.out, ", which this command reads");
  }
  Import import;
  ASSIGN_OR_RETURN(import.sizes, SizesFrom(flags));
  const ImportedFiles files = ImportPaths(
      flags.paths.empty() ? std::vector<std::string>{"-"} : flags.paths, flags.out, import);
  const absl::Status written =
      import.cases.empty() ? absl::OkStatus() : WriteImport(import, flags.out);
  if (written.ok()) PrintCases(import, flags.out);
  PrintLeftOut(files, import);
  RETURN_IF_ERROR(written);
  if (import.cases.empty()) {
    return Invalid("no convolution was imported, so nothing was written",
                   import.problem_count == 0 ? absl::StrCat(". ", kFormatsRead) : "");
  }

  std::cout << "imported " << Counted(std::ssize(import.cases), "distinct convolution") << " from "
            << Counted(import.places, "place") << " in " << Counted(std::ssize(files.read), "file");
  if (import.problem_count > 0) std::cout << ", with " << Counted(import.problem_count, "problem");
  std::cout << "\nto check them: convcheck replay " << Printable(ShellQuote(flags.out)) << "\n";
  return import.problem_count > 0 ? kExitBadInput : kExitClean;
}

}  // namespace

void AddImportCommand(CommandLine& line) {
  auto [import, flags] =
      line.Add("import", "Take the convolutions out of models, dumps and logs", ImportCommand);
  import.Text("PATH", flags.paths, "", "Files or folders; '-' or none is standard input");
  AddFolderFlags(import, flags, "For one .hlo file per distinct convolution", true);
  AddSizeFlag(import, flags);
  import.Footer("The exit code is 2 if anything could not be taken. The rest is still written.");
}

}  // namespace convcheck
