// A kernel as a cache entry. This is a stored format: a change to it needs a
// new key format. The parts are
//
//   "kernel"       a v1::Kernel whose stages have no text;
//   "stage_texts"  a zstd frame around a v1::Kernel that has only the stages;
//   "name"         what the journal calls the kernel;
//   "inputs"       a zstd frame around the v1::Makeup of its key.
//
// The last two only explain misses, and the first release did not write them.
//
// The texts are several times the size of the rest and seldom wanted, so they
// stay compressed in memory too.
#ifndef CUBIND_SERVER_STORAGE_STORED_KERNEL_H_
#define CUBIND_SERVER_STORAGE_STORED_KERNEL_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cache/entry.h"
#include "proto/admin.pb.h"
#include "proto/service.pb.h"
#include "server/engines/engine.h"

namespace cubind {

Entry PackKernel(CompileResult result);

void AddKeyInputs(std::string_view name, const v1::Makeup& inputs,
                  Entry& entry);
// Empty if the entry is not a kernel.
std::string NameOfStoredKernel(const Entry& entry);
// Empty if the entry has none.
v1::Makeup KeyInputsOfStoredKernel(const Entry& entry);

// Only the stages that `emit` names get their text.
absl::StatusOr<v1::Kernel> UnpackKernel(
    const Entry& entry,
    const google::protobuf::RepeatedPtrField<std::string>& emit);

}  // namespace cubind

#endif  // CUBIND_SERVER_STORAGE_STORED_KERNEL_H_
