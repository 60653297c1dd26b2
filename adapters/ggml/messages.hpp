// What passes between fusebench and a process that has loaded a ggml.
#pragma once

#include <cstdio>
#include <optional>

#include "core/backend.hpp"
#include "core/json.hpp"

namespace fusebench {

void to_json(Json& json, const Program& value);
void from_json(const Json& json, Program& value);
void to_json(Json& json, const DeviceInfo& value);
void from_json(const Json& json, DeviceInfo& value);
void to_json(Json& json, const KernelTrace& value);
void from_json(const Json& json, KernelTrace& value);

namespace ggml {

/// The one argument with which fusebench is that process.
constexpr std::string_view kServerArgument = "--serve-ggml";
/// In that process: its end of the socket, and the file that holds the host memory of both.
constexpr int kSocket = 3, kSharedFile = 4;

/// A message to a process that has gone is dropped.
void send(int socket, const Json& message);
/// Empty once the other side has gone.
std::optional<Json> receive(int socket);

/// For the exception that is being handled.
Json failure_message();
/// Throws that exception again, if the reply is one.
void rethrow_failure(const Json& reply);

class SharedMemory final : public Memory {
 public:
  SharedMemory(int file, int64_t offset, int64_t bytes);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory() override;

  std::byte* mapped() override { return static_cast<std::byte*>(address_); }

 private:
  void* address_;
  int64_t bytes_;
};

}  // namespace ggml
}  // namespace fusebench
