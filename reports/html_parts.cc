#include "reports/html_parts.h"

namespace convcheck {

Element Details(Element parent, const std::string& title, bool open) {
  Element details = parent.Add("details");
  if (open) details.Set("open", "");
  details.Add("summary", title);
  return details;
}

void AddFacts(Element parent, const Notes& rows) {
  Element list = parent.Add("dl");
  for (const auto& [key, value] : rows) {
    if (value.empty()) continue;
    list.Add("dt", key);
    list.Add("dd", value);
  }
}

std::vector<Element> AddTable(Element parent, const std::vector<std::vector<std::string>>& cells) {
  Element table = parent.Add("div").Set("class", "scroll").Add("table").Set("class", "counts");
  std::vector<Element> rows;
  for (const std::vector<std::string>& texts : cells) {
    Element row = rows.emplace_back(table.Add("tr"));
    for (size_t i = 0; i < texts.size(); ++i)
      row.Add(i == 0 || rows.size() == 1 ? "th" : "td", texts[i]);
  }
  return rows;
}

Element AddPicture(Element parent, const std::string& label, size_t width, size_t height) {
  return parent.Add("svg")
      .Set("role", "img")
      .Set("aria-label", label)
      .Set("width", width)
      .Set("height", height)
      .Set("viewBox", absl::StrCat("0 0 ", width, " ", height));
}

Element AddCell(Element picture, const char* style, size_t x, size_t y, int size) {
  return picture.Add("rect")
      .Set("class", style)
      .Set("x", x)
      .Set("y", y)
      .Set("width", size)
      .Set("height", size);
}

}  // namespace convcheck
