find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(FFTW3F fftw3f REQUIRED)
find_library(FFTW3F_THREADS fftw3f_threads REQUIRED)

tactus_layer(kernels
  device.cpp
  stream.cpp
  analysis/pass_chain.cpp
  cpu/cpu_stream.cpp
  cpu/cpu_work_items.cpp
  cpu/eigen_gemm.cpp
  cpu/fftw.cpp
  mri/general_operators.cpp
  mri/implementations.cpp
  mri/line_gaps.cpp
  mri/cpu/simd_operators.cpp
  mri/cpu/spreader.cpp
  registration/match_kernels.cpp
  registration/template_sweep.cpp
  registration/cpu/tiled_ray_caster.cpp
  runtime/gpu_monitor.cpp
  runtime/revoker.cpp
  runtime/unusable_gpus.cpp
  segmented/band_exchange.cpp
  segmented/device_group.cpp
  segmented/exchanges.cpp
  segmented/libraries.cpp
  segmented/link_costs.cpp
  tomo/cpu/column_view_stack.cpp
  user/signature.cpp)
target_compile_definitions(tactus_kernels PUBLIC TACTUS_HAS_CUDA=$<IF:$<BOOL:${TACTUS_HAS_CUDA}>,true,false>)
target_link_libraries(tactus_kernels
  PUBLIC OpenMP::OpenMP_CXX
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> fmt::fmt ${FFTW3F_THREADS} ${FFTW3F} ${CMAKE_DL_LIBS})

# The tuned CPU kernels, once for each instruction set; the program picks one when it runs.
function(add_simd_kernels set)
  add_library(simd_${set} OBJECT mri/cpu/simd_kernels.cpp tomo/cpu/simd_views.cpp)
  target_include_directories(simd_${set} PRIVATE $<TARGET_PROPERTY:tactus_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(simd_${set} PRIVATE TACTUS_INSTRUCTION_SET=k${set}
                             $<TARGET_PROPERTY:tactus_kernels,INTERFACE_COMPILE_DEFINITIONS>)
  target_compile_options(simd_${set} PRIVATE -O2 -fopenmp-simd ${ARGN})
  target_compile_options(simd_${set} PRIVATE ${TACTUS_FEWER_CHECKS})
  target_sources(tactus_kernels PRIVATE $<TARGET_OBJECTS:simd_${set}>)
endfunction()
add_simd_kernels(Baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_simd_kernels(Avx2 -mavx2 -mfma)
  add_simd_kernels(Avx512 -mavx512f -mavx512vl -mavx512dq -mfma)
endif()

if(TACTUS_HAS_CUDA)
  target_sources(tactus_kernels PRIVATE
    analysis/cuda/wall_kernels.cu
    analysis/cuda/walker_kernels.cu
    cuda/basic_kernels.cu
    cuda/control.cu
    cuda/cuda_stream.cpp
    cuda/gpus.cpp
    cuda/host_memory.cpp
    cuda/libraries.cpp
    cuda/separate_context.cpp
    flow/cuda/flow_kernels.cu
    mri/cuda/fused_coil_operator.cu
    mri/cuda/gridding.cu
    mri/cuda/thermometry_kernels.cu
    mri/cuda/portable_kernels.cu
    mri/cuda/spiral_kernels.cu
    overlay/cuda/overlay_kernels.cu
    registration/cuda/match_kernels.cu
    registration/cuda/template_sweep.cu
    registration/cuda/texture_ray_caster.cu
    segmented/segmented_kernels.cu
    tomo/cuda/portable_kernels.cu
    tomo/cuda/texture_view_stack.cu
    user/cuda/array_texture.cu
    user/cuda/compiler.cpp
    user/cuda/loaded_kernel.cpp
    xray/cuda/motion_kernels.cu
    xray/cuda/noise_kernels.cu
    xray/cuda/rendered_kernels.cu
    xray/cuda/sparse_kernels.cu
    xray/cuda/subtraction_kernels.cu)
  # The target CUDA::nvrtc would link the driver, which a machine without a GPU lacks.
  target_link_libraries(tactus_kernels PRIVATE CUDA::cudart_static CUDA::cufft $<BUILD_INTERFACE:${CUDA_nvrtc_LIBRARY}>)
endif()
