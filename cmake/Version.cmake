# Run at build time, since the commit changes without CMake noticing. The file is rewritten only when it differs.

set(commit unknown)
if(EXISTS ${source}/.git)
  execute_process(COMMAND git -C ${source} describe --always --dirty --abbrev=12 --exclude=*
    OUTPUT_VARIABLE described OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(described)
    set(commit ${described})
  endif()
endif()
file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "bench/cli/version.hpp"

const char* const fusebench::kVersion = "@version@";
const char* const fusebench::kCommit = "@commit@";
]])
