/* Host stages for the tests. */
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>

#include "host_stage.h"

static int size_of(const struct tactus_argument* array) { return array->width * array->height * array->depth; }

/* target = a · first + b · second, of floats; a complex number counts as two. */
int mix(struct tactus_call* call) {
  const struct tactus_argument* with = call->arguments;
  const int count = size_of(with) * (with->type == TACTUS_COMPLEX ? 2 : 1);
  for (int i = 0; i < count; ++i)
    ((float*)with[0].data)[i] = (float)(with[1].number * ((float*)with[2].data)[i] + with[3].number * ((float*)with[4].data)[i]);
  return 0;
}

/* Of a stack of complex images: the last one times the conjugate of the first. */
int against_first(struct tactus_call* call) {
  const struct tactus_argument* stack = call->arguments;
  const int pixels = stack->width * stack->height;
  const float _Complex* images = stack->data;
  for (int i = 0; i < pixels; ++i)
    ((float _Complex*)call->arguments[1].data)[i] = images[(stack->depth - 1) * pixels + i] * conjf(images[i]);
  return 0;
}

/* Halves a buffer, and flags when its first element is below 0.01. */
int halve(struct tactus_call* call) {
  float* values = call->arguments[0].data;
  for (int i = 0; i < size_of(call->arguments); ++i) values[i] /= 2;
  *(int*)call->arguments[1].data = values[0] < 0.01F;
  return 0;
}

/* Puts out how often it has been called, and fails at a given call. */
int count(struct tactus_call* call) {
  if (call->state == NULL) {
    call->state = calloc(1, sizeof(int));
    call->release = free;
  }
  const int calls = *(int*)call->arguments[0].data = ++*(int*)call->state;
  snprintf(call->message, sizeof(call->message), "call %d is one too many", calls);
  return calls == call->arguments[1].number;
}
