#include "backends/exec_backend.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "cases/npy.h"
#include "hlo/printer.h"
#include "nlohmann/json.hpp"

namespace convcheck {

namespace {

using Json = nlohmann::json;
constexpr int kProtocolVersion = 1;

std::string StringField(const Json& object, const char* key) {
  const auto field = object.find(key);
  return field != object.end() && field->is_string() ? field->get<std::string>() : "";
}

// Requests and replies no longer pair up, so the worker has to be replaced.
absl::Status OutOfStep(absl::string_view what, const std::string& line) {
  return absl::FailedPreconditionError(
      absl::StrCat(what, ": '", Printable(Abbreviate(line, 200)), "'"));
}

class ExecBackend : public Backend {
 public:
  explicit ExecBackend(TemporaryFolder folder) : folder_(std::move(folder)) {}
  ExecBackend(const ExecBackend&) = delete;
  ExecBackend& operator=(const ExecBackend&) = delete;
  ~ExecBackend() override { Stop(); }

  absl::Status Start(const std::vector<std::string>& command) {
    ASSIGN_OR_RETURN(auto requests, MakePipe());
    ASSIGN_OR_RETURN(auto replies, MakePipe());
    ASSIGN_OR_RETURN(child_, Spawn(command, {{requests.first.get(), STDIN_FILENO},
                                             {replies.second.get(), STDOUT_FILENO}}));
    requests_ = std::move(requests.second);
    replies_ = std::move(replies.first);
    requests.first.Close();
    replies.second.Close();
    const absl::StatusOr<Json> greeting = Receive();
    if (absl::IsAborted(greeting.status())) {
      return Invalid("the worker ended before its greeting, with ", greeting.status().message());
    }
    RETURN_IF_ERROR(greeting.status());
    if (greeting->value("protocol", Json()) != kProtocolVersion) {
      return Invalid("the worker's greeting must have \"protocol\":", kProtocolVersion, ", and is ",
                     Abbreviate(greeting->dump(), 200));
    }
    info_ = {StringField(*greeting, "name"), StringField(*greeting, "version"),
             StringField(*greeting, "device"), StringField(*greeting, "flags")};
    return absl::OkStatus();
  }

  BackendInfo info() const override { return info_; }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Module& module, const Conditions&,
                                                    const std::string&) override {
    if (std::ranges::count(module.entry.instructions, Opcode::kCustomCall, &Instruction::opcode) >
        0) {
      return Unsupported("a worker takes no custom-calls");
    }
    return std::vector<Variant>{
        {.name = "default",
         .run = [this, &module](absl::Span<const Tensor> inputs) { return Run(module, inputs); }}};
  }

 private:
  // Returns the worker's wait status.
  int Stop() {
    requests_.Close();
    return child_ > 0 ? WaitOrKill(std::exchange(child_, 0), /*seconds=*/2) : 0;
  }

  absl::StatusOr<Json> Receive() {
    std::string line;
    do {
      if (!reader_.Read(replies_.get(), line)) return absl::AbortedError(DescribeExit(Stop()));
    } while (line.empty() || line == "\r");
    Json message = Json::parse(
        line, [](int depth, Json::parse_event_t, Json&) { return depth < 16; },
        /*allow_exceptions=*/false);
    if (!message.is_object()) {
      return OutOfStep("the worker wrote to standard output what is not a JSON object", line);
    }
    return message;
  }

  absl::StatusOr<Tensor> Run(const Module& module, absl::Span<const Tensor> inputs) {
    const std::string output = folder_.path() + "/output.npy";
    unlink(output.c_str());  // An earlier result must not pass for this one.
    Json request = {{"id", ++last_id_},
                    {"hlo", ToString(module)},
                    {"inputs", Json::array()},
                    {"output", output}};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string path = absl::StrCat(folder_.path(), "/input", i, ".npy");
      // A full disk is not the backend's fault.
      if (const absl::Status status = WriteFileAtomically(path, EncodeNpy(inputs[i]));
          !status.ok()) {
        return Unsupported(status.message());
      }
      request["inputs"].push_back(path);
    }
    // If the worker is gone, Receive says how.
    WriteAll(requests_.get(), request.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");

    ASSIGN_OR_RETURN(const Json reply, Receive());
    if (reply.value("id", Json()) != last_id_) {
      return OutOfStep("the worker's reply does not have the request's id", reply.dump());
    }
    const std::string status = StringField(reply, "status");
    const std::string message = StringField(reply, "message");
    if (status == "unsupported") {
      return Unsupported(message.empty() ? "the worker declined the case" : message);
    }
    if (status == "error") {
      return absl::InternalError(message.empty() ? "the worker reported an error" : message);
    }
    if (status != "ok") {
      return OutOfStep("the worker's status is not ok, unsupported or error", reply.dump());
    }
    absl::StatusOr<Tensor> result = ReadNpy(output, module.entry.result_shape());
    if (result.ok()) return result;
    // The folder's name differs from run to run, and would split one finding into many.
    return absl::InternalError(
        absl::StrCat("the worker's ", result.status().message().substr(folder_.path().size() + 1)));
  }

  TemporaryFolder folder_;
  pid_t child_ = 0;
  Descriptor requests_;
  Descriptor replies_;
  LineReader reader_;
  BackendInfo info_;
  int64_t last_id_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> StartExecBackend(const std::vector<std::string>& command) {
  ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Make());
  auto backend = std::make_unique<ExecBackend>(std::move(folder));
  if (const absl::Status status = backend->Start(command); !status.ok()) {
    return absl::UnavailableError(status.message());
  }
  return backend;
}

}  // namespace convcheck
