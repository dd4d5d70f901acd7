#include "triage/waiver_files.h"

#include <glib.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/pasted_text.h"
#include "triage/shipped_files.h"

namespace convcheck {

namespace {

// Byte by byte, since an entry may have been pasted from a file in another encoding.
std::string Latin1WhereNotUtf8(absl::string_view bytes) {
  std::string text;
  for (const char* end = nullptr; !bytes.empty();) {
    g_utf8_validate_len(bytes.data(), bytes.size(), &end);
    text.append(bytes.data(), end);
    bytes.remove_prefix(end - bytes.data());
    if (bytes.empty()) break;
    std::array<char, 6> encoded;
    text.append(encoded.data(), g_unichar_to_utf8(static_cast<uint8_t>(bytes[0]), encoded.data()));
    bytes.remove_prefix(1);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::vector<Waiver>> ParseWaiverFile(std::string bytes, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string decoded, DecodeText(std::move(bytes), name));
  ASSIGN_OR_RETURN(const std::string text, CleanText(Latin1WhereNotUtf8(decoded), name));
  return ParseWaivers(text, name);
}

absl::StatusOr<std::vector<Waiver>> ReadWaivers(const std::vector<std::string>& names) {
  namespace fs = std::filesystem;
  std::vector<Waiver> waivers;
  for (const std::string& name : names) {
    // A folder of that name may well be the library's own source.
    std::error_code ignored;
    const bool is_file =
        name == "-" || (fs::exists(name, ignored) && !fs::is_directory(name, ignored));
    const auto shipped = ShippedWaivers();
    const bool is_shipped = !is_file && shipped.contains(name);
    for (const std::string& path : is_shipped ? shipped.at(name) : std::vector{name}) {
      absl::StatusOr<std::string> bytes = ReadTextFile(path);
      if (!bytes.ok() && !is_file && !shipped.empty()) {
        const auto key = [](std::string* out, const auto& entry) { *out += entry.first; };
        return Invalid(bytes.status().message(), "; the shipped waivers are named ",
                       absl::StrJoin(shipped, ", ", key));
      }
      RETURN_IF_ERROR(bytes.status());
      // Shards on machines with other prefixes then name a shipped waiver alike.
      const std::string shown = is_shipped ? fs::path(path).filename().string() : path;
      ASSIGN_OR_RETURN(const std::vector<Waiver> more, ParseWaiverFile(*std::move(bytes), shown));
      waivers.insert(waivers.end(), more.begin(), more.end());
    }
  }
  return waivers;
}

absl::StatusOr<std::string> AppendInKind(std::string bytes, std::string lines) {
  ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes, "the file"));
  if (!text.empty() && text.back() != '\n') lines.insert(0, "\n");
  if (absl::StrContains(text, "\r\n")) absl::StrReplaceAll({{"\n", "\r\n"}}, &lines);
  const bool little = bytes.starts_with("\xff\xfe");
  if (!little && !bytes.starts_with("\xfe\xff")) return bytes + lines;
  gsize size = 0;
  g_autofree char* wide =
      g_convert(lines.data(), std::ssize(lines), little ? "UTF-16LE" : "UTF-16BE", "UTF-8", nullptr,
                &size, nullptr);
  if (wide == nullptr) return Invalid("the new entries cannot be written as UTF-16");
  return bytes.append(wide, size);
}

}  // namespace convcheck
