#include "client/cli/command_line/commands.h"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/on_off.h"

namespace cubind::cli {
namespace {

// What a script passes when its variable is unset.
std::string NotEmpty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

// Help shows the option with `placeholder` for its value.
template <typename Value>
CLI::Option* Add(CLI::App& command, const std::string& name,
                 const char* placeholder, Value& value,
                 const std::string& help) {
  return command.add_option(name, value, help)->type_name(placeholder);
}

template <typename Value>
CLI::Option* AddRequired(CLI::App& command, const std::string& name,
                         const char* placeholder, Value& value,
                         const std::string& help) {
  return Add(command, name, placeholder, value, help)
      ->required()
      ->check(NotEmpty);
}

void AddCount(CLI::App& command, const std::string& name, unsigned& count,
              const std::string& help, unsigned max = 1024) {
  command.add_option(name, count, help)
      ->check(CLI::Range(1U, max))
      ->option_text("N");
}

void AddOptionFlags(CLI::App& command, CompileFlags& flags) {
  const std::pair<const char*, const char*> shortcuts[] = {
      {"--num-warps", "num_warps"},
      {"--num-stages", "num_stages"},
      {"--maxnreg", "maxnreg"}};
  for (const auto& [flag, name] : shortcuts) {
    command
        .add_option_function<int>(
            flag,
            [&flags, name](int value) {
              flags.options[name] = std::to_string(value);
            },
            std::string("Short for --option ") + name + "=N")
        ->option_text("N");
  }
  command
      .add_option("--option", "One of Triton's CUDAOptions; may be repeated")
      ->option_text("NAME=VALUE")
      ->take_all()
      ->each([&flags](const std::string& setting) {
        const size_t equals = setting.find('=');
        if (equals == std::string::npos)
          throw CLI::ValidationError("'" + setting + "' is not NAME=VALUE");
        flags.options[setting.substr(0, equals)] = setting.substr(equals + 1);
      });
}

CLI::Option* AddChoice(CLI::App& command, const std::string& flag,
                       const std::map<std::string, int>& choices, int& chosen,
                       const std::string& help) {
  return command
      .add_option_function<std::string>(
          flag, [&](const std::string& name) { chosen = choices.at(name); },
          help)
      ->check(CLI::IsMember(choices));
}

// Each use of the flag takes one word, as it is.
CLI::Option* AddRepeated(CLI::App& command, const std::string& flag,
                         const char* placeholder, const std::string& help,
                         const std::function<void(const std::string&)>& take) {
  return command.add_option_function<std::string>(flag, take, help)
      ->trigger_on_parse()
      ->option_text(placeholder);
}

auto AppendTo(std::vector<std::string>& list, const char* prefix = "") {
  return [&list, prefix](const auto& word) { list.push_back(prefix + word); };
}

void AddPythonFlags(CLI::App& command, CompileFlags& flags) {
  const std::string group = "For a Python file";
  Add(command, "--kernel", "NAME", flags.kernel,
      "The name of a triton.jit function")
      ->group(group);
  AddRepeated(
      command, "--signature", "TYPES",
      "Its arguments' types and constants; once for each specialization",
      AppendTo(flags.signatures))
      ->group(group);
}

void AddCudaFlags(CLI::App& command, CompileFlags& flags) {
  const std::string group = "For CUDA C++";
  AddRepeated(command, "-I", "DIR", "A folder of headers",
              AppendTo(flags.nvrtc_options, "--include-path="))
      ->check(CLI::ExistingDirectory)
      ->group(group);
  AddRepeated(command, "-D", "NAME[=VALUE]", "Defines a macro",
              AppendTo(flags.nvrtc_options, "-D"))
      ->group(group);
  AddRepeated(command, "--header", "NAME=FILE",
              "A header that the search for #include lines misses",
              [&flags](const std::string& pair) {
                const size_t equals = pair.rfind('=');
                if (equals == std::string::npos)
                  throw CLI::ValidationError("'" + pair + "' is not NAME=FILE");
                flags.headers[pair.substr(0, equals)] = pair.substr(equals + 1);
              })
      ->group(group);
  AddRepeated(command, "--nvrtc-option", "FLAG",
              "Such as --nvrtc-option=--use_fast_math",
              AppendTo(flags.nvrtc_options))
      ->group(group);
}

void AddCompile(CLI::App& command, Flags& all) {
  CompileFlags& flags = all.compile;
  std::vector<std::string> kinds;
  for (const InputKind& kind : kInputKinds) kinds.emplace_back(kind.name);
  static const std::map<std::string, int> languages = {
      {"triton", CUBIND_LANGUAGE_TRITON}, {"gluon", CUBIND_LANGUAGE_GLUON}};

  AddRequired(command, "PATH", "", flags.paths, "Files, or folders to search");
  AddRequired(command, "-o,--output", "DIR", flags.output_dir,
              "Where to write STEM.cubin and STEM.json");
  Add(command, "--arch", "ARCH", flags.arch,
      "Such as sm_90a or gfx942; by default that of STEM.json, else the GPU's")
      ->check(NotEmpty);
  AddCount(command, "-j,--jobs", flags.jobs,
           "How many kernels to ask for at once");
  Add(command, "--from", "KIND", flags.from,
      "The kind of input; by default the earliest stage present")
      ->check(CLI::IsMember(kinds));
  AddChoice(command, "--engine", kEngines, flags.engine,
            "The compiler; by default native")
      ->type_name("ENGINE");
  AddChoice(command, "--language", languages, flags.language,
            "The front end that made a .source; by default the IR tells")
      ->type_name("LANGUAGE");
  Add(command, "--emit", "STAGE", flags.emit,
      "Also write these stages, as STEM.STAGE")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"ttir", "layout", "ttgir", "llir", "ptx", "cubin",
                             "sass", "amdgcn", "hsaco"}));
  AddOptionFlags(command, flags);
  command.add_flag(
      "--keep-source-paths", flags.keep_source_paths,
      "Keep the file names of the IR's locations, for profilers and asserts");
  Add(command, "--driver", "VERSION", flags.driver_version,
      "The CUDA release of the driver that is to load them; by default this "
      "machine's")
      ->check(NotEmpty);
  AddPythonFlags(command, flags);
  AddCudaFlags(command, flags);
}

void AddLink(CLI::App& command, Flags& flags) {
  AddRequired(command, "PATH", "", flags.arguments,
              "Results of `cubind compile`, or folders to search");
  AddRequired(command, "-o,--output", "STEM", flags.output,
              "Where to write STEM.c and STEM.h");
  Add(command, "--prefix", "TEXT", flags.prefix,
      "Starts each function's name; by default launch_");
  AddRepeated(command, "--block", "KERNEL=X[,Y[,Z]]",
              "A kernel's threads; by default those that it was compiled for",
              AppendTo(flags.blocks));
}

void AddDisasm(CLI::App& command, Flags& flags) {
  AddRequired(command, "FILE", "", flags.arguments, "Cubins");
  command.add_flag("--lines", flags.with_lines, "Show the lines of the source");
}

void AddRun(CLI::App& command, Flags& flags) {
  Add(command, "--record", "DIR", flags.record_dir,
      "Keep the job's requests in this folder, for `cubind warm`")
      ->check(NotEmpty);
  CLI::Option* strict =
      command
          .add_flag("--strict",
                    "Fail on a kernel that is not in the cache; with "
                    "--strict=all, also on a build of C++ or CUDA")
          ->each([&flags](const std::string& value) {
            const std::optional<bool> is_on = ParseOnOff(value);
            if (!is_on && value != "all")
              throw CLI::ValidationError("'" + value + "' is not 'all'");
            flags.strict = !is_on ? value : *is_on ? "1" : "";
          });
  command.add_flag("--fresh", flags.is_fresh,
                   "Use no stored tuning result, graph or front-end output, "
                   "and replace them");
  command
      .add_flag(
          "--verify", flags.verifies,
          "Also do the work behind each hit, and fail if the results differ")
      ->excludes(strict);
  // The parser never sees the job. This is for the help, and to report a
  // missing job.
  command.add_option("COMMAND", "The job and its arguments")
      ->required(flags.arguments.empty())
      ->expected(-1)
      ->type_name("");
}

void AddServe(CLI::App& command, Flags& flags) {
  Add(command, "--listen", "ADDRESS", flags.listen,
      "unix:PATH or HOST:PORT; by default where clients look")
      ->check(NotEmpty);
  AddCount(command, "--workers", flags.workers,
           "How many kernels to compile at once");
  command.add_option("--config", flags.config, "The daemon's configuration")
      ->check(CLI::ExistingFile)
      ->option_text("FILE");
}

void AddStats(CLI::App& command, Flags& flags) {
  command.add_flag("--json", flags.as_json, "Print one JSON object");
}

void AddList(CLI::App& command, Flags& flags) {
  Add(command, "KERNEL", "", flags.kernel,
      "A part of its name, or the start of a key");
  command.add_flag("--shared", flags.includes_shared_tier,
                   "Also read the whole shared tier");
}

void AddForget(CLI::App& command, Flags& flags) {
  AddRequired(command, "KEY|KERNEL", "", flags.arguments,
              "Keys, of which 8 digits will do, or kernels' whole names");
}

void AddArchFilter(CLI::App& command, Flags& flags) {
  Add(command, "--arch", "ARCH", flags.arch,
      "Of the kernels, only those for this target, such as sm_90a")
      ->check(NotEmpty);
}

void AddCopy(CLI::App& command, Flags& flags) {
  Add(command, "KEY|KERNEL", "", flags.arguments,
      "Keys, of which 8 digits will do, or kernels' whole names; by default "
      "all")
      ->check(NotEmpty);
  AddArchFilter(command, flags);
}

void AddExport(CLI::App& command, Flags& flags) {
  AddRequired(command, "FILE,-o,--output", "", flags.output,
              "The bundle, or - for the standard output");
  AddArchFilter(command, flags);
  AddRepeated(
      command, "--recording", "DIR",
      "Only what this folder from `cubind run --record` has; may be repeated",
      AppendTo(flags.recordings))
      ->check(NotEmpty);
}

void AddImport(CLI::App& command, Flags& flags) {
  AddRequired(command, "FILE", "", flags.arguments,
              "Bundles, or - for the standard input");
}

void AddVerify(CLI::App& command, Flags& flags) {
  CLI::Option* bundles = Add(command, "FILE", "", flags.arguments,
                             "Bundles to check in place of the cache")
                             ->check(NotEmpty);
  command.add_flag("--repair", flags.repairs, "Remove the damaged entries")
      ->excludes(bundles);
}

void AddPrune(CLI::App& command, Flags& flags) {
  Add(command, "--size,--max-size", "SIZE", flags.max_size,
      "Keep at most this much");
  command.add_option("--entries", flags.max_entries, "Keep at most this many")
      ->check(CLI::NonNegativeNumber)
      ->option_text("N");
  Add(command, "--older-than", "DURATION", flags.older_than,
      "Keep none that was last used longer ago");
}

void AddWarm(CLI::App& command, Flags& flags) {
  AddRequired(command, "DIR", "", flags.arguments,
              "Folders from `cubind run --record`");
  AddCount(command, "-j,--jobs", flags.jobs,
           "How many kernels to ask for at once");
}

void AddInspect(CLI::App& command, Flags& flags) {
  AddRequired(
      command, "RESULT", "", flags.arguments,
      "A cubin or JSON file of `cubind compile`, or 8 or more digits of a key");
}

void AddExplain(CLI::App& command, Flags& flags) {
  Add(command, "KERNEL", "", flags.kernel,
      "A part of its name, or the start of its key");
  AddCount(command, "-n,--last", flags.last,
           "How many of the latest misses; by default 10", /*max=*/1000);
}

void AddHistory(CLI::App& command, Flags& flags) {
  flags.output =
      flags.command == "trace" ? "cubind-trace.json" : "cubind-report.html";
  Add(command, "FILE,-o,--output", "", flags.output,
      "By default " + flags.output + "; - is the standard output")
      ->check(NotEmpty);
  Add(command, "--since", "DURATION", flags.since,
      "Such as 1h; by default, since the daemon's last start");
}

void AddReport(CLI::App& command, Flags& flags) {
  AddHistory(command, flags);
  command
      .add_flag("--json", flags.as_json,
                "Write the figures as JSON, by default to the standard output")
      ->each([&flags, &command](const std::string&) {
        if (command.count("--output") == 0) flags.output = "-";
      });
}

struct Definition {
  std::string_view name;  // "cache ls" is a subcommand of "cache".
  const char* summary;
  const char* example;  // The words after the name.
  void (*add_flags)(CLI::App&, Flags&) = nullptr;
};

constexpr Definition kCommands[] = {
    {"compile", "Compile kernels to cubins",
     " kernels/ --arch sm_90a -o out --emit ptx\n"
     "Example: cubind compile add.py --kernel add --signature '*fp32:16, i32, "
     "1024' -o out",
     AddCompile},
    {"link", "Write C files that embed compiled kernels and launch them",
     " out/ -o src/kernels", AddLink},
    {"disasm", "Print the SASS of cubins", " out/kernel.cubin --lines",
     AddDisasm},
    {"run", "Run a job whose kernels and builds use the daemon",
     " -- torchrun --nproc-per-node 8 train.py", AddRun},
    {"cc", "Run gcc, clang or nvcc, and build each unit only once",
     " nvcc -c kernel.cu -o kernel.o -arch=sm_90a"},
    {"serve", "Run the daemon in the foreground",
     " --listen unix:/tmp/build.sock --workers 8", AddServe},
    {"stop", "Stop the daemon, and wait until it has exited", ""},
    {"stats", "Show what the daemon has done since it started", " --json",
     AddStats},
    {"cache", "List, copy, verify or remove entries", " export kernels.bundle"},
    {"cache ls", "List kernels and values", " add_kernel", AddList},
    {"cache forget", "Remove kernels and values, from the shared tier too",
     " add_kernel 160b0178d2fb", AddForget},
    {"cache push", "Copy entries to the shared tier", " --arch sm_90a",
     AddCopy},
    {"cache pull", "Copy entries from the shared tier", " add_kernel", AddCopy},
    {"cache export", "Write entries to one file", " kernels.bundle", AddExport},
    {"cache import", "Add the entries of bundles", " kernels.bundle",
     AddImport},
    {"cache verify", "Check every entry of the cache, or of bundles",
     " --repair", AddVerify},
    {"cache prune", "Remove the least recently used entries",
     " --size 2GiB --older-than 30d", AddPrune},
    {"cache purge", "Remove every entry", ""},
    {"warm", "Fill the cache from a recording of a job", " recording/",
     AddWarm},
    {"inspect", "Show a result's options, registers and stage times",
     " out/kernel.cubin", AddInspect},
    {"explain", "Say why kernels, graphs, tunings or builds were misses",
     " add_kernel", AddExplain},
    {"trace", "Write a timeline of requests, for Perfetto", " -o trace.json",
     AddHistory},
    {"report", "Write an HTML page on what was compiled",
     " --since 1h -o report.html", AddReport},
    {"doctor", "Check the set-up, and say how to mend it", ""},
    {"help", "Show the flags of a command, and an example", " cache ls"},
};

}  // namespace

void DefineCommands(CLI::App& app, Flags& flags) {
  for (const Definition& each : kCommands) {
    const std::string name(each.name);
    const size_t space = name.find(' ');
    CLI::App* parent =
        space == name.npos
            ? &app
            : app.get_subcommand(name.substr(0, space))->require_subcommand(1);
    CLI::App* command =
        parent->add_subcommand(name.substr(space + 1), each.summary);
    command->footer("Example: cubind " + name + each.example);
    // Only the chosen command's flags are defined, which keeps the start fast.
    command->preparse_callback([&each, &flags, command](size_t) {
      flags.command = each.name;
      if (each.add_flags != nullptr) each.add_flags(*command, flags);
    });
  }
}

}  // namespace cubind::cli
