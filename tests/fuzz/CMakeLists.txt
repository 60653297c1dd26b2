# fusebench_fuzzer(NAME SEEDS RUNS). The number of runs and the seed are fixed, so that CI repeats itself.
function(fusebench_fuzzer name seeds runs)
  if(NOT FUSEBENCH_SANITIZE OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_library(${name} OBJECT ${name}.cpp)  # still compiled, and linted
    target_link_libraries(${name} PRIVATE fusebench_bench)
    return()
  endif()
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE fusebench_bench)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus)
  add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=${runs} -max_len=32768 -verbosity=0 ${name}_corpus ${seeds})
endfunction()

fusebench_fuzzer(tensor_file_fuzzer ${PROJECT_SOURCE_DIR}/tests/data/golden 10000)
fusebench_fuzzer(set_fuzzer ${CMAKE_CURRENT_SOURCE_DIR}/set_seeds 20000)
fusebench_fuzzer(chain_fuzzer "${CMAKE_CURRENT_SOURCE_DIR}/chain_seeds;${PROJECT_SOURCE_DIR}/tests/data/chains" 20000)
