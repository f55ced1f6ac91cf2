#include "core/text/schema/formats.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "core/text/schema/grammar.h"
#include "core/text/schema/languages.h"

namespace glyd::schema {
namespace {

struct Grammars {
  std::string written;  // these two match the whole string
  std::string wide;
  std::string unwritten = "[]";  // this one matches anywhere
  int64_t longest = kNoBound;
};

// RFC 3339, less the year 0 and leap seconds, which Python refuses.
Grammars Date() {
  const char* year = R"((?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]))";
  const char* day =
      R"((?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31))";
  const char* fourth = "(?:0[48]|[2468][048]|[13579][26])";
  return {absl::StrCat("(?:", year, "-", day, R"(|(?:\d\d)", fourth, "|", fourth, "00)-02-29)"),
          R"(\d{4}-\d\d-\d\d)"};
}

Grammars Time() {
  const char* minute = R"((?:[01]\d|2[0-3]):[0-5]\d)";
  return {absl::StrCat(minute, R"(:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-])", minute, ")"),
          R"(\d\d:\d\d:\d\d.*)"};
}

Grammars DateTime() {
  return {Date().written + "T" + Time().written, Date().wide + "." + Time().wide};
}

// RFC 3339, appendix A.
Grammars Duration() {
  const auto run = [](char first, char second, char third) {
    const auto unit = [](char letter) { return std::string(R"(\d{1,9})") + letter; };
    const std::string from_second = absl::StrCat(unit(second), "(?:", unit(third), ")?");
    return absl::StrCat("(?:", unit(first), "(?:", from_second, ")?|", from_second, "|",
                        unit(third), ")");
  };
  const std::string time = "T" + run('H', 'M', 'S');
  return {absl::StrCat("P(?:", run('Y', 'M', 'D'), "(?:", time, ")?|", time, R"(|\d{1,9}W))"),
          R"([Pp][\dTt].*)"};
}

constexpr char kLabel[] = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?";

// RFC 1123. Whether a label that starts with xn-- is valid depends on its Punycode.
Grammars Hostname() {
  return {absl::StrCat(kLabel, R"((?:\.)", kLabel, ")*"), "[A-Za-z0-9.-]+", R"((?:^|\.)[Xx][Nn]--)",
          253};
}

// RFC 5321, with no quoted name or bracketed address, and with a dot in the domain.
Grammars Email() {
  const char* atom = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+";
  return {absl::StrCat(atom, R"((?:\.)", atom, ")*@", kLabel, R"((?:\.)", kLabel, ")+"),
          "[^]*@[^]*", R"(^[^@]{65}|@(?:.*\.)?[Xx][Nn]--)", 254};
}

Grammars Uuid() {
  const char* uuid = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}";
  return {uuid, uuid};
}

Grammars Ipv4() {
  const char* octet = R"((?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  return {absl::StrCat(octet, R"((?:\.)", octet, "){3}"), R"(\d+(?:\.\d+){3})"};
}

// RFC 3986, 3.2.2: eight groups, of which :: stands for one or more, and an IPv4 address for the
// last two.
Grammars Ipv6() {
  const std::string group = "[0-9A-Fa-f]{1,4}";
  const auto groups = [&](int count) { return absl::StrCat("(?:", group, ":){", count, "}"); };
  const auto up_to = [&](int count) {
    return count == 0 ? "" : absl::StrCat("(?:", group, "(?::", group, "){0,", count - 1, "})?");
  };
  std::string first_six = groups(6);
  for (int before = 0; before <= 5; ++before) {
    absl::StrAppend(&first_six, "|", up_to(before), "::", groups(5 - before));
  }
  return {absl::StrCat("(?:(?:", first_six, ")(?:", group, ":", group, "|", Ipv4().written, ")|",
                       up_to(6), "::", group, "|", up_to(7), "::)"),
          "[0-9A-Fa-f]*:[0-9A-Fa-f:.]*"};
}

// RFC 3986.
Grammars Uri() {
  const auto any_of = [](const char* more) {
    return absl::StrCat("(?:[A-Za-z0-9._~!$&'()*+,;=", more, "-]|%[0-9A-Fa-f]{2})");
  };
  const char* scheme = "[A-Za-z][A-Za-z0-9+.-]*:";
  const std::string authority = absl::StrCat("(?:", any_of(":"), R"(*@)?(?:\[)", Ipv6().written,
                                             R"(\]|)", any_of(""), R"(*)(?::\d*)?)");
  const std::string path = any_of(":@/") + "*";
  const std::string query = any_of(":@/?") + "*";
  return {absl::StrCat(scheme, "(?://", authority, "(?:/", path, ")?|/?(?:", any_of(":@"), path,
                       R"()?)(?:\?)", query, ")?(?:#", query, ")?"),
          absl::StrCat(scheme, "[^]*")};
}

// RFC 6570, less the operators that it reserves.
Grammars UriTemplate() {
  const char* escape = "%[0-9A-Fa-f]{2}";
  const std::string letter = absl::StrCat(R"((?:\w|)", escape, ")");
  const std::string variable =
      absl::StrCat(letter, R"((?:\.?)", letter, R"()*(?::[1-9]\d{0,3}|\*)?)");
  return {absl::StrCat(R"((?:[!#$&(-;=?-\[\]_a-z~\u00a0-\ud7ff]|)", escape, R"(|\{[+#./;?&]?)",
                       variable, "(?:,", variable, R"()*\})*)"),
          "[^]*"};
}

StringFormat Build(const Grammars& grammars) {
  Languages languages;
  const auto whole = [&](const std::string& pattern) {
    return *languages.OfPattern("^(?:" + pattern + ")$");
  };
  return {languages.Without(whole(grammars.written), *languages.OfPattern(grammars.unwritten)),
          whole(grammars.wide), grammars.longest};
}

// Never destroyed, since another thread may compile a schema while the process exits.
template <Grammars (*Describe)()>
const StringFormat* Built() {
  static const StringFormat* const format = new StringFormat(Build(Describe()));
  return format;
}

}  // namespace

const StringFormat* FindStringFormat(std::string_view name) {
  if (name == "date") return Built<Date>();
  if (name == "time") return Built<Time>();
  if (name == "date-time") return Built<DateTime>();
  if (name == "duration") return Built<Duration>();
  if (name == "email") return Built<Email>();
  if (name == "hostname") return Built<Hostname>();
  if (name == "ipv4") return Built<Ipv4>();
  if (name == "ipv6") return Built<Ipv6>();
  if (name == "uri") return Built<Uri>();
  if (name == "uri-template") return Built<UriTemplate>();
  if (name == "uuid") return Built<Uuid>();
  return nullptr;
}

NumberRange RangeOfFormat(std::string_view name) {
  const bool is_unsigned = name.starts_with('u');
  if (is_unsigned) name.remove_prefix(1);
  NumberRange range = NumberRange::Integers();
  if (is_unsigned) range.least_integer = 0;
  if (name == "int128") return range;  // any 38 digits fit
  for (const int bits : {8, 16, 32, 64}) {
    // schemars calls isize and usize int and uint.
    if (name != absl::StrCat("int", bits) && (name != "int" || bits != 64)) continue;
    range.most_integer = (absl::int128(1) << (is_unsigned ? bits : bits - 1)) - 1;
    if (!is_unsigned) range.least_integer = -range.most_integer - 1;
    return range;
  }
  return {};
}

}  // namespace glyd::schema
