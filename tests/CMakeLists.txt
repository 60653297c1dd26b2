find_package(GTest REQUIRED)
include(GoogleTest)

# fusebench_test(NAME SOURCES file... LIBRARIES target...)
function(fusebench_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE fusebench_options GTest::gmock GTest::gtest_main ${arg_LIBRARIES})
  target_compile_definitions(${name} PRIVATE FUSEBENCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests spend their time in the libraries, so optimising their own code only lengthens the build.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

fusebench_test(results_test SOURCES results_test.cpp LIBRARIES fusebench_results)
fusebench_test(compare_test SOURCES compare_test.cpp LIBRARIES fusebench_compare)
fusebench_test(report_test SOURCES report_test.cpp LIBRARIES fusebench_report)

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
fusebench_python_test(page_test)
fusebench_python_test(result_format_test)
fusebench_python_test(saved_results_test)

add_subdirectory(outside)
