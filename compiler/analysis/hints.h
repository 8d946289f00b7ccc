// What a kernel promises about its values: specialized arguments, and
// `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy`.
#ifndef CUBIND_COMPILER_ANALYSIS_HINTS_H_
#define CUBIND_COMPILER_ANALYSIS_HINTS_H_

#include "compiler/analysis/pattern.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace cubind {

// Adds the hints among `attributes`, which may be null, to the pattern of a
// value of `type`. A hint that does not fit the type is ignored.
void ApplyHints(mlir::DictionaryAttr attributes, mlir::Type type,
                Pattern& pattern);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_HINTS_H_
