#include "oracle/oracle.h"

#include "cases/size_limits.h"
#include "conv/calls.h"
#include "conv/quantization.h"

namespace convcheck {

Oracle::Oracle(const Module& module, absl::Span<const Tensor> inputs, const OracleLimits& limits)
    : limits_(limits), reference_(module, inputs) {
  const Computation& entry = module.entry;
  const Instruction& root = entry[entry.root];
  if (root.opcode != Opcode::kConvolution || HasFusedCall(entry) ||
      MultiplyAdds(module) <= limits.plain_work) {
    return;
  }
  const Tensor* x = reference_.FixedValue(root.operands[0]);
  const Tensor* w = reference_.FixedValue(root.operands[1]);
  if (x != nullptr && w != nullptr)
    checksum_.emplace(*ViewConvolution(entry, root), root.conv, *x, *w);
}

Verdict Oracle::Judge(const Contract& contract, const Tensor& result, bool count_wrong) {
  // The checksum does not know the stored integers, which decide whether these contracts hold.
  const Computation& entry = reference_.module().entry;
  const bool applies =
      checksum_ && !(contract.LimitsIntegers() &&
                     MatchStoredOperands(entry, entry[entry.root]).quantization.widened);
  const auto answer = applies ? checksum_->Check(contract, result) : std::nullopt;
  if (answer && !answer->wrong) return {.elements = result.size()};
  // One gross error settles the symptom, and one small error does not.
  if (answer && !count_wrong &&
      !IsRoundingSized(answer->expected, result.type(), result.Get(*answer->wrong))) {
    return {.elements = result.size(),
            .wrong = {*answer->wrong},
            .rounding_sized = false,
            .unlisted = std::nullopt,
            .first_expected = answer->expected.values};
  }
  if (result.size() <= limits_.stored_elements) {
    return convcheck::Judge(reference_.Under(contract), result);
  }
  if (answer) return JudgeStreaming(reference_, contract, result);
  if (result.size() > limits_.envelope_elements) return JudgeUnstored(contract, result);
  const std::optional<Verdict> verdict = EnvelopeUnder(contract).Accept(result);
  return verdict ? *verdict : JudgeStreaming(reference_, contract, result);
}

const Envelope& Oracle::EnvelopeUnder(const Contract& contract) {
  constexpr size_t kKept = 3;
  for (const auto& [known, envelope] : envelopes_) {
    if (reference_.Alike(known, contract)) return envelope;
  }
  if (envelopes_.size() == kKept) envelopes_.pop_front();
  return envelopes_.emplace_back(contract, Envelope(reference_, contract)).second;
}

Verdict Oracle::JudgeUnstored(const Contract& contract, const Tensor& result) {
  const uint64_t fingerprint = Fingerprint(result.bytes());
  for (const Accepted& known : accepted_) {
    if (known.fingerprint == fingerprint && reference_.Alike(known.contract, contract)) {
      return known.verdict;
    }
  }
  Verdict verdict = JudgeStreaming(reference_, contract, result);
  if (verdict.wrong.empty()) accepted_.push_back({contract, fingerprint, verdict});
  return verdict;
}

}  // namespace convcheck
