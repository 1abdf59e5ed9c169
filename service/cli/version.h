#ifndef SEAM_SERVICE_CLI_VERSION_H_
#define SEAM_SERVICE_CLI_VERSION_H_

#include <string>

namespace seam {

// Seam's version and commit, and those of the libraries that it runs on.
std::string VersionText();

}  // namespace seam

#endif  // SEAM_SERVICE_CLI_VERSION_H_
