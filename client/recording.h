// A recording is a folder that `cubind warm` can replay:
//
//   KEY.request   A CompileRequest, with its IR, that gave the kernel KEY.
//   NAME.value    A StoreRequest for a value that the job found or stored.
//
// Each file appears whole, and once, so all ranks and machines may share it.
#ifndef CUBIND_CLIENT_RECORDING_H_
#define CUBIND_CLIENT_RECORDING_H_

#include <string>
#include <string_view>

#include "client/messages.h"
#include "client/status.h"

namespace cubind::client {

inline constexpr char kRequestExtension[] = ".request";
inline constexpr char kValueExtension[] = ".value";

// Names the key and the value, so that damage to the file shows.
std::string ValueFileStem(std::string_view key, std::string_view value);

// These do nothing if `folder` is empty.
Status RecordKernel(const std::string& folder, const CompileRequest& request,
                    const Kernel& kernel);
Status RecordValue(const std::string& folder, std::string_view key,
                   std::string_view value);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_RECORDING_H_
