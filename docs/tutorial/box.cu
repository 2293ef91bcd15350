// The mean of a pixel and `radius` neighbours on either side, along one axis. The edges go on for ever.
__global__ void box(const float* input, float* output, int width, int height, int radius, int along_x) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int step = -radius; step <= radius; ++step) {
    const int column = along_x ? min(max(x + step, 0), width - 1) : x;
    const int row = along_x ? y : min(max(y + step, 0), height - 1);
    sum += input[row * width + column];
  }
  output[y * width + x] = sum / (2 * radius + 1);
}
