#pragma once

#include <filesystem>
#include <string_view>

#include "cases/models.hpp"

namespace fusebench {

struct ConfigModel {
  Model model;
  std::vector<std::string> left_out;  // the ops that the config does not size, each with the reason
};

/// The model that a Hugging Face config.json describes. Throws UsageError, naming the key or the architecture.
ConfigModel parse_model_config(std::string_view bytes);

/// The same, from the file or from the folder that holds it.
ConfigModel read_model_config(std::filesystem::path path);

}  // namespace fusebench
