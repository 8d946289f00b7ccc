// Stands in for `as`, so that a test can hold a real build up. It is a program,
// since a build that runs a script is never stored.
//
// It runs $GATE_COMMAND, logs "begin" to $GATE/events, waits for the file
// $GATE/$GATE_LABEL or $GATE/open, and logs "end".
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char* InGate(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("GATE"), name);
  return path;
}

static void Log(const char* event) {
  char line[256];
  const int size = snprintf(line, sizeof line, "%s %s %d\n", event,
                            getenv("GATE_LABEL"), getpid());
  const int log = open(InGate("events"), O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (write(log, line, size) != size) exit(1);
}

int main(int argc, char** argv) {
  if (getenv("GATE_LABEL")) {
    if (getenv("GATE_COMMAND") && system(getenv("GATE_COMMAND")) != 0) return 1;
    Log("begin");
    while (access(InGate(getenv("GATE_LABEL")), F_OK) != 0 &&
           access(InGate("open"), F_OK) != 0) {
      if (access(InGate(""), F_OK) != 0) return 1;  // The test has ended.
      usleep(20000);
    }
    Log("end");
  }
  argv[0] = REAL_ASSEMBLER;
  execv(argv[0], argv);
  return 1;
}
