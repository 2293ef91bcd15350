// Becomes PTX and a cubin for the tests.
extern "C" __global__ void scale_c(const float* input, float* output, int size, float factor) {
  if (const int index = blockIdx.x * blockDim.x + threadIdx.x; index < size)
    output[index] = factor * input[index];
}

__global__ void scale(const float* input, float* output, int size, double factor) {
  if (const int index = blockIdx.x * blockDim.x + threadIdx.x; index < size)
    output[index] = factor * input[index];
}
