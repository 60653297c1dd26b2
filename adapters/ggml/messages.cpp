#include "adapters/ggml/messages.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>

#include "core/errors.hpp"

namespace fusebench {

#define FUSEBENCH_AS_LIST(Type, ...)                                                                    \
  void to_json(Json& json, const Type& value) { json = std::tie(__VA_ARGS__); }                         \
  void from_json(const Json& json, Type& value) {                                                       \
    size_t next = 0;                                                                                    \
    std::apply([&](auto&... member) { (json.at(next++).get_to(member), ...); }, std::tie(__VA_ARGS__)); \
  }

void to_json(Json& json, const Params& params) {
  json = Json::object();
  for (const auto& entry : params) std::visit([&](const auto& held) { json[entry.first] = held; }, entry.second);
}

void from_json(const Json& json, Params& params) {
  for (const auto& [name, value] : json.items()) {
    params.set(name, value.is_string()         ? Value(value.get<std::string>())
                     : value.is_number_float() ? Value(value.get<double>())
                                               : Value(value.get<int64_t>()));
  }
}

FUSEBENCH_AS_LIST(Operand, value.name, value.view.type, value.view.offset, value.view.shape, value.view.stride)
FUSEBENCH_AS_LIST(Step, value.kernel, value.inputs, value.outputs, value.scalars, value.on_host, value.is_result,
                  value.starts_call, value.is_view, value.uses_allocator)
FUSEBENCH_AS_LIST(Program, value.steps, value.bases, value.prelude, value.mode)
FUSEBENCH_AS_LIST(DeviceInfo, value.backend, value.index, value.name, value.driver, value.kind, value.memory_bytes)
FUSEBENCH_AS_LIST(KernelTrace, value.nodes, value.kernels, value.has_fused)

namespace ggml {
namespace {

/// `move` is send or recv, either of which may stop short.
template <class Byte, class Move>
bool move_all(Move move, int socket, Byte* bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t moved = move(socket, bytes + done, count - done, MSG_NOSIGNAL);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

}  // namespace

// CBOR, since scalars may be infinite and paths need not be UTF-8.
void send(int socket, const Json& message) {
  const std::vector<uint8_t> bytes = Json::to_cbor(message);
  const uint64_t count = bytes.size();
  if (move_all(::send, socket, reinterpret_cast<const uint8_t*>(&count), sizeof count))
    move_all(::send, socket, bytes.data(), count);
}

std::optional<Json> receive(int socket) {
  uint64_t count = 0;
  if (!move_all(::recv, socket, reinterpret_cast<uint8_t*>(&count), sizeof count)) return std::nullopt;
  std::vector<uint8_t> bytes(count);
  if (!move_all(::recv, socket, bytes.data(), count)) return std::nullopt;
  return Json::from_cbor(bytes);
}

Json failure_message() {
  const auto as = [](const char* kind, const std::exception& error) {
    return Json{{"failure", kind}, {"what", error.what()}};
  };
  try {
    throw;
  } catch (const OutsideDomain& error) {
    return as("outside domain", error);
  } catch (const Refusal& error) {
    return as("refusal", error);
  } catch (const Unavailable& error) {
    return as("unavailable", error);
  } catch (const UsageError& error) {
    return as("usage", error);
  } catch (const std::exception& error) {
    return as("device", error);
  }
}

void rethrow_failure(const Json& reply) {
  if (!reply.contains("failure")) return;
  const std::string kind = reply["failure"], what = reply["what"];
  if (kind == "outside domain") throw OutsideDomain(what);
  if (kind == "refusal") throw Refusal(what);
  if (kind == "unavailable") throw Unavailable(what);
  if (kind == "usage") throw UsageError(what);
  throw DeviceError(what);
}

SharedMemory::SharedMemory(int file, int64_t offset, int64_t bytes)
    : address_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset)), bytes_(bytes) {
  if (address_ == MAP_FAILED) throw Refusal("too little memory to share with ggml's process");
}

SharedMemory::~SharedMemory() { munmap(address_, bytes_); }

}  // namespace ggml
}  // namespace fusebench
