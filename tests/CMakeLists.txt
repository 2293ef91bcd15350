find_package(GTest REQUIRED)
include(GoogleTest)
# Debian's Python, as the packages of scripts/setup are not seen by any other.
find_program(TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

# tactus_test(LAYER SOURCES...) makes the test program of one layer.
function(tactus_test layer)
  add_executable(${layer}_tests ${ARGN})
  target_include_directories(${layer}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # This compiles much faster, and the tests' own code computes little.
  target_compile_options(${layer}_tests PRIVATE $<IF:$<BOOL:${TACTUS_SANITIZE}>,-O0,-O1>)
  target_link_libraries(${layer}_tests PRIVATE tactus_${layer} GTest::gmock GTest::gtest_main)
  tactus_unite(${layer}_tests)
  gtest_discover_tests(${layer}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 600 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
endfunction()

foreach(layer kernels recon sched io protocols tools fuzz)
  add_subdirectory(${layer})
endforeach()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_subdirectory(threads)
endif()
