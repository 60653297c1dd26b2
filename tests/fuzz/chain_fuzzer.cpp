// Any text, as a file or as its chain, either gives an op whose variants lower and print, or a UsageError.
#include "cases/chain.hpp"
#include "cases/chain_file/chain_op.hpp"
#include "codegen/source.hpp"

namespace fusebench {
namespace {

const std::string kBefore = "op = 'fuzz'\noutputs = ['out']\nchain = '''\n";
const std::string kAfter = R"(
'''
params = { n = 3, e = 8, eps = 1e-5 }
inputs = { x.shape = ['n', 2, 'e'], w.shape = ['e'], h = { shape = [9, 'e'], type = 'f16' }, i = { shape = ['n'], type = 'i32', range = [0, 2] } })";

void try_file(const std::string& text) {
  try {
    const OpPointer op = read_chain_op(TomlFile("fuzz", text));
    const Problem problem(Case(*op, "fuzz", {}), 0);
    op->work(problem.params());
    for (const Variant& variant : op->variants()) {
      const Chain chain(problem, variant);
      for (const Step& step : chain.steps()) {
        if (step.generated) codegen::print_glsl(*step.generated, codegen::Schedule(*step.generated));
      }
    }
  } catch (const UsageError&) {
    return;
  } catch (const Refusal&) {
    return;
  }
}

}  // namespace
}  // namespace fusebench

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  fusebench::try_file(text.find("chain") != std::string::npos ? text : fusebench::kBefore + text + fusebench::kAfter);
  return 0;
}
