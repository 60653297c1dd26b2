if(FUSEBENCH_VULKAN)
  # Only the headers: the loader is opened at run time.
  find_path(FUSEBENCH_VULKAN_INCLUDE vulkan/vulkan_raii.hpp HINTS $ENV{VULKAN_SDK}/include)
  find_program(FUSEBENCH_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
  if(NOT FUSEBENCH_VULKAN_INCLUDE OR NOT FUSEBENCH_GLSLC)
    fusebench_skip_backend(FUSEBENCH_VULKAN "Vulkan's headers or glslc were not found; install libvulkan-dev and glslc")
    set(FUSEBENCH_VULKAN OFF)
  endif()
endif()
if(NOT FUSEBENCH_VULKAN)
  fusebench_library(fusebench_vulkan absent.cpp glslc.cpp interface.cpp)
  target_link_libraries(fusebench_vulkan PUBLIC fusebench_core)
  return()
endif()

set(FUSEBENCH_HAS_VULKAN ON PARENT_SCOPE)

# Compiles the shaders, and registers each under its file's stem. Without -O: the runtime finds constants by their
# names, and drivers optimise anyway.
function(fusebench_shaders target)
  foreach(shader IN LISTS ARGN)
    cmake_path(GET shader STEM name)
    set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv.inc)
    add_custom_command(OUTPUT ${words} DEPENDS ${shader} DEPFILE ${words}.d VERBATIM
      COMMAND ${FUSEBENCH_GLSLC} --target-env=vulkan1.2 -Werror -mfmt=c -I ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shaders
              -MD -MF ${words}.d -o ${words} ${shader})
    target_sources(${target} PRIVATE ${words})
    string(APPEND entries "    {\"${name}\", Spirv\n#include \"${name}.spv.inc\"\n    },\n")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.cpp.in embedded.cpp)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
endfunction()

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp)
file(GLOB shaders CONFIGURE_DEPENDS shaders/*.comp)

# Debian 12's glslc is too old for cooperative matrices. The planners then keep to the other shaders.
set(matrix_shaders floor_multiply_matrices.comp lightning_indexer_matrices.comp)
list(TRANSFORM matrix_shaders PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/shaders/)
set(probe ${CMAKE_CURRENT_BINARY_DIR}/matrix_probe.comp)
file(WRITE ${probe} "#version 460\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
execute_process(COMMAND ${FUSEBENCH_GLSLC} --target-env=vulkan1.2 -o ${probe}.spv ${probe}
  RESULT_VARIABLE lacks_matrices ERROR_QUIET)
if(lacks_matrices)
  message(STATUS "${FUSEBENCH_GLSLC} has no cooperative matrices, so no Vulkan shader will use tensor cores; "
                 "name a newer one in FUSEBENCH_GLSLC")
  list(REMOVE_ITEM shaders ${matrix_shaders})
endif()

fusebench_library(fusebench_vulkan arguments.cpp backend.cpp cooperative_matrix.cpp device.cpp generated.cpp glslc.cpp
  interface.cpp strict_floats.cpp ${kernels})
target_compile_definitions(fusebench_vulkan PRIVATE FUSEBENCH_MATRIX_SHADERS=$<NOT:$<BOOL:${lacks_matrices}>>)
fusebench_compile_together(.)
fusebench_shaders(fusebench_vulkan ${shaders})
target_include_directories(fusebench_vulkan SYSTEM PRIVATE ${FUSEBENCH_VULKAN_INCLUDE})
target_link_libraries(fusebench_vulkan PUBLIC fusebench_cases PRIVATE ${CMAKE_DL_LIBS})
