fusebench_library(fusebench_core dtype.cpp files.cpp params.cpp step.cpp text.cpp view.cpp)
target_link_libraries(fusebench_core PUBLIC fmt::fmt PRIVATE Eigen3::Eigen)
