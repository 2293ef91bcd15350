set(threaded_tests feed_test.cpp scheduler_test.cpp)
tactus_test(sched admission_test.cpp isolation_test.cpp policy_test.cpp ${threaded_tests})

add_executable(scheduler_example ${PROJECT_SOURCE_DIR}/docs/example/preemption.cpp)
target_link_libraries(scheduler_example PRIVATE tactus_sched)
add_test(NAME SchedulerExample COMMAND scheduler_example)
set_tests_properties(SchedulerExample PROPERTIES TIMEOUT 600)
