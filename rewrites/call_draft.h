// A convolution on its way to becoming a cuDNN-style call, and the steps that take it there.
#ifndef CONVCHECK_REWRITES_CALL_DRAFT_H_
#define CONVCHECK_REWRITES_CALL_DRAFT_H_

#include "hlo/builder.h"
#include "rewrites/capabilities.h"
#include "rewrites/steps.h"

namespace convcheck {

// Reads the dimension `from` as [groups, rest], and makes the groups the major part of `to`.
Id MoveGroups(Builder& b, Id operand, int64_t groups, int64_t from, int64_t to);

struct CallDraft {
  Builder& builder;
  const Capabilities& capabilities;
  Pass pass = Pass::kForward;
  Id first;
  Id second;
  ConvAttributes conv;  // Of the forward convolution, once the pass is a gradient.
  Shape result;
  Steps steps;
  bool inserted_zeros = false;  // Between kernel taps, where they may meet an infinity.
  Quantization quantization;    // Padding and holes are filled with the zero points.

  // Gives a new instruction the layout of the one it was made from. Returns `made`.
  Id InLayoutOf(Id source, Id made) const;
  // Appends dimensions of size 1 to `operand` up to `rank`.
  Id RaiseRank(Id operand, int rank) const;

  // Adds leading spatial dimensions of size 1, up to the least rank that the backend takes.
  void RaiseSpatialRank();
  // Makes the draft a gradient pass if it has the form of one, and the backend takes that.
  // `reversed` are the spatial dimensions in which `second` is the reverse of `unreversed`.
  bool TryBackwardInput(Id unreversed, const Dims& reversed);
  bool TryBackwardFilter();
  // Stands in for the batch groups, reversal, dilation and padding that the backend lacks.
  void LegalizeForward();
  void LegalizePadding();
};

}  // namespace convcheck

#endif  // CONVCHECK_REWRITES_CALL_DRAFT_H_
