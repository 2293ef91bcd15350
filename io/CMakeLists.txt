find_package(Boost REQUIRED)
find_package(fmt REQUIRED)
find_package(GIF REQUIRED)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET charls>=2.3 libopenjp2>=2.5)
find_library(SODIUM_LIBRARY sodium REQUIRED)
pkg_check_modules(ZEROMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq>=4.3)
# CMake orders the flags for libzmq's own dependencies otherwise in its second run, which would compile everything again.
set_target_properties(PkgConfig::ZEROMQ PROPERTIES INTERFACE_COMPILE_OPTIONS ""
                                                   INTERFACE_INCLUDE_DIRECTORIES ${ZEROMQ_INCLUDEDIR})
# DCMTK's own CMake package fails unless its tools are installed too, and pkg-config names all 25 libraries.
find_path(DCMTK_INCLUDE_DIR dcmtk/dcmdata/dctk.h REQUIRED)
add_library(tactus_dcmtk INTERFACE)
target_include_directories(tactus_dcmtk SYSTEM INTERFACE ${DCMTK_INCLUDE_DIR})
foreach(part dcmnet dcmjpeg dcmdata oflog ofstd)
  find_library(DCMTK_${part}_LIBRARY ${part} REQUIRED)
  target_link_libraries(tactus_dcmtk INTERFACE ${DCMTK_${part}_LIBRARY})
endforeach()
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
find_library(NIFTI_LIBRARY nifti2 REQUIRED)

tactus_layer(io
  byte_stream.cpp
  child_process.cpp
  cfl/cfl_file.cpp
  cfl/kspace_reader.cpp
  cfl/trajectory_file.cpp
  cfl/writers.cpp
  detector/cine_times.cpp
  detector/defect_heading.cpp
  detector/defect_list.cpp
  detector/defect_map.cpp
  detector/detector_reader.cpp
  detector/detector_source.cpp
  detector/folder_listing.cpp
  detector/folder_reader.cpp
  detector/name_numbers.cpp
  detector/named_masks.cpp
  detector/orientation.cpp
  detector/pixel_coding.cpp
  detector/raster.cpp
  detector/run_choice.cpp
  detector/text_table.cpp
  dicom/carm_geometry.cpp
  dicom/codecs.cpp
  dicom/data_set.cpp
  dicom/derived_attributes.cpp
  dicom/file.cpp
  dicom/frame_decoder.cpp
  dicom/image_attributes.cpp
  dicom/modules.cpp
  dicom/reader.cpp
  dicom/run.cpp
  dicom/sink.cpp
  dicom/store.cpp
  dicom/study_attributes.cpp
  dicom/toolkit.cpp
  frame_source.cpp
  geometry/json.cpp
  geometry/orbit.cpp
  geometry/pose.cpp
  geometry/view_list.cpp
  geometry_file.cpp
  hdf5/archive_reader.cpp
  hdf5/archive_writer.cpp
  hdf5/attributes.cpp
  hdf5/calibration_file.cpp
  hdf5/detector_layouts.cpp
  hdf5/detector_reader.cpp
  hdf5/detector_writer.cpp
  hdf5/global_heap.cpp
  hdf5/hdf5.cpp
  hdf5/idle_reader.cpp
  hdf5/image_series.cpp
  hdf5/image_sink.cpp
  hdf5/input.cpp
  hdf5/kspace_reader.cpp
  hdf5/linked_files.cpp
  hdf5/mrd_types.cpp
  hdf5/output_file.cpp
  hdf5/raw_writer.cpp
  hdf5/reader_launcher.cpp
  hdf5/reader_limits.cpp
  hdf5/receiver.cpp
  hdf5/sender.cpp
  hdf5/shared_block.cpp
  hdf5/stack.cpp
  hdf5/stored_readouts.cpp
  hdf5/unwritten.cpp
  hdf5/view_angles.cpp
  hdf5/virtual_sources.cpp
  hdf5/waveforms.cpp
  hdf5/whole_dataset.cpp
  image_shape.cpp
  image_sink.cpp
  ingest/cartesian/cartesian_lines.cpp
  ingest/cartesian/epi_correction.cpp
  ingest/cartesian/epi_navigators.cpp
  ingest/cartesian/ramp_sampling.cpp
  ingest/cartesian/reference_lines.cpp
  ingest/cartesian/reference_scans.cpp
  ingest/cine/cine_assembler.cpp
  ingest/cine/cine_evidence.cpp
  ingest/cine/segmented_cine.cpp
  ingest/coils/broken_coils.cpp
  ingest/coils/noise_coil_order.cpp
  ingest/coils/noise_statistics.cpp
  ingest/companion_files.cpp
  ingest/encoding.cpp
  ingest/encoding_joiner.cpp
  ingest/frame_assembler.cpp
  ingest/frame_checks.cpp
  ingest/header_checks.cpp
  ingest/ingest.cpp
  ingest/kspace_rows.cpp
  ingest/normalizer.cpp
  ingest/plane_tracker.cpp
  ingest/projections.cpp
  ingest/readout_axis.cpp
  ingest/readout_roles.cpp
  ingest/slice_geometry.cpp
  ingest/spokes.cpp
  input_file.cpp
  json_flaw.cpp
  message_sink.cpp
  mrd/configuration.cpp
  mrd/frame_attributes.cpp
  mrd/image.cpp
  mrd/measurement.cpp
  mrd/message.cpp
  mrd/scan_header.cpp
  mrd/study_header.cpp
  net/address.cpp
  net/connection_limit.cpp
  net/curve.cpp
  net/dealer_link.cpp
  net/igtl_image.cpp
  net/igtl_server.cpp
  net/message_buffer.cpp
  net/socket_writer.cpp
  net/tcp_link.cpp
  net/tcp_listener.cpp
  net/zmq_endpoint.cpp
  net/zmq_ingest.cpp
  net/zmq_publisher.cpp
  net/zmtp.cpp
  notes.cpp
  numbered_name.cpp
  pending_file.cpp
  pending_folder.cpp
  picture/gif_sink.cpp
  picture/jpeg_reader.cpp
  picture/montage.cpp
  picture/png_encoder.cpp
  picture/png_reader.cpp
  picture/png_sequence_sink.cpp
  picture/png_sink.cpp
  picture/window.cpp
  plane.cpp
  raw_writer.cpp
  series_description.cpp
  stream/decoded_source.cpp
  stream/file_messages.cpp
  stream/image_ingest.cpp
  stream/patient_data.cpp
  stream/received_image.cpp
  stream/recorder.cpp
  stream/recording_reader.cpp
  stream/scan_decoder.cpp
  stream/side_files.cpp
  stream/trigger_clock.cpp
  table_file.cpp
  text.cpp
  tiff/description.cpp
  tiff/reader.cpp
  tiff/sink.cpp
  tiff/tiff_file.cpp
  time/calendar.cpp
  time/first_frame_timing.cpp
  time/frame_clock.cpp
  time/image_clock.cpp
  time/movie_times.cpp
  time/period_meter.cpp
  time/stamp_clock.cpp
  volume/dicom_series.cpp
  volume/dicom_volume.cpp
  volume/dicom_writer.cpp
  volume/hdf5_volume.cpp
  volume/image_input.cpp
  volume/label_output.cpp
  volume/meta_header.cpp
  volume/meta_slices.cpp
  volume/metaimage.cpp
  volume/metaimage_frames.cpp
  volume/metaimage_writer.cpp
  volume/nifti.cpp
  volume/nifti_writer.cpp
  volume/picture_stack.cpp
  volume/slice_stack.cpp
  volume/stated_grid.cpp
  volume/stored_voxels.cpp
  volume/value_units.cpp
  volume/volume_output.cpp
  volume/voxel_order.cpp
  volume/voxels.cpp
  volume_file.cpp)
target_link_libraries(tactus_io
  PUBLIC tactus_kernels
  PRIVATE fmt::fmt GIF::GIF HDF5::HDF5 ${NIFTI_LIBRARY} nlohmann_json::nlohmann_json PkgConfig::CODECS PNG::PNG
          Boost::headers PkgConfig::ZEROMQ pugixml::pugixml tactus_dcmtk TIFF::TIFF ZLIB::ZLIB)
target_link_libraries(tactus_io PRIVATE JPEG::JPEG ${SODIUM_LIBRARY})
target_include_directories(tactus_io SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR})
target_compile_options(tactus_io PRIVATE -fopenmp-simd)
tactus_unite(tactus_io)
set_source_files_properties(dicom/modules.cpp PROPERTIES COMPILE_DEFINITIONS TACTUS_VERSION="${PROJECT_VERSION}")
