set(FUSEBENCH_GGML "" CACHE PATH "A build folder or an install prefix of llama.cpp or ggml, for --backend ggml")

if(NOT FUSEBENCH_GGML)
  fusebench_library(fusebench_ggml absent.cpp)
  target_link_libraries(fusebench_ggml PUBLIC fusebench_core)
  return()
endif()

# ggml's CMake package works only once installed, and caches its answers, so this looks for the files themselves.
# A build folder has no headers, but knows where its sources are.
set(header_roots ${FUSEBENCH_GGML})
if(EXISTS ${FUSEBENCH_GGML}/CMakeCache.txt)
  load_cache(${FUSEBENCH_GGML} READ_WITH_PREFIX their_ CMAKE_HOME_DIRECTORY)
  set(header_roots ${their_CMAKE_HOME_DIRECTORY}/ggml ${their_CMAKE_HOME_DIRECTORY})
endif()
set(search NO_CACHE NO_DEFAULT_PATH)
set(library_folders bin src lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
find_path(ggml_headers ggml-backend.h PATHS ${header_roots} PATH_SUFFIXES include ${search})
find_library(ggml_library libggml.so PATHS ${FUSEBENCH_GGML} PATH_SUFFIXES ${library_folders} ${search})
find_library(ggml_base_library libggml-base.so PATHS ${FUSEBENCH_GGML} PATH_SUFFIXES ${library_folders} ${search})
if(NOT ggml_headers OR NOT ggml_library OR NOT ggml_base_library)
  message(FATAL_ERROR "FUSEBENCH_GGML=${FUSEBENCH_GGML} lacks ggml-backend.h, libggml.so or libggml-base.so. Name the "
    "build folder or the install prefix of a llama.cpp or ggml that was built with BUILD_SHARED_LIBS=ON, its default.")
endif()
file(STRINGS ${ggml_headers}/ggml.h is_recent_enough REGEX "ggml_scale_bias")
if(NOT is_recent_enough)
  message(FATAL_ERROR "The ggml in ${FUSEBENCH_GGML} is too old: use one from August 2025 or later.")
endif()
message(STATUS "Using ggml: ${ggml_library}")

fusebench_library(fusebench_ggml
  backend.cpp buffer.cpp library.cpp node_chain.cpp recent_ops.cpp recording.cpp translate.cpp)
# A prefix may hold other versions of our own dependencies, so only ggml's headers go on the include path.
foreach(header ggml.h ggml-alloc.h ggml-backend.h ggml-cpp.h gguf.h)
  configure_file(${ggml_headers}/${header} include/${header} COPYONLY)
endforeach()
target_include_directories(fusebench_ggml SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(fusebench_ggml PUBLIC fusebench_cases PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

# A prefix may also hold the newer libgomp and libstdc++ that its ggml needs, and CMake would warn that they hide the
# system's. Imported as static, the libraries are only passed to the linker, and the search path is ours to set.
foreach(library ggml_library ggml_base_library)
  add_library(fusebench_${library} STATIC IMPORTED GLOBAL)
  set_target_properties(fusebench_${library} PROPERTIES IMPORTED_LOCATION ${${library}})
  target_link_libraries(fusebench_ggml PRIVATE fusebench_${library})
endforeach()
cmake_path(GET ggml_library PARENT_PATH ggml_folder)
# What its backends need, such as a GPU's driver, is a matter for run time.
target_link_options(fusebench_ggml INTERFACE "LINKER:-rpath,${ggml_folder}" LINKER:--allow-shlib-undefined)
