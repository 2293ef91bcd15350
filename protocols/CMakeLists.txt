find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)

tactus_layer(protocols
  early_upload.cpp
  growing_volume.cpp
  live_scan.cpp
  pipeline.cpp
  placement.cpp
  protocol.cpp
  registration_job.cpp
  protocol_file.cpp
  scan.cpp
  scan_memory.cpp
  segmentation_job.cpp
  settings.cpp
  slab_work.cpp
  split_model.cpp
  tomo_job.cpp
  tomo_settings.cpp
  tuning.cpp
  mri/image_stages.cpp
  mri/kspace_inlet.cpp
  mri/kspace_stages.cpp
  mri/reconstruction_stages.cpp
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
  PRIVATE fmt::fmt tomlplusplus::tomlplusplus)

# The built-in protocols are ordinary protocol files, embedded in the program.
set(presets "")
foreach(name nlinv nlinv-sharp gridding cartesian xray-correct xray-denoise fluoro dsa roadmap tomo)
  file(READ presets/${name}.toml text)
  string(APPEND presets "\n    {\"${name}\", R\"toml(${text})toml\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS presets/${name}.toml)
endforeach()
configure_file(presets.hpp.in generated/protocols/presets.hpp @ONLY)
target_include_directories(tactus_protocols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
