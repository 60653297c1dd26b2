add_subdirectory(results)
add_subdirectory(report)
add_subdirectory(compare)
add_subdirectory(outside)

set(version_file ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(fusebench_version BYPRODUCTS ${version_file} COMMENT "Noting the commit" VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Dversion=${PROJECT_VERSION} -Doutput=${version_file}
          -P ${PROJECT_SOURCE_DIR}/cmake/Version.cmake)

file(GLOB sources CONFIGURE_DEPENDS check/*.cpp run/*.cpp selftest/*.cpp timing/*.cpp)
fusebench_library(fusebench_bench ${sources} cli/case_filter.cpp cli/request.cpp cli/result_saver.cpp cli/selection.cpp
  cli/terminal.cpp ${version_file})
add_dependencies(fusebench_bench fusebench_version)
target_link_libraries(fusebench_bench
  PUBLIC fusebench_cuda fusebench_vulkan fusebench_reference fusebench_results fusebench_outside
  PRIVATE benchmark::benchmark PkgConfig::PCRE2)
if(FUSEBENCH_HAS_CUDA)
  target_sources(fusebench_bench PRIVATE selftest/plugins.cu)
  set_source_files_properties(selftest/plugin_twins.cpp PROPERTIES COMPILE_DEFINITIONS FUSEBENCH_HAS_CUDA)
  fusebench_cuda_options(fusebench_bench)
endif()

add_executable(fusebench cli/main.cpp cli/case_commands.cpp cli/compare_command.cpp cli/report_command.cpp)
target_link_libraries(fusebench PRIVATE fusebench_bench fusebench_compare fusebench_report CLI11::CLI11)
set_target_properties(fusebench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Parsing a command line once gains nothing from the optimiser, and CLI11 takes it minutes.
target_compile_options(fusebench PRIVATE -O0)
