find_package(Boost REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

tactus_sources(sources)
list(FILTER sources EXCLUDE REGEX "^(main\\.cpp|selftest/)")
tactus_layer(tools ${sources})
tactus_unite(tactus_tools)
tactus_precompile(tactus_tools <nlohmann/json.hpp>)
target_compile_definitions(tactus_tools PUBLIC TACTUS_VERSION="${PROJECT_VERSION}")
# Nothing uses the timers that Asio builds on Boost.DateTime, so its headers need not be compiled.
target_compile_definitions(tactus_tools PRIVATE BOOST_ASIO_DISABLE_BOOST_DATE_TIME)
target_link_libraries(tactus_tools
  PUBLIC tactus_protocols fmt::fmt
  PRIVATE Boost::program_options nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::ZEROMQ spdlog::spdlog
          PkgConfig::SYSTEMD pugixml::pugixml Threads::Threads tomlplusplus::tomlplusplus)
if(TACTUS_SANITIZE)
  target_compile_options(tactus_tools PRIVATE -O0) # compiles in half the time, and computes little
endif()

# The references of `tactus selftest` do compute, and are always optimized.
tactus_sources(sources)
list(FILTER sources INCLUDE REGEX "^selftest/")
add_library(tactus_selftest OBJECT ${sources})
target_include_directories(tactus_selftest PRIVATE $<TARGET_PROPERTY:tactus_tools,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(tactus_selftest PRIVATE tactus_protocols fmt::fmt)
tactus_unite(tactus_selftest)
target_sources(tactus_tools PRIVATE $<TARGET_OBJECTS:tactus_selftest>)

# The dashboard and the description of the API are embedded in the program.
find_path(DYGRAPHS_FOLDER dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
file(GLOB embedded CONFIGURE_DEPENDS dashboard/page/*.html dashboard/page/*.css dashboard/page/*.js dashboard/page/*.svg
     dashboard/page/*/*.js jobs/*/*.openapi.json)
list(APPEND embedded ${DYGRAPHS_FOLDER}/dygraph.min.js ${CMAKE_CURRENT_SOURCE_DIR}/service/http/openapi.json)
set(embed ${PROJECT_SOURCE_DIR}/scripts/cmake/embed.cmake)
add_custom_command(OUTPUT embedded_files.cpp DEPENDS ${embedded} ${embed} VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DOUTPUT=embedded_files.cpp -P ${embed})
target_sources(tactus_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

add_executable(tactus main.cpp)
target_link_libraries(tactus PRIVATE tactus_tools)
set_target_properties(tactus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
