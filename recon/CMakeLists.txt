find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)

tactus_layer(recon
  analysis/speckle_diffusion.cpp
  analysis/wall_search.cpp
  analysis/wall_tracker.cpp
  analysis/multigrid.cpp
  analysis/random_walker.cpp
  analysis/seeded_phantom.cpp
  analysis/walker_problem.cpp
  mri/cartesian_fft.cpp
  mri/coil_basis.cpp
  mri/coil_compression.cpp
  mri/delay_tensor.cpp
  mri/gradient_delay.cpp
  mri/heart_phantom.cpp
  mri/image_grid.cpp
  mri/nlinv.cpp
  mri/overhang.cpp
  mri/partial_fourier.cpp
  mri/ring_weights.cpp
  mri/sliding_window.cpp
  mri/split_coil_operator.cpp
  mri/toeplitz_gridding.cpp
  registration/climber.cpp
  registration/levels.cpp
  registration/matcher.cpp
  registration/pose_space.cpp
  registration/prepared_ct.cpp
  registration/registration.cpp
  registration/simulated_registration.cpp
  registration/views.cpp
  tomo/air_levels.cpp
  tomo/axis_finder.cpp
  tomo/backprojector.cpp
  tomo/ellipsoid_phantom.cpp
  tomo/exposure.cpp
  tomo/features.cpp
  tomo/field_of_view.cpp
  tomo/filter_response.cpp
  tomo/orbit.cpp
  tomo/plan.cpp
  tomo/row_views.cpp
  tomo/shutters.cpp
  tomo/sirt.cpp
  tomo/slab_builder.cpp
  tomo/survey.cpp
  tomo/view_levels.cpp
  tomo/view_loader.cpp
  xray/burst.cpp
  xray/calibrator.cpp
  xray/carm_phantom.cpp
  xray/convolution.cpp
  xray/defect_finder.cpp
  xray/detector_maps.cpp
  xray/mask_subtraction.cpp
  xray/windowing.cpp)
if(TACTUS_SANITIZE)
  set_source_files_properties(mri/heart_phantom.cpp PROPERTIES COMPILE_OPTIONS "-O2;${TACTUS_FEWER_CHECKS}"
                                                               SKIP_PRECOMPILE_HEADERS ON)
endif()
# Only for the linter and the sanitizers. The program's inner loops keep the code that was measured.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  tactus_unite(tactus_recon)
  set_source_files_properties(mri/heart_phantom.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
target_link_libraries(tactus_recon PUBLIC tactus_kernels PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> fmt::fmt)
