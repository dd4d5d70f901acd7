// A C++ program that describes one call to cuDNN as gpu/ does. With a variant it forces that engine
// or legacy algorithm and checks the result; without one it plans every engine.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "backends/warm_up.h"
#include "conv/calls.h"
#include "formats/export/cpp_values.h"
#include "formats/export/cudnn_graph.h"
#include "formats/export/cudnn_legacy.h"
#include "formats/export/cudnn_parts.h"
#include "formats/export/text.h"
#include "gpu/cards.h"

namespace convcheck {

namespace {

namespace parts = cudnn_parts;
using enum ElementType;
using Words = std::map<std::string, std::string>;

// The one that the failure was planned for.
const gpu::Card& RecordedCard(const Subject& subject) {
  const std::string device = FindNote(subject.notes, "device");
  for (const char* option : {"a100", "b200"}) {
    const gpu::Card& card = *gpu::FindCard(option);
    if (device.find(card.name) != std::string::npos) return card;
  }
  return *gpu::FindCard("h100");
}

// The program up to its first problem. A tool stands where it is first named.
std::string Head(const Subject& subject, const Problem& problem,
                 const std::vector<const char*>& tools) {
  const Conv& call = problem.call();
  const auto uses = [&](ElementType type) {
    return call.input.type == type || call.output.type == type;
  };
  Words words = CudnnWords(call);
  words["$type_headers"] = absl::StrCat(uses(kBF16) ? "#include <cuda_bf16.h>\n" : "",
                                        uses(kF16) ? "#include <cuda_fp16.h>\n" : "",
                                        IsFloat8(call.input.type) ? "#include <cuda_fp8.h>\n" : "");
  words["$alignment"] =
      absl::StrCat(std::max<int64_t>(problem.described().alignment, ByteWidth(call.output.type)));
  words["$card"] = gpu::PropertiesJson(RecordedCard(subject));
  const std::string flags = FindNote(subject.notes, "flags");
  absl::string_view value = flags;
  int number = 0;
  words["$environment"] =
      absl::ConsumePrefix(&value, "NVIDIA_TF32_OVERRIDE=") && absl::SimpleAtoi(value, &number)
          ? absl::StrCat("\n  setenv(\"NVIDIA_TF32_OVERRIDE\", \"", number, "\", /*overwrite=*/0);")
          : "";
  std::string text = parts::kStart;
  for (auto tool = tools.begin(); tool != tools.end(); ++tool) {
    if (std::find(tools.begin(), tool, *tool) == tool) text += *tool;
  }
  return absl::StrReplaceAll(text, words);
}

std::string PlanAll(const Subject& subject, const Problem& problem,
                    const std::vector<CudnnForm>& forms) {
  std::vector<const char*> tools;
  std::string graphs;
  for (const CudnnForm form : forms) {
    const CudnnCode code = PlanAllEngines(problem, form);
    tools.insert(tools.end(), code.tools.begin(), code.tools.end());
    absl::StrAppend(&graphs, "  {\n  ", absl::StrReplaceAll(code.prepare, {{"\n", "\n  "}}), "}\n");
  }
  return Head(subject, problem, tools) +
         absl::StrReplaceAll(parts::kPlanMain, {{"$graphs", graphs}});
}

std::vector<double> InCanonicalOrder(const Conv& call, Role role, const Tensor& tensor) {
  const Dims labels = call.Labels(role);
  const Dims dims = Gather(tensor.dims(), labels);
  std::vector<double> values(tensor.size());
  StridedCopy{dims, Gather(RowMajorStrides(tensor.dims()), labels), RowMajorStrides(dims)}.ForEach(
      [&](int64_t from, int64_t to) { values[to] = tensor.Get(from); });
  return values;
}

// A filter gradient comes before its bias gradient.
std::vector<Role> Results(const Problem& problem) {
  if (problem.result() == Role::kBias) return {Role::kKernel, Role::kBias};
  return {problem.result()};
}

// Stands in for the plugin, and writes down each run that it is asked for.
class CudnnWriter : public KernelLibrary {
 public:
  CudnnWriter(Subject& subject, const Problem& problem, CudnnVariant variant)
      : subject_(subject), problem_(problem), variant_(std::move(variant)) {
    if (IsFloat8(problem.call().input.type)) tools_.push_back(parts::kFloat8);
  }

  const BackendInfo& info() const override { return info_; }
  int64_t memory_bytes() const override { return 0; }
  absl::StatusOr<std::vector<KernelVariant>> ListVariants(const Problem&,
                                                          const std::string& only) override {
    return std::vector<KernelVariant>{{only}};
  }

  absl::StatusOr<CallResult> Run(const Problem& problem, const KernelVariant&, Operands operands,
                                 uint64_t) override {
    const bool warm_up = &problem != &problem_;
    std::vector<std::string> names;
    for (const Role role : problem.operands()) {
      const Tensor& operand = *operands[names.size()];
      names.push_back(absl::StrCat(kTensorNames[role], warm_up ? "_warm_up" : "_values"));
      RETURN_IF_ERROR(
          Declare(names.back(), InCanonicalOrder(problem.call(), role, operand), operand.type()));
    }
    const std::string arguments = absl::StrJoin(names, ", ");
    if (!warm_up) {
      words_["$arguments"] = arguments;
      RETURN_IF_ERROR(WriteFunction(problem, "Prepare", "the problem"));
      return CallResult();
    }
    const bool resized = problem.call() != problem_.call();
    words_["$warm_up"] = absl::StrCat(
        SharesKernels(problem, variant_.form) ? "    kernel_cache.clear();\n" : "",
        ReordersOnce(problem, variant_.form) ? "    has_reordered = false;\n" : "", "    ",
        resized ? "warm_up(" : "convolve(", arguments, ");  // Its values are not checked.\n");
    if (resized) {
      words_["$prepare_warm_up"] = "  const auto warm_up = PrepareWarmUp();\n";
      RETURN_IF_ERROR(WriteFunction(problem, "PrepareWarmUp", "a problem of other sizes"));
    }
    return CallResult();
  }

  absl::StatusOr<std::string> Finish(const Acceptable& acceptable) {
    const std::vector<Role> results = Results(problem_);
    for (const auto& [name, tensor] : acceptable.Named()) {
      RETURN_IF_ERROR(Declare(name,
                              results.size() > 1
                                  ? tensor->ToDoubles()
                                  : InCanonicalOrder(problem_.call(), results[0], *tensor),
                              kF64));
    }
    const auto element = [&](Role role, const std::string& index) {
      return absl::StrCat("ElementName(\"", kTensorNames[role], "\", ", Braced(problem_.dims(role)),
                          ", ", index, ")");
    };
    words_["$name"] = element(results[0], "i");
    if (results.size() > 1) {
      const int64_t count = problem_.shape(results[0]).size();
      words_["$name"] = absl::StrCat("i < ", count, " ? ", words_["$name"], " : ",
                                     element(results[1], absl::StrCat("i - ", count)));
    }
    words_["$runs"] = absl::StrCat(std::max(subject_.Runs(), subject_.conditions.runs));
    words_.merge(CheckWords(subject_, acceptable));
    return absl::StrCat(Head(subject_, problem_, tools_), parts::kBuffers, ValuesReader(subject_),
                        functions_, "\n", data_, absl::StrReplaceAll(parts::kRunMain, words_));
  }

 private:
  absl::Status Declare(const std::string& name, const std::vector<double>& values,
                       ElementType type) {
    ASSIGN_OR_RETURN(const std::string line, DeclareValues(subject_, name, values, type));
    data_ += line;
    return absl::OkStatus();
  }

  // The buffer of one of the problem's own tensors. `values` is empty for a result.
  std::string DeclareBuffer(const Problem& problem, Role role, const std::string& values) const {
    CudnnTensor tensor = TensorOf(problem, role);
    const int64_t lanes = role == Role::kBias ? 1 : variant_.form.lanes;
    if (lanes > 1) tensor.strides = DenseStrides(problem, tensor.dims, lanes);
    const uint32_t misalignment = problem.AlignmentOf(role) % 256;
    return absl::StrCat(
        "    Buffer ", tensor.name, values.empty() ? " = Output<" : " = Input<",
        CudnnCppType(tensor.type), ">(\"", tensor.name, "\", {", Braced(tensor.dims), ", ",
        Braced(tensor.strides), lanes > 1 ? absl::StrCat(", /*lanes=*/", lanes) : "", "}",
        values.empty() ? "" : ", " + values,
        misalignment > 0 ? absl::StrCat(", /*misalignment=*/", misalignment) : "", ");\n");
  }

  absl::Status WriteFunction(const Problem& problem, const char* name, const char* what) {
    ASSIGN_OR_RETURN(CudnnCode code, variant_.engine
                                         ? ForceEngine(problem, variant_.form, *variant_.engine)
                                         : ForceAlgorithm(problem, variant_));
    const Conv& call = problem.call();
    if (call.call != Pass::kFused && !call.post_ops.empty() && !variant_.form.generic) {
      AppendBiasCall(problem, code);
    }
    tools_.insert(tools_.end(), code.tools.begin(), code.tools.end());

    Words words = {
        {"$Prepare", name}, {"$what", what}, {"$prepare", code.prepare}, {"$launch", code.launch}};
    std::vector<std::string> parameters;
    for (const Role role : problem.operands()) {
      const std::string values = absl::StrCat(kTensorNames[role], "_values");
      parameters.push_back("const Values& " + values);
      words["$buffers"] += DeclareBuffer(problem, role, values);
      absl::StrAppend(&words["$addresses"], "&", kTensorNames[role], ", ");
    }
    for (const auto& [tensor, value] : code.constants) {
      absl::StrAppend(&words["$buffers"], "    Buffer ", tensor.name, " = Input<",
                      CudnnCppType(tensor.type), ">(\"", tensor.name, "\", {{", tensor.span(),
                      "}, {1}}, Values(", tensor.span(), ", double{", CppNumber(value), "}));\n");
      absl::StrAppend(&words["$addresses"], "&", tensor.name, ", ");
    }
    for (const Role role : Results(problem)) {
      words["$buffers"] += DeclareBuffer(problem, role, /*values=*/"");
      absl::StrAppend(&words["$addresses"], "&", kTensorNames[role], ", ");
      absl::StrAppend(&words["$results"], "    AppendValues<",
                      CudnnCppType(problem.shape(role).type), ">(", kTensorNames[role],
                      ", result);\n");
    }
    words["$parameters"] = absl::StrJoin(parameters, ", ");
    functions_ += absl::StrReplaceAll(parts::kPrepare, words);
    return absl::OkStatus();
  }

  Subject& subject_;
  const Problem& problem_;  // The one that is checked.
  const CudnnVariant variant_;
  const BackendInfo info_;
  std::vector<const char*> tools_;
  std::string functions_;
  std::string data_;
  Words words_ = {{"$prepare_warm_up", ""}, {"$warm_up", ""}};  // Of kRunMain.
};

// A GPU has no guard pages. Where the plugin only plans, they are just a lower alignment.
absl::Status DropGuardPages(Subject& subject) {
  Conditions& conditions = subject.conditions;
  if (subject.library != "cudnn" && subject.library != "cudnn-plan") {
    RETURN_IF_ERROR(
        KeepConditions(subject, {.view = conditions.view, .warm_up = conditions.warm_up}));
  }
  const bool had_pages = std::exchange(conditions.guard_page, GuardPage::kNone) != GuardPage::kNone;
  conditions.least_alignment |= had_pages && subject.library == "cudnn-plan";
  return absl::OkStatus();
}

std::string Comment(const Subject& subject, const std::string& purpose) {
  return Preamble(subject, "//",
                  purpose +
                      " with cuDNN 9.8 or later, and exits with 0 if all is well and with 77 if "
                      "nothing could be checked. Build it with:\n"
                      "nvcc -std=c++17 THIS_FILE.cc -lcudnn");
}

}  // namespace

absl::StatusOr<std::string> WriteCudnn(Subject& subject) {
  const std::string name = subject.VariantOf("cudnn");
  const bool came_fused = HasFusedCall(subject.module.entry);
  RETURN_IF_ERROR(DropGuardPages(subject));
  ASSIGN_OR_RETURN(const Capabilities capabilities, CudnnCapabilitiesFor(subject, name));
  ASSIGN_OR_RETURN(const Conv call, IsolateCall(subject, capabilities, /*both_gradients=*/true));
  const Problem problem(capabilities, call, subject.conditions);
  std::vector<CudnnForm> forms = CudnnForms(problem);
  const std::optional<CudnnVariant> variant = ParseCudnnVariant(name, *call.call);
  if (!name.empty()) {
    if (!variant || std::ranges::count(forms, variant->form) == 0) {
      return Invalid("'", name, "' is not a cuDNN variant of this call; 'convcheck backends ",
                     "FILE --backend cudnn' lists them");
    }
    forms = {variant->form};
  }
  if (!variant || (!variant->engine && variant->algorithm.empty())) {
    subject.out.remarks.emplace_back(
        "No engine is recorded, so this plans every engine and checks no value. To run one, export "
        "with --variant.");
    return Comment(subject, "It plans one convolution") + PlanAll(subject, problem, forms);
  }

  std::vector<const Tensor*> operands;
  operands.reserve(subject.inputs.size());
  for (const Tensor& input : subject.inputs) operands.push_back(&input);
  CudnnWriter writer(subject, problem, *variant);
  RETURN_IF_ERROR(RunAfterWarmUp(writer, problem, {name}, operands).status());
  // A fused call that the module itself has may round only once.
  ASSIGN_OR_RETURN(
      const std::string program,
      writer.Finish(came_fused ? AcceptableValues(subject)
                               : AcceptableValuesOfCall(subject, call, /*both_gradients=*/true)));
  return Comment(subject, "It runs " + name) + program;
}

}  // namespace convcheck
