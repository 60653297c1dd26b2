add_subdirectory(results)
add_subdirectory(report)
