// Hashes whose values are part of stored formats (data recipes, finding names): they never change.
#ifndef CONVCHECK_BASE_HASH_H_
#define CONVCHECK_BASE_HASH_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace convcheck {

// One step of SplitMix64.
constexpr uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr uint64_t Mix(uint64_t a, uint64_t b) { return Mix(Mix(a) ^ b); }

// FNV-1a, then mixed.
constexpr uint64_t HashText(absl::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return Mix(hash);
}

}  // namespace convcheck

#endif  // CONVCHECK_BASE_HASH_H_
