// Conjugate gradients for (1 − weight · Laplacian) x = image. A thread has one pixel, and a block 256.

// The elements of the buffer `sums`.
enum { kImageNorm, kResidualNorm, kNextResidualNorm, kCurvature };

__device__ int pixel_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Every thread of a block has to call it.
__device__ void add_up(float value, double* sum) {
  __shared__ float of_warps[8];
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0U, value, distance);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < 8; ++warp) value += of_warps[warp];
  atomicAdd(sum, static_cast<double>(value));
}

__device__ float ratio(double above, double below) { return below > 0 ? above / below : 0; }

__global__ void start(const float* image, float* residual, float* direction, double* sums, int size) {
  const int index = pixel_index();
  const float value = index < size ? residual[index] = direction[index] = image[index] : 0;
  add_up(value * value, &sums[kImageNorm]);
  __syncthreads();
  add_up(value * value, &sums[kResidualNorm]);
}

__global__ void apply(const float* direction, float* product, double* sums, int width, int size,
                      float weight) {
  const int index = pixel_index();
  float curvature = 0;
  if (index < size) {
    const float own = direction[index];
    const int x = index % width;
    const float neighbours = (x > 0 ? direction[index - 1] : own) +
                             (x + 1 < width ? direction[index + 1] : own) +
                             (index >= width ? direction[index - width] : own) +
                             (index + width < size ? direction[index + width] : own);
    curvature = own * (product[index] = own + weight * (4 * own - neighbours));
  }
  add_up(curvature, &sums[kCurvature]);
}

__global__ void descend(const float* direction, const float* product, float* solution, float* residual,
                        double* sums, int size) {
  const int index = pixel_index();
  const float step = ratio(sums[kResidualNorm], sums[kCurvature]);
  float left = 0;
  if (index < size) {
    solution[index] += step * direction[index];
    left = residual[index] -= step * product[index];
  }
  add_up(left * left, &sums[kNextResidualNorm]);
}

__global__ void turn(const float* residual, float* direction, const double* sums, int size) {
  const int index = pixel_index();
  if (index < size)
    direction[index] =
        residual[index] + ratio(sums[kNextResidualNorm], sums[kResidualNorm]) * direction[index];
}

// One thread.
__global__ void judge(double* sums, int* done, double tolerance) {
  sums[kResidualNorm] = sums[kNextResidualNorm];
  sums[kNextResidualNorm] = sums[kCurvature] = 0;
  *done = sums[kResidualNorm] <= tolerance * tolerance * sums[kImageNorm];
}
