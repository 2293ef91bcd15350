tactus_test(sched)

add_executable(scheduler_example ${PROJECT_SOURCE_DIR}/docs/example/preemption.cpp)
target_link_libraries(scheduler_example PRIVATE tactus_sched)
add_test(NAME SchedulerExample COMMAND scheduler_example)
set_tests_properties(SchedulerExample PROPERTIES TIMEOUT 600)
