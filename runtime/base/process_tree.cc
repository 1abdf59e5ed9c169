#include "runtime/base/process_tree.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "runtime/base/files.h"

namespace seam {
namespace {

// The children of each process, apart from those that have ended.
std::map<pid_t, std::vector<pid_t>> RunningChildrenByParent() {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const Path& folder : EntriesOf("/proc")) {
    pid_t process = 0;
    if (!absl::SimpleAtoi(folder.filename().string(), &process)) continue;
    // The line is "PID (NAME) STATE PARENT ...", and the name may hold anything.
    std::ifstream file(folder / "stat");
    std::string line;
    std::getline(file, line, '\0');
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent && state != 'Z') children[parent].push_back(process);
  }
  return children;
}

}  // namespace

ProcessTree::ProcessTree() : outsiders_(RunningChildrenByParent()[getpid()]) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::vector<pid_t> ProcessTree::RunningMembers() const {
  std::map<pid_t, std::vector<pid_t>> children = RunningChildrenByParent();
  std::vector<pid_t> members = children[getpid()];
  std::erase_if(members, [&](pid_t child) { return std::ranges::count(outsiders_, child) > 0; });
  for (size_t i = 0; i < members.size(); ++i) {
    const std::vector<pid_t>& next = children[members[i]];
    members.insert(members.end(), next.begin(), next.end());
  }
  return members;
}

void ProcessTree::Stop(absl::Duration grace) const {
  const absl::Time start = absl::Now();
  std::vector<pid_t> running = RunningMembers();
  for (const pid_t process : running) kill(process, SIGTERM);
  while (!running.empty() && absl::Now() < start + 2 * grace) {
    absl::SleepFor(absl::Milliseconds(20));
    running = RunningMembers();
    if (absl::Now() < start + grace) continue;
    for (const pid_t process : running) kill(process, SIGKILL);
  }
}

}  // namespace seam
