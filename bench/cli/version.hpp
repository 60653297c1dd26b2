#pragma once

namespace fusebench {

extern const char* const kVersion;
extern const char* const kCommit;  // with `-dirty` after edits, and `unknown` outside a git checkout

}  // namespace fusebench
