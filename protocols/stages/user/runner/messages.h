/* What the program and a host stage's runner tell each other. Both are of one build. */
#ifndef TACTUS_RUNNER_MESSAGES_H
#define TACTUS_RUNNER_MESSAGES_H

#include <stddef.h>

#include "../../../host_stage.h"

/* The descriptors that the runner starts with. */
enum {
  kRunnerRequests = 3, /* a socket, on which the worker answers each runner_message with another */
  kRunnerLifeline, /* a socket whose end ends the runner. It tells how the worker has ended, as an int: its
                      exit status, or minus the number of the signal. */
  kRunnerLibrary,
  kRunnerProgram
};

enum runner_request {
  kRunnerLoad,  /* the status is a runner_load, with the loader's words as the call's message */
  kRunnerMap,   /* `bytes` of the file that comes with it; the answer has `address`, or errno as its status */
  kRunnerUnmap, /* `bytes` at `address` */
  kRunnerCall,  /* the status is the function's */
  kRunnerRelease, /* the call's state */
  kRunnerUnload   /* the worker exits in place of an answer */
};

enum runner_load { kRunnerLoaded, kRunnerNoLibrary, kRunnerNoFunction };

/* Its pointers are the worker's. */
struct runner_message {
  enum runner_request request;
  int status;
  void* address;
  size_t bytes;
  struct tactus_call call;
};

#endif
