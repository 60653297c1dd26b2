if(NOT FUSEBENCH_HAS_CUDA)
  fusebench_library(fusebench_cuda absent.cpp activity.cpp)
  target_link_libraries(fusebench_cuda PUBLIC fusebench_core)
  return()
endif()

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
fusebench_library(fusebench_cuda activity.cpp backend.cpp generated.cpp launch.cpp memory.cpp nvrtc.cpp recording.cpp
  ${kernels})
set_source_files_properties(nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS FUSEBENCH_NVRTC_LIBRARY="${CUDA_nvrtc_LIBRARY}")
# CUPTI is opened at run time. Without it, work on another stream still fails, but is not named.
find_path(FUSEBENCH_CUPTI_INCLUDE cupti_activity.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
if(FUSEBENCH_CUPTI_INCLUDE AND CUDA_cupti_LIBRARY)
  target_include_directories(fusebench_cuda SYSTEM PRIVATE ${FUSEBENCH_CUPTI_INCLUDE})
  set_source_files_properties(activity.cpp PROPERTIES COMPILE_DEFINITIONS FUSEBENCH_CUPTI_LIBRARY="${CUDA_cupti_LIBRARY}")
endif()
# The static runtime lets the binary start on a machine with no NVIDIA driver.
target_link_libraries(fusebench_cuda PUBLIC fusebench_cases CUDA::cudart_static)
fusebench_cuda_options(fusebench_cuda)

# These kernels need sm_90a, which only Hopper runs, and which older CMakes cannot name.
file(GLOB hopper_kernels CONFIGURE_DEPENDS kernels/hopper/*.cu)
add_library(fusebench_hopper STATIC ${hopper_kernels})
set_target_properties(fusebench_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(fusebench_hopper PRIVATE --generate-code=arch=compute_90a,code=sm_90a)
target_link_libraries(fusebench_hopper PRIVATE fusebench_options fusebench_cases)
fusebench_cuda_options(fusebench_hopper)
target_link_libraries(fusebench_cuda PRIVATE fusebench_hopper)
