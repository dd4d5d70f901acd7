// faulty_rewrite FAULT: the group converter with one fault planted, as a rewrite:COMMAND.
#include <algorithm>
#include <iostream>
#include <iterator>

#include "hlo/parser.h"
#include "hlo/printer.h"
#include "rewrites/group_converter.h"
#include "tests/faults/module_faults.h"

int main(int argc, char** argv) {
  const auto& faults = convcheck::zoo::RewriteFaults();
  const auto fault =
      std::ranges::find(faults, argc == 2 ? argv[1] : "none", &convcheck::zoo::RewriteFault::name);
  if (fault == faults.end() && argc != 1) return 2;
  convcheck::Module module = convcheck::ValueOrDie(
      convcheck::ParseModule(std::string(std::istreambuf_iterator<char>(std::cin), {})));
  if (const auto faulty = fault == faults.end() ? std::nullopt : fault->apply(module)) {
    module = faulty->module;
  } else if (!convcheck::ConvertAllGroups(module).ok()) {
    return 77;
  }
  std::cout << ToString(module);
  return 0;
}
