#include "adapters/ggml/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"

namespace fusebench::ggml {
namespace {

/// Out of the way of the numbers that it gets in the child.
int raised(int descriptor) {
  const int higher = fcntl(descriptor, F_DUPFD_CLOEXEC, kSharedFile + 1);
  close(descriptor);
  return higher;
}

pid_t spawn(const Environment& environment, int socket, int shared_file) {
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!environment.contains({*entry, std::strcspn(*entry, "=")})) settings.emplace_back(*entry);
  }
  for (const auto& [name, value] : environment) {
    if (!value.empty()) settings.push_back(fmt::format("{}={}", name, value));
  }
  std::vector<char*> pointers;
  pointers.reserve(settings.size() + 1);
  for (std::string& setting : settings) pointers.push_back(setting.data());
  pointers.push_back(nullptr);

  std::string program = "fusebench", argument(kServerArgument);
  char* arguments[] = {program.data(), argument.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, kSocket);
  posix_spawn_file_actions_adddup2(&actions, shared_file, kSharedFile);
  pid_t child = 0;
  const int error = posix_spawn(&child, invocation().executable.c_str(), &actions, nullptr, arguments, pointers.data());
  posix_spawn_file_actions_destroy(&actions);
  close(socket);
  if (error != 0) throw Unavailable(fmt::format("cannot start a process for ggml: {}", std::strerror(error)));
  return child;
}

int wait_for(pid_t& child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  child = 0;
  return status;
}

}  // namespace

Process::Process(const Build& build, Environment environment) {
  const std::string shim = build.shim("ggml");
  std::vector<std::string> folders(build.library_folders().begin(), build.library_folders().end());
  const char* inherited = getenv("LD_LIBRARY_PATH");
  environment["LD_LIBRARY_PATH"] =
      fmt::format("{}{}{}", fmt::join(folders, ":"), inherited && *inherited ? ":" : "", inherited ? inherited : "");

  int ends[2] = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  child_.socket = ends[0];
  child_.shared_file = raised(memfd_create("ggml", MFD_CLOEXEC));
  child_.id = spawn(environment, raised(ends[1]), child_.shared_file);
  ask("load", {{"library", build.library("ggml").string()}, {"shim", shim}, {"folders", folders}});
}

Process::Child::~Child() {
  close(socket), close(shared_file);
  if (id > 0) kill(id, SIGKILL), wait_for(id);
}

Json Process::ask(const std::string& request, Json arguments) {
  arguments["request"] = request;
  send(child_.socket, arguments);
  std::optional<Json> reply = receive(child_.socket);
  if (!reply) throw DeviceError("ggml's process " + (id() > 0 ? describe_death(wait_for(child_.id)) : "has gone"));
  rethrow_failure(*reply);
  return std::move(*reply);
}

void Process::release(int64_t handle) const { send(child_.socket, {{"request", "release"}, {"handle", handle}}); }

std::pair<std::unique_ptr<Memory>, int64_t> Process::share(int64_t bytes) {
  const int64_t offset = shared_bytes_;
  shared_bytes_ += round_up(bytes, kMiB);
  if (ftruncate(child_.shared_file, shared_bytes_) != 0)
    throw Refusal("too little memory to share with ggml's process");
  auto memory = std::make_unique<SharedMemory>(child_.shared_file, offset, bytes);
  return {std::move(memory), ask("share", {{"offset", offset}, {"bytes", bytes}}).get<int64_t>()};
}

}  // namespace fusebench::ggml
