#include "cases/tensor_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr size_t kLengthBytes = 8;
constexpr int kMaxNesting = 16;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit

template <class Stored>
double decode(const char* element) {
  Stored value;
  std::memcpy(&value, element, sizeof value);
  // An index too wide for i32 is out of range for every op, and stays so.
  using Limits = std::numeric_limits<int32_t>;
  if constexpr (std::is_integral_v<Stored>) return std::clamp<double>(value, Limits::min(), Limits::max());
  return static_cast<double>(value);
}

double decode_bf16(const char* element) {
  return std::bit_cast<float>(static_cast<uint32_t>(decode<uint16_t>(element)) << 16);
}

struct StoredType {
  std::string_view name;
  size_t bytes;
  DType read_as;
  double (*decode)(const char*);  // null where the bytes are used as they are
};

constexpr StoredType kStoredTypes[] = {
    {"F32", 4, DType::f32, nullptr},          {"F16", 2, DType::f16, nullptr},
    {"I32", 4, DType::i32, nullptr},          {"BF16", 2, DType::f32, decode_bf16},
    {"F64", 8, DType::f32, decode<double>},   {"I64", 8, DType::i32, decode<int64_t>},
    {"U64", 8, DType::i32, decode<uint64_t>}, {"U32", 4, DType::i32, decode<uint32_t>},
    {"I16", 2, DType::i32, decode<int16_t>},  {"U16", 2, DType::i32, decode<uint16_t>},
    {"I8", 1, DType::i32, decode<int8_t>},    {"U8", 1, DType::i32, decode<uint8_t>},
};

json parse_header(std::string_view text) {
  const auto limit_nesting = [](int depth, json::parse_event_t, json&) {
    if (depth > kMaxNesting) throw UsageError("its header is nested too deeply to be a safetensors header");
    return true;
  };
  json header = json::parse(text, limit_nesting, false);
  if (!header.is_object()) throw UsageError("its header is not a JSON object; save it with safetensors' save_file");
  return header;
}

Dims whole_numbers(const json& entry, const char* key, const std::string& name) {
  const auto found = entry.find(key);
  const auto is_size = [](const json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() < uint64_t{1} << 62;
  };
  if (found == entry.end() || !found->is_array() || !std::all_of(found->begin(), found->end(), is_size)) {
    throw UsageError(
        fmt::format("the header's '{}' of tensor '{}' is not a list of sizes; save the file again", key, name));
  }
  return found->get<Dims>();
}

ByteRange read_tensor(const std::string& name, const json& entry, std::string_view data, bool is_wanted,
                      TensorFile& file) {
  if (!entry.is_object() || !entry.contains("dtype") || !entry["dtype"].is_string()) {
    throw UsageError(fmt::format("the header gives tensor '{}' no dtype; save the file again", name));
  }
  const Dims shape = whole_numbers(entry, "shape", name);
  const Dims offsets = whole_numbers(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    throw UsageError(fmt::format("the header's data_offsets of tensor '{}' are no range; save the file again", name));
  }
  const ByteRange range{offsets[0], offsets[1]};
  if (range.end > std::ssize(data)) {
    throw UsageError(
        fmt::format("it is truncated: tensor '{}' ends at byte {} of {} bytes of data; copy or save it again", name,
                    range.end, data.size()));
  }
  const std::string& type_name = file.stored_types[name] = entry["dtype"].get<std::string>();
  const auto* type = std::ranges::find(kStoredTypes, type_name, &StoredType::name);
  if (type == std::end(kStoredTypes)) return range;

  auto bytes = static_cast<double>(type->bytes);
  for (const int64_t size : shape) bytes = size == 0 ? 0 : bytes * static_cast<double>(size);
  if (bytes != static_cast<double>(range.size())) {
    throw UsageError(
        fmt::format("the header says that tensor '{}' is {} {}, which is not its {} bytes; save the file again", name,
                    type_name, format_dims(shape), range.size()));
  }
  if (bytes == 0 || !is_wanted) return range;
  HostTensor& tensor = file.tensors[name] = HostTensor(type->read_as, shape);
  const char* stored = data.data() + range.begin;
  if (!type->decode) std::memcpy(tensor.bytes.data(), stored, range.size());
  for (int64_t index = 0; type->decode && index < tensor.elements(); ++index) {
    store_value(tensor.type, tensor.element(index), type->decode(stored + index * type->bytes));
  }
  return range;
}

}  // namespace

TensorFile parse_tensor_file(std::string_view bytes, const std::function<bool(const std::string&)>& wanted) {
  if (bytes.starts_with("version https://git-lfs")) throw UsageError("it is a Git LFS pointer; run `git lfs pull`");
  if (bytes.size() < kLengthBytes) throw UsageError("it is truncated: too short to hold a safetensors header");
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  bytes.remove_prefix(kLengthBytes);
  if (length > std::min<uint64_t>(bytes.size(), kMaxHeaderBytes)) {
    throw UsageError(
        fmt::format("it is truncated, or not safetensors: it claims a header of {} bytes, and {} follow; save it with "
                    "safetensors' save_file",
                    length, bytes.size()));
  }
  const json header = parse_header(bytes.substr(0, length));

  TensorFile file;
  std::map<int64_t, std::pair<int64_t, std::string>> claimed;  // begin to end and owner
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const ByteRange range = read_tensor(name, entry, bytes.substr(length), !wanted || wanted(name), file);
    if (range.size() == 0) continue;
    const auto after = claimed.lower_bound(range.end);
    if (after != claimed.begin() && std::prev(after)->second.first > range.begin) {
      throw UsageError(fmt::format("the header makes tensors '{}' and '{}' overlap; save the file again",
                                   std::prev(after)->second.second, name));
    }
    claimed[range.begin] = {range.end, name};
  }
  if (const auto metadata = header.find("__metadata__"); metadata != header.end() && metadata->is_object()) {
    for (const auto& [key, value] : metadata->items()) {
      if (!value.is_null()) file.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return file;
}

std::string serialize(const TensorFile& file) {
  // Wider types first, so that every tensor is aligned.
  std::vector<const Tensors::value_type*> order;
  for (const auto& entry : file.tensors) order.push_back(&entry);
  std::stable_partition(order.begin(), order.end(), [](const auto* entry) { return entry->second.type != DType::f16; });

  json header = {{"__metadata__", file.metadata}};
  size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    header[name] = {{"dtype", std::ranges::find(kStoredTypes, tensor.type, &StoredType::read_as)->name},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');

  const uint64_t length = text.size();
  std::string bytes(reinterpret_cast<const char*>(&length), kLengthBytes);
  bytes += text;
  for (const auto* entry : order) bytes.append(entry->second.as<char>().data(), entry->second.bytes.size());
  return bytes;
}

}  // namespace fusebench
