/* The runner of a host stage: tactus-stage FUNCTION [LIBRARY]...
 *
 * It forks a worker, and runs none of the user's code itself. So it can always tell how the worker has ended,
 * and end all that the stage has started, even once the program is gone. It starts with every signal blocked.
 * It is C, so that it needs no library but glibc. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "messages.h"
#include "worker.h"

static void prepare_worker(pid_t runner) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != runner) _exit(EXIT_FAILURE);
  setpgid(0, 0);
  close(kRunnerLifeline);
  fcntl(kRunnerRequests, F_SETFD, FD_CLOEXEC);
  fcntl(kRunnerLibrary, F_SETFD, FD_CLOEXEC);

  /* If memory runs out, the kernel is to end a stage rather than the program. */
  FILE* score = fopen("/proc/self/oom_score_adj", "w");
  if (score != NULL) {
    fputs("1000", score);
    fclose(score);
  }

  /* systemd sends SIGTERM to all of a unit's processes, and scans go on after it. A terminal may answer the
   * output of a background group with SIGTTOU. */
  const int held[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGTTOU};
  sigset_t blocked;
  sigemptyset(&blocked);
  for (size_t index = 0; index < sizeof(held) / sizeof(*held); ++index) sigaddset(&blocked, held[index]);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* Returns when the worker or the lifeline has ended. The worker is not reaped, so its group keeps its id. */
static void watch(pid_t worker) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  struct pollfd events[] = {{kRunnerLifeline, POLLIN, 0}, {signalfd(-1, &child, 0), POLLIN, 0}};
  while (poll(events, 2, -1) > 0 && events[0].revents == 0) {
    struct signalfd_siginfo signal;
    if (read(events[1].fd, &signal, sizeof(signal)) < 0) return;
    for (siginfo_t end; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0;) {
      if (end.si_pid == worker) {
        const int how = end.si_code == CLD_EXITED ? end.si_status : -end.si_status;
        send(kRunnerLifeline, &how, sizeof(how), MSG_NOSIGNAL);
        return;
      }
      waitpid(end.si_pid, NULL, 0);
    }
  }
}

/* Those that have left the worker's group become children of the runner when their parents end. */
static void end_descendants(pid_t worker) {
  kill(-worker, SIGKILL);
  kill(worker, SIGKILL);
  do {
    FILE* children = fopen("/proc/thread-self/children", "r");
    if (children == NULL) return;
    for (pid_t child = 0; fscanf(children, "%d", &child) == 1;) kill(child, SIGKILL);
    fclose(children);
  } while (wait(NULL) > 0);
}

int main(int count, char** words) {
  if (count < 2) return EXIT_FAILURE;
  close(kRunnerProgram);
  prctl(PR_SET_NAME, "tactus-stage");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  signal(SIGCHLD, SIG_DFL); /* if it were ignored, the worker would leave no status */

  const pid_t runner = getpid();
  const pid_t worker = fork();
  if (worker < 0) return EXIT_FAILURE;
  if (worker == 0) {
    prepare_worker(runner);
    serve_requests(words[1], words + 2);
  }
  close(kRunnerRequests);
  watch(worker);
  end_descendants(worker);
  return EXIT_SUCCESS;
}
