#ifndef TACTUS_RUNNER_WORKER_H
#define TACTUS_RUNNER_WORKER_H

/* Serves the function of that name. `runtime` has the paths of libraries to load first, and then a null. */
_Noreturn void serve_requests(const char* name, char* const* runtime);

#endif
