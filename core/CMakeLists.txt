file(GLOB sources CONFIGURE_DEPENDS *.cpp kernels/*.cpp)
fusebench_library(fusebench_core ${sources})
fusebench_compile_together(.)
target_link_libraries(fusebench_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX PRIVATE Eigen3::Eigen ICU::uc)
