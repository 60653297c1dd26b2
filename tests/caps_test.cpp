#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cases/cards.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Caps, ALaterWordOverridesACardsLimit) {
  EXPECT_EQ(parse_caps({"RTX3090", "sms = 10"}),
            (Caps{.multiprocessors = 10, .shared_bytes = 101376, .architecture = 86, .l2_bytes = 6 * kMiB}));
  EXPECT_EQ(parse_caps({}), Caps());
}

TEST(Caps, MistakesAreNamed) {
  const auto refused = [](const std::string& word, const char* message) {
    EXPECT_THAT([&] { parse_caps({word}); }, ThrowsMessage<UsageError>(HasSubstr(message))) << word;
  };
  refused("rtx309", "rtx3090");
  refused("shared_kb=99", "shared_kib");
  refused("threads=64", "at least 128");
  refused("sms=many", "whole number");
}

}  // namespace
}  // namespace fusebench
