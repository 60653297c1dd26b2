add_subdirectory(results)
