/* The process that holds a user's library. */
#include "worker.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "messages.h"

typedef int (*stage_function)(struct tactus_call*);

/* Returns the descriptor that has come with it, or -1. */
static int receive(struct runner_message* message) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  struct iovec content = {message, sizeof(*message)};
  struct msghdr header = {
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  if (TEMP_FAILURE_RETRY(recvmsg(kRunnerRequests, &header, MSG_CMSG_CLOEXEC)) <= 0) _exit(EXIT_FAILURE);
  int file = -1;
  if (CMSG_FIRSTHDR(&header) != NULL) memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof(file));
  return file;
}

static void answer(const struct runner_message* message) {
  fflush(stdout); /* or a later crash would lose what the stage has printed */
  if (TEMP_FAILURE_RETRY(send(kRunnerRequests, message, sizeof(*message), MSG_NOSIGNAL)) < 0)
    _exit(EXIT_FAILURE);
}

static enum runner_load load(const char* name, stage_function* function, struct tactus_call* call) {
  char path[32];
  const int length = snprintf(path, sizeof(path), "/proc/self/fd/%d", kRunnerLibrary);
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) {
    const char* cause = dlerror();
    if (strncmp(cause, path, length) == 0) cause += length + strlen(": ");
    snprintf(call->message, sizeof(call->message), "%s", cause);
    return kRunnerNoLibrary;
  }
  *function = (stage_function)dlsym(library, name);
  return *function != NULL ? kRunnerLoaded : kRunnerNoFunction;
}

static void map(int file, struct runner_message* message) {
  message->address = mmap(NULL, message->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  message->status = message->address == MAP_FAILED ? errno : 0;
  close(file);
}

void serve_requests(const char* name, char* const* runtime) {
  for (; *runtime != NULL; ++runtime) dlopen(*runtime, RTLD_LAZY | RTLD_GLOBAL);
  const pid_t worker = getpid();
  stage_function function = NULL;
  for (;;) {
    struct runner_message message;
    const int file = receive(&message);
    switch (message.request) {
      case kRunnerLoad:
        message.status = load(name, &function, &message.call);
        break;
      case kRunnerMap:
        map(file, &message);
        break;
      case kRunnerUnmap:
        munmap(message.address, message.bytes);
        break;
      case kRunnerCall:
        message.status = function(&message.call);
        break;
      case kRunnerRelease:
        message.call.release(message.call.state);
        break;
      case kRunnerUnload:
        exit(EXIT_SUCCESS); /* which runs the library's destructors, and writes out its open files */
    }
    /* If the stage has forked, only one of the two may go on. */
    if (getpid() != worker) _exit(EXIT_SUCCESS);
    answer(&message);
  }
}
