find_package(GTest REQUIRED)
include(GoogleTest)
# Debian's Python, as the packages of scripts/setup are not seen by any other.
find_program(TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

# Makes the test program of one layer from the *_test.cpp in and under the current folder.
function(tactus_test layer)
  tactus_sources(sources)
  list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
  add_executable(${layer}_tests ${sources})
  target_include_directories(${layer}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  # This compiles much faster, and the tests' own code computes little.
  target_compile_options(${layer}_tests PRIVATE $<IF:$<BOOL:${TACTUS_SANITIZE}>,-O0,-O1>)
  target_link_libraries(${layer}_tests PRIVATE tactus_${layer} GTest::gmock GTest::gtest_main)
  set_target_properties(${layer}_tests PROPERTIES UNITY_BUILD ${TACTUS_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  gtest_discover_tests(${layer}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 600 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
endfunction()

foreach(layer kernels recon sched io protocols tools fuzz)
  add_subdirectory(${layer})
endforeach()

# The Python tests use the program from outside. Each lies in the folder of the part that it tries.
file(GLOB_RECURSE python_tests CONFIGURE_DEPENDS test_*.py)
set(python_environment TACTUS=$<TARGET_FILE:tactus> TEST_STAGES=$<TARGET_FILE:test_stages_library>
                       FAKE_NVML=$<TARGET_FILE_DIR:fake_nvml> PYTHONDONTWRITEBYTECODE=1
                       XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  add_test(NAME python.${name} COMMAND ${TEST_PYTHON} -m pytest -q ${file})
  set_tests_properties(python.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${python_environment}")
endforeach()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_subdirectory(threads)
endif()
