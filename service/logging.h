#ifndef SEAM_SERVICE_LOGGING_H_
#define SEAM_SERVICE_LOGGING_H_

namespace seam {

// Sends spdlog's lines to standard error, each as text or as one JSON object.
void StartLogging(bool json, bool verbose);

}  // namespace seam

#endif  // SEAM_SERVICE_LOGGING_H_
