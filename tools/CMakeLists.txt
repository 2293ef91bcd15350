find_package(Boost REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

tactus_layer(tools
  agent.cpp
  assignments.cpp
  batch.cpp
  bench.cpp
  calibrate.cpp
  command.cpp
  commands.cpp
  companion_inputs.cpp
  convert.cpp
  devices.cpp
  doctor.cpp
  export.cpp
  image_files.cpp
  manual.cpp
  orientation_flag.cpp
  output_paths.cpp
  output_set.cpp
  overlay.cpp
  phantom.cpp
  plan.cpp
  play.cpp
  pose_report.cpp
  progress_bar.cpp
  protocol.cpp
  protocol_drawing.cpp
  register.cpp
  register_remotely.cpp
  replay.cpp
  replay_remotely.cpp
  replay_settings.cpp
  reports.cpp
  segment.cpp
  segment_picture.cpp
  segment_remotely.cpp
  segment_report.cpp
  selftest.cpp
  send.cpp
  serve.cpp
  setting_flags.cpp
  simulated_carm.cpp
  simulated_head.cpp
  simulated_scan.cpp
  simulated_spin.cpp
  status.cpp
  step_times.cpp
  tomo.cpp
  tomo_files.cpp
  tomo_remotely.cpp
  tomo_report.cpp
  view_files.cpp
  volume_flags.cpp
  workloads.cpp
  batch/batch.cpp
  batch/option_words.cpp
  batch/task.cpp
  batch/workers.cpp
  bench/benchmark.cpp
  bench/devices.cpp
  bench/fluoro.cpp
  bench/mri.cpp
  bench/preempt.cpp
  bench/register.cpp
  bench/scan_load.cpp
  bench/segment.cpp
  bench/steering.cpp
  bench/tomo.cpp
  client/api_client.cpp
  client/burst_reader.cpp
  client/connection.cpp
  client/looped_source.cpp
  client/replies.cpp
  client/script.cpp
  client/sender.cpp
  client/whole_frames.cpp
  latency/frame_tally.cpp
  latency/history.cpp
  latency/plot.cpp
  latency/timed_frame.cpp
  latency/timing_json.cpp
  latency/verdict.cpp
  machine/processes.cpp
  machine/profile.cpp
  machine/sensor.cpp
  machine/slurm.cpp
  machine/user_watch.cpp
  service/exports/destination_worker.cpp
  service/exports/export_folder.cpp
  service/exports/export_queue.cpp
  service/exports/export_record.cpp
  service/exports/export_source.cpp
  service/exports/export_store.cpp
  service/http/connection.cpp
  service/http/dashboard_routes.cpp
  service/http/exchange.cpp
  service/http/guard.cpp
  service/http/http_server.cpp
  service/http/json_input.cpp
  service/http/listener.cpp
  service/http/previews.cpp
  service/http/router.cpp
  service/http/routes.cpp
  service/http/scan_picture.cpp
  service/http/scans_csv.cpp
  service/config.cpp
  service/further_images.cpp
  service/gadgetron_dependencies.cpp
  service/image_outlet.cpp
  service/metrics.cpp
  service/noise_store.cpp
  service/protocol_shelf.cpp
  service/scan_board.cpp
  service/scan_noise.cpp
  service/scan_record.cpp
  service/scan_recording.cpp
  service/scan_request.cpp
  service/served_scan.cpp
  service/service.cpp
  service/session.cpp
  service/shared_gpus.cpp
  service/timeline.cpp
  service/wall_history.cpp
  service/warm_up.cpp
  service/workshop.cpp
  service/jobs/array_store.cpp
  service/jobs/durable_file.cpp
  service/jobs/growing_job.cpp
  service/jobs/job_board.cpp
  service/jobs/job_client.cpp
  service/jobs/job_kind.cpp
  service/jobs/job_queue.cpp
  service/jobs/job_record.cpp
  service/jobs/job_run.cpp
  service/jobs/register_job.cpp
  service/jobs/register_request.cpp
  service/jobs/replay_job.cpp
  service/jobs/request_parts.cpp
  service/jobs/segment_job.cpp
  service/jobs/stored_job.cpp
  service/jobs/tomo_job.cpp
  service/jobs/tomo_outcome.cpp
  service/jobs/typed_array.cpp
  service/jobs/view_queue.cpp
  service/keys.cpp
  service/log.cpp)
tactus_unite(tactus_tools)
tactus_precompile(tactus_tools <nlohmann/json.hpp>)
target_compile_definitions(tactus_tools PUBLIC TACTUS_VERSION="${PROJECT_VERSION}")
target_link_libraries(tactus_tools
  PUBLIC tactus_protocols fmt::fmt
  PRIVATE Boost::program_options nlohmann_json::nlohmann_json PkgConfig::HTTPLIB PkgConfig::ZEROMQ spdlog::spdlog
          PkgConfig::SYSTEMD pugixml::pugixml Threads::Threads tomlplusplus::tomlplusplus)
if(TACTUS_SANITIZE)
  target_compile_options(tactus_tools PRIVATE -O0) # compiles in half the time, and computes little
endif()

# The references of `tactus selftest` do compute, and are always optimized.
add_library(tactus_selftest OBJECT
  selftest/detector_cases.cpp
  selftest/display_cases.cpp
  selftest/filter_cases.cpp
  selftest/image_cases.cpp
  selftest/operator_cases.cpp
  selftest/registration_cases.cpp
  selftest/sample_cases.cpp
  selftest/segment_cases.cpp
  selftest/solver_cases.cpp
  selftest/stream_cases.cpp
  selftest/tomo_cases.cpp
  selftest/wall_cases.cpp)
target_include_directories(tactus_selftest PRIVATE $<TARGET_PROPERTY:tactus_tools,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(tactus_selftest PRIVATE tactus_protocols fmt::fmt)
tactus_unite(tactus_selftest)
target_sources(tactus_tools PRIVATE $<TARGET_OBJECTS:tactus_selftest>)

# The dashboard and the description of the API are embedded in the program.
find_path(DYGRAPHS_FOLDER dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
file(GLOB embedded CONFIGURE_DEPENDS dashboard/page/*.html dashboard/page/*.css dashboard/page/*.js dashboard/page/*.svg)
list(APPEND embedded ${DYGRAPHS_FOLDER}/dygraph.min.js ${CMAKE_CURRENT_SOURCE_DIR}/service/http/openapi.json)
set(embed ${PROJECT_SOURCE_DIR}/scripts/cmake/embed.cmake)
add_custom_command(OUTPUT embedded_files.cpp DEPENDS ${embedded} ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DOUTPUT=embedded_files.cpp -P ${embed})
target_sources(tactus_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

add_executable(tactus main.cpp)
target_link_libraries(tactus PRIVATE tactus_tools)
set_target_properties(tactus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
