file(GLOB sources CONFIGURE_DEPENDS *.cpp cpu/*.cpp)
fusebench_library(fusebench_reference ${sources})
target_link_libraries(fusebench_reference PUBLIC fusebench_cases PRIVATE Eigen3::Eigen)
