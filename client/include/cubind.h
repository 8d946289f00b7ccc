/* The client library of cubind, a compile daemon for GPU kernels.
 * cubind_launch.h loads, launches and tunes them; the .hpp files are for C++.
 *
 * These rules hold for every function:
 *
 * - A function that can fail returns NULL on success, and otherwise an error
 *   that the caller frees. It then sets its `out` argument to NULL.
 * - Each handle has one `_free` function, which accepts NULL. What an accessor
 *   returns lives as long as the handle that it came from.
 * - Arguments are copied. Strings end in NUL unless they come with a size.
 * - An accessor given an index past the end returns NULL or 0.
 * - Any number of threads may share a handle that they pass as `const`, or a
 *   client. A forked child may go on using its parent's clients.
 * - Later releases only add functions and constants. Expect constants that this
 *   file does not list.
 */
#ifndef CUBIND_H_
#define CUBIND_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, such as "0.1.0". */
const char* cubind_version(void);

/* ---- Errors ---- */

typedef struct cubind_error cubind_error;

enum {
  /* Below 100: the daemon's answer about one kernel. */
  CUBIND_ERROR_INVALID_IR = 1,
  CUBIND_ERROR_INVALID_OPTION = 2,
  CUBIND_ERROR_UNSUPPORTED = 3,
  CUBIND_ERROR_LIMIT_EXCEEDED = 4,
  CUBIND_ERROR_OUT_OF_RESOURCES = 5,
  CUBIND_ERROR_TOOLCHAIN = 6,
  CUBIND_ERROR_ASSEMBLER = 7,
  CUBIND_ERROR_WORKER_CRASHED = 8,
  CUBIND_ERROR_TIMED_OUT = 9,
  CUBIND_ERROR_INTERNAL = 10,
  CUBIND_ERROR_NO_SUCH_VALUE = 11,
  CUBIND_ERROR_NOT_CACHED = 12,

  /* From 100 on: there was no such answer. */
  CUBIND_ERROR_INVALID_ARGUMENT = 100, /* Or a malformed variable. */
  CUBIND_ERROR_OUT_OF_MEMORY = 101,
  CUBIND_ERROR_UNREACHABLE = 102,  /* No connection, or it kept breaking. */
  CUBIND_ERROR_START_FAILED = 103, /* The message has the daemon's reason. */
  CUBIND_ERROR_FROZEN = 104,       /* It answers no pings, or is stuck. */
  CUBIND_ERROR_UNTRUSTED = 105,    /* The socket or its folder is not ours. */
  CUBIND_ERROR_INCOMPATIBLE = 106, /* Another protocol, or other settings. */
  CUBIND_ERROR_REFUSED = 107,      /* The daemon did not take this call. */
  CUBIND_ERROR_NOT_RECORDED = 108, /* CUBIND_RECORD cannot be written. */
  CUBIND_ERROR_CANCELLED = 109,
  CUBIND_ERROR_DEADLINE = 110,

  /* From cubind_launch.h. */
  CUBIND_ERROR_NO_GPU = 111, /* No CUDA driver, or no such device. */
  CUBIND_ERROR_DRIVER = 112, /* The message has the driver's own code. */
  CUBIND_ERROR_DRIVER_TOO_OLD = 113,
  CUBIND_ERROR_NO_CANDIDATE = 114
};

/* For a callback to return. */
cubind_error* cubind_error_new(int code, const char* message);
int cubind_error_code(const cubind_error* error);
/* The code in words, such as "invalid IR". For CUDA C++, that one reads
 * "compile error". */
const char* cubind_error_kind(const cubind_error* error);
const char* cubind_error_message(const cubind_error* error);
/* The position in the request's IR, counted from 1; 0 if there is none. */
uint32_t cubind_error_line(const cubind_error* error);
uint32_t cubind_error_column(const cubind_error* error);
/* The signal that ended a worker or its assembler; 0 if there is none. */
int cubind_error_signal(const cubind_error* error);
/* Whether a request with CUBIND_FLAG_CALLER_REPORTS failed only because the
 * daemon runs none of this caller's tools. That is normal for a shared one. */
int cubind_error_is_declined(const cubind_error* error);
void cubind_error_free(cubind_error* error);

/* ---- Clients ---- */

/* Settings that override the environment. Setters do not fail: a bad value, or
 * a lack of memory, is reported by cubind_client_new. */
typedef struct cubind_config cubind_config;

/* Returns NULL if memory ran out. */
cubind_config* cubind_config_new(void);
/* Uses the daemon at "unix:PATH" or "HOST:PORT", and never starts one. */
void cubind_config_set_address(cubind_config* config, const char* address);
/* Uses this cache's default daemon, unless the config also has an address. */
void cubind_config_set_cache_dir(cubind_config* config, const char* path);
/* Identifies the client to a daemon that is named by address. */
void cubind_config_set_token(cubind_config* config, const char* token);
/* How long a daemon may leave pings unanswered, or be stuck on a call, before
 * it counts as frozen. */
void cubind_config_set_ping_timeout_ms(cubind_config* config, uint32_t ms);
/* Whether to run a worker directly when no daemon can start, or the default
 * one is stuck on a compile. It is on. */
void cubind_config_set_direct(cubind_config* config, int on);
void cubind_config_free(cubind_config* config);

typedef struct cubind_client cubind_client;

/* Reads the environment, and connects to nothing yet. `config` may be NULL. */
cubind_error* cubind_client_new(const cubind_config* config,
                                cubind_client** out);
/* Where the daemon listens, as "unix:PATH" or "HOST:PORT". */
const char* cubind_client_address(const cubind_client* client);
/* The cache's real path; NULL if the daemon was named by address. */
const char* cubind_client_cache_dir(const cubind_client* client);
/* No call on the client may be in progress. Its futures are cancelled. The
 * daemon keeps running. */
void cubind_client_free(cubind_client* client);

/* ---- Cancelling blocking calls ---- */

/* Once it is cancelled, the calls of the threads that it is attached to fail as
 * CUBIND_ERROR_CANCELLED instead of waiting for the daemon. It does not reach
 * futures and batches; see cubind_future_cancel. */
typedef struct cubind_cancellation cubind_cancellation;

/* Runs on a thread that waits, about every 50 ms, so that an interpreter can
 * run its signal handlers. It may use the library. If it returns 0 the call
 * goes on unharmed; anything else cancels the cancellation. */
typedef int (*cubind_wait_callback)(void* context);

/* `callback` may be NULL. Returns NULL if memory ran out. */
cubind_cancellation* cubind_cancellation_new(cubind_wait_callback callback,
                                             void* context);
/* Attaches it to the calling thread, and returns the one that it replaces
 * there. NULL stands for none. Many threads may have the same one. */
cubind_cancellation* cubind_cancellation_attach(
    cubind_cancellation* cancellation);
/* Cannot be undone. Any thread, and a signal handler, may call it. */
void cubind_cancellation_cancel(cubind_cancellation* cancellation);
/* It must no longer be attached to any thread but the calling one. */
void cubind_cancellation_free(cubind_cancellation* cancellation);

/* ---- Requests ---- */

/* Setters do not fail: a bad value, or a lack of memory, is reported by
 * cubind_compile. A request may be sent any number of times. */
typedef struct cubind_request cubind_request;

enum {
  CUBIND_INPUT_SOURCE = 1,
  CUBIND_INPUT_TTIR = 2,
  CUBIND_INPUT_TTGIR = 3,
  CUBIND_INPUT_MLIR = 4,
  CUBIND_INPUT_LLIR = 5,
  CUBIND_INPUT_PTX = 6,
  CUBIND_INPUT_CU = 7
};

enum {
  CUBIND_ENGINE_DEFAULT = 0,
  CUBIND_ENGINE_NATIVE = 1,
  CUBIND_ENGINE_TRITON = 2,
  CUBIND_ENGINE_AUTO = 3
};

/* Which of Triton's front ends emitted a CUBIND_INPUT_SOURCE. */
enum {
  CUBIND_LANGUAGE_INFER = 0,
  CUBIND_LANGUAGE_TRITON = 1,
  CUBIND_LANGUAGE_GLUON = 2
};

/* All are off in a new request. */
enum {
  CUBIND_FLAG_DISABLE_LINE_INFO = 1,
  CUBIND_FLAG_DISABLE_PTXAS_OPT = 2,
  /* Keeps the file names in the IR's locations, which then join the key. */
  CUBIND_FLAG_KEEP_SOURCE_PATHS = 3,
  /* Makes the auto engine try the native one on every kernel and target. */
  CUBIND_FLAG_PREFER_NATIVE = 4,
  /* Makes a miss fail as CUBIND_ERROR_NOT_CACHED. CUBIND_STRICT=1 does that for
   * every request. */
  CUBIND_FLAG_CACHED_ONLY = 5,
  /* Says that the caller can get the kernel in another way, and will report how
   * it did. The daemon then does not count a call that it declines, or a miss
   * under CUBIND_FLAG_CACHED_ONLY. */
  CUBIND_FLAG_CALLER_REPORTS = 6
};

/* Returns NULL if memory ran out. */
cubind_request* cubind_request_new(void);
/* Required. `kind` is a CUBIND_INPUT_ constant. */
void cubind_request_set_input(cubind_request* request, int kind,
                              const void* text, size_t size);
/* Or the input is in a value (see cubind_store), after its last zero byte. */
void cubind_request_set_input_key(cubind_request* request, int kind,
                                  const void* key, size_t key_size);
void cubind_request_set_language(cubind_request* request, int language);
/* Required; such as "sm_90a", or for the Triton engine "gfx942". */
void cubind_request_set_arch(cubind_request* request, const char* arch);
void cubind_request_set_engine(cubind_request* request, int engine);
/* Names the Triton for the Triton and auto engines by a Python that has it, its
 * package's folder and its fingerprint. Each may be empty; see the message
 * `Triton` in service.proto. */
void cubind_request_set_triton(cubind_request* request, const char* python,
                               const char* package, const char* fingerprint);
/* One of Triton's variables that change code: "DISABLE_MMA_V3", "1". */
void cubind_request_set_knob(cubind_request* request, const char* name,
                             const char* value);
/* One of Triton's CUDAOptions, with its value as JSON: "num_warps", "8". */
void cubind_request_set_option(cubind_request* request, const char* name,
                               const char* json);
/* A Triton-style metadata object, which supplies the options not set above. */
void cubind_request_set_metadata(cubind_request* request, const char* json);
/* LLVM bitcode or text to link. The name "libdevice" replaces the daemon's. */
void cubind_request_add_library(cubind_request* request, const char* name,
                                const void* content, size_t size);
/* For CUDA C++: a file that it may include, named as its #include spells it.
 * It takes the place of any such file on disk. */
void cubind_request_add_header(cubind_request* request, const char* name,
                               const void* content, size_t size);
/* For CUDA C++: one of NVRTC's flags, such as "-DTILE=64" or "-Iinclude". Each
 * compile reads the headers anew, from the -I folders and then from CUDA's. */
void cubind_request_add_nvrtc_option(cubind_request* request, const char* flag);
/* The CUDA release of the driver that is to load the kernel, such as 12040 for
 * 12.4, or 0 for any. By default it is this machine's. */
void cubind_request_set_driver_version(cubind_request* request,
                                       uint32_t version);
/* The absolute path of a ptxas to run in place of the engine's assembler, or ""
 * for none. By default it is what TRITON_PTXAS_PATH names. */
void cubind_request_set_ptxas(cubind_request* request, const char* path);
/* The SHA-256 that the daemon must find at that path, in hexadecimal. */
void cubind_request_set_ptxas_digest(cubind_request* request,
                                     const char* digest);
/* Turns one CUBIND_FLAG_ constant on or off. */
void cubind_request_set_flag(cubind_request* request, int flag, int on);
/* Asks for the text of a stage, such as "ptx", or of "all". */
void cubind_request_emit(cubind_request* request, const char* stage);
/* Fails each compile as CUBIND_ERROR_DEADLINE this long after it was asked for.
 * 0, the default, is no limit. */
void cubind_request_set_timeout_ms(cubind_request* request, uint32_t ms);
void cubind_request_free(cubind_request* request);

/* ---- Compiling ---- */

typedef struct cubind_kernel cubind_kernel;

enum {
  CUBIND_ORIGIN_MEMORY = 1,
  CUBIND_ORIGIN_DISK = 2,
  CUBIND_ORIGIN_JOINED = 3, /* A compile that another request had started. */
  CUBIND_ORIGIN_COMPILED = 4,
  CUBIND_ORIGIN_REMOTE = 5, /* The cache of another machine. */
  CUBIND_ORIGIN_SEED = 6,
  CUBIND_ORIGIN_DIRECT = 7 /* Compiled with no daemon, and so not cached. */
};

/* Blocks until the kernel is there. Starts the default daemon if none runs. */
cubind_error* cubind_compile(cubind_client* client,
                             const cubind_request* request,
                             cubind_kernel** out);

/* Has the daemon start the workers for `compiles` requests like this one, and
 * blocks until they are ready. `like` needs no IR. This is only advice: a fault
 * in the request or its tools is left for the compile to report. */
cubind_error* cubind_prepare(cubind_client* client, const cubind_request* like,
                             uint32_t compiles);

/* Compiles all at once, and blocks until each has a kernel or else an error at
 * its index. It fails as a whole only for a bad argument or a lack of memory.
 */
cubind_error* cubind_compile_batch(cubind_client* client,
                                   const cubind_request* const* requests,
                                   size_t count, cubind_kernel** kernels,
                                   cubind_error** errors);

/* A compile that runs in the background. Any thread may wait for it, or cancel
 * it. In a forked child, one that was not yet ready is cancelled. */
typedef struct cubind_future cubind_future;

cubind_error* cubind_compile_async(cubind_client* client,
                                   const cubind_request* request,
                                   cubind_future** out);
/* Waits for up to `ms`, and returns whether the future is ready. */
int cubind_future_wait(cubind_future* future, uint32_t ms);
/* Blocks until it is ready, then answers as cubind_compile does. */
cubind_error* cubind_future_get(cubind_future* future, cubind_kernel** out);
/* Makes it ready with CUBIND_ERROR_CANCELLED, unless it is ready already. The
 * daemon drops the compile if nobody else waits for it. */
void cubind_future_cancel(cubind_future* future);
/* Cancels it too. */
void cubind_future_free(cubind_future* future);

/* A kernel from the two files that `cubind compile` wrote. */
cubind_error* cubind_kernel_new(const void* binary, size_t size,
                                const char* metadata, cubind_kernel** out);
/* The cubin or AMD code object, aligned for any type. */
const void* cubind_kernel_binary(const cubind_kernel* kernel, size_t* size);
/* A JSON object with `name`, `num_warps`, `shared` and every option. */
const char* cubind_kernel_metadata(const cubind_kernel* kernel);
/* The cache key, in hexadecimal. */
const char* cubind_kernel_key(const cubind_kernel* kernel);
int cubind_kernel_origin(const cubind_kernel* kernel);
int cubind_kernel_engine(const cubind_kernel* kernel);
/* Why the auto engine passed the kernel on to Triton; empty if it did not. */
const char* cubind_kernel_fallback_cause(const cubind_kernel* kernel);
/* The whole value that cubind_request_set_input_key named. */
const void* cubind_kernel_input_value(const cubind_kernel* kernel,
                                      size_t* size);

size_t cubind_kernel_warning_count(const cubind_kernel* kernel);
/* `line` and `column` are as in an error, and may be NULL. */
const char* cubind_kernel_warning(const cubind_kernel* kernel, size_t index,
                                  uint32_t* line, uint32_t* column);

/* Every stage is listed, in order; only those asked for have text. */
size_t cubind_kernel_stage_count(const cubind_kernel* kernel);
const char* cubind_kernel_stage_name(const cubind_kernel* kernel, size_t index);
/* The text also ends in NUL; `size` may be NULL. */
const char* cubind_kernel_stage_text(const cubind_kernel* kernel, size_t index,
                                     size_t* size);
/* What the stage took when the kernel was compiled. */
uint64_t cubind_kernel_stage_microseconds(const cubind_kernel* kernel,
                                          size_t index);
void cubind_kernel_free(cubind_kernel* kernel);

/* ---- Values and claims ---- */

/* These share work that only a client can do. A value is any bytes under any
 * key, seen only by clients of the same identity. It stays until it is replaced
 * or evicted. Each call starts the default daemon if none runs. */
typedef struct cubind_value cubind_value;
typedef struct cubind_claim cubind_claim;

/* Never waits. If the key has no value, it succeeds and `out` is NULL. */
cubind_error* cubind_find(cubind_client* client, const void* key,
                          size_t key_size, cubind_value** out);
/* Gives either the key's value or its claim, and waits while another caller
 * has the claim. With the claim, make the value, store it, then free the claim.
 * A claim also ends when its process dies or stays stopped, and after the
 * daemon's time limit. */
cubind_error* cubind_find_or_claim(cubind_client* client, const void* key,
                                   size_t key_size, cubind_value** out,
                                   cubind_claim** claim);
/* The first value for a key stays. `out`, which may be NULL, is that one. */
cubind_error* cubind_store(cubind_client* client, const void* key,
                           size_t key_size, const void* value,
                           size_t value_size, cubind_value** out);
/* The same, with two options. `kernel_name`, unless it is "", names the kernel
 * that the value belongs to, so that it can be removed by that name. If
 * `replace` is not 0, the value takes the place of a stored one. A daemon of an
 * earlier release ignores both. */
cubind_error* cubind_store_with_options(cubind_client* client, const void* key,
                                        size_t key_size, const void* value,
                                        size_t value_size,
                                        const char* kernel_name, int replace,
                                        cubind_value** out);

const void* cubind_value_bytes(const cubind_value* value, size_t* size);
/* A CUBIND_ORIGIN_ constant if the value was found; 0 if that is not known. */
int cubind_value_origin(const cubind_value* value);
void cubind_value_free(cubind_value* value);
/* Releases the claim, whose client must still exist. */
void cubind_claim_free(cubind_claim* claim);

/* ---- Reports ---- */

/* How a piece of the caller's own work ended, for the daemon's counters and its
 * journal. Setters do not fail: a bad value, or a lack of memory, is reported
 * by cubind_report. Times are in microseconds. */
typedef struct cubind_work cubind_work;

/* service.proto describes these. */
enum {
  CUBIND_WORK_BUILD = 1,
  CUBIND_WORK_KERNEL = 2,
  CUBIND_WORK_GRAPH = 3,
  CUBIND_WORK_TRACE = 4,
  CUBIND_WORK_TUNING = 5,
  CUBIND_WORK_LAUNCHER = 6
};

enum {
  CUBIND_OUTCOME_HIT = 1,
  CUBIND_OUTCOME_STORED = 2,
  CUBIND_OUTCOME_NOT_STORED = 3,
  CUBIND_OUTCOME_FAILED = 4,
  CUBIND_OUTCOME_NOT_CACHED = 6 /* A miss that strict mode forbids. */
};

/* Returns NULL if memory ran out. */
cubind_work* cubind_work_new(int kind, int outcome, const char* name);
/* The key of the value that was found, stored or missing. */
void cubind_work_set_key(cubind_work* work, const void* key, size_t key_size);
/* Or the cubind_kernel_key of a kernel that cubind_compile gave. */
void cubind_work_set_kernel_key(cubind_work* work, const char* key);
/* `began` is counted from 1970. `front_end` is the first part of `duration`,
 * before a kernel's IR was there. */
void cubind_work_set_times(cubind_work* work, int64_t began, uint64_t duration,
                           uint64_t front_end);
/* For a hit: where it came from, and what the work once cost, in time that
 * occupies the process and in time on any free core. */
void cubind_work_set_hit(cubind_work* work, int origin, uint64_t serial_cost,
                         uint64_t parallel_cost);
/* Why it failed, or was not stored. */
void cubind_work_set_detail(cubind_work* work, const char* text);
/* A thing that the key covers, in the user's terms: "BLOCK_M", "128". */
void cubind_work_add_input(cubind_work* work, const char* name,
                           const char* value);
/* Adds it to the summary, if this process is under `cubind run`. */
void cubind_work_tally(const cubind_work* work);
void cubind_work_free(cubind_work* work);

/* Starts no daemon, and gives up after a fifth of the ping timeout. For
 * CUBIND_OUTCOME_NOT_CACHED it takes up to all of that time, and sets `out`,
 * which may be NULL, to a clause on how the inputs differ from earlier ones. */
cubind_error* cubind_report(cubind_client* client, const cubind_work* work,
                            cubind_value** out);
/* Or a hit's report goes with a request, each time that is sent. */
void cubind_request_add_report(cubind_request* request,
                               const cubind_work* work);

/* ---- The daemon ---- */

/* A daemon reads its variables only as it starts. This gives
 * CUBIND_ERROR_INCOMPATIBLE, with a message for the user, if the running one
 * lacks some that are set in this process. It starts no daemon, and takes at
 * most a second. */
cubind_error* cubind_check_settings(cubind_client* client);

typedef struct cubind_daemon_info cubind_daemon_info;

/* Makes one empty call. Starts the default daemon if none runs. `out` may be
 * NULL. */
cubind_error* cubind_ping(cubind_client* client, cubind_daemon_info** out);
/* The same, and learns the native engine's fingerprint too. */
cubind_error* cubind_describe(cubind_client* client, cubind_daemon_info** out);
const char* cubind_daemon_info_version(const cubind_daemon_info* info);
int64_t cubind_daemon_info_pid(const cubind_daemon_info* info);
size_t cubind_daemon_info_arch_count(const cubind_daemon_info* info);
const char* cubind_daemon_info_arch(const cubind_daemon_info* info,
                                    size_t index);
/* In hexadecimal; empty after cubind_ping. */
const char* cubind_daemon_info_native_fingerprint(
    const cubind_daemon_info* info);
/* Of the built-in assembler, as the driver counts: 13000 is CUDA 13.0. */
uint32_t cubind_daemon_info_cuda_version(const cubind_daemon_info* info);
void cubind_daemon_info_free(cubind_daemon_info* info);

/* Named counters, such as "hits". Their order may change between releases. */
typedef struct cubind_stats cubind_stats;

/* Starts no daemon. If a cache's default daemon is not running, it succeeds and
 * every counter is 0. */
cubind_error* cubind_get_stats(cubind_client* client, cubind_stats** out);
int cubind_stats_daemon_running(const cubind_stats* stats);
size_t cubind_stats_count(const cubind_stats* stats);
const char* cubind_stats_name(const cubind_stats* stats, size_t index);
uint64_t cubind_stats_value(const cubind_stats* stats, size_t index);
void cubind_stats_free(cubind_stats* stats);

/* Returns once the daemon has finished its calls and exited, or at once if none
 * runs. */
cubind_error* cubind_stop(cubind_client* client);

#ifdef __cplusplus
}
#endif

#endif /* CUBIND_H_ */
