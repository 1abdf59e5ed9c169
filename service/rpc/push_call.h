#ifndef SEAM_SERVICE_RPC_PUSH_CALL_H_
#define SEAM_SERVICE_RPC_PUSH_CALL_H_

#include "proto/seam.pb.h"
#include "service/repository.h"
#include "service/rpc/upload_call.h"

namespace seam {

UploadCall<v1::PushRequest>* NewPushCall(Repository& repository,
                                         v1::DescribeResponse::Model& served);

}  // namespace seam

#endif  // SEAM_SERVICE_RPC_PUSH_CALL_H_
