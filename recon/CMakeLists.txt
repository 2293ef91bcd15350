find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)

tactus_sources(sources)
tactus_layer(recon ${sources})
set(phantom_sums mri/phantom/heart_phantom.cpp mri/phantom/blob_spectrum.cpp mri/phantom/slice_spectrum.cpp
                 mri/phantom/coil_array.cpp)
if(TACTUS_SANITIZE)
  set_source_files_properties(${phantom_sums} PROPERTIES COMPILE_OPTIONS "-O2;${TACTUS_FEWER_CHECKS}"
                                                         SKIP_PRECOMPILE_HEADERS ON)
endif()
# Only for the linter and the sanitizers. The program's inner loops keep the code that was measured.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  tactus_unite(tactus_recon)
  set_source_files_properties(${phantom_sums} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
# Eigen would take all cores for a coil compression, and hold up the frames of other scans.
target_compile_definitions(tactus_recon PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(tactus_recon PUBLIC tactus_kernels PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> fmt::fmt)
