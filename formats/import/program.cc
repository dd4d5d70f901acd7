#include "formats/import/program.h"

#include "absl/strings/match.h"
#include "base/text.h"

namespace convcheck {

namespace {

// It bounds the memory that a module takes, whatever the length of its lines.
constexpr int64_t kMaxNodes = 4000000;

}  // namespace

void ProgramBuilder::EndProgram() {
  if (node_count_ > 0) on_program_(program_);
  program_ = {};
  scope_.clear();
  node_count_ = 0;
}

void ProgramBuilder::StartFunction() {
  scope_.clear();
  if (program_.functions.empty() || !function().nodes.empty()) {
    if (!program_.functions.empty()) function().nodes.shrink_to_fit();
    program_.functions.emplace_back();
  } else {
    program_.by_name.erase(function().name);
    function() = {};
  }
}

void ProgramBuilder::NameFunction(absl::string_view name) {
  if (!function().name.empty() || name.empty()) return;
  if (program_.by_name.contains(name)) {
    Function first = std::move(function());
    program_.functions.pop_back();
    on_program_(program_);
    program_ = {};
    node_count_ = std::ssize(first.nodes);
    program_.functions.push_back(std::move(first));
  }
  function().name = name;
  program_.by_name[name] = static_cast<int>(program_.functions.size()) - 1;
}

Function& ProgramBuilder::function() {
  if (program_.functions.empty()) program_.functions.emplace_back();
  return program_.functions.back();
}

int ProgramBuilder::Add(Node node) {
  std::vector<Node>& nodes = function().nodes;
  if (++node_count_ > kMaxNodes && !full_) {
    full_ = true;
    Report(source_.ErrorAt(
        node.text, absl::StrCat("the module has more than the limit of ", Grouped(kMaxNodes),
                                " instructions: the rest is not read")));
  }
  if (!node.name.empty()) scope_[node.name] = static_cast<int>(nodes.size());
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

int ProgramBuilder::Find(absl::string_view name) const {
  const auto found = scope_.find(name);
  return found == scope_.end() ? -1 : found->second;
}

int ProgramBuilder::Operand(absl::string_view name, absl::string_view shape) {
  const int defined = Find(name);
  Node stand_in = {.shape = shape, .text = shape.empty() ? name : shape};
  if (defined >= 0) {
    const Node& node = function().nodes[defined];
    const bool inferred =
        node.shape.empty() && (node.kind == NodeKind::kCall || HasShapeRule(node.kind));
    if (inferred || absl::StartsWith(node.shape, shape)) return defined;
    stand_in.operands = {defined};
  }
  return Add(std::move(stand_in));
}

}  // namespace convcheck
