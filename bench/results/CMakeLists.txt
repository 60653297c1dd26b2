fusebench_library(fusebench_results
  csv.cpp junit.cpp result_reader.cpp result_writer.cpp rivals.cpp statistics.cpp xml.cpp)
fusebench_compile_together(.)
target_link_libraries(fusebench_results PUBLIC fusebench_core)
