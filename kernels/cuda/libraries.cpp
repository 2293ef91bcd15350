// cuFFT and cuBLAS behind the Fft and Gemm interfaces.
#include <cublas_v2.h>
#include <cufft.h>
#include <dlfcn.h>

#include <array>
#include <chrono>

#include "kernels/buffer.hpp"
#include "kernels/cuda/cuda_stream.hpp"

namespace tactus::cuda {
namespace {

void check(cufftResult status, const char* action) {
  if (status != CUFFT_SUCCESS) {
    throw Error(std::string("cuFFT failed in ") + action + " with code " + std::to_string(status));
  }
}

/// Only large matrices need cuBLAS. Linked into the program, it would add 0.1 s to the start of every
/// command.
class Cublas {
  template <class Function>
  Function* find(const char* name) const {
    void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    if (function == nullptr) throw Error(std::string("cuBLAS cannot be loaded: ") + dlerror());
    return reinterpret_cast<Function*>(function);
  }

  void* library_ = dlopen(("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR)).c_str(), RTLD_NOW);

 public:
  decltype(&cublasCreate) create = find<decltype(cublasCreate)>("cublasCreate_v2");
  decltype(&cublasDestroy) destroy = find<decltype(cublasDestroy)>("cublasDestroy_v2");
  decltype(&cublasSetStream) set_stream = find<decltype(cublasSetStream)>("cublasSetStream_v2");
  decltype(&cublasSetWorkspace) set_workspace = find<decltype(cublasSetWorkspace)>("cublasSetWorkspace_v2");
  decltype(&cublasGetStatusString) describe = find<decltype(cublasGetStatusString)>("cublasGetStatusString");
  decltype(&cublasCgemmStridedBatched) multiply =
      find<decltype(cublasCgemmStridedBatched)>("cublasCgemmStridedBatched");
};

const Cublas& cublas() {
  static const Cublas functions;
  return functions;
}

void destroy_cublas(cublasHandle_t handle) { cublas().destroy(handle); }

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error(std::string("cuBLAS failed in ") + action + ": " + cublas().describe(status));
  }
}

constexpr std::chrono::milliseconds kPlanningTime{3};

cufftHandle make_plan(int width, int height, int batch) {
  std::array sizes{height, width};
  cufftHandle plan = 0;
  check(cufftPlanMany(&plan, 2, sizes.data(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, batch), "planning");
  return plan;
}

class Cufft final : public Fft {
 public:
  Cufft(CudaStream& stream, int width, int height, int batch)
      : stream_(stream), cuda_index_(*stream.device().cuda_index) {
    stream.select_device();
    // The first plan of a length on a machine compiles its kernels.
    stream.precompile([&] { check(cufftDestroy(make_plan(width, height, batch)), "dropping a plan"); });
    stream.await_stall(kPlanningTime);
    plan_ = make_plan(width, height, batch);
  }
  Cufft(const Cufft&) = delete;
  Cufft& operator=(const Cufft&) = delete;
  ~Cufft() override {
    consume(cudaSetDevice(cuda_index_));
    cufftDestroy(plan_);
  }

  void transform(Complex* images, FftSign sign) override {
    auto* values = reinterpret_cast<cufftComplex*>(images);
    check(cufftSetStream(plan_, stream_.next_operation()), "choosing a stream");
    check(cufftExecC2C(plan_, values, values, static_cast<int>(sign)), "a transform");
  }

 private:
  CudaStream& stream_;
  int cuda_index_;
  cufftHandle plan_ = 0;
};

class CublasGemm final : public Gemm {
 public:
  explicit CublasGemm(CudaStream& stream)
      : stream_(stream), cuda_index_(*stream.device().cuda_index), workspace_(stream, kWorkspaceBytes) {
    cublas();  // Loading takes longer than the pause that follows.
    stream.await_stall(kPlanningTime);
    cublasHandle_t handle = nullptr;
    check(cublas().create(&handle), "starting");
    handle_.reset(handle);
  }
  CublasGemm(const CublasGemm&) = delete;
  CublasGemm& operator=(const CublasGemm&) = delete;
  ~CublasGemm() override { consume(cudaSetDevice(cuda_index_)); }  // for the handle's release

  void multiply(const MatrixProduct& product) override {
    check(cublas().set_stream(handle_.get(), stream_.next_operation()), "choosing a stream");
    // Choosing a stream resets the workspace, and without ours cuBLAS would allocate inside a recording.
    check(cublas().set_workspace(handle_.get(), workspace_.data(), workspace_.bytes()),
          "setting a workspace");
    const cuComplex one{1, 0};
    const cuComplex zero{0, 0};
    // cuBLAS is column-major, so it computes the transpose: rightᵀ · leftᵀ.
    check(cublas().multiply(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, product.columns, product.rows,
                            product.inner, &one, reinterpret_cast<const cuComplex*>(product.right),
                            product.columns, product.right_stride,
                            reinterpret_cast<const cuComplex*>(product.left), product.inner,
                            product.left_stride, &zero, reinterpret_cast<cuComplex*>(product.result),
                            product.columns, product.rows * product.columns, product.batch),
          "a matrix product");
  }

 private:
  static constexpr std::size_t kWorkspaceBytes = 4 << 20;

  CudaStream& stream_;
  int cuda_index_;
  Buffer<std::byte> workspace_;
  Owned<cublasHandle_t, destroy_cublas> handle_;
};

}  // namespace

std::unique_ptr<Fft> plan_cufft(CudaStream& stream, int width, int height, int batch) {
  return std::make_unique<Cufft>(stream, width, height, batch);
}

std::unique_ptr<Gemm> plan_cublas_gemm(CudaStream& stream) { return std::make_unique<CublasGemm>(stream); }

}  // namespace tactus::cuda
