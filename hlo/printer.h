// Writes XLA's text form. Parsing it gives an equal module; constants are never elided.
#ifndef CONVCHECK_HLO_PRINTER_H_
#define CONVCHECK_HLO_PRINTER_H_

#include <string>

#include "hlo/module.h"

namespace convcheck {

std::string ToString(const Module& module);

// The instruction on its own, with shapes for operands:
// "f32[1,2] convolution(f32[1,3], f32[2,3]), dim_labels=bf_oi->bf".
std::string Describe(const Computation& computation, const Instruction& instruction);

// "b01f_01io->b01f"
std::string ToString(const DimensionLabels& labels);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_PRINTER_H_
