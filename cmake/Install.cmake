# `cmake --install`, and the archive that `cpack` makes of the same files.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Distributions disagree on the names of these libraries, so the binary takes its own along.
set(bundled ${CMAKE_INSTALL_LIBDIR}/fusebench)
file(RELATIVE_PATH bin_to_bundled ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/fusebench)
set_target_properties(fusebench PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_bundled}")
# That path serves only the binary's own libraries, so it names ICU's data too, which it needs only through another.
set(icu_data -Wl,--push-state,--no-as-needed ICU::data -Wl,--pop-state)
target_link_libraries(fusebench PRIVATE ${icu_data})
install(TARGETS fusebench
  RUNTIME_DEPENDENCIES PRE_INCLUDE_REGEXES "^libbenchmark\\." "^libfmt\\." "^libicu" "^libtomlplusplus" PRE_EXCLUDE_REGEXES "."
  RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR}
  LIBRARY DESTINATION ${bundled})
if(TARGET fusebench_in_python)
  set_target_properties(fusebench_in_python PROPERTIES INSTALL_RPATH "$ORIGIN")
  target_link_libraries(fusebench_in_python PRIVATE ${icu_data})
  install(TARGETS fusebench_in_python LIBRARY DESTINATION ${bundled})
endif()
foreach(library benchmark fmt icu tomlplusplus)
  file(REAL_PATH /usr/share/doc/lib${library}-dev/copyright notice)
  install(FILES ${notice} DESTINATION ${bundled} RENAME lib${library}.copyright OPTIONAL)
endforeach()
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION ${bundled} OPTIONAL)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/fusebench)
add_library(fusebench_plugin INTERFACE)
target_include_directories(fusebench_plugin INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(fusebench_plugin PROPERTIES EXPORT_NAME plugin)
install(DIRECTORY include/fusebench TYPE INCLUDE)
install(TARGETS fusebench_plugin EXPORT fusebench)
install(EXPORT fusebench NAMESPACE fusebench:: FILE fusebench-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(fusebench-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/fusebench-config-version.cmake DESTINATION ${package_dir})

set(shared ${CMAKE_INSTALL_DATADIR}/fusebench)
install(DIRECTORY examples python cases/ops cases/models DESTINATION ${shared} REGEX "\\.[ch]pp$|__pycache__" EXCLUDE)
# The shaders' folder has only links to these two.
install(DIRECTORY vulkan/shaders DESTINATION ${shared} PATTERN *.inc EXCLUDE)
install(FILES core/kernels/activations.inc core/kernels/map_ops.inc DESTINATION ${shared}/shaders)
install(DIRECTORY docs TYPE DOC)
install(FILES LICENSE README.md TYPE DOC OPTIONAL)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME fusebench-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
include(CPack)
