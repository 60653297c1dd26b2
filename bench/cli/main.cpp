#include "bench/cli/program.hpp"

int main(int argc, char** argv) { return fusebench::run_program(argc, argv); }
