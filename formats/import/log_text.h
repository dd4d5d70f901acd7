// What the readers of libraries' logs and commands share. They look for their marks anywhere in a
// line, so a logger's prefix does no harm.
#ifndef CONVCHECK_FORMATS_IMPORT_LOG_TEXT_H_
#define CONVCHECK_FORMATS_IMPORT_LOG_TEXT_H_

#include <map>
#include <optional>
#include <string>

#include "base/status.h"
#include "hlo/shape.h"

namespace convcheck {

// Of a line that describes a convolution.
inline constexpr size_t kMaxLogLine = 1 << 16;

// Each removes what it returns from `rest`.
absl::string_view TakeLine(absl::string_view& rest);
// Empty at the end.
absl::string_view TakeWord(absl::string_view& rest);
// From the next `mark` to the end of its line.
std::optional<absl::string_view> TakeFrom(absl::string_view& rest, absl::string_view mark);

// `line` without its first words, if they are those of `prefix` but for their numbers.
absl::string_view WithoutPrefix(absl::string_view line, absl::string_view prefix);

// A logged call's values, by heading and key. Its reader takes each one that it knows, so those
// that are left are unknown to it.
class LogFields {
 public:
  using Map = std::map<std::pair<absl::string_view, absl::string_view>, absl::string_view>;

  // `subject` is what messages call the whole.
  LogFields(const char* subject, Map fields) : subject_(subject), left_(std::move(fields)) {}

  // Where there is no such value, the first gives "", and the second an error.
  absl::string_view Take(absl::string_view heading, absl::string_view key);
  absl::StatusOr<absl::string_view> Need(absl::string_view heading, absl::string_view key);
  const Map& left() const { return left_; }

 private:
  const char* subject_;
  Map left_;
};

// In quotes, and short enough for a message.
std::string Quoted(absl::string_view text);

absl::StatusOr<int64_t> ReadSize(absl::string_view text);
// "[1,2]" or "1, 2, ".
absl::StatusOr<Dims> ReadSizes(absl::string_view text);
// A finite one.
absl::StatusOr<double> ReadNumber(absl::string_view text);

// "CUDNN_DATA_HALF (2)", or cudnn-frontend's "HALF".
absl::StatusOr<ElementType> ReadCudnnType(absl::string_view text);
// By its name in HLO. `shown` is the source's word for it.
absl::StatusOr<ElementType> TypeNamed(absl::string_view name, absl::string_view shown);

// The canonical positions of the letters of "NHWC" or "NCDHW", as DeclaredTensor::order.
absl::StatusOr<Dims> ReadLayoutLetters(absl::string_view letters, int64_t rank);
// The same for "CUDNN_TENSOR_NHWC (1)", at any rank.
absl::StatusOr<Dims> ReadCudnnFormat(absl::string_view text, int64_t rank);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_LOG_TEXT_H_
