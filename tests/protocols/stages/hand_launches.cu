#include "../../../docs/tutorial/box.cu"
#include "../../../docs/tutorial/cg.cu"
#include "hand_launches.hpp"
#include "kernels/cuda/check.hpp"

namespace tactus::peer {
namespace {

void check(cudaError_t status) { cuda::check(status, "a launch by hand"); }

template <class T>
std::shared_ptr<T> allocate(int count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}

const cudaStream_t kStream = cudaStreamPerThread;

void copy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, kStream));
}

void capture(cudaGraph_t graph, const std::function<void()>& work) {
  check(cudaStreamBeginCaptureToGraph(kStream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  work();
  check(cudaStreamEndCapture(kStream, &graph));
}

/// `build` fills a new graph.
std::function<void()> as_graph(const std::function<void(cudaGraph_t)>& build) {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  const cuda::Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
  build(graph);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  return [held = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
    check(cudaGraphLaunch(held.get(), kStream));
  };
}

__global__ void go_on(cudaGraphConditionalHandle condition, const int* done) {
  cudaGraphSetConditional(condition, *done == 0);
}

}  // namespace

std::function<void()> box_filter(const Images& images, int radius, int iterations, Launching launching) {
  const Extent matrix = images.matrix;
  const auto image = allocate<float>(matrix.area());
  const auto rows = allocate<float>(matrix.area());
  const std::function<void()> launches = [=] {
    const dim3 block(32, 8);
    const dim3 grid(divide_up(matrix.width, 32), divide_up(matrix.height, 8));
    for (int iteration = 0; iteration < iterations; ++iteration) {
      box<<<grid, block, 0, kStream>>>(image.get(), rows.get(), matrix.width, matrix.height, radius, 1);
      box<<<grid, block, 0, kStream>>>(rows.get(), image.get(), matrix.width, matrix.height, radius, 0);
    }
    check(cudaGetLastError());
  };
  const auto work = launching == Launching::kAsGraph
                        ? as_graph([&](cudaGraph_t graph) { capture(graph, launches); })
                        : launches;
  return [=, kept = rows] {
    copy(image.get(), images.input, sizeof(float) * matrix.area());
    work();
    copy(images.output, image.get(), sizeof(float) * matrix.area());
    check(cudaStreamSynchronize(kStream));
  };
}

std::function<void()> conjugate_gradients(const Images& images, float weight, double tolerance,
                                          Launching launching) {
  const int size = images.matrix.area();
  const int blocks = divide_up(size, 256);
  const auto vectors = allocate<float>(5 * size);
  const auto sums = allocate<double>(4);
  const auto done = allocate<int>(1);
  float* image = vectors.get();
  float* solution = image + size;
  float* residual = solution + size;
  float* direction = residual + size;
  float* product = direction + size;
  const auto pass = [=] {
    apply<<<blocks, 256, 0, kStream>>>(direction, product, sums.get(), images.matrix.width, size, weight);
    descend<<<blocks, 256, 0, kStream>>>(direction, product, solution, residual, sums.get(), size);
    turn<<<blocks, 256, 0, kStream>>>(residual, direction, sums.get(), size);
    judge<<<1, 1, 0, kStream>>>(sums.get(), done.get(), tolerance);
    check(cudaGetLastError());
  };
  std::function<void()> loop = [=] {
    for (int is_done = 0; is_done == 0;) {
      pass();
      copy(&is_done, done.get(), sizeof(int));
      check(cudaStreamSynchronize(kStream));
    }
  };
  if (launching == Launching::kAsGraph) {
    loop = as_graph([&](cudaGraph_t graph) {
      cudaGraphNodeParams node{};
      node.type = cudaGraphNodeTypeConditional;
      node.conditional.type = cudaGraphCondTypeWhile;
      node.conditional.size = 1;
      check(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
      cudaGraphNode_t added = nullptr;
      check(cudaGraphAddNode(&added, graph, nullptr, nullptr, 0, &node));
      capture(node.conditional.phGraph_out[0], [&] {
        pass();
        go_on<<<1, 1, 0, kStream>>>(node.conditional.handle, done.get());
      });
    });
  }
  return [=, kept = std::pair(vectors, done)] {
    copy(image, images.input, sizeof(float) * size);
    check(cudaMemsetAsync(solution, 0, sizeof(float) * size, kStream));
    check(cudaMemsetAsync(sums.get(), 0, 4 * sizeof(double), kStream));
    start<<<blocks, 256, 0, kStream>>>(image, residual, direction, sums.get(), size);
    loop();
    copy(images.output, solution, sizeof(float) * size);
    check(cudaStreamSynchronize(kStream));
  };
}

}  // namespace tactus::peer
