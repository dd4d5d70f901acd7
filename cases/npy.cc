#include "cases/npy.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "hlo/strided_copy.h"

namespace convcheck {

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr Names<ElementType, 8> kDtypes = {{"b1", "i1", "u1", "i4", "f2", "V2", "f4", "f8"}};

// What follows "'key':" in the header's Python dictionary.
absl::StatusOr<absl::string_view> After(absl::string_view header, absl::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == absl::string_view::npos) return Invalid("the .npy header has no '", key, "'");
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

absl::StatusOr<Dims> ParseDims(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, "(") || !absl::StrContains(text, ')')) {
    return Invalid("the .npy header's shape is not a tuple");
  }
  Dims dims;
  for (const absl::string_view word :
       absl::StrSplit(text.substr(0, text.find(')')), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(word, &dims.emplace_back())) {
      return Invalid("the .npy header's shape has a bad size");
    }
  }
  return dims;
}

absl::StatusOr<absl::string_view> TakeHeader(absl::string_view& bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) return Invalid("not a .npy file");
  if (bytes.size() < 6) return Invalid("the .npy header is truncated");
  if (bytes[0] < 1 || bytes[0] > 3) {
    return Invalid(".npy version ", static_cast<uint8_t>(bytes[0]), " is unknown");
  }
  const size_t width = bytes[0] == 1 ? 2 : 4;
  size_t length = 0;
  for (size_t i = 0; i < width; ++i) {
    length |= size_t{static_cast<uint8_t>(bytes[2 + i])} << (8 * i);
  }
  bytes.remove_prefix(2 + width);
  if (bytes.size() < length) return Invalid("the .npy header is truncated");
  const absl::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return header;
}

}  // namespace

std::string EncodeNpy(const Tensor& tensor) {
  std::string header =
      absl::StrCat("{'descr': '", ByteWidth(tensor.type()) == 1 ? "|" : "<", kDtypes[tensor.type()],
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.dims(), ", "),
                   tensor.dims().size() == 1 ? "," : "", "), }");
  header.append(63 - (header.size() + 10) % 64, ' ');  // The data starts at a multiple of 64.
  header += '\n';
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  bytes += header;
  bytes.append(tensor.bytes().begin(), tensor.bytes().end());
  return bytes;
}

absl::StatusOr<Tensor> DecodeNpy(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const absl::string_view header, TakeHeader(bytes));
  ASSIGN_OR_RETURN(absl::string_view descr, After(header, "descr"));
  ASSIGN_OR_RETURN(const absl::string_view order, After(header, "fortran_order"));
  ASSIGN_OR_RETURN(const absl::string_view shape_text, After(header, "shape"));
  ASSIGN_OR_RETURN(const Dims dims, ParseDims(shape_text));

  descr = descr.empty() ? descr : descr.substr(1, descr.find(descr[0], 1) - 1);
  const std::optional<ElementType> type =
      descr.empty() ? std::nullopt : kDtypes.Find(descr.substr(1));
  if (!type || !absl::StrContains("<>|=", descr[0])) {
    return Invalid("the dtype '", Printable(Abbreviate(descr, 24)),
                   "' is not one of bool, int8, uint8, int32, ",
                   "float16, bfloat16, float32 and float64");
  }
  const Shape shape = ArrayShape(*type, dims);
  RETURN_IF_ERROR(VerifyShape(shape));
  const int width = ByteWidth(*type);
  if (std::ssize(bytes) != shape.size() * width) {
    return Invalid(
        std::ssize(bytes) < shape.size() * width ? "truncated: " : "too long: ", ToString(shape),
        " needs ", shape.size() * width, " bytes of data, and there are ", bytes.size());
  }

  Tensor tensor(*type, dims);
  const Dims layout = absl::StartsWith(order, "True") ? Iota(shape.rank()) : shape.layout;
  StridedCopy{dims, Strides(dims, layout), RowMajorStrides(dims)}.Run(
      *type, reinterpret_cast<const uint8_t*>(bytes.data()), tensor.bytes().data());
  for (int64_t i = 0; descr[0] == '>' && i < tensor.size(); ++i) {
    std::ranges::reverse(tensor.bytes().subspan(i * width, width));
  }
  return tensor;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path, const Shape& shape) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<Tensor> tensor = DecodeNpy(bytes);
  if (!tensor.ok()) return InContext(path, tensor.status());
  if (!Compatible(tensor->shape(), shape)) {
    return Invalid(path, ": it holds ", ToString(tensor->shape()), " where ",
                   ToString(ArrayShape(shape.type, shape.dims)), " is due");
  }
  return tensor;
}

}  // namespace convcheck
