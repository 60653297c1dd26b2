#pragma once

namespace fusebench {

/// The whole of fusebench. Returns its exit code.
int run_program(int argc, char** argv);

}  // namespace fusebench
