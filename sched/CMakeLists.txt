find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

tactus_sources(sources)
tactus_layer(sched ${sources})
tactus_unite(tactus_sched)
target_link_libraries(tactus_sched
  PUBLIC tactus_kernels Threads::Threads
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
