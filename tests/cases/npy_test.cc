// tests/cli/test_tensors.py reads the files that NumPy itself writes.
#include "cases/npy.h"

#include "cases/recipe.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

std::string Npy(const std::string& header, const std::string& data) {
  std::string bytes("\x93NUMPY\x02\x00", 8);
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(header.size() >> shift);
  return bytes + header + data;
}

std::string Refusal(const std::string& descr, const std::string& shape) {
  return ErrorOf(DecodeNpy(
      Npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", "abcd")));
}

TEST(Npy, RoundTripsEveryType) {
  for (const ElementType type : kTypeNames.Values()) {
    for (const Dims& dims : {Dims(), Dims{3}, Dims{2, 0}, Dims{2, 3}}) {
      const Tensor tensor = MakeTensor({}, type, dims);
      EXPECT_EQ(ValueOrDie(DecodeNpy(EncodeNpy(tensor), type)), tensor);
    }
  }
}

TEST(Npy, ReadsTheHeadersOfOtherWriters) {
  const std::string data("\0\0\0\1\0\0\0\2\0\0\0\3\0\0\0\4", 16);
  for (const char* header : {"{'descr': '>i4', 'fortran_order': True, 'shape': (2L, 2L), }  \n",
                             R"({"shape":(2,2,),"fortran_order":True,"descr":">i4"})"}) {
    EXPECT_THAT(ValueOrDie(DecodeNpy(Npy(header, data))).ToDoubles(), ElementsAre(1, 3, 2, 4));
  }
}

TEST(Npy, AnyByteButZeroIsTrue) {
  const std::string header = "{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}";
  EXPECT_EQ(ValueOrDie(DecodeNpy(Npy(header, std::string("\0\1\xff", 3)))),
            Tensor(ElementType::kPred, {3}, {0, 1, 1}));
}

TEST(Npy, DeclaredSizesAllocateNothing) {
  EXPECT_THAT(Refusal("'<f4'", "(1000000000000,)"), HasSubstr("truncated"));
  EXPECT_THAT(Refusal("'<f4'", "(4294967296, 4294967296)"), HasSubstr("overflows"));
  EXPECT_THAT(Refusal("'<f4'", "(99999999999999999999,)"), HasSubstr("bad size"));
  const std::string empty = "{'descr': '<f8', 'fortran_order': True, 'shape': (1000000000000, 0)}";
  EXPECT_EQ(ValueOrDie(DecodeNpy(Npy(empty, ""))).size(), 0);
  EXPECT_THAT(ErrorOf(DecodeNpy(std::string("\x93NUMPY\x03\x00\xff\xff\xff\xff{", 13))),
              HasSubstr("truncated"));
  EXPECT_THAT(ErrorOf(DecodeNpy(Npy(std::string(70000, ' '), ""))), HasSubstr("64 KiB"));
}

TEST(Npy, DamageIsNamed) {
  EXPECT_EQ(Refusal("'<f4'", "(1,)"), "");
  EXPECT_THAT(Refusal("'|O'", "(1,)"), HasSubstr("object array"));
  EXPECT_THAT(Refusal("[('shape', '<f4')]", "(1,)"), HasSubstr("structured array"));
  EXPECT_THAT(Refusal("'<u2'", "(2,)"), HasSubstr(".view('V2')"));
  EXPECT_THAT(Refusal("''", "(1,)"), HasSubstr("the dtype ''"));
  EXPECT_THAT(Refusal("'<f4'", "(-1,)"), HasSubstr("negative"));
  EXPECT_THAT(Refusal("'|i1'", "(3,)"), HasSubstr("too long"));
  EXPECT_THAT(Refusal("'<f4'", "1"), HasSubstr("not a tuple"));
  EXPECT_THAT(Refusal("'<f4'", "(1,), 'shape': (1,)"), HasSubstr("repeated key 'shape'"));
  EXPECT_THAT(Refusal("'<f4'", "(1,)} {"), HasSubstr("goes on"));
  EXPECT_THAT(ErrorOf(DecodeNpy(Npy("{'fortran_order': 1}", ""))), HasSubstr("neither True"));
  EXPECT_THAT(ErrorOf(DecodeNpy(Npy("{'shape': ()}", ""))), HasSubstr("lacks"));
  EXPECT_THAT(ErrorOf(DecodeNpy("hello")), HasSubstr("not a .npy file"));
}

TEST(Npy, EveryPrefixOfAFileIsRefused) {
  const std::string file = EncodeNpy(MakeTensor({}, ElementType::kF16, {2, 3}));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(DecodeNpy(file.substr(0, size)).ok()) << size;
  }
}

}  // namespace
}  // namespace convcheck
