#ifndef CUBIND_BASE_COMPRESSION_H_
#define CUBIND_BASE_COMPRESSION_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace cubind {

// One zstd frame, which states the size of its contents.
absl::StatusOr<std::string> Compress(std::string_view bytes, int level);

// The inverse of Compress. Fails with DataLoss for anything else, and before
// allocating if the frame states more than `max_bytes`.
absl::StatusOr<std::string> Decompress(std::string_view frame,
                                       size_t max_bytes);

}  // namespace cubind

#endif  // CUBIND_BASE_COMPRESSION_H_
