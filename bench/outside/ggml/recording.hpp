#pragma once

#include <ggml-backend.h>

#include <memory>

#include "bench/outside/ggml/buffer.hpp"
#include "core/backend.hpp"

namespace fusebench::ggml {

/// In `graph` mode all repeats form one ggml graph; in `eager` mode each is a graph, computed and waited for alone.
std::unique_ptr<Recording> record_graphs(std::shared_ptr<ggml_backend> backend, const Program& program, Buffer& memory);

}  // namespace fusebench::ggml
