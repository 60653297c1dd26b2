#pragma once

#include <filesystem>
#include <string_view>

#include "cases/models.hpp"

namespace fusebench {

/// The model that a Hugging Face config.json describes. Throws UsageError, naming the key or the architecture.
Model parse_model_config(std::string_view bytes);

/// The same, from the file or from the folder that holds it.
Model read_model_config(std::filesystem::path path);

}  // namespace fusebench
