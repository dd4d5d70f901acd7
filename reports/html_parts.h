// What the sections of the HTML report are made of, and the sections that have files of their own.
#ifndef CONVCHECK_REPORTS_HTML_PARTS_H_
#define CONVCHECK_REPORTS_HTML_PARTS_H_

#include <string>
#include <vector>

#include "campaign/summary.h"
#include "reports/markup.h"
#include "triage/causes.h"

namespace convcheck {

// A part that is folded under `title`.
Element Details(Element parent, const std::string& title, bool open = false);
// Labels with their text, but for those whose text is empty.
void AddFacts(Element parent, const Notes& rows);
// The first row and the first column are headings. Returns the rows.
std::vector<Element> AddTable(Element parent, const std::vector<std::vector<std::string>>& cells);
Element AddPicture(Element parent, const std::string& label, size_t width, size_t height);
Element AddCell(Element picture, const char* style, size_t x, size_t y, int size);

// html_findings.cc: a line for each new cause, which links to the article of AddCause.
void AddFindingIndex(Element parent, const std::vector<Cause>& causes);
void AddCause(Element parent, const Cause& cause);

// html_coverage.cc. Each adds nothing if the run did not record what it shows.
void AddDiscovery(Element parent, const Summary& summary);
void AddVariantFeatures(Element parent, const BackendTally& tally);
void AddFeaturePairs(Element parent, const Coverage& coverage);

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_HTML_PARTS_H_
