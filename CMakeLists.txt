cmake_minimum_required(VERSION 3.25)
project(fusebench VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Checks and times fused LLM kernels")

set(FUSEBENCH_CUDA AUTO CACHE STRING "Build the CUDA backend: AUTO, ON or OFF")
set(FUSEBENCH_VULKAN AUTO CACHE STRING "Build the Vulkan backend: AUTO, ON or OFF")
option(FUSEBENCH_TESTS "Build the tests" ON)
option(FUSEBENCH_WERROR "Treat warnings as errors" OFF)
option(FUSEBENCH_SANITIZE "Build with ASan and UBSan; with Clang, also the fuzzers" OFF)

include(cmake/Targets.cmake)
include(cmake/Cuda.cmake)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(benchmark 1.7 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_subdirectory(core)
add_subdirectory(cases)
add_subdirectory(reference)
add_subdirectory(cuda)
add_subdirectory(bench)

if(FUSEBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
