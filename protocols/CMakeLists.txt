find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(MUPARSER REQUIRED IMPORTED_TARGET GLOBAL muparser)

tactus_sources(sources)
tactus_layer(protocols ${sources})
target_link_libraries(tactus_protocols
  PUBLIC tactus_recon tactus_sched tactus_io
  PRIVATE fmt::fmt tomlplusplus::tomlplusplus PkgConfig::MUPARSER)
tactus_unite(tactus_protocols)

# The built-in protocols are ordinary protocol files, embedded in the program.
set(presets "")
foreach(name nlinv nlinv-sharp gridding cartesian xray-correct xray-denoise fluoro dsa roadmap tomo
             heart-wall heart-wall-images flow thermometry overlay)
  file(READ presets/${name}.toml text)
  string(APPEND presets "\n    {\"${name}\", R\"toml(${text})toml\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS presets/${name}.toml)
endforeach()
configure_file(model/presets.hpp.in generated/protocols/model/presets.hpp @ONLY)
target_include_directories(tactus_protocols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# So is the small program that runs a host stage.
add_executable(stage_runner stages/user/runner/main.c stages/user/runner/worker.c)
target_compile_definitions(stage_runner PRIVATE _GNU_SOURCE)
target_compile_options(stage_runner PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${TACTUS_WERROR}>:-Werror>)
target_link_options(stage_runner PRIVATE -s)
set(embed ${CMAKE_CURRENT_SOURCE_DIR}/stages/user/runner/embed.cmake)
add_custom_command(OUTPUT runner_bytes.cpp DEPENDS stage_runner ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:stage_runner> -DOUTPUT=runner_bytes.cpp -P ${embed})
target_sources(tactus_protocols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/runner_bytes.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runner_bytes.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
