/* What a host stage's shared library needs. See docs/user-stages.md. Later releases only add to the end of
 * tactus_call. */
#ifndef TACTUS_HOST_STAGE_H
#define TACTUS_HOST_STAGE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TACTUS_HOST_STAGE_VERSION 1

enum tactus_type {
  TACTUS_UINT8,
  TACTUS_UINT16,
  TACTUS_INT,
  TACTUS_FLOAT,
  TACTUS_DOUBLE,
  TACTUS_COMPLEX, /* two floats */
  TACTUS_NUMBER   /* no array */
};

struct tactus_argument {
  int32_t type;
  int32_t width; /* contiguous in memory */
  int32_t height;
  int32_t depth;
  void* data; /* in host memory, during this call; write only to the output and to buffers */
  double number;
};

struct tactus_call {
  int32_t version;
  int32_t argument_count;
  const struct tactus_argument* arguments;
  void* state;                  /* null at a series' first call, and then what the function leaves here */
  void (*release)(void* state); /* if the function sets it, it is called at the series' end */
  char message[256];            /* why the function has failed */
};

/* A stage is `int NAME(struct tactus_call* call)`. It returns 0, or anything else to end the scan. It may run on
 * any thread, for several series at once, and must not call CUDA. */

#ifdef __cplusplus
}
#endif

#endif
