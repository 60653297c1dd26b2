// fusebench runs inside the user's Python, as a library, rather than Python inside it. So any version, virtual
// environment or static build of the interpreter works, and nothing is compiled against its headers.
#pragma once

#include <cstdint>
#include <string>

namespace fusebench::python {

/// As in python/fusebench/_bridge.py.
enum class Stage : int { prepare, run, finish, release };

/// Each returns JSON that lasts until the next call. `advance` returns null where all went well.
struct Interpreter {
  const char* (*ask)(const char* request) = nullptr;
  const char* (*advance)(int64_t call, Stage stage, void* stream) = nullptr;
};

/// Empty outside Python.
Interpreter& interpreter();

/// Outside Python, starts this command anew inside the `python3` on PATH. Throws Unavailable if it cannot.
void move_into_python();

}  // namespace fusebench::python
