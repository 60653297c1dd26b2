fusebench_library(fusebench_results
  csv.cpp json.cpp junit.cpp result_reader.cpp result_writer.cpp rivals.cpp statistics.cpp xml.cpp)
target_link_libraries(fusebench_results PUBLIC fusebench_core nlohmann_json::nlohmann_json)
