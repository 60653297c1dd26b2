file(GLOB sources CONFIGURE_DEPENDS *.cpp)
fusebench_library(fusebench_codegen ${sources})
fusebench_embed(fusebench_codegen prelude.cuh prelude.glsl ../core/kernels/activations.inc ../vulkan/shaders/common.glsl)
target_link_libraries(fusebench_codegen PUBLIC fusebench_core)
