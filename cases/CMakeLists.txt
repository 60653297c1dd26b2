file(GLOB sources CONFIGURE_DEPENDS *.cpp edge/*.cpp ops/*.cpp)
fusebench_library(fusebench_cases ${sources})
target_link_libraries(fusebench_cases PUBLIC fusebench_core PRIVATE nlohmann_json::nlohmann_json)
# A fused multiply-add would make the inputs differ between machines.
target_compile_options(fusebench_cases PRIVATE -ffp-contract=off)
