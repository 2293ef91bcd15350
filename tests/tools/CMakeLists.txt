find_library(ISMRMRD_LIBRARY ismrmrd REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)

tactus_test(tools)
target_link_libraries(tools_tests PRIVATE PkgConfig::ZEROMQ ${ISMRMRD_LIBRARY} HDF5::HDF5 nlohmann_json::nlohmann_json
                                          PNG::PNG)
target_compile_definitions(tools_tests PRIVATE TACTUS_PROGRAM="$<TARGET_FILE:tactus>")
add_dependencies(tools_tests tactus)

add_executable(faulty_service service/faulty_service.cpp)
target_link_libraries(faulty_service PRIVATE tactus_tools ${CMAKE_DL_LIBS})
set_target_properties(faulty_service PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}) # beside the program
add_dependencies(tools_tests faulty_service)

add_library(fake_nvml SHARED machine/fake_nvml.c)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake_nvml)
target_compile_definitions(tools_tests PRIVATE FAKE_NVML_LIBRARY="$<TARGET_FILE:fake_nvml>")
add_dependencies(tools_tests fake_nvml)
