file(GLOB sources CONFIGURE_DEPENDS *.cpp chain_file/*.cpp edge/*.cpp ops/*.cpp)
file(GLOB files CONFIGURE_DEPENDS models/*.toml ops/*.toml)
fusebench_library(fusebench_cases ${sources})
fusebench_compile_together(. chain_file)
fusebench_embed(fusebench_cases cards.toml ${files})
target_link_libraries(fusebench_cases PUBLIC fusebench_codegen PRIVATE tomlplusplus::tomlplusplus)
# A fused multiply-add would make the inputs differ between machines.
target_compile_options(fusebench_cases PRIVATE -ffp-contract=off)
