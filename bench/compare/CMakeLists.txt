fusebench_library(fusebench_compare accuracy.cpp comparison.cpp comparison_text.cpp drift.cpp pairing.cpp ratio.cpp
  side_by_side.cpp slow_spots.cpp)
fusebench_compile_together(.)
target_link_libraries(fusebench_compare PUBLIC fusebench_report)
