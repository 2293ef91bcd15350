/* box.cu for the CPU. Its arguments are the input, the output, the radius, and whether it runs along x. */
#include <stdio.h>

#include "host_stage.h"

static int clamp(int index, int size) { return index < 0 ? 0 : index < size ? index : size - 1; }

int box(struct tactus_call* call) {
  const struct tactus_argument* arguments = call->arguments;
  if (call->argument_count != 4 || arguments[0].type != TACTUS_FLOAT || arguments[1].type != TACTUS_FLOAT) {
    snprintf(call->message, sizeof(call->message), "box takes two float images and two numbers");
    return 1;
  }
  const float* input = arguments[0].data;
  float* output = arguments[1].data;
  const int width = arguments[0].width;
  const int height = arguments[0].height;
  const int radius = (int)arguments[2].number;
  const int along_x = (int)arguments[3].number;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      float sum = 0;
      for (int step = -radius; step <= radius; ++step)
        sum += input[clamp(along_x ? y : y + step, height) * width + clamp(along_x ? x + step : x, width)];
      output[y * width + x] = sum / (float)(2 * radius + 1);
    }
  }
  return 0;
}
