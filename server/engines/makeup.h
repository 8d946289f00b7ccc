// What each engine's key is made of, for `cubind explain`. Whatever joins a key
// belongs here too.
#ifndef CUBIND_SERVER_ENGINES_MAKEUP_H_
#define CUBIND_SERVER_ENGINES_MAKEUP_H_

#include "proto/admin.pb.h"
#include "server/engines/triton_engine.h"
#include "server/request/job.h"
#include "server/toolchain/toolchain.h"

namespace cubind {

v1::Makeup MakeupOf(const NormalizedRequest& request,
                    const Toolchain& toolchain);
v1::Makeup MakeupOf(const TritonEngine::Order& order);

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_MAKEUP_H_
