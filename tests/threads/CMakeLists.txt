# The program and the threaded tests under ThreadSanitizer, for `scripts/sanitize --threads`. Only the code that
# threads share is compiled once more. The linker takes that first, and the rest from the usual libraries.

# instrument(TARGET PATTERN) makes the objects threads_TARGET of the sources of TARGET that match.
function(instrument target pattern)
  get_target_property(sources ${target} SOURCES)
  get_target_property(root ${target} SOURCE_DIR)
  get_target_property(unites ${target} UNITY_BUILD)
  list(FILTER sources INCLUDE REGEX "^(${pattern})\\.cpp$")
  set(copy threads_${target})
  add_library(${copy} OBJECT EXCLUDE_FROM_ALL)
  foreach(source IN LISTS sources)
    tactus_unity_group(${source} group)
    target_sources(${copy} PRIVATE ${root}/${source})
    set_source_files_properties(${root}/${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${copy} PROPERTIES UNITY_BUILD ${unites} UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(${copy} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${copy} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
  target_compile_options(${copy} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_OPTIONS> -fsanitize=thread -O0 -g1 -w)
endfunction()

# Code that synchronizes by atomics, futures, shared pointers or static variables belongs here, or its order is taken for a race.
instrument(tactus_kernels "runtime/revoker|stream|cpu/cpu_.*|segmented/device_group")
instrument(tactus_sched ".*")
instrument(tactus_io "(net|stream)/.*")
instrument(tactus_protocols "(model|pipeline|scan|stages/analysis|stages/user)/.*")
instrument(tactus_tools "outputs/disk_sync|commands/serve|(client|jobs|latency|service)/.*")
add_library(instrumented INTERFACE)
foreach(layer tools protocols io sched kernels)
  target_sources(instrumented INTERFACE $<TARGET_OBJECTS:threads_tactus_${layer}>)
endforeach()
target_link_libraries(instrumented INTERFACE tactus_tools)
target_link_options(instrumented INTERFACE -fsanitize=thread LINKER:--allow-multiple-definition)

instrument(sched_tests ".*")
instrument(tools_tests "service/.*")
add_executable(threads_tests EXCLUDE_FROM_ALL)
target_link_libraries(threads_tests PRIVATE threads_sched_tests threads_tools_tests instrumented ${ISMRMRD_LIBRARY}
                                            GTest::gmock GTest::gtest_main)
add_dependencies(threads_tests tactus)

add_custom_target(threads DEPENDS threads_tests fake_nvml test_stages_library)

# The program, and the tests' variants of it, which they look for beside it.
get_directory_property(targets DIRECTORY ../tools BUILDSYSTEM_TARGETS)
foreach(target tactus ${targets})
  get_target_property(folder ${target} RUNTIME_OUTPUT_DIRECTORY)
  if(folder STREQUAL PROJECT_BINARY_DIR)
    instrument(${target} ".*")
    add_executable(threads_${target}_program EXCLUDE_FROM_ALL)
    target_link_libraries(threads_${target}_program PRIVATE threads_${target} instrumented)
    set_target_properties(threads_${target}_program PROPERTIES OUTPUT_NAME ${target})
    add_dependencies(threads threads_${target}_program)
  endif()
endforeach()

# Only `ctest -C Threads` sees these tests. Admission and policy are simulated on one thread.
add_test(NAME threads.cpp CONFIGURATIONS Threads COMMAND threads_tests --gtest_filter=-AdmissionTest.*:PolicyTest.*)
set_tests_properties(threads.cpp PROPERTIES TIMEOUT 600 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)

list(APPEND python_environment TACTUS=$<TARGET_FILE:threads_tactus_program>)
function(python_test file)
  cmake_path(GET file STEM name)
  cmake_path(ABSOLUTE_PATH file)
  add_test(NAME threads.${name} CONFIGURATIONS Threads COMMAND ${TEST_PYTHON} -m pytest -q ${file} ${ARGN})
  set_tests_properties(threads.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${python_environment}")
endfunction()

file(GLOB service_tests CONFIGURE_DEPENDS ../tools/service/test_service_*.py)
foreach(file IN LISTS service_tests)
  python_test(${file})
endforeach()
python_test(../tools/service/test_api.py -k "every_route or follows_a_scan")
python_test(../tools/dashboard/test_dashboard.py -k "overload or grow or between or restart")
python_test(../tools/jobs/test_tomo_service.py -k "outlasts or grows or cancels")
