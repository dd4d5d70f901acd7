#include "formats/import/files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <new>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "backends/companions.h"
#include "base/files.h"
#include "base/process.h"
#include "formats/import/foreign.h"

namespace convcheck {

namespace {

namespace fs = std::filesystem;

// XLA's dump folder also has object code, LLVM IR, protos and reports.
bool IsWorthReading(const fs::path& path) {
  constexpr std::array kExtensions = {".txt",  ".hlo", ".mlir", ".stablehlo", ".mhlo",
                                      ".log",  ".out", ".err",  ".md",        ".json",
                                      ".onnx", ".pt2", ""};
  // These quote instructions without their operands' shapes.
  constexpr std::array kReports = {"buffer-assignment", "memory-usage-report", "thunk_"};
  const std::string name = path.filename();
  return std::ranges::count(kExtensions, absl::AsciiStrToLower(path.extension().string())) > 0 &&
         !absl::StartsWith(name, ".") &&
         std::ranges::none_of(kReports, [&](const char* r) { return absl::StrContains(name, r); });
}

// Such a file is not passed over, lest its layers be thought checked.
bool HasForeignModelName(const fs::path& path) {
  constexpr std::array kEndings = {
      ".pt",    ".pth",      ".tflite",     ".ort",           ".pte",    ".h5",
      ".keras", ".prototxt", ".caffemodel", "saved_model.pb", "graph.pb"};
  // OpenVINO keeps a model's weights beside its XML.
  std::error_code ignored;
  return std::ranges::any_of(
             kEndings,
             [&](const char* end) { return absl::EndsWithIgnoreCase(path.string(), end); }) ||
         (path.extension() == ".xml" &&
          fs::exists(fs::path(path).replace_extension(".bin"), ignored));
}

// Empty for a pipe, which can be read only once.
std::string HeadOf(const std::string& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored) || path == "-") return "";
  std::string head(16, '\0');
  head.resize(std::ifstream(path).read(head.data(), std::ssize(head)).gcount());
  return head;
}

absl::StatusOr<std::string> ReadNamedFile(const std::string& path) {
  if (HeadOf(path).empty()) return Invalid(path, " is missing, empty or no regular file");

  return ReadTextFile(path);
}

absl::Status ImportModel(const std::string& path, Import& import) {
  ASSIGN_OR_RETURN(std::vector<std::string> command, PythonModuleCommand("convcheck.models"));
  for (const auto& [name, size] : import.sizes.given) {
    command.push_back(absl::StrCat("--size=", name, "=", size));
  }
  command.insert(command.end(), {"--", path});
  const auto done = RunFilter(command, "");
  if (!done.ok()) {
    return Invalid(path, ": a model is read by Python, which CONVCHECK_PYTHON may name: ",
                   done.status().message());
  }
  ImportModelLayers(done->second, path, import);
  if (done->first == 0) return absl::OkStatus();
  return Invalid(path, ": Python ended with ", DescribeExit(done->first), " while reading it");
}

absl::Status ImportContent(const std::string& path, const std::string& name, Import& import) {
  const std::string head = HeadOf(path);
  if (!head.empty() && IsModel(path, head)) return ImportModel(path, import);
  RETURN_IF_ERROR(VerifyNotForeign(path, head));
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  ImportText(text, name, import);
  return absl::OkStatus();
}

void ImportFile(const std::string& path, ImportedFiles& files, Import& import) {
  const std::string name = path == "-" ? "<stdin>" : path;
  try {
    const int64_t before = import.places + import.problem_count;
    const absl::Status status = ImportContent(path, name, import);
    if (!status.ok()) return import.AddProblem(status);
    files.read.push_back(path);
    if (import.places + import.problem_count == before) files.without_convolutions.push_back(name);
  } catch (const std::bad_alloc&) {
    import.AddProblem(Invalid(name, ": it does not fit in the memory that this process may use"));
  }
}

// In the order of the names. It follows no link to a folder, so it cannot loop.
void ImportFolder(const fs::path& folder, const std::string& out, ImportedFiles& files,
                  Import& import) {
  std::set<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.insert(entry->path());
  }
  if (error) import.AddProblem(Invalid(folder.string(), ": ", error.message()));
  for (const fs::path& path : paths) {
    const bool hidden = absl::StartsWith(path.filename().string(), ".");
    if (fs::is_directory(fs::symlink_status(path, error)) && !hidden) {
      if (!fs::equivalent(path, out, error)) ImportFolder(path, out, files, import);
    } else if (fs::is_regular_file(path, error) && IsWorthReading(path)) {
      ImportFile(path, files, import);
    } else if (!hidden && HasForeignModelName(path)) {
      import.AddProblem(
          Invalid(path.string(), ": a model in this format is not read. ", kFormatsRead));
    } else {
      files.passed_over.push_back(path);
    }
  }
}

}  // namespace

ImportedFiles ImportPaths(const std::vector<std::string>& paths, const std::string& out,
                          Import& import) {
  ImportedFiles files;
  import.read_file = ReadNamedFile;
  for (const std::string& path : paths) {
    if (std::error_code ignored; path != "-" && fs::is_directory(path, ignored)) {
      ImportFolder(path, out, files, import);
    } else {
      ImportFile(path, files, import);
    }
  }
  for (const auto& [name, size] : import.sizes.given) {
    if (import.sizes.used.contains(name)) continue;
    import.AddProblem(Invalid("--size: nothing that was read leaves the size '", name, "' open"));
  }
  return files;
}

std::vector<std::string> EarlierImports(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (absl::string_view hash = name; absl::ConsumePrefix(&hash, "conv-") &&
                                       absl::ConsumeSuffix(&hash, ".hlo") && hash.size() == 16 &&
                                       std::ranges::all_of(hash, absl::ascii_isxdigit) &&
                                       WasWrittenWith(entry->path(), "// imported from: ")) {
      names.push_back(name);
    }
  }
  return names;
}

absl::Status WriteImport(const Import& import, const std::string& folder) {
  RETURN_IF_ERROR(MakeFolders(folder));
  for (const auto& [name, imported] : import.cases) {
    const std::string path = fs::path(folder) / name;
    if (WasWrittenWith(path, "") && !WasWrittenWith(path, "// imported from: ")) {
      return Invalid(path,
                     " was not written by 'convcheck import': move it, or name another folder");
    }
  }
  for (const auto& [name, imported] : import.cases) {
    RETURN_IF_ERROR(WriteFileAtomically(fs::path(folder) / name, FormatImported(imported)));
  }
  for (const std::string& name : EarlierImports(folder)) {
    if (std::error_code error;
        !import.cases.contains(name) && !fs::remove(fs::path(folder) / name, error) && error) {
      return Invalid("cannot remove ", folder, "/", name, ": ", error.message());
    }
  }
  return absl::OkStatus();
}

}  // namespace convcheck
