// What the tests need of the system, where C++ has nothing for it on every one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

namespace glyd {

// Not through operator new, which tests replace. Null where there is no memory.
void* AllocateAligned(size_t size, size_t alignment);
void FreeAligned(void* bytes);

// What all threads of this process have used.
double ProcessorSeconds();

// The name for setlocale(). Its files, if it needs any, go in `folder`.
std::optional<std::string> MakeGermanLocale(const std::filesystem::path& folder);

}  // namespace glyd
