// Tables that fill themselves, so that a new kernel or op is a new file and no list to edit.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>

namespace fusebench {

/// One table for each type of entry, by name. It is complete once main() has started.
template <class Entry>
std::map<std::string, Entry, std::less<>>& registry() {
  static std::map<std::string, Entry, std::less<>> entries;
  return entries;
}

/// Define one at namespace scope, beside the code that it names.
template <class Entry>
struct Registration {
  Registration(std::initializer_list<std::pair<const std::string, Entry>> entries) {
    registry<Entry>().insert(entries);
  }
};

/// A file of the source tree, under its path there. CMake's fusebench_embed() registers it.
struct EmbeddedFile {
  const char* text;
};

}  // namespace fusebench
