# Enables CUDA where a toolkit of version 12 or later is found, and sets FUSEBENCH_HAS_CUDA.

set(FUSEBENCH_HAS_CUDA OFF)
if(NOT FUSEBENCH_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  fusebench_skip_backend(FUSEBENCH_CUDA "no CUDA Toolkit 12 or later was found; put its nvcc on PATH")
  return()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "" FORCE)
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --list-gpus RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
  if(no_gpu)
    # Turing gets PTX. sm_80's code, with tensor cores, runs on all of Ampere and Ada. Blackwell takes Hopper's PTX.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90 CACHE STRING "CUDA architectures")
  else()
    set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "CUDA architectures")
  endif()
endif()

enable_language(CUDA)
set(FUSEBENCH_HAS_CUDA ON)

# CMake before 3.25.2 does not know that nvcc has C++20, so it is given a dialect that it knows, and the
# flag for that dialect is replaced.
set(CMAKE_CUDA17_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA17_EXTENSION_COMPILE_OPTION -std=c++20)
function(fusebench_cuda_options target)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 17)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr;-Xcompiler=-Wall>")
endfunction()
