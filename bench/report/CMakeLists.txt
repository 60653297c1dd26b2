# The page's parts, joined into one string literal. CMake runs again when one of them changes.
foreach(part page.html page.css elements.js savings.js scaling.js tables.js main.js)
  string(MAKE_C_IDENTIFIER ${part} variable)
  file(READ page/${part} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT report_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)

fusebench_library(fusebench_report
  html.cpp labels.cpp markdown.cpp merge.cpp outputs.cpp overview.cpp peers.cpp svg.cpp table.cpp)
fusebench_compile_together(.)
target_include_directories(fusebench_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fusebench_report PUBLIC fusebench_results)
