#ifndef CUBIND_BASE_VERSION_H_
#define CUBIND_BASE_VERSION_H_

namespace cubind {

// The release of the daemon, the library and the command.
inline constexpr char kVersion[] = "0.1.0";

}  // namespace cubind

#endif  // CUBIND_BASE_VERSION_H_
