#include "base/files.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace convcheck {

namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 30;

absl::StatusOr<std::string> DecodeUtf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return SystemError("cannot decode UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return Invalid("damaged UTF-16 at byte ", bytes.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

std::string RemoveQuoting(std::string text) {
  while (absl::StartsWith(text, ">")) {
    std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
    for (absl::string_view& line : lines) {
      if (!line.empty() && !absl::ConsumePrefix(&line, ">")) return text;
      absl::ConsumePrefix(&line, " ");
    }
    text = absl::StrJoin(lines, "\n");
  }
  return text;
}

// Gives the content a name only once it is complete, so that a kill leaves no partial file.
bool WriteUnnamedThenLink(const std::string& folder, const std::string& path,
                          absl::string_view content) {
  const int file = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (file < 0) return false;
  const absl::Cleanup closer = [file] { close(file); };
  const std::string source = absl::StrCat("/proc/self/fd/", file);
  return WriteAll(file, content) &&
         linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

bool WriteNamed(const std::string& path, absl::string_view content) {
  const int file = open(path.c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
  if (file < 0) return false;
  const bool written = WriteAll(file, content);
  return close(file) == 0 && written;
}

}  // namespace

bool WriteAll(int descriptor, absl::string_view data) {
  while (!data.empty()) {
    const ssize_t count = write(descriptor, data.data(), data.size());
    if (count < 0 && errno != EINTR) return false;
    data.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return SystemError(path);
  const absl::Cleanup closer = [file] { close(file); };
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (content.size() <= kMaxFileBytes) {
    const ssize_t count = read(file, buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) return SystemError(path);
    content.append(buffer.data(), std::max<ssize_t>(count, 0));
  }
  return Invalid(path, ": the file is larger than the limit of 1 GiB");
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (absl::StartsWith(text, "\xff\xfe") || absl::StartsWith(text, "\xfe\xff")) {
    absl::StatusOr<std::string> decoded = DecodeUtf16(std::move(text));
    if (!decoded.ok()) return InContext(path, decoded.status());
    text = *std::move(decoded);
  }
  if (absl::StrContains(text, '\0')) {
    return Invalid(path, ":1:1: not a text file (it is binary, or UTF-16 with no byte-order mark)");
  }
  return RemoveQuoting(absl::StrReplaceAll(absl::StripPrefix(text, "\xef\xbb\xbf"),
                                           {{"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}}));
}

absl::Status WriteFileAtomically(const std::string& path, absl::string_view content) {
  const std::filesystem::path target(path);
  std::error_code ignored;
  if (std::filesystem::is_other(target, ignored) || std::filesystem::is_symlink(target, ignored)) {
    // Renaming would replace the device, pipe or link instead of writing through it.
    return WriteNamed(path, content) ? absl::OkStatus() : SystemError("cannot write " + path);
  }
  const std::string folder = target.has_parent_path() ? target.parent_path().string() : ".";
  const std::string staged = absl::StrCat(folder, "/.", target.filename().string(), ".part");
  unlink(staged.c_str());
  if ((WriteUnnamedThenLink(folder, staged, content) || WriteNamed(staged, content)) &&
      std::rename(staged.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status error = SystemError("cannot write " + path);
  unlink(staged.c_str());
  return error;
}

absl::Status MakeFolders(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? Invalid("cannot make the folder ", path, ": ", error.message()) : absl::OkStatus();
}

std::string ExecutablePath() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).string();
}

std::string ExecutableFolder() {
  return std::filesystem::path(ExecutablePath()).parent_path().string();
}

}  // namespace convcheck
