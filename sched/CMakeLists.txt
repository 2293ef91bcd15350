find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

tactus_layer(sched
  job.cpp
  scheduler.cpp
  trace.cpp
  frames/feed.cpp
  frames/site.cpp
  policy/admission.cpp
  policy/agenda.cpp
  policy/cost_table.cpp
  policy/memory_budget.cpp
  policy/plan.cpp
  policy/timetable.cpp
  runtime/driver.cpp
  runtime/lane.cpp
  runtime/run.cpp)
tactus_unite(tactus_sched)
target_link_libraries(tactus_sched
  PUBLIC tactus_kernels Threads::Threads
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
