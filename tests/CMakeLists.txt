find_package(GTest REQUIRED)
include(GoogleTest)

# fusebench_test(NAME SOURCES file... LIBRARIES target... [PROPERTIES name value...])
function(fusebench_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PROPERTIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE fusebench_options GTest::gmock GTest::gtest_main ${arg_LIBRARIES})
  target_compile_definitions(${name} PRIVATE FUSEBENCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests spend their time in the libraries, so optimising their own code only lengthens the build.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES ${arg_PROPERTIES})
endfunction()

fusebench_test(results_test SOURCES results_test.cpp LIBRARIES fusebench_results)
fusebench_test(compare_test SOURCES compare_test.cpp slow_spots_test.cpp LIBRARIES fusebench_compare)
fusebench_test(report_test SOURCES report_test.cpp LIBRARIES fusebench_report)

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
fusebench_python_test(ggml_test)
fusebench_python_test(page_test)
fusebench_python_test(pull_request_test)
fusebench_python_test(release_test)
fusebench_python_test(result_format_test)
fusebench_python_test(saved_results_test)
fusebench_python_test(shader_test)

if(FUSEBENCH_PYTHON)
  add_test(NAME figures_match_the_stored_run COMMAND ${FUSEBENCH_PYTHON} -B ${PROJECT_SOURCE_DIR}/scripts/figures.py --check)
endif()
add_test(NAME the_stored_run_opens COMMAND fusebench report ${PROJECT_SOURCE_DIR}/results/h100.json --summary)

add_subdirectory(adapters)

fusebench_test(cases_test SOURCES caps_test.cpp cases_test.cpp graph_test.cpp reference_test.cpp
  LIBRARIES fusebench_reference)
fusebench_test(bench_test
  SOURCES device_warmup_test.cpp figures_test.cpp judge_test.cpp precision_test.cpp session_test.cpp token_test.cpp
  LIBRARIES fusebench_bench)
fusebench_test(property_test SOURCES property_test.cpp LIBRARIES fusebench_bench)
fusebench_python_test(capped_run_test)
fusebench_python_test(cli_test)
fusebench_python_test(lost_work_test)
fusebench_python_test(tensor_file_test)
fusebench_python_test(chain_file_test)
fusebench_python_test(generator_test)
fusebench_python_test(layer_ops_test)
if(TARGET fusebench_in_python)
  fusebench_python_test(python_kernel_test)
endif()
add_subdirectory(fuzz)

if(FUSEBENCH_HAS_CUDA)
  fusebench_test(cuda_planners_test SOURCES cuda_planners_test.cpp LIBRARIES fusebench_cuda)
endif()
find_package(SPIRV-Tools QUIET)
find_package(SPIRV-Tools-opt QUIET)
if(FUSEBENCH_HAS_VULKAN AND SPIRV-Tools-opt_FOUND)
  fusebench_test(vulkan_planners_test SOURCES vulkan_planners_test.cpp LIBRARIES fusebench_vulkan SPIRV-Tools-opt)
endif()

if(FUSEBENCH_HAS_CUDA AND FUSEBENCH_PYTHON)
  set(random_chains ${CMAKE_CURRENT_BINARY_DIR}/random_chains)
  add_test(NAME write_random_chains
    COMMAND ${FUSEBENCH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/random_chains.py ${random_chains} 0 60)
  set_tests_properties(write_random_chains PROPERTIES FIXTURES_SETUP random_chains)
  fusebench_test(nvrtc_test SOURCES nvrtc_test.cpp LIBRARIES fusebench_cuda PROPERTIES FIXTURES_REQUIRED random_chains)
  target_compile_definitions(nvrtc_test PRIVATE FUSEBENCH_RANDOM_CHAINS="${random_chains}")
endif()

# fusebench_backend_test(NAME BACKEND COMMAND...) shows as skipped where that backend is missing.
function(fusebench_backend_test name backend)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on_backend.sh $<TARGET_FILE:fusebench> ${backend} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

file(GLOB golden data/golden/*.safetensors)
foreach(backend cpu cuda vulkan)
  set(check $<TARGET_FILE:fusebench> check --backend ${backend} --validate)
  # Without a GPU the tests take a fixed sample, and .ci/run takes more. lavapipe compiles a shader anew for most cases.
  set(sample $<IF:$<STREQUAL:${backend},vulkan>,1/47,$<IF:$<STREQUAL:${backend},cpu>,1/3,1/1>>)
  fusebench_backend_test(edge_${backend} ${backend} ${check} --suite edge --shard ${sample})
  fusebench_backend_test(golden_${backend} ${backend} ${check} --inputs ${golden})
  fusebench_backend_test(run_${backend} ${backend}
    $<TARGET_FILE:fusebench> run --backend ${backend} --validate --suite smoke --benchmark_repetitions 2)
  fusebench_backend_test(selftest_${backend} ${backend} $<TARGET_FILE:fusebench> selftest --backend ${backend})
endforeach()

fusebench_backend_test(capped_vulkan vulkan
  $<TARGET_FILE:fusebench> check --backend vulkan --validate --cap vulkan-minimum --suite edge --shard 5/97)
# A race between the blocks of a cluster shows only in long scans that fill the GPU, and not in every run.
fusebench_backend_test(long_scans_cuda cuda $<TARGET_FILE:fusebench> check --backend cuda --suite sweep
  --model zamba2-1.2b,falcon-h1-7b --op ssm_scan,ssm_scan_gate --filter n_tokens=2048, --variant fused --repeat 30)
fusebench_backend_test(capped_cuda cuda $<TARGET_FILE:fusebench> check --backend cuda --cap rtx3090 --suite edge)

# lavapipe's subgroups are as wide as its vectors. The tests above have its default, 8 lanes.
foreach(bits 128 512)
  math(EXPR lanes "${bits} / 32")
  fusebench_backend_test(subgroups_of_${lanes} vulkan $<TARGET_FILE:property_test> --gtest_filter=*/vulkan)
  set_tests_properties(subgroups_of_${lanes} PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()
