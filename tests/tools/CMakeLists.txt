find_library(ISMRMRD_LIBRARY ismrmrd REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)

tactus_test(tools latency_test.cpp paced_program_test.cpp processes_test.cpp program_test.cpp register_program_test.cpp
            selftest_test.cpp xray_program_test.cpp
            service/http_server_test.cpp service/job_board_test.cpp service/scan_limits_test.cpp
            service/service_test.cpp)
target_link_libraries(tools_tests PRIVATE PkgConfig::ZEROMQ ${ISMRMRD_LIBRARY} HDF5::HDF5 nlohmann_json::nlohmann_json
                                          PNG::PNG)
target_compile_definitions(tools_tests PRIVATE TACTUS_PROGRAM="$<TARGET_FILE:tactus>")
add_dependencies(tools_tests tactus)

add_executable(faulty_service service/faulty_service.cpp)
target_link_libraries(faulty_service PRIVATE tactus_tools ${CMAKE_DL_LIBS})
set_target_properties(faulty_service PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}) # beside the program
add_dependencies(tools_tests faulty_service)

add_library(fake_nvml SHARED fake_nvml.c)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake_nvml)

file(GLOB python_tests CONFIGURE_DEPENDS python/test_*.py)
set(python_environment TACTUS=$<TARGET_FILE:tactus> PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/python
                       TEST_STAGES=$<TARGET_FILE:test_stages_library>
                       FAKE_NVML=$<TARGET_FILE_DIR:fake_nvml> PYTHONDONTWRITEBYTECODE=1 XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  add_test(NAME python.${name} COMMAND ${TEST_PYTHON} -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(python.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${python_environment}")
endforeach()

if(TACTUS_SANITIZE)
  return()
endif()

# The CPU's speed peer for fluoroscopy; see docs/performance.md.
find_path(OPENCV_HEADERS opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)
add_executable(opencv_peer opencv_peer.cpp)
target_include_directories(opencv_peer SYSTEM PRIVATE ${OPENCV_HEADERS})
target_link_libraries(opencv_peer PRIVATE tactus_tools ${OPENCV_CORE} ${OPENCV_IMGPROC})
