#include "generators/shrinker.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "conv/calls.h"
#include "generators/conv_shrinks.h"
#include "generators/data.h"
#include "generators/resized_data.h"
#include "oracle/fast/evaluate.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

using Shared = std::shared_ptr<const Case>;

// Above this, data stays a recipe, and a reproducer a few lines.
constexpr int64_t kMaxWrittenElements = 2048;
constexpr int kPlainChoices = 6;
constexpr int kRealChoices = 8;

// Small integers that are the same in every run, so that one cause reduces to one case. A tiny
// case may pass on one choice by coincidence, hence several.
Recipe PlainRecipe(size_t parameter, int choice) {
  return {.seed = 10 * choice + parameter + 1, .limit = 9};
}

// Choices past the plain ones are random floats.
std::vector<Data> PlainData(size_t count, int choice) {
  std::vector<Data> data;
  data.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    Recipe recipe = PlainRecipe(i, choice);
    if (choice >= kPlainChoices) recipe.pattern = Pattern::kUniform;
    data.emplace_back(recipe);
  }
  return data;
}

bool IsPlain(const Data& data) {
  const Recipe* recipe = std::get_if<Recipe>(&data);
  return recipe != nullptr && recipe->seed <= 10 * kPlainChoices &&
         *recipe == Recipe{.seed = recipe->seed, .limit = 9};
}

bool IsWritten(const Data& data) { return std::holds_alternative<Tensor>(data); }

template <typename Edit>
void Add(std::vector<Shrink>& shrinks, const Shared& base, std::string change, const Edit& edit,
         Shrink::Stage stage = Shrink::Stage::kStructure) {
  shrinks.push_back({stage, std::move(change), [base, edit]() -> std::optional<Case> {
                       Case smaller = *base;
                       edit(smaller);
                       return smaller != *base && VerifyRunnable(smaller.program).ok()
                                  ? std::optional(std::move(smaller))
                                  : std::nullopt;
                     }});
}

// A fault that all passes share is plainest in the forward convolution that a gradient came from.
void ToForwardForm(Case& test_case, int choice) {
  const std::optional<Conv> gradient = GradientCallOf(test_case.program);
  if (!gradient) return;
  const DataKind kind = KindOfData(test_case);
  Conv forward = Raised(*gradient);
  forward.post_ops = {};
  test_case.program = forward;
  test_case.data = choice == 0 ? PlainData(2, 0) : ChooseData(test_case.program, kind, choice);
  test_case.conditions.backward_passes = false;
}

void AddConditionShrinks(std::vector<Shrink>& shrinks, const Shared& base) {
  Add(shrinks, base, "", [](Case& c) {
    c.conditions = {.backward_passes = c.conditions.backward_passes, .runs = c.conditions.runs};
  });
  if (base->conditions.backward_passes) {
    Add(shrinks, base, "a forward pass", [](Case& c) { c.conditions.backward_passes = false; });
    for (int choice = 0; choice < (IsCostly(*base) ? 1 : 5); ++choice) {
      Add(shrinks, base, "", [choice](Case& c) { ToForwardForm(c, choice); });
    }
  }
  if (base->conditions.least_alignment) {
    Add(shrinks, base, "aligned buffers", [](Case& c) { c.conditions.least_alignment = false; });
  }
  if (base->conditions.side_in_place) {
    Add(shrinks, base, "a separate side input",
        [](Case& c) { c.conditions.side_in_place = false; });
  }
  Add(shrinks, base, "dense tensors", [](Case& c) { c.conditions.view = View::kDense; });
  Add(shrinks, base, "a variable kernel", [](Case& c) { c.conditions.constant_kernel = false; });
  Add(shrinks, base, "a new plan", [](Case& c) { c.conditions.warm_up = WarmUp::kNone; });
  Add(shrinks, base, "the same sizes in the run before",
      [](Case& c) { c.conditions.warm_up = std::min(c.conditions.warm_up, WarmUp::kOtherData); });
  Add(shrinks, base, "no guard pages", [](Case& c) { c.conditions.guard_page = GuardPage::kNone; });
  if (base->conditions.guard_page != GuardPage::kNone) {
    // Its buffers are also barely aligned.
    Add(shrinks, base, "", [](Case& c) {
      c.conditions.guard_page = GuardPage::kNone;
      c.conditions.least_alignment = true;
    });
  }
  if (base->conditions.runs > 1) Add(shrinks, base, "", [](Case& c) { c.conditions.runs = 1; });
}

// Recipes go towards plain data, and failing that are written out, which lets moves keep values.
void AddRecipeShrinks(std::vector<Shrink>& shrinks, const Shared& base) {
  if (std::ranges::any_of(base->data, IsWritten) || std::ranges::all_of(base->data, IsPlain) ||
      IsCostly(*base)) {
    return;
  }
  for (int choice = 0; choice < 2; ++choice) {
    Add(shrinks, base, "", [choice](Case& c) { c.data = PlainData(c.data.size(), choice); });
  }
  Add(shrinks, base, "", &WriteOut);
}

// The case of a smaller conv, with the old case's data in the same roles.
Case Rebuilt(const Case& old, const ConvShrink& shrink, bool second_choice) {
  Case result = {.program = shrink.conv, .conditions = old.conditions};
  const std::vector<Role> old_roles = old.conv()->Roles();
  for (const Role role : shrink.conv.Roles()) {
    const Data* data = std::ranges::count(old_roles, role) == 0
                           ? nullptr
                           : &old.data[old.program.ParameterOf(role)];
    if (data == nullptr || (IsWritten(*data) && std::get<Tensor>(*data).size() == 0)) {
      result.data.emplace_back(PlainRecipe(result.data.size(), 0));
    } else if (IsWritten(*data)) {
      result.data.emplace_back(
          ResizedData(std::get<Tensor>(*data), role, *old.conv(), shrink, second_choice));
    } else {
      // A sparse recipe leaves nothing in a small tensor.
      Recipe recipe = std::get<Recipe>(*data);
      if (second_choice) recipe.thinning = (recipe.thinning + 1) / 2;
      if (second_choice && recipe.pattern == Pattern::kSpecial) {
        recipe.limit = (recipe.limit + 1) / 2;
      }
      recipe.seed += second_choice ? 1 : 0;
      result.data.emplace_back(recipe);
    }
  }
  return result;
}

void AddConvShrinks(std::vector<Shrink>& shrinks, const Shared& base, bool real_data) {
  const Conv& conv = *base->conv();
  std::vector<ConvShrink> listed = ShrinkConv(conv);
  // First of all the same case under the usual names.
  if (!base->program.is_built() && Program(conv) != base->program)
    listed.insert(listed.begin(), {conv});
  const auto moves = std::make_shared<const std::vector<ConvShrink>>(std::move(listed));
  const bool plain = std::ranges::all_of(base->data, IsPlain);
  const bool tiny = InputElements(base->module()) <= 64;
  const int own_choices = plain ? 0 : IsCostly(*base) ? 1 : 2;
  const int plain_choices = tiny ? kPlainChoices + (real_data ? kRealChoices : 0) : plain ? 1 : 0;
  for (size_t i = 0; i < moves->size(); ++i) {
    for (int choice = 0; choice < own_choices + plain_choices; ++choice) {
      shrinks.push_back({.stage = choice < std::max(own_choices, 1) ? Shrink::Stage::kStructure
                                                                    : Shrink::Stage::kOtherData,
                         .change = (*moves)[i].change,
                         .make = [=]() -> std::optional<Case> {
                           Case smaller = Rebuilt(*base, (*moves)[i], choice == 1);
                           if (choice >= own_choices) {
                             smaller.data = PlainData(smaller.data.size(), choice - own_choices);
                           }
                           return VerifyRunnable(smaller.program).ok()
                                      ? std::optional(std::move(smaller))
                                      : std::nullopt;
                         }});
    }
  }
}

// Drops dead instructions, and unused parameters with their data.
void Prune(Module module, Case& test_case) {
  Computation& entry = module.entry;
  RemoveDeadInstructions(entry);
  const std::vector<std::vector<Id>> users = entry.Users();
  std::vector<Data> data;
  for (const Id id : entry.Parameters()) {
    Instruction& parameter = entry.instructions[id];
    if (users[id].empty() && id != entry.root) {
      parameter.opcode = Opcode::kConstant;  // Now dead.
    } else {
      data.push_back(std::move(test_case.data[parameter.index]));
      parameter.index = std::ssize(data) - 1;
    }
  }
  RemoveDeadInstructions(entry);
  test_case.data = std::move(data);
  if (std::ranges::count(entry.instructions, Opcode::kReduceWindow, &Instruction::opcode) == 0) {
    module.called.clear();
  }
  test_case.program = std::move(module);
}

// Makes a parameter of the instruction in `cut`, which is the case's module but for such changes.
void MakeParameter(Id id, bool keep_values, Module& cut, Case& test_case) {
  Data data = PlainRecipe(test_case.data.size(), 0);
  if (keep_values) {
    Module head = test_case.module();
    head.entry.root = id;
    RemoveDeadInstructions(head.entry);
    data = fast::EvaluateQuickly(head, MakeInputs(test_case));
  }
  Instruction& instruction = cut.entry.instructions[id];
  instruction = {
      .shape = instruction.shape, .name = instruction.name, .index = std::ssize(test_case.data)};
  test_case.data.push_back(std::move(data));
}

// That of the parameter to which first operands lead from the instruction, if any.
const Recipe* RecipeBehind(const Case& test_case, Id id) {
  const Computation& entry = test_case.module().entry;
  while (!entry[id].operands.empty()) id = entry[id].operands[0];
  if (entry[id].opcode != Opcode::kParameter) return nullptr;
  return std::get_if<Recipe>(&test_case.data[entry[id].index]);
}

// For each instruction, whether it is such a source or is computed from one.
std::vector<bool> Downstream(const Computation& entry, std::initializer_list<Opcode> sources) {
  std::vector<bool> reached;
  reached.reserve(entry.instructions.size());
  for (const Instruction& instruction : entry.instructions) {
    reached.push_back(
        std::ranges::count(sources, instruction.opcode) > 0 ||
        std::ranges::any_of(instruction.operands, [&](Id id) -> bool { return reached[id]; }));
  }
  return reached;
}

// The same without NaN and infinities, which a part of the parameter may lack.
Recipe Finite(const Recipe& recipe) {
  const bool special = recipe.pattern == Pattern::kSpecial || LoneValue(recipe.pattern);
  return special ? Recipe{.seed = recipe.seed} : recipe;
}

std::vector<Id> OperandsOf(const PostOpPrefix& prefix) {
  std::vector<Id> operands;
  for (const PostOp& op : prefix.ops.list) {
    if (const auto role = Info(op.kind).operand) operands.push_back(prefix.operands[*role]);
  }
  return operands;
}

// Whether a value from before its last post-op is needed elsewhere. It is then computed by a call
// with no post-op, as is one of two convolutions that are added.
bool AlsoRunsBare(const Program& program, const ConvSite& site) {
  const Computation& entry = program.module().entry;
  std::vector<bool> around(entry.size());
  for (Id id = site.sums; id < entry.size(); ++id) {
    around[id] = id != site.prefixes.back().root &&
                 (id == site.sums || std::ranges::any_of(entry[id].operands, [&](Id from) -> bool {
                    return around[from];
                  }));
  }
  return around[entry.root] || std::ranges::any_of(program.sites(), [&](const ConvSite& other) {
           return std::ranges::any_of(OperandsOf(other.prefixes.back()),
                                      [&](Id id) -> bool { return around[id]; });
         });
}

void CutAt(Case& test_case, Id id, bool keep_values) {
  Module cut = test_case.module();
  MakeParameter(id, keep_values, cut, test_case);
  Prune(std::move(cut), test_case);
}

void AddModuleShrinks(std::vector<Shrink>& shrinks, const Shared& base) {
  const Computation& entry = base->module().entry;
  if (const Conv* first = base->program.first_conv(); first != nullptr && IsValid(Raised(*first))) {
    Add(shrinks, base, "", [conv = Raised(*first)](Case& c) {
      c.program = conv;
      c.data = PlainData(conv.Roles().size(), 0);
    });
  }
  Add(shrinks, base, "", [](Case& c) { Prune(c.module(), c); });
  for (Id id = 0; id < entry.root; ++id) {
    if (entry[id].operands.empty() || entry[id].shape.is_tuple) continue;
    Add(shrinks, base, "", [id](Case& c) {
      Module head = c.module();
      head.entry.root = id;
      Prune(std::move(head), c);
    });
  }
  // Constants and masks stay: as parameters they would be larger, and no longer post-ops.
  const std::vector<bool> from_data = Downstream(entry, {Opcode::kParameter});
  for (Id id = entry.root - 1; id >= 0; --id) {
    const Opcode opcode = entry[id].opcode;
    if (!from_data[id] || opcode == Opcode::kParameter || opcode == Opcode::kBroadcast ||
        opcode == Opcode::kCompare || entry[id].shape.is_tuple) {
      continue;
    }
    for (const bool keep_values : {false, true}) {
      Add(shrinks, base, "", [=](Case& c) { CutAt(c, id, keep_values); });
    }
  }
}

// 0, then 1, then small integers, then all else.
int Complexity(double value) {
  if (value == 0 || value == 1) return value == 0 && !std::signbit(value) ? 0 : 1;
  return value == std::trunc(value) && std::abs(value) < 10 ? 2 : 3;
}

void AddValueShrinks(std::vector<Shrink>& shrinks, const Shared& base) {
  if (InputElements(base->module()) > kMaxWrittenElements) return;
  if (!std::ranges::all_of(base->data, IsWritten)) {
    return Add(shrinks, base, "", &WriteOut, Shrink::Stage::kValues);
  }
  for (size_t parameter = 0; parameter < base->data.size(); ++parameter) {
    const Tensor& tensor = std::get<Tensor>(base->data[parameter]);
    // A few small integers say more than zeros do: each shows where a result came from.
    const int kept = tensor.size() <= 16 ? 2 : 0;
    for (int64_t length = tensor.size(); length > 0; length = length == 1 ? 0 : (length + 1) / 2) {
      for (int64_t start = 0; start < tensor.size(); start += length) {
        const int64_t end = std::min(start + length, tensor.size());
        for (const double value : {kept == 0 ? 0.0 : 1.0, kept == 0 ? 1.0 : 0.0}) {
          const int bar = std::max(kept, Complexity(value));
          Add(
              shrinks, base, "",
              [=](Case& c) {
                auto& values = std::get<Tensor>(c.data[parameter]);
                for (int64_t i = start; i < end; ++i) {
                  if (Complexity(values.Get(i)) > bar) values.Set(i, value);
                }
              },
              Shrink::Stage::kValues);
        }
      }
      if (tensor.size() / length >= 64) break;
    }
  }
}

}  // namespace

void WriteOut(Case& test_case) {
  if (InputElements(test_case.module()) > kMaxWrittenElements) return;
  std::vector<Tensor> inputs = MakeInputs(test_case);
  test_case.data.assign(inputs.begin(), inputs.end());
}

std::optional<Conv> GradientCallOf(const Program& program) {
  static const Capabilities kCapabilities = [] {
    Capabilities capabilities = CudnnCapabilities();
    capabilities.negative_padding = capabilities.asymmetric_padding = true;
    capabilities.transposed_bias = true;
    // A backend that takes the gradient leaves its other post-ops to convcheck.
    std::erase_if(capabilities.types, [](const TypeSupport& t) { return t.pass == Pass::kFused; });
    capabilities.post_ops = {PostOpKind::kBiasGradient};
    capabilities.min_spatial_rank = 0;
    capabilities.max_spatial_rank = kMaxSpatialRank;
    return capabilities;
  }();
  const absl::StatusOr<Lowered> lowered = Lower(program, kCapabilities);
  if (!lowered.ok() || !lowered->steps.Has(Step::kBackwardPass)) return std::nullopt;
  const Conv& call =
      lowered->calls.back().ResultRole() == Role::kBias ? lowered->calls.back() : lowered->calls[0];
  return call.ResultRole() != Role::kOutput && IsValid(Raised(call)) ? std::optional(call)
                                                                     : std::nullopt;
}

std::optional<std::vector<Data>> DataInSameRoles(const Case& source, const Conv& conv) {
  if (source.conv() == nullptr || (source.conv()->spatial_rank() != conv.spatial_rank() &&
                                   std::ranges::any_of(source.data, IsWritten))) {
    return std::nullopt;
  }
  return Rebuilt(source, {conv}, /*second_choice=*/false).data;
}

std::vector<std::vector<Case>> ConvolutionsAlone(const Case& test_case) {
  const Computation& entry = test_case.module().entry;
  const std::vector<bool> convolved =
      Downstream(entry, {Opcode::kConvolution, Opcode::kCustomCall});
  enum class On : uint8_t { kFiniteRecipes, kRecipes, kOwnValues };
  const auto form = [&](Id root, const std::vector<Id>& operands, On on) {
    Module cut = test_case.module();
    cut.entry.root = root;
    Case alone = test_case;
    for (const Id id : operands) {
      if (cut.entry[id].opcode == Opcode::kParameter) continue;
      if (IsCostly(test_case) && on == On::kOwnValues && !convolved[id]) continue;
      const Recipe* recipe = on == On::kOwnValues ? nullptr : RecipeBehind(test_case, id);
      MakeParameter(id, /*keep_values=*/recipe == nullptr, cut, alone);
      if (recipe != nullptr) alone.data.back() = on == On::kRecipes ? *recipe : Finite(*recipe);
    }
    Prune(std::move(cut), alone);
    return alone;
  };
  std::vector<std::vector<Case>> cases;
  const auto cut_out = [&](Id root, const std::vector<Id>& operands) {
    std::vector<Case>& forms = cases.emplace_back();
    for (const On on : {On::kFiniteRecipes, On::kRecipes, On::kOwnValues}) {
      if (on != On::kOwnValues && !IsCostly(test_case)) continue;
      Case next = form(root, operands, on);
      if (forms.empty() || forms.back() != next) forms.push_back(std::move(next));
    }
  };
  for (const ConvSite& site : test_case.program.sites()) {
    std::vector<Id> operands = {site.stored.input, site.reversed_kernel.empty()
                                                       ? site.stored.kernel
                                                       : site.unreversed_kernel};
    if (AlsoRunsBare(test_case.program, site)) cut_out(site.sums, operands);
    for (const Id id : OperandsOf(site.prefixes.back())) {
      const bool is_own = std::ranges::count(site.prefixes, id, &PostOpPrefix::root) > 0;
      if (convolved[id] && !is_own) operands.push_back(id);
    }
    cut_out(site.prefixes.back().root, operands);
  }
  for (Id id = 0; id < entry.size(); ++id) {
    if (entry[id].opcode != Opcode::kGetTupleElement || entry[id].index != 0) continue;
    const Instruction& call = entry[entry[id].operands[0]];
    if (call.opcode == Opcode::kCustomCall) cut_out(id, call.operands);
  }
  return cases;
}

std::vector<Shrink> Shrinks(const Case& test_case, bool real_data) {
  const auto base = std::make_shared<const Case>(test_case);
  std::vector<Shrink> shrinks;
  AddRecipeShrinks(shrinks, base);
  AddConditionShrinks(shrinks, base);
  if (test_case.conv() != nullptr) {
    AddConvShrinks(shrinks, base, real_data);
  } else {
    AddModuleShrinks(shrinks, base);
  }
  AddValueShrinks(shrinks, base);
  return shrinks;
}

}  // namespace convcheck
