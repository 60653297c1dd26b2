if(NOT FUSEBENCH_HAS_CUDA)
  fusebench_library(fusebench_cuda absent.cpp)
  return()
endif()

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
fusebench_library(fusebench_cuda backend.cpp launch.cpp recording.cpp ${kernels})
# The static runtime lets the binary start on a machine with no NVIDIA driver.
target_link_libraries(fusebench_cuda PUBLIC fusebench_cases CUDA::cudart_static)
# CMake before 3.25.2 does not know that nvcc has C++20, so it is given a dialect that it knows, and the
# flag for that dialect is replaced.
set_target_properties(fusebench_cuda PROPERTIES CUDA_STANDARD 17)
set(CMAKE_CUDA17_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA17_EXTENSION_COMPILE_OPTION -std=c++20)
target_compile_options(fusebench_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr;-Xcompiler=-Wall>")
