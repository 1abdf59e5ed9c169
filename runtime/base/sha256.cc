#include "runtime/base/sha256.h"

#include <openssl/evp.h>

#include "absl/strings/escaping.h"

namespace seam {

Sha256Stream::Sha256Stream() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit(state_.get(), EVP_sha256());
}

void Sha256Stream::Add(absl::string_view bytes) {
  EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
}

std::string Sha256Stream::Finish() {
  std::string digest(EVP_MD_size(EVP_sha256()), '\0');
  EVP_DigestFinal(state_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

std::string Sha256(absl::string_view bytes) {
  Sha256Stream stream;
  stream.Add(bytes);
  return stream.Finish();
}

}  // namespace seam
