// What fuzz and conform share: workers, the folder, progress, and the reports at the end.
#ifndef CONVCHECK_CLI_CAMPAIGN_SESSION_H_
#define CONVCHECK_CLI_CAMPAIGN_SESSION_H_

#include <memory>

#include "campaign/campaign.h"
#include "cli/setup.h"

namespace convcheck {

struct CampaignFlags : Flags {
  std::string shard;
  int max_findings = 100;
  std::optional<int> compile_percent;
  std::vector<std::string> input_files;  // That the cases come from.
};
void AddCampaignFlags(Command& command, CampaignFlags& flags, const char* reduce_default,
                      int compile_default);

// Sets the plan's shard from --shard, if that was given. The plan has its number of cases.
absl::Status ReadShard(const CampaignFlags& flags, CampaignPlan& plan);

class CampaignSession {
 public:
  // Starts the workers, and gives `summary` a tally for each backend that it lacks.
  static absl::StatusOr<CampaignSession> Start(const CampaignFlags& flags, WorkerOptions options,
                                               Summary& summary);

  std::vector<CaseRunner*> runners() const;
  const std::vector<BackendInfo>& backends() const { return workers_[0]->backends(); }

  // `title` says what is run.
  ExitCode Run(const std::string& title, const CaseSource& source,
               const std::vector<CaseRunner*>& runners);

 private:
  CampaignSession(const CampaignFlags& flags, Summary& summary)
      : flags_(flags), summary_(summary) {}

  const CampaignFlags& flags_;
  Summary& summary_;
  CampaignOptions options_;
  std::string backends_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CLI_CAMPAIGN_SESSION_H_
