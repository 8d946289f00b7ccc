// Moves tensors from one layout to another.
#ifndef CUBIND_COMPILER_TO_LLVM_THREAD_CONVERT_LAYOUT_H_
#define CUBIND_COMPILER_TO_LLVM_THREAD_CONVERT_LAYOUT_H_

#include "compiler/to_llvm/thread/scratch.h"
#include "compiler/to_llvm/thread/thread_builder.h"

namespace cubind {

// Uses shared memory only if some element must leave its warp. Both layouts
// spread the same index bits.
Tuples ConvertLayout(ThreadBuilder& b, Scratch& scratch, Tuples tuples,
                     Layout from, const Layout& to);

// The same for one tensor, whose narrow elements can share a shuffle.
Values ConvertTensor(ThreadBuilder& b, Scratch& scratch, const Values& values,
                     const Layout& from, const Layout& to);

// Gives the leaders' values to all their copies.
Tuples ShareWithCopies(ThreadBuilder& b, Scratch& scratch, Tuples tuples,
                       const Layout& layout);

}  // namespace cubind

#endif  // CUBIND_COMPILER_TO_LLVM_THREAD_CONVERT_LAYOUT_H_
