#include "base/pasted_text.h"

#include <glib.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace convcheck {

namespace {

constexpr size_t kNotFound = absl::string_view::npos;
constexpr size_t kMaxPrefix = 256;

// How the documents that convcheck reads begin. What stands before one of these may be a prefix.
constexpr std::array<absl::string_view, 8> kOpenings = {
    "// convcheck reproducer", "HloModule ", "ENTRY ", "[waiver]", "module @", "module {",
    "\"builtin.module\"",      "func.func "};

bool IsUtf16(absl::string_view bytes) {
  return absl::StartsWith(bytes, "\xff\xfe") || absl::StartsWith(bytes, "\xfe\xff");
}

const char* BinaryKind(absl::string_view bytes) {
  if (absl::StartsWith(bytes, "ML\xefR")) return "MLIR bytecode: print it with stablehlo-opt";
  if (absl::StartsWith(bytes, "\x93NUMPY")) return "a NumPy array";
  if (absl::StartsWith(bytes, "\x1f\x8b")) return "compressed: unpack it";
  if (absl::StartsWith(bytes, "PK\x03\x04")) {
    return "compressed: unpack it, or give a torch.export archive's path to 'convcheck check'";
  }
  if (absl::StartsWith(bytes, "\x08")) {
    return "binary, perhaps ONNX: give its path to 'convcheck check' or 'convcheck import'";
  }
  if (bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) &&
      (bytes[0] == 0) == (bytes[2] == 0) && (bytes[1] == 0) == (bytes[3] == 0)) {
    return "UTF-16 with no byte-order mark: save it as UTF-8";
  }
  return "binary, perhaps an HLO proto: XLA writes text with --xla_dump_hlo_as_text";
}

// The length of the colour code or other character of no width that starts `text`, or 0.
size_t InvisibleLength(absl::string_view text) {
  if (absl::StartsWith(text, "\xef\xbb\xbf") || absl::StartsWith(text, "\xe2\x80\x8b")) return 3;
  if (absl::StartsWith(text, "\r\n")) return 1;
  if (!absl::StartsWith(text, "\x1b[")) return 0;
  const size_t end = text.substr(0, 32).find_first_not_of("0123456789;", 2);
  return end != kNotFound && (text[end] == 'm' || text[end] == 'K') ? end + 1 : 0;
}

// In place, since a dump may take much of the memory.
void NormalizeCharacters(std::string& text) {
  size_t kept = 0;
  for (size_t i = 0; i < text.size();) {
    const absl::string_view here(text.data() + i, text.size() - i);
    if (here[0] >= ' ' && here[0] <= '~') {
      text[kept++] = text[i++];
    } else if (const size_t length = InvisibleLength(here); length > 0) {
      i += length;
    } else {
      const bool no_break_space = absl::StartsWith(here, "\xc2\xa0");
      text[kept++] = no_break_space ? ' ' : here[0] == '\r' ? '\n' : here[0];
      i += no_break_space ? 2 : 1;
    }
  }
  text.resize(kept);
}

// How much of `line` repeats `prefix`, or 0. Numbers and the spaces that pad them may differ.
size_t PrefixLength(absl::string_view line, absl::string_view prefix) {
  const auto skip = [](absl::string_view text, size_t at, bool (*is)(unsigned char)) {
    while (at < text.size() && is(text[at])) ++at;
    return at;
  };
  size_t i = 0;
  for (size_t p = 0; (p = skip(prefix, p, absl::ascii_isspace)) < prefix.size();) {
    i = skip(line, i, absl::ascii_isspace);
    if (i == line.size()) return 0;
    if (absl::ascii_isdigit(prefix[p]) && absl::ascii_isdigit(line[i])) {
      p = skip(prefix, p, absl::ascii_isdigit);
      i = skip(line, i, absl::ascii_isdigit);
    } else if (prefix[p++] != line[i++]) {
      return 0;
    }
  }
  const bool splits_word =
      i > 0 && i < line.size() && absl::ascii_isalnum(line[i - 1]) && absl::ascii_isalnum(line[i]);
  return splits_word ? 0 : i;
}

// What stands before the opening of a document on this line, if it has one.
std::optional<absl::string_view> BeforeOpening(absl::string_view line) {
  size_t first = kNotFound;
  for (const absl::string_view opening : kOpenings) {
    first = std::min(first, line.substr(0, kMaxPrefix).find(opening));
  }
  return first == kNotFound ? std::nullopt : std::optional(line.substr(0, first));
}

// Not a comment's mark, so that what was commented out stays so, and not the inside of a string.
bool CanBePrefix(absl::string_view text) {
  return std::ranges::any_of(text, absl::ascii_isalnum) && !absl::StrContains(text, "//") &&
         text.find_first_of("#\"") == kNotFound && absl::StrContains(" \t:|]", text.back());
}

// Loggers have too many formats to list. So the prefix is learnt from the line that opens a
// document: it is what stands before the opening, if the next line starts likewise.
void BlankPrefixes(std::string& text) {
  const auto line_at = [&](size_t at) {
    const absl::string_view rest = absl::string_view(text).substr(std::min(at, text.size()));
    return rest.substr(0, rest.find('\n'));
  };
  // A character of several bytes becomes one space. NUL marks the others, to be erased at the end.
  bool marked = false;
  const auto blank = [&](size_t at, size_t count) {
    for (size_t i = at; i < at + count; ++i) {
      text[i] = (text[i] & 0xc0) == 0x80 ? '\0' : ' ';
      marked |= text[i] == '\0';
    }
  };
  std::string prefix;
  size_t settled = 0;  // No prefix that is learnt later applies before here.
  for (size_t at = 0, next = 0; at < text.size(); at = next) {
    const absl::string_view line = line_at(at);
    next = at + line.size() + 1;
    if (absl::StartsWith(line, ">")) blank(at, std::min(line.find_first_not_of("> "), line.size()));
    if (const size_t length = PrefixLength(line, prefix); length > 0) {
      blank(at, length);
      settled = next;
    } else if (const std::optional<absl::string_view> before = BeforeOpening(line)) {
      absl::string_view following = line_at(next);
      following.remove_prefix(std::min(following.find_first_not_of("> "), following.size()));
      const bool repeats = CanBePrefix(*before) && PrefixLength(following, *before) > 0;
      prefix = repeats ? std::string(*before) : "";
      for (; !prefix.empty() && settled < next; settled += line_at(settled).size() + 1) {
        blank(settled, PrefixLength(line_at(settled), prefix));
      }
    }
  }
  if (marked) std::erase(text, '\0');
}

}  // namespace

bool StartsAsBinary(absl::string_view head) {
  return !IsUtf16(head) && std::ranges::any_of(head.substr(0, 256), [](uint8_t c) {
    return c < '\a' || (c > '\r' && c < 0x1a);
  });
}

bool IsFence(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  return absl::StartsWith(line, "```") || absl::StartsWith(line, "~~~");
}

absl::StatusOr<std::string> DecodeText(std::string bytes, absl::string_view file_name) {
  if (StartsAsBinary(bytes)) {
    return Invalid(file_name, ":1:1: not a text file: it is ", BinaryKind(bytes));
  }
  if (!IsUtf16(bytes)) return bytes;
  gsize read = 0;
  gsize size = 0;
  g_autofree char* text =
      g_convert(bytes.data(), std::ssize(bytes), "UTF-8", "UTF-16", &read, &size, nullptr);
  if (text == nullptr || read != bytes.size())
    return Invalid(file_name, ":1:1: damaged UTF-16 at byte ", read);
  return std::string(text, size);
}

absl::StatusOr<std::string> CleanText(std::string bytes, absl::string_view file_name) {
  ASSIGN_OR_RETURN(std::string text, DecodeText(std::move(bytes), file_name));
  NormalizeCharacters(text);
  if (const size_t zero = text.find('\0'); zero != kNotFound) {
    return Invalid(file_name, ":", std::count(text.data(), text.data() + zero, '\n') + 1,
                   ":1: not a text file: this line holds a NUL byte");
  }
  BlankPrefixes(text);
  return text;
}

}  // namespace convcheck
