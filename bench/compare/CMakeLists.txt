fusebench_library(fusebench_compare accuracy.cpp comparison.cpp comparison_text.cpp drift.cpp pairing.cpp ratio.cpp)
target_link_libraries(fusebench_compare PUBLIC fusebench_report)
