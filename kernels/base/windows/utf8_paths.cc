// Makes std::filesystem::path take and give UTF-8, as it does from GCC 13 on. libstdc++ 12 converts
// through these functions, and its own go by the code page. It is linked statically, so these take
// their place in Glyd alone. A path is converted whole, into a buffer that has room for it.
#include <windows.h>

#include <algorithm>
#include <locale>

using Conversion = std::codecvt<wchar_t, char, std::mbstate_t>;

Conversion::result Conversion::do_in(state_type&, const char* from, const char* from_end,
                                     const char*& from_next, wchar_t* to, wchar_t* to_end,
                                     wchar_t*& to_next) const {
  to_next = to + MultiByteToWideChar(CP_UTF8, 0, from, static_cast<int>(from_end - from), to,
                                     static_cast<int>(to_end - to));
  from_next = to_next == to ? from : from_end;
  return from_next == from_end ? ok : error;
}

Conversion::result Conversion::do_out(state_type&, const wchar_t* from, const wchar_t* from_end,
                                      const wchar_t*& from_next, char* to, char* to_end,
                                      char*& to_next) const {
  to_next = to + WideCharToMultiByte(CP_UTF8, 0, from, static_cast<int>(from_end - from), to,
                                     static_cast<int>(to_end - to), nullptr, nullptr);
  from_next = to_next == to ? from : from_end;
  return from_next == from_end ? ok : error;
}

// With these, all of that part of libstdc++ is replaced.
int Conversion::do_encoding() const noexcept { return 0; }
int Conversion::do_length(state_type&, const char* from, const char* end, size_t most) const {
  return static_cast<int>(std::min<size_t>(end - from, most));
}
int Conversion::do_max_length() const noexcept { return 3; }
