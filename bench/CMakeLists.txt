add_subdirectory(results)
add_subdirectory(report)
add_subdirectory(compare)

set(version_file ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(fusebench_version BYPRODUCTS ${version_file} COMMENT "Noting the commit" VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Dversion=${PROJECT_VERSION} -Doutput=${version_file}
          -P ${PROJECT_SOURCE_DIR}/cmake/Version.cmake)

file(GLOB sources CONFIGURE_DEPENDS check/*.cpp run/*.cpp selftest/*.cpp timing/*.cpp)
fusebench_library(fusebench_bench ${sources} cli/case_filter.cpp cli/gates.cpp cli/request.cpp cli/result_saver.cpp cli/selection.cpp
  cli/terminal.cpp cli/user_files.cpp ${version_file})
fusebench_compile_together(check cli run selftest timing)
add_dependencies(fusebench_bench fusebench_version)
target_link_libraries(fusebench_bench
  PUBLIC fusebench_cuda fusebench_vulkan fusebench_reference fusebench_compare fusebench_adapters fusebench_twins
  PRIVATE benchmark::benchmark PkgConfig::PCRE2)

fusebench_library(fusebench_cli cli/program.cpp cli/case_commands.cpp cli/compare_command.cpp cli/import_command.cpp
  cli/report_command.cpp)
target_link_libraries(fusebench_cli PUBLIC fusebench_bench PRIVATE CLI11::CLI11)
# Parsing a command line once gains nothing from the optimiser, and CLI11 takes it minutes.
target_compile_options(fusebench_cli PRIVATE -O0)

add_executable(fusebench cli/main.cpp)
target_link_libraries(fusebench PRIVATE fusebench_cli)
set_target_properties(fusebench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The same program, for --python to load. Python cannot load code built with the sanitizers.
if(NOT FUSEBENCH_SANITIZE)
  add_library(fusebench_in_python MODULE cli/main_in_python.cpp)
  target_link_libraries(fusebench_in_python PRIVATE fusebench_cli)
  target_link_options(fusebench_in_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cli/exports.map)
  set_target_properties(fusebench_in_python PROPERTIES OUTPUT_NAME fusebench LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fusebench fusebench_in_python)
endif()
