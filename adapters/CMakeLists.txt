add_subdirectory(ggml)

file(GLOB sources CONFIGURE_DEPENDS *.cpp model_config/*.cpp python/*.cpp)
fusebench_library(fusebench_adapters ${sources})
fusebench_compile_together(. model_config python)
fusebench_embed(fusebench_adapters emitted_plugin.cu.in ../include/fusebench/plugin.h
  model_config/families.toml model_config/parts.toml)
target_link_libraries(fusebench_adapters
  PUBLIC fusebench_cuda fusebench_vulkan fusebench_reference fusebench_ggml
  PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_include_directories(fusebench_adapters SYSTEM PRIVATE ${FUSEBENCH_DLPACK_INCLUDE})
if(FUSEBENCH_HAS_CUDA)
  set_source_files_properties(plugin.cpp python/kernel.cpp PROPERTIES COMPILE_DEFINITIONS FUSEBENCH_HAS_CUDA)
endif()

# The binary finds our shaders and the Python module from its own place, installed or not.
include(GNUInstallDirs)
file(RELATIVE_PATH to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/fusebench)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/fusebench)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS "FUSEBENCH_BIN_TO_DATA=\"${to_data}\";FUSEBENCH_BIN_TO_LIBRARIES=\"${to_libraries}\"")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/vulkan/shaders ${PROJECT_BINARY_DIR}/shaders SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/python SYMBOLIC)
