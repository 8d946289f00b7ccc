#ifndef CUBIND_SERVER_VERSION_H_
#define CUBIND_SERVER_VERSION_H_

namespace cubind {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace cubind

#endif  // CUBIND_SERVER_VERSION_H_
