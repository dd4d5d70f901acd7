// The report of `check`: a row of a table, and a JUnit test, for each layer on each backend.
#ifndef CONVCHECK_REPORTS_LAYER_REPORT_H_
#define CONVCHECK_REPORTS_LAYER_REPORT_H_

#include <string>
#include <vector>

#include "campaign/summary.h"

namespace convcheck {

// kAssisted is a pass in which convcheck did a part of the layer for every variant.
enum class LayerVerdict : uint8_t { kPass, kAssisted, kPlanned, kWaived, kFail, kUnchecked };
inline constexpr Names<LayerVerdict, 6> kLayerVerdictNames = {
    {"pass", "assisted", "planned", "waived", "FAIL", "unchecked"}};

struct LayerResult {
  LayerVerdict verdict = LayerVerdict::kUnchecked;
  int64_t variants = 0;          // That gave a value which could be judged, or a plan.
  int64_t native_variants = 0;   // Of those, the ones that had no assistance.
  Steps assistance;              // The least that any of them had.
  std::string why;               // It went unchecked.
  std::vector<size_t> findings;  // Positions in the summary.
};

struct LayerRow {
  std::string backend;
  std::string layer;
  std::string convolution;
  std::vector<std::string> remarks;  // What import cut or assumed.
  LayerResult result;
};

// "f32 1x3x224x224 -> 64, 7x7, stride 2: bias, relu". Of a gradient call, its forward convolution.
std::string DescribeLayer(const Conv& conv);

// Rows are printed as their results come, so the widths are set beforehand.
struct LayerTable {
  size_t layer_width = 0;
  size_t convolution_width = 0;

  void Fit(const LayerRow& row);
  std::string Heading() const;
  std::string Line(const LayerRow& row, const Summary& summary) const;
};

// "53 layers: 49 pass, 4 assisted"
std::string LayerTotals(absl::Span<const LayerRow> rows);

// Each remark once, with the layers that have it.
std::string LayerRemarks(const std::vector<LayerRow>& rows);

// `problems` are the layers and files that could not be read.
std::string LayerJunit(const std::vector<LayerRow>& rows, const std::vector<std::string>& problems,
                       const Summary& summary);

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_LAYER_REPORT_H_
