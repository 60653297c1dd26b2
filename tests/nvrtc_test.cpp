// NVRTC needs no GPU, so this much of the generated CUDA is tested anywhere.
#include "cuda/nvrtc.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "cases/chain.hpp"
#include "cases/chain_file/chain_op.hpp"
#include "codegen/source.hpp"
#include "core/files.hpp"

namespace fusebench {
namespace {

void compile_fused(const Op& op, const Params& params, int architecture) {
  const Chain chain(Problem(Case(op, "test", params), 0), op.variants().front());
  for (const Step& step : chain.steps()) {
    if (!step.generated) continue;
    const std::string source = codegen::print_cuda(*step.generated, codegen::Schedule(*step.generated)).text;
    EXPECT_TRUE(cuda::compile(source, architecture).starts_with("\177ELF")) << op.name();
  }
}

TEST(Nvrtc, CompilesTheBundledChains) {
  for (const Op* op : all_ops()) compile_fused(*op, {}, 90);
}

TEST(Nvrtc, CompilesAwkwardAndRandomChains) {
  int count = 0;
  for (const char* folder : {FUSEBENCH_SOURCE_DIR "/tests/data/chains", FUSEBENCH_RANDOM_CHAINS}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().extension() != ".toml") continue;
      const OpPointer op = read_chain_op(TomlFile(entry.path(), read_file(entry.path())));
      compile_fused(*op, {{"layout", count % 3 == 0 ? "random" : "dense"}}, count % 2 == 0 ? 90 : 75);
      ++count;
    }
  }
  EXPECT_GT(count, 60);
}

}  // namespace
}  // namespace fusebench
