#include "core/files/json_field.h"

#include <functional>

#include "tests/support/testing.h"

namespace glyd {
namespace {

JsonField Sample() {
  return JsonField::Parse(R"({"a": {"list": [0, {"b\n": -1}, "x"], "n": null}})", "f").value();
}

TEST(JsonField, AFailureNamesTheFileTheFieldAndTheCause) {
  using Field = const JsonField&;
  const std::pair<std::function<void(Field)>, std::string> cases[] = {
      {[](Field a) { a["list"].Item(1)["b\n"].Index(); },
       "f: a.list[1].b\\n must be a whole number from 0 to 2147483647"},
      {[](Field a) { a["list"].Item(3)["c"].Required(); }, "f: a.list[3].c is missing"},
      {[](Field a) { a["n"]["c"].Item(0).Required(); }, "f: a.n.c[0] is missing"},
      {[](Field a) { a["list"]["c"].Required(); }, "f: a.list must be an object"},
      {[](Field a) { a.ForEachItem([](Field) {}); }, "f: a must be a list"},
      {[](Field a) { a.Check(errors::Damaged("other")); }, "f: other"},
  };
  for (const auto& [read, message] : cases) {
    const JsonField root = Sample();
    read(root["a"]);
    EXPECT_FALSE(root.Check(errors::Unsupported("later")));
    EXPECT_EQ(root.status(), errors::Damaged(message));
  }
}

TEST(JsonField, AWalkStopsAtTheFirstFailure) {
  int visited = 0;
  Sample()["a"]["list"].ForEachItem([&](const JsonField& item) { visited += 1 + item.Index(); });
  EXPECT_EQ(visited, 2);
}

TEST(JsonField, TextOfAnotherTypeIsEmptyAndNoFailure) {
  const JsonField list = Sample()["a"]["list"];
  EXPECT_EQ(list.Item(2).text(), "x");
  EXPECT_EQ(list.Item(0).text(), "");
  EXPECT_OK(list.status());
}

}  // namespace
}  // namespace glyd
