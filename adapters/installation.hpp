// The files that go with the binary: beside it in a build folder, and under share/ or lib/ once installed.
#pragma once

#include <filesystem>

namespace fusebench {

std::filesystem::path shipped_data(const std::string& name);
std::filesystem::path shipped_library(const std::string& name);

}  // namespace fusebench
