#include "adapters/python/interpreter.hpp"
#include "bench/cli/program.hpp"
#include "core/process.hpp"

using fusebench::python::Interpreter;

/// For python/host.py.
extern "C" int fusebench_main(int argc, char** argv, const char* executable, decltype(Interpreter::ask) ask,
                              decltype(Interpreter::advance) advance) {
  fusebench::invocation().executable = executable;
  fusebench::python::interpreter() = {ask, advance};
  return fusebench::run_program(argc, argv);
}
