# What every target of the project shares.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FUSEBENCH_WERROR})
# -O3 lengthens the build, and only the references gain from it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(fusebench_options INTERFACE)
target_include_directories(fusebench_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(fusebench_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic>"
  # Nothing replaces our functions at load time, so they may be inlined as in an executable.
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>"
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

# Kernels register themselves, and nothing refers to their files, so each object is linked: an archive would drop them.
function(fusebench_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC fusebench_options INTERFACE $<TARGET_OBJECTS:${name}>)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${FUSEBENCH_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# Compiles each folder's files as one, which halves their time. They then share their anonymous namespaces, so it is not
# for the folders where a new kernel or op adds its files.
function(fusebench_compile_together)
  foreach(folder IN LISTS ARGN)
    get_filename_component(folder ${folder} ABSOLUTE)
    file(GLOB sources ${folder}/*.cpp)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Registers each file's text as an EmbeddedFile. CMake runs again when one of them changes.
function(fusebench_embed target)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    file(READ ${file} text)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${file})
    string(APPEND entries "    {\"${name}\", {R\"embedded(${text})embedded\"}},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  file(CONFIGURE OUTPUT ${target}_files.cpp @ONLY CONTENT "#include \"core/registry.hpp\"
static const fusebench::Registration<fusebench::EmbeddedFile> kFiles = {\n@entries@};\n")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}_files.cpp)
endfunction()

# Says that an optional backend is left out, or stops if it was demanded.
function(fusebench_skip_backend option why)
  if(${option} STREQUAL "ON")
    message(FATAL_ERROR "${option}=ON, but ${why}")
  endif()
  message(STATUS "Building without ${option}: ${why}")
endfunction()
