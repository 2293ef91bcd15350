tactus_test(kernels)

add_executable(gridding_example ${PROJECT_SOURCE_DIR}/docs/example/gridding.cpp)
target_link_libraries(gridding_example PRIVATE tactus_kernels)
add_test(NAME GriddingExample COMMAND gridding_example)
