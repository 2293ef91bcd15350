set(threaded_tests feed_test.cpp scheduler_test.cpp)
tactus_test(sched admission_test.cpp isolation_test.cpp policy_test.cpp ${threaded_tests})

add_executable(scheduler_example ${PROJECT_SOURCE_DIR}/docs/example/preemption.cpp)
target_link_libraries(scheduler_example PRIVATE tactus_sched)
add_test(NAME SchedulerExample COMMAND scheduler_example)
set_tests_properties(SchedulerExample PROPERTIES TIMEOUT 600)

if(TACTUS_SANITIZE)
  return()
endif()

# The threaded tests once more under ThreadSanitizer, with all that they share between threads compiled for it.
# It cannot see OpenMP's barriers, so teams have one thread.
get_target_property(sanitized tactus_sched SOURCES)
list(REMOVE_ITEM sanitized trace.cpp)
list(TRANSFORM sanitized PREPEND ${PROJECT_SOURCE_DIR}/sched/)
foreach(source revoker stream cpu/cpu_stream cpu/cpu_work_items)
  list(APPEND sanitized ${PROJECT_SOURCE_DIR}/kernels/${source}.cpp)
endforeach()
add_executable(sched_race_tests ${sanitized} ${threaded_tests})
set_target_properties(sched_race_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(sched_race_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(sched_race_tests PRIVATE -fsanitize=thread -O1 -g1)
target_link_options(sched_race_tests PRIVATE -fsanitize=thread)
target_link_libraries(sched_race_tests PRIVATE tactus_sched GTest::gmock GTest::gtest_main)

# GCC 12's sanitizer cannot start where the kernel randomizes addresses widely; some containers forbid the cure.
execute_process(COMMAND setarch --addr-no-randomize true RESULT_VARIABLE forbidden OUTPUT_QUIET ERROR_QUIET)
if(NOT forbidden)
  set(launcher setarch --addr-no-randomize)
endif()
add_test(NAME ThreadSanitizer COMMAND ${launcher} $<TARGET_FILE:sched_race_tests>)
set_tests_properties(ThreadSanitizer PROPERTIES TIMEOUT 600 ENVIRONMENT "OMP_NUM_THREADS=1;TSAN_OPTIONS=halt_on_error=1")
