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
