#include "backends/onednn/backend.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backends/onednn/contract.h"

namespace convcheck::onednn {
namespace {

Variant Describe(const Problem& problem, const ServerProcess& server, const Offer& offer) {
  return {server.greeting().instruction_set.str() + "/" + offer.name(),
          ContractOf(problem, server.greeting(), offer.implementation.str()),
          offer.workspace_bytes};
}

constexpr double kMaxReferenceWork = 0x1p22;

double MultiplyAdds(const Problem& problem) {
  double count = 1;
  for (int d = 0; d < problem.spatial_rank() + 2; ++d) {
    count *=
        static_cast<double>(problem.y.dims[d]) * static_cast<double>(d > 0 ? problem.w.dims[d] : 1);
  }
  return count;
}

// Splits a variant's name into the instruction set and the offer's name.
std::pair<std::string, Text> SplitName(const std::string& variant) {
  const size_t slash = variant.find('/');
  return {variant.substr(0, slash), Text(variant.substr(slash + 1))};
}

// `on_lower_set` says that a lower instruction set made an offer of the same name.
bool IsSelected(Selection selection, const Offer& offer, bool on_lower_set) {
  if (selection != Selection::kDistinct) return selection == Selection::kAll || offer.first_choice;
  const std::string name = offer.implementation.str();
  if (offer.repeat) return false;
  if (IsReference(name)) return !on_lower_set && offer.layout.str() == "given";
  return !on_lower_set || offer.first_choice || IsGemm(name);
}

}  // namespace

Backend::Backend(Options options) : options_(std::move(options)) {
  auto native = std::make_unique<ServerProcess>("native", options_.threads, memory_.descriptor());
  sets_ = Split(native->greeting().lower_sets.str(), ' ');
  sets_.push_back(native->greeting().instruction_set.str());
  servers_[sets_.back()] = std::move(native);
  if (!options_.instruction_sets.empty()) KeepRequestedSets();
}

void Backend::KeepRequestedSets() {
  const auto absent = std::ranges::find_if(
      options_.instruction_sets, [&](const std::string& set) { return Server(set) == nullptr; });
  if (absent != options_.instruction_sets.end()) {
    std::string present;
    for (const std::string& set : sets_) {
      if (Server(set) != nullptr) present.append(present.empty() ? "" : ", ").append(set);
    }
    throw Failure(CONVCHECK_UNAVAILABLE,
                  "option isa names \"" + *absent + "\", but here oneDNN has only " + present);
  }
  const auto unwanted = [&](const std::string& set) {
    return std::ranges::count(options_.instruction_sets, set) == 0;
  };
  std::erase_if(sets_, unwanted);
  std::erase_if(servers_, [&](const auto& entry) { return unwanted(entry.first); });
}

ServerProcess* Backend::Server(const std::string& set) {
  if (std::ranges::count(sets_, set) == 0) return nullptr;
  if (!servers_.contains(set)) {
    auto server = std::make_unique<ServerProcess>(set, options_.threads, memory_.descriptor());
    if (server->greeting().instruction_set.str() != set) server.reset();
    servers_[set] = std::move(server);
  }
  return servers_[set].get();
}

std::vector<Variant> Backend::List(const Problem& problem, const std::string& only) {
  std::vector<Variant> variants;
  if (only.empty() && options_.implementations == Selection::kOne) return List(problem, "default");
  if (!only.empty()) {
    const auto [set, name] = SplitName(only);
    const bool own_choice = only == "default";
    ServerProcess* server = own_choice ? &highest() : Server(set);
    if (server == nullptr || name.str().empty()) return variants;
    for (const Offer& offer :
         server->Ask({own_choice ? Request::Kind::kProbe : Request::Kind::kList, problem, name})) {
      variants.push_back(Describe(problem, *server, offer));
    }
    return variants;
  }
  std::set<std::string> seen;
  for (const std::string& set : sets_) {
    ServerProcess* server = Server(set);
    if (server == nullptr) continue;
    auto place = variants.begin();
    for (const Offer& offer : server->Ask({Request::Kind::kList, problem})) {
      if (IsSelected(options_.implementations, offer, !seen.insert(offer.name()).second)) {
        place = variants.insert(place, Describe(problem, *server, offer)) + 1;
      }
    }
  }
  // The reference is a thousand times slower than the rest, and would set a large case's pace.
  const auto is_reference = [](const Variant& variant) {
    return IsReference(variant.name.substr(variant.name.rfind('/') + 1));
  };
  if (options_.implementations != Selection::kAll && MultiplyAdds(problem) > kMaxReferenceWork &&
      !std::ranges::all_of(variants, is_reference)) {
    std::erase_if(variants, is_reference);
  }
  return variants;
}

void Backend::Run(const Problem& problem, const std::string& variant, const Buffers& buffers) {
  const auto [set, name] = SplitName(variant);
  ServerProcess* server = Server(set);
  if (server == nullptr) throw Failure(CONVCHECK_ERROR, "there is no variant " + variant);
  StrayReads stray_reads;
  server->Ask({Request::Kind::kRun, problem, name, buffers}, &stray_reads);
  memory_.Report(stray_reads);
}

}  // namespace convcheck::onednn
