# What every target of the project shares.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FUSEBENCH_WERROR})
# -O3 lengthens the build, and only the references gain from it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(fusebench_options INTERFACE)
target_include_directories(fusebench_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(fusebench_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic>"
  # GCC 12 reports impossible overlaps inside std::string (GCC bug 105329).
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>")
if(FUSEBENCH_SANITIZE)
  target_compile_options(fusebench_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  target_link_options(fusebench_options INTERFACE -fsanitize=address,undefined)
  # Instrumented loops cannot be vectorised, and Clang would warn of each that asks to be.
  target_compile_options(fusebench_options INTERFACE
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fsanitize=fuzzer-no-link;-Wno-pass-failed>")
endif()

function(fusebench_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC fusebench_options)
endfunction()

# Says that an optional backend is left out, or stops if it was demanded.
function(fusebench_skip_backend option why)
  if(${option} STREQUAL "ON")
    message(FATAL_ERROR "${option}=ON, but ${why}")
  endif()
  message(STATUS "Building without ${option}: ${why}")
endfunction()
