# Debian's python3-* packages are for the system's interpreter, which need not be the first on PATH.
find_program(FUSEBENCH_PYTHON python3 HINTS /usr/bin)

# fusebench_python_test(NAME) runs NAME.py with the binary's path. One that lacks a tool exits 77, and shows as skipped.
function(fusebench_python_test name)
  if(FUSEBENCH_PYTHON)
    add_test(NAME ${name} COMMAND ${FUSEBENCH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py $<TARGET_FILE:fusebench>)
  else()
    add_test(NAME ${name} COMMAND sh -c "echo 'skipped: install python3'; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
