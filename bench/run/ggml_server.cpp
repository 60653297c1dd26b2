#include "bench/run/ggml_server.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <mutex>

#include "adapters/ggml/device.hpp"
#include "adapters/ggml/import/capture.hpp"
#include "adapters/ggml/library.hpp"
#include "adapters/ggml/messages.hpp"
#include "bench/check/device_link.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using ggml::kSocket;

/// ggml may fail where nothing can unwind, such as on its own threads. Its message is still the reason.
[[noreturn]] void report_and_exit() {
  static std::mutex first_alone;
  first_alone.lock();
  if (std::current_exception()) ggml::send(kSocket, ggml::failure_message());
  _exit(1);
}

void on_abort(const std::string& message) {
  try {
    throw DeviceError(message);
  } catch (const DeviceError&) {
    report_and_exit();
  }
}

class Server {
 public:
  Json answer(const std::string& request, const Json& with) {
    if (request == "load") ggml::load_ggml(with["library"], with["shim"].get<std::string>(), with["folders"], on_abort);
    if (request == "devices") return ggml::local_devices();
    if (request == "graphs") return ggml::capture_graphs(with);
    if (request == "open") link_.emplace(ggml::open_local(with["index"], with["threads"], with["traces"]));
    return link_ ? answer(request, with, *link_) : Json();
  }

  void release(int64_t handle) { recordings_.erase(handle), memories_.erase(handle); }

 private:
  Json answer(const std::string& request, const Json& with, DeviceLink& link) {
    const Program program = with.value("program", Program());
    if (request == "require_support") link.require_support(program.steps);
    if (request == "trace") return link.backend().trace(program.steps).value_or(KernelTrace());
    if (request == "allocate") return keep(memories_, link.backend().allocate(with["bytes"], Place::device));
    if (request == "share")
      return keep(memories_, std::make_unique<ggml::SharedMemory>(ggml::kSharedFile, with["offset"], with["bytes"]));
    if (request == "record") return keep(recordings_, link.record(program, *memories_.at(with["memory"])));
    if (request == "copy") {
      std::vector<CopyRange> ranges;
      for (const Json& range : with["ranges"]) ranges.push_back({range[0], range[1], range[2]});
      link.backend().copy(*memories_.at(with["to"]), *memories_.at(with["from"]), ranges);
    }
    if (request != "replay") return {};
    Recording& recording = *recordings_.at(with["recording"]);
    const double seconds = recording.replay();
    return {{"seconds", seconds},
            {"timing_method", recording.timing_method().value_or("host clock, one ggml graph a chain")}};
  }

  int64_t keep(auto& all, auto one) { return all.emplace(++last_handle_, std::move(one)).first->first; }

  std::optional<DeviceLink> link_;
  int64_t last_handle_ = 0;
  std::map<int64_t, std::unique_ptr<Memory>> memories_;
  std::map<int64_t, std::unique_ptr<Recording>> recordings_;
};

}  // namespace

void serve_ggml_if_asked(const std::vector<std::string>& arguments) {
  if (arguments.size() != 1 || arguments[0] != ggml::kServerArgument) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::set_terminate(report_and_exit);
  Server server;
  while (const std::optional<Json> message = ggml::receive(kSocket)) {
    try {
      const std::string request = message->at("request");
      request == "release" ? server.release(message->at("handle"))
                           : ggml::send(kSocket, server.answer(request, *message));
    } catch (const std::exception&) {
      ggml::send(kSocket, ggml::failure_message());
    }
  }
  _exit(0);  // a broken driver may hang in its destructors
}

}  // namespace fusebench
