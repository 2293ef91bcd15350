# A project of its own, which uses the installed libraries.
cmake_minimum_required(VERSION 3.25)
project(tactus_example LANGUAGES CXX)

find_package(Tactus 0.1 REQUIRED)

add_executable(preemption preemption.cpp)
target_link_libraries(preemption PRIVATE Tactus::sched)

add_executable(gridding gridding.cpp)
target_link_libraries(gridding PRIVATE Tactus::kernels)
