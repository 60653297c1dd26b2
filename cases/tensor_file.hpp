// The safetensors format: an 8-byte length, a JSON header of that length, then the tensors' bytes.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/host_tensor.hpp"

namespace fusebench {

struct TensorFile {
  std::map<std::string, std::string> metadata;
  /// bf16 and f64 are read as f32, and integers of any width as i32.
  Tensors tensors;
  /// Each tensor's type in the file, such as "BF16". A name here but not in `tensors` is one that cannot be used.
  std::map<std::string, std::string> stored_types;
};

/// Throws UsageError for a truncated file, or a header that does not describe it. Only the tensors that are `wanted`
/// are read, since the file may turn out to be a model's weights.
TensorFile parse_tensor_file(std::string_view bytes, const std::function<bool(const std::string&)>& wanted = {});
std::string serialize(const TensorFile& file);

}  // namespace fusebench
