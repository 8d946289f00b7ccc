// Whether Triton is sure to move a load's 16-bit elements at least in pairs.
//
// `AxisAnalysis` cannot tell, since it proves more than Triton's does. This
// follows only the few rules that every release of Triton has.
#ifndef CUBIND_COMPILER_ANALYSIS_TRITON_PAIRS_H_
#define CUBIND_COMPILER_ANALYSIS_TRITON_PAIRS_H_

#include "compiler/ir/dialect.h"
#include "compiler/target/gpu.h"

namespace cubind {

bool TritonLoadsPairs(tt::LoadOp load, const Gpu& gpu);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_TRITON_PAIRS_H_
