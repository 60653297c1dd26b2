fusebench_library(fusebench_core
  dtype.cpp files.cpp host_memory.cpp host_tensor.cpp numerics.cpp output.cpp params.cpp step.cpp text.cpp view.cpp)
target_link_libraries(fusebench_core PUBLIC fmt::fmt OpenMP::OpenMP_CXX PRIVATE Eigen3::Eigen ICU::uc)
