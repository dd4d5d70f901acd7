#include "cases/npy.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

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
constexpr size_t kMaxHeaderBytes = 1 << 16;
constexpr auto kDtypes = Column<ElementType>(kElementTypes, &TypeInfo::npy);

// The header is a Python dictionary with exactly these keys.
struct Header {
  std::optional<absl::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
};

std::string Shown(absl::string_view text) { return Printable(Abbreviate(text, 24)); }

bool Take(absl::string_view& text, absl::string_view token) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return absl::ConsumePrefix(&text, token);
}

// What lies between the two marks, if the text starts with the first.
std::optional<absl::string_view> TakeBetween(absl::string_view& text, absl::string_view open,
                                             char close) {
  if (!Take(text, open) || !absl::StrContains(text, close)) return std::nullopt;
  const absl::string_view inside = text.substr(0, text.find(close));
  text.remove_prefix(inside.size() + 1);
  return inside;
}

std::optional<absl::string_view> TakeString(absl::string_view& text) {
  const std::optional<absl::string_view> single = TakeBetween(text, "'", '\'');
  return single ? single : TakeBetween(text, "\"", '"');
}

absl::StatusOr<Dims> TakeShape(absl::string_view& text) {
  const std::optional<absl::string_view> tuple = TakeBetween(text, "(", ')');
  if (!tuple) return Invalid("the .npy header's shape is not a tuple");
  Dims dims;
  for (absl::string_view word : absl::StrSplit(*tuple, ',', absl::SkipWhitespace())) {
    word = absl::StripAsciiWhitespace(word);
    // Python 2 wrote long integers with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(word, "L"), &dims.emplace_back())) {
      return Invalid("the .npy header's shape has the bad size '", Shown(word), "'");
    }
  }
  return dims;
}

absl::Status TakeEntry(absl::string_view& text, Header& header) {
  const std::optional<absl::string_view> key = TakeString(text);
  if (!key || !Take(text, ":")) return Invalid("the .npy header is damaged at '", Shown(text), "'");
  if (*key == "shape" && !header.shape) {
    ASSIGN_OR_RETURN(header.shape, TakeShape(text));
  } else if (*key == "descr" && !header.descr) {
    if (Take(text, "[")) return Invalid("it holds a structured array: save one field of it");
    header.descr = TakeString(text);
    if (!header.descr) return Invalid("the .npy header's descr is not a string");
  } else if (*key == "fortran_order" && !header.fortran_order) {
    header.fortran_order = Take(text, "True");
    if (!*header.fortran_order && !Take(text, "False")) {
      return Invalid("the .npy header's fortran_order is neither True nor False");
    }
  } else {
    return Invalid("the .npy header has the unknown or repeated key '", Shown(*key), "'");
  }
  return absl::OkStatus();
}

absl::StatusOr<Header> ParseHeader(absl::string_view text) {
  if (!Take(text, "{")) return Invalid("the .npy header is not a dictionary");
  Header header;
  for (bool more = true; !Take(text, "}"); more = Take(text, ",")) {
    if (!more) return Invalid("the .npy header is damaged at '", Shown(text), "'");
    RETURN_IF_ERROR(TakeEntry(text, header));
  }
  if (!absl::StripAsciiWhitespace(text).empty()) {
    return Invalid("the .npy header goes on after its dictionary");
  }
  if (!header.descr || !header.fortran_order || !header.shape) {
    return Invalid("the .npy header lacks one of descr, fortran_order and shape");
  }
  return header;
}

absl::StatusOr<Header> TakeHeader(absl::string_view& bytes) {
  if (absl::StartsWith(bytes, "PK")) {
    return Invalid("it is a zip archive, such as .npz or .pt: write each array with numpy.save");
  }
  if (!absl::ConsumePrefix(&bytes, kMagic)) return Invalid("not a .npy file");
  if (bytes.size() < 6) return Invalid("the .npy header is truncated");
  if (bytes[0] < 1 || bytes[0] > 3 || bytes[1] != 0) {
    return Invalid(".npy version ", static_cast<uint8_t>(bytes[0]), ".",
                   static_cast<uint8_t>(bytes[1]), " is unknown");
  }
  const size_t width = bytes[0] == 1 ? 2 : 4;
  size_t length = 0;
  for (size_t i = 0; i < width; ++i) {
    length |= size_t{static_cast<uint8_t>(bytes[2 + i])} << (8 * i);
  }
  bytes.remove_prefix(2 + width);
  if (bytes.size() < length) return Invalid("the .npy header is truncated");
  if (length > kMaxHeaderBytes) return Invalid("the .npy header is above the limit of 64 KiB");
  const absl::string_view text = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return ParseHeader(text);
}

absl::StatusOr<ElementType> TypeOf(absl::string_view descr, ElementType due) {
  absl::string_view code = descr;
  if (!code.empty() && absl::StrContains("<>|=", code[0])) code.remove_prefix(1);
  if (code == kDtypes[due]) return due;
  if (code == "i1") return ElementType::kS8;
  if (code == "f1") return ElementType::kF8E5M2;  // As ml_dtypes saves it.
  if (const std::optional<ElementType> type = kDtypes.Find(code)) return *type;
  if (absl::StartsWith(code, "O")) {
    return Invalid("it holds an object array, whose pickled data is never read");
  }
  return Invalid("the dtype '", Shown(descr), "' is not one of bool, int8, uint8, int32, ",
                 "float16, bfloat16, float32 and float64",
                 code == "u2" || code == "i2" ? ": save the bits of bfloat16 with .view('V2')"
                                              : ": convert it with astype");
}

absl::StatusOr<Tensor> ReadWithDims(const std::string& path, const Shape& shape, bool any_type) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<Tensor> tensor = DecodeNpy(bytes, shape.type);
  if (!tensor.ok()) return InContext(path, tensor.status());
  if (tensor->dims() == shape.dims && (any_type || tensor->type() == shape.type)) return tensor;
  const bool transposed =
      tensor->dims() != shape.dims && std::ranges::is_permutation(tensor->dims(), shape.dims);
  return Invalid(path, ": it holds ", ToString(tensor->shape()), " where ",
                 ToString(ArrayShape(shape.type, shape.dims)), " is due",
                 transposed ? "; transpose it to the order of the module's dimensions" : "");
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

absl::StatusOr<Tensor> DecodeNpy(absl::string_view bytes, ElementType due) {
  ASSIGN_OR_RETURN(const Header header, TakeHeader(bytes));
  ASSIGN_OR_RETURN(const ElementType type, TypeOf(*header.descr, due));
  const Dims& dims = *header.shape;
  const Shape shape = ArrayShape(type, dims);
  RETURN_IF_ERROR(VerifyShape(shape));
  const int width = ByteWidth(type);
  if (std::ssize(bytes) != shape.size() * width) {
    return Invalid(
        std::ssize(bytes) < shape.size() * width ? "truncated: " : "too long: ", ToString(shape),
        " needs ", shape.size() * width, " bytes of data, and there are ", bytes.size());
  }

  Tensor tensor(type, dims);
  const Dims layout = *header.fortran_order ? Iota(shape.rank()) : shape.layout;
  StridedCopy{dims, Strides(dims, layout), RowMajorStrides(dims)}.Run(
      type, reinterpret_cast<const uint8_t*>(bytes.data()), tensor.bytes().data());
  for (int64_t i = 0; header.descr->front() == '>' && i < tensor.size(); ++i) {
    std::ranges::reverse(tensor.bytes().subspan(i * width, width));
  }
  for (int64_t i = 0; type == ElementType::kS4 && i < tensor.size(); ++i) {
    if (const double value = tensor.Get(i); ConvertTo(type, value) != value)
      return Invalid("its ", value, " is not a value of type s4");
  }
  if (type == ElementType::kPred) {  // To NumPy, any byte but 0 is true.
    for (uint8_t& byte : tensor.bytes()) byte = std::min<uint8_t>(byte, 1);
  }
  return tensor;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path, const Shape& shape) {
  return ReadWithDims(path, shape, /*any_type=*/false);
}

absl::StatusOr<Tensor> ReadNpyValues(const std::string& path, const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor read, ReadWithDims(path, shape, /*any_type=*/true));
  if (read.type() == shape.type) return read;
  Tensor converted(shape.type, shape.dims);
  for (int64_t i = 0; i < read.size(); ++i) {
    const double value = read.Get(i);
    converted.Set(i, value);
    if (converted.Get(i) != value && !(std::isnan(value) && IsFloat(shape.type))) {
      return Invalid(path, ": it holds ", kTypeNames[read.type()], " where ",
                     kTypeNames[shape.type], " is due, and its ", FormatValue(read.type(), value),
                     " at [", absl::StrJoin(IndexAt(shape.dims, i), ","),
                     "] is not a value of that type");
    }
  }
  return converted;
}

}  // namespace convcheck
