add_subdirectory(ggml)

fusebench_library(fusebench_outside model_config.cpp outside.cpp plugin.cpp shader.cpp shader_names.cpp
  shader_source.cpp)
target_link_libraries(fusebench_outside
  PUBLIC fusebench_cuda fusebench_vulkan fusebench_reference fusebench_ggml
  PRIVATE fusebench_results OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
if(FUSEBENCH_HAS_CUDA)
  set_source_files_properties(plugin.cpp PROPERTIES COMPILE_DEFINITIONS FUSEBENCH_HAS_CUDA)
endif()

# A user's shader may include ours. The binary finds them from its own place, installed or not.
include(GNUInstallDirs)
file(RELATIVE_PATH to_shaders ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/fusebench/shaders)
set_source_files_properties(shader_source.cpp PROPERTIES COMPILE_DEFINITIONS FUSEBENCH_BIN_TO_SHADERS="${to_shaders}")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/vulkan/shaders ${PROJECT_BINARY_DIR}/shaders SYMBOLIC)
