#ifndef CONVCHECK_ISOLATION_WORKER_MAIN_H_
#define CONVCHECK_ISOLATION_WORKER_MAIN_H_

#include <string>
#include <vector>

namespace convcheck {

// The whole of "convcheck worker": the supervisor and the worker of worker_channel.h. Returns the
// exit code.
// With NAME=VALUE entries for its `environment`, it starts anew, so that the loader sees them too.
int WorkerMain(const std::vector<std::string>& environment);

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_WORKER_MAIN_H_
