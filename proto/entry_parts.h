// The parts of cache entries that both the daemon and cubind-admin read.
#ifndef CUBIND_PROTO_ENTRY_PARTS_H_
#define CUBIND_PROTO_ENTRY_PARTS_H_

namespace cubind {

// A kernel's entry has a v1::Kernel here.
inline constexpr char kKernelPart[] = "kernel";
// A value's entry has the client's bytes here.
inline constexpr char kValuePart[] = "value";

}  // namespace cubind

#endif  // CUBIND_PROTO_ENTRY_PARTS_H_
