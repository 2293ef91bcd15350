find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(MUPARSER REQUIRED IMPORTED_TARGET GLOBAL muparser)

tactus_layer(protocols
  background_scan.cpp
  early_upload.cpp
  further_outputs.cpp
  growing_volume.cpp
  live_scan.cpp
  memory_account.cpp
  pipeline.cpp
  placement.cpp
  port_table.cpp
  protocol.cpp
  registration_job.cpp
  scan.cpp
  scan_memory.cpp
  segmentation_job.cpp
  settings.cpp
  slab_work.cpp
  split_model.cpp
  stage_chain.cpp
  step.cpp
  tomo_job.cpp
  tomo_settings.cpp
  tuning.cpp
  view_places.cpp
  analysis/wall_output.cpp
  analysis/wall_stages.cpp
  file/draft.cpp
  file/load.cpp
  file/source_files.cpp
  file/wiring.cpp
  mri/encodings_stage.cpp
  mri/image_stages.cpp
  mri/kspace_inlet.cpp
  mri/kspace_stages.cpp
  mri/nlinv_stage.cpp
  mri/plane_calibration.cpp
  mri/reconstruction_stages.cpp
  user/buffer_stages.cpp
  user/call.cpp
  user/formula.cpp
  user/host_process.cpp
  user/host_processes.cpp
  user/host_runner.cpp
  user/host_stage.cpp
  user/kernel_code.cpp
  user/kernel_stage.cpp
  user/loop_stage.cpp
  user/memory_file.cpp
  user/shared_library.cpp
  user/stage_readers.cpp
  xray/calibration_source.cpp
  xray/convolution_stages.cpp
  xray/detector_inlet.cpp
  xray/detector_stages.cpp
  xray/noise_stages.cpp
  xray/output_stages.cpp
  xray/subtraction_stages.cpp
  xray/xray_stage.cpp)
target_link_libraries(tactus_protocols
  PUBLIC tactus_recon tactus_sched tactus_io
  PRIVATE fmt::fmt tomlplusplus::tomlplusplus PkgConfig::MUPARSER)
tactus_unite(tactus_protocols)

# The built-in protocols are ordinary protocol files, embedded in the program.
set(presets "")
foreach(name nlinv nlinv-sharp gridding cartesian xray-correct xray-denoise fluoro dsa roadmap tomo
             heart-wall heart-wall-images)
  file(READ presets/${name}.toml text)
  string(APPEND presets "\n    {\"${name}\", R\"toml(${text})toml\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS presets/${name}.toml)
endforeach()
configure_file(presets.hpp.in generated/protocols/presets.hpp @ONLY)
target_include_directories(tactus_protocols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# So is the small program that runs a host stage.
add_executable(stage_runner user/runner/main.c user/runner/worker.c)
target_compile_definitions(stage_runner PRIVATE _GNU_SOURCE)
target_compile_options(stage_runner PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${TACTUS_WERROR}>:-Werror>)
target_link_options(stage_runner PRIVATE -s)
set(embed ${CMAKE_CURRENT_SOURCE_DIR}/user/runner/embed.cmake)
add_custom_command(OUTPUT runner_bytes.cpp DEPENDS stage_runner ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:stage_runner> -DOUTPUT=runner_bytes.cpp -P ${embed})
target_sources(tactus_protocols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/runner_bytes.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runner_bytes.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
