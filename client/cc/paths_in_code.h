// Finds the roots whose names a unit's code can use.
#ifndef CUBIND_CLIENT_CC_PATHS_IN_CODE_H_
#define CUBIND_CLIENT_CC_PATHS_IN_CODE_H_

#include <string_view>

#include "client/cc/roots.h"

namespace cubind::cc {

// `preprocessed` has its line markers. A root that stays unpinned cannot reach
// the output through the code, not even as a length or a hash.
void PinRootsOfCode(std::string_view preprocessed, Roots& roots);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_PATHS_IN_CODE_H_
