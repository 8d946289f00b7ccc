// What a kernel says about its values: the alignment of specialized arguments,
// `tl.multiple_of` and `tl.max_contiguous`. `tl.max_constancy` is ignored.
#ifndef CUBIND_COMPILER_ANALYSIS_HINTS_H_
#define CUBIND_COMPILER_ANALYSIS_HINTS_H_

#include "compiler/analysis/axis_info.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace cubind {

bool HasHints(mlir::Operation* op);

// Adds the hints among `attributes`, which may be null, to what is known of
// a value of `type`. A hint that does not fit the type is ignored.
void ApplyHints(mlir::DictionaryAttr attributes, mlir::Type type,
                AxisInfo& info);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_HINTS_H_
