#include "client/cc/flags.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cc/cause.h"

namespace cubind::cc {
namespace {

enum class Form {
  kAlone,
  kPrefix,  // Any word that starts so.
  kValue,   // A value follows, in the same word or the next.
};

struct Rule {
  Role role;
  Form form;
  std::string_view names;
};

// In both tables, the first rule that matches counts.
constexpr Rule kHostRules[] = {
    {Role::kMode, Form::kAlone, "-c"},
    {Role::kDependencies, Form::kAlone, "-MD"},
    {Role::kUserDependencies, Form::kAlone, "-MMD"},
    {Role::kPhonyTargets, Form::kAlone, "-MP"},
    {Role::kDependencyFile, Form::kValue, "-MF"},
    {Role::kTarget, Form::kValue, "-MT"},
    {Role::kQuotedTarget, Form::kValue, "-MQ"},
    {Role::kOutput, Form::kValue, "-o"},
    {Role::kLanguage, Form::kValue, "-x"},
    {Role::kIncludeFolder, Form::kValue, "-I -isystem -iquote -idirafter"},
    {Role::kLibraryFolder, Form::kValue, "-L"},
    {Role::kForcedInclude, Form::kValue, "-include -imacros"},
    {Role::kRecordsPaths, Form::kAlone,
     "-g -g1 -g2 -g3 -ggdb -ggdb3 -gdwarf-4 -gdwarf-5 -gline-tables-only"},
    {Role::kRecordsPaths, Form::kPrefix,
     "-fdebug-prefix-map= -ffile-prefix-map= -fmacro-prefix-map="},
    {Role::kPlain, Form::kAlone,
     "-g0 -w -pipe -pthread -ansi -pedantic -pedantic-errors -nostdinc "
     "-nostdinc++ -shared -rdynamic -s -static-libgcc -static-libstdc++ "
     "-grecord-gcc-switches -fmessage-length=0"},
    {Role::kPlain, Form::kValue, "-D -U -B -l --param --sysroot"},
    {Role::kPlain, Form::kPrefix, "-O -W -m -std= --std= -stdlib= --target="},
};

// Each also stands for its forms with "no-" and with "=VALUE".
constexpr std::string_view kFeatures =
    "concepts schedule-insns PIC PIE pic pie plt common builtin exceptions "
    "rtti permissive openmp "
    "openmp-simd visibility visibility-inlines-hidden semantic-interposition "
    "strict-aliasing strict-overflow wrapv trapv signed-char unsigned-char "
    "omit-frame-pointer asynchronous-unwind-tables unwind-tables "
    "function-sections data-sections stack-protector stack-protector-strong "
    "stack-protector-all stack-clash-protection cf-protection fast-math "
    "math-errno trapping-math rounding-math finite-math-only signed-zeros "
    "unsafe-math-optimizations associative-math reciprocal-math fp-contract "
    "excess-precision inline inline-functions unroll-loops tree-vectorize "
    "tree-loop-vectorize tree-slp-vectorize vectorize slp-vectorize "
    "threadsafe-statics sized-deallocation aligned-new char8_t coroutines "
    "abi-version template-depth constexpr-depth constexpr-steps tls-model "
    "gnu-unique freestanding diagnostics-color color-diagnostics "
    "diagnostics-show-option merge-constants template-backtrace-limit "
    "debug-default-version max-errors error-limit";

// These start as an understood flag does, and mean something else.
constexpr std::string_view kLookalikes =
    "-Wa, -mllvm -module -mthread-model -meabi -multi -include- -isystem- "
    "-object -objc -Obj --warning-suppression -lto_ -lto-";

constexpr Rule kNvccRules[] = {
    {Role::kMode, Form::kAlone,
     "-c --compile -dc -cubin --cubin -ptx --ptx -fatbin --fatbin"},
    {Role::kDependencies, Form::kAlone,
     "-MD --generate-dependencies-with-compile"},
    {Role::kUserDependencies, Form::kAlone,
     "-MMD --generate-nonsystem-dependencies-with-compile"},
    {Role::kPhonyTargets, Form::kAlone, "-MP --generate-dependency-targets"},
    {Role::kDependencyFile, Form::kValue, "-MF --dependency-output"},
    {Role::kTarget, Form::kValue, "-MT --dependency-target-name"},
    {Role::kOutput, Form::kValue, "-o --output-file"},
    {Role::kLanguage, Form::kValue, "-x --x"},
    {Role::kIncludeFolder, Form::kValue,
     "-I --include-path -isystem --system-include"},
    {Role::kLibraryFolder, Form::kValue, "-L --library-path"},
    {Role::kForcedInclude, Form::kValue, "-include --pre-include"},
    {Role::kHostCompiler, Form::kValue, "-ccbin --compiler-bindir"},
    {Role::kHostFlags, Form::kValue, "-Xcompiler --compiler-options"},
    {Role::kToolFlags, Form::kValue,
     "-Xptxas --ptxas-options -Xfatbin --fatbin-options -Xcudafe"},
    {Role::kRecordsPaths, Form::kAlone,
     "-g --debug -G --device-debug -lineinfo --generate-line-info"},
    // Relocatable code has global names that are made from the source's path.
    {Role::kRecordsPaths, Form::kValue, "-rdc --relocatable-device-code"},
    {Role::kPlain, Form::kAlone,
     "-w --disable-warnings -m64 -shared --shared -use_fast_math "
     "--use_fast_math -expt-relaxed-constexpr --expt-relaxed-constexpr "
     "-expt-extended-lambda --expt-extended-lambda -extended-lambda "
     "--extended-lambda -allow-unsupported-compiler "
     "--allow-unsupported-compiler -forward-unknown-to-host-compiler "
     "--forward-unknown-to-host-compiler -Wno-deprecated-gpu-targets "
     "-Wno-deprecated-declarations -extra-device-vectorization "
     "--extra-device-vectorization -restrict --restrict -res-usage "
     "--resource-usage"},
    {Role::kPlain, Form::kValue,
     "-D --define-macro -U --undefine-macro -O --optimize -std --std -arch "
     "--gpu-architecture -code --gpu-code -gencode --generate-code "
     "-maxrregcount --maxrregcount -ftz --ftz -fmad --fmad -prec-div "
     "--prec-div -prec-sqrt --prec-sqrt -t --threads -diag-suppress "
     "--diag-suppress -Werror --Werror -default-stream --default-stream "
     "-static-global-template-stub --static-global-template-stub "
     "-compress-mode --compress-mode -cudart --cudart --machine -split-compile "
     "--split-compile "
     "-device-entity-has-hidden-visibility "
     "--device-entity-has-hidden-visibility"},
    {Role::kPlain, Form::kAlone, "-lcuda -lcudart -lcublas -lcublasLt -lnvrtc"},
};

std::string_view BeforeEquals(std::string_view word) {
  return word.substr(0, word.find('='));
}

bool IsFeature(std::string_view word) {
  if (!absl::ConsumePrefix(&word, "-f")) return false;
  absl::ConsumePrefix(&word, "no-");
  return IsListed(BeforeEquals(word), kFeatures);
}

bool IsLookalike(std::string_view word) {
  // Distributions build their Pythons with -Wp,-D_FORTIFY_SOURCE=2.
  if (word.starts_with("-Wp,")) {
    const Words parts = absl::StrSplit(word.substr(4), ',');
    return !std::ranges::all_of(parts, [](const std::string& part) {
      return part.size() > 2 && IsListed(part.substr(0, 2), "-D -U");
    });
  }
  if (word == "-Wa,--noexecstack") return false;
  for (const std::string_view start : absl::StrSplit(kLookalikes, ' ')) {
    if (word.starts_with(start)) return true;
  }
  return word == "-I-";
}

}  // namespace

absl::StatusOr<Flag> ReadFlag(const Words& words, size_t& index, bool is_nvcc) {
  const std::string& word = words[index++];
  const auto unknown = [&] { return NotUnderstood("the flag " + word); };
  if (!word.starts_with('-')) return Flag{Role::kSource, "", word, {word}};
  if (!is_nvcc && IsFeature(word)) return Flag{Role::kPlain, word, "", {word}};
  if (!is_nvcc && IsLookalike(word)) return unknown();
  using Rules = std::span<const Rule>;
  for (const Rule& rule : is_nvcc ? Rules(kNvccRules) : Rules(kHostRules)) {
    for (const std::string_view name : absl::StrSplit(rule.names, ' ')) {
      std::string_view rest = word;
      if (!absl::ConsumePrefix(&rest, name)) continue;
      Flag flag = {rule.role, std::string(name), "", {word}};
      if (rule.form != Form::kValue) {
        if (rest.empty() || rule.form == Form::kPrefix) return flag;
        continue;
      }
      if (rest.empty()) {
        if (index == words.size()) return unknown();
        rest = flag.words.emplace_back(words[index++]);
      } else if ((is_nvcc || name.starts_with("--")) &&
                 !absl::ConsumePrefix(&rest, "=") &&
                 !IsListed(name, "-I -D -U -O -L") &&
                 !(name == "-t" && absl::ascii_isdigit(rest[0]))) {
        continue;
      }
      if (rest.empty()) return unknown();
      flag.value = rest;
      return flag;
    }
  }
  return unknown();
}

bool IsKnownToolFlag(const std::string& word) {
  int number = 0;
  return absl::SimpleAtoi(word, &number) ||
         IsListed(
             BeforeEquals(word),
             "-v --verbose -w -O0 -O1 -O2 -O3 --opt-level -dlcm -dscm "
             "--def-load-cache --def-store-cache --register-usage-level "
             "-warn-spills --warn-on-spills -warn-lmem-usage "
             "--warn-on-local-memory-usage --allow-expensive-optimizations "
             "-maxrregcount --maxrregcount -compress-all --compress-all "
             "--diag_suppress --minnctapersm --display_error_number "
             "-compress-mode");
}

absl::Status CheckLinkerFlags(const Words& words) {
  constexpr std::string_view kWithValue =
      "-rpath --rpath -rpath-link -soname -z --hash-style --exclude-libs";
  constexpr std::string_view kAlone =
      "--as-needed --no-as-needed --gc-sections -s -O1 -O2 --sort-common "
      "--enable-new-dtags --disable-new-dtags -Bsymbolic -Bsymbolic-functions "
      "-Bstatic -Bdynamic --no-undefined --allow-shlib-undefined --build-id";
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool is_known = IsListed(BeforeEquals(word), kWithValue)
                              ? BeforeEquals(word) != word || ++i < words.size()
                              : IsListed(word, kAlone);
    if (!is_known) return NotUnderstood("the linker's flag " + word);
  }
  return absl::OkStatus();
}

}  // namespace cubind::cc
