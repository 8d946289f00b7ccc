#include "compiler/languages/llvm_text.h"

#include <string>

#include "compiler/limits.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace cubind {
namespace {

uint32_t LineAt(llvm::StringRef text, size_t offset) {
  return offset == text.npos ? 0 : 1 + text.take_front(offset).count('\n');
}

// The offset of the first bracket that nests too deep for the parser, if any.
size_t FindExcessiveNesting(llvm::StringRef text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"' || text[at] == ';') {
      at = text.find_first_of(text[at] == '"' ? "\"" : "\n\r", at + 1);
      if (at == text.npos) break;
    } else if (llvm::StringRef("([{<").contains(text[at])) {
      if (++depth > kMaxNesting) return at;
    } else if (llvm::StringRef(")]}>").contains(text[at])) {
      depth = std::max(depth - 1, 0);
    }
  }
  return text.npos;
}

void Verify(llvm::StringRef text, llvm::Module& module, FirstFailure& failure) {
  std::string complaint;
  llvm::raw_string_ostream out(complaint);
  bool has_broken_debug_info = false;
  if (llvm::verifyModule(module, &out, &has_broken_debug_info)) {
    // The verifier knows no lines, but it quotes the instruction.
    const llvm::StringRef quote =
        llvm::StringRef(complaint).split('\n').second.split('\n').first;
    const llvm::StringRef start = quote.split(',').first.trim();
    failure.Report(v1::Failure::KIND_INVALID_IR,
                   llvm::StringRef(complaint).trim(),
                   start.empty() ? 0 : LineWith(text, start));
  } else if (has_broken_debug_info) {
    llvm::StripDebugInfo(module);
  }
}

}  // namespace

void ParseLlvmText(llvm::StringRef text, llvm::Module& module,
                   FirstFailure& failure) {
  if (const size_t at = FindExcessiveNesting(text); at != text.npos) {
    return failure.Report(
        v1::Failure::KIND_LIMIT_EXCEEDED,
        "brackets nest deeper than the limit of " + std::to_string(kMaxNesting),
        LineAt(text, at));
  }
  const llvm::Triple triple = module.getTargetTriple();
  const std::string layout = module.getDataLayoutStr();
  llvm::SourceMgr sources;
  const unsigned id = sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text), {});
  llvm::SMDiagnostic error;
  // Upgrading debug information would end the process on a broken module.
  if (llvm::LLParser(sources.getMemoryBuffer(id)->getBuffer(), sources, error,
                     &module, nullptr, module.getContext())
          .Run(/*UpgradeDebugInfo=*/false,
               [&](auto, auto) { return std::optional(layout); })) {
    return failure.Report(v1::Failure::KIND_INVALID_IR, error.getMessage(),
                          std::max(error.getLineNo(), 0),
                          error.getColumnNo() + 1);
  }
  if (module.getTargetTriple().getArch() != triple.getArch()) {
    return failure.Report(v1::Failure::KIND_UNSUPPORTED,
                          "the IR is for " + module.getTargetTriple().str() +
                              ", not " + triple.str(),
                          LineWith(text, "target triple"));
  }
  module.setTargetTriple(triple);
  Verify(text, module, failure);
}

uint32_t LineWith(llvm::StringRef text, llvm::StringRef piece) {
  return LineAt(text, text.find(piece));
}

}  // namespace cubind
