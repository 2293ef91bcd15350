# tactus_layer(NAME SOURCES...) makes the library tactus_NAME from the current top-level folder.
#
# Its include path is a folder that holds nothing but a link to that layer, so `#include "io/..."` compiles
# only in targets that link tactus_io: the link graph enforces the direction of includes.
function(tactus_layer name)
  set(view ${PROJECT_BINARY_DIR}/include/${name}.view)
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
  add_library(tactus_${name} STATIC ${ARGN})
  target_include_directories(tactus_${name} PUBLIC $<BUILD_INTERFACE:${view}>)
  tactus_precompile(tactus_${name})
endfunction()

# The .cpp files in and under the current folder, so that a new one needs no line in a list.
function(tactus_sources variable)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "node_modules/")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# The sources that are compiled as one: a folder's, with those that lie more than two folders deep in it.
function(tactus_unity_group source variable)
  string(REGEX MATCH "^in/([^/]+/)?([^/]+/)?" folder in/${source})
  string(MAKE_C_IDENTIFIER ${folder} group)
  set(${variable} ${group} PARENT_SCOPE)
endfunction()

# Compiles the sources of each folder as one, since the libraries' templates take most of a file's time. So the
# names in anonymous namespaces have to differ within a folder. Call it once the target has all of its sources.
function(tactus_unite target)
  if(NOT TACTUS_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[a-z].*\\.cpp$")
  foreach(source IN LISTS sources)
    tactus_unity_group(${source} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

if(TACTUS_PRECOMPILE AND CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

# Precompiles the usual headers and any further ones. scripts/lint does without, and so notices a missing include.
function(tactus_precompile target)
  if(TACTUS_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                              <mutex> <optional> <random> <span> <thread> <variant> <vector> <fmt/format.h> ${ARGN})
  endif()
endfunction()
