// A model's files that change while it is being read.
#include <filesystem>

#include "tests/core/api/harness.h"

namespace glyd {
namespace {

// Replaces the file with a longer one at the first report of progress, as rsync would.
struct Meddler {
  static void OnProgress(void* context, int64_t, int64_t) {
    Meddler& self = *static_cast<Meddler*>(context);
    if (self.changes++ > 0) return;
    const auto file = self.folder / self.name;
    const auto longer = self.scratch.Write("new", ReadWholeFile(file) + " ");
    std::filesystem::rename(file, self.scratch.path() / "old");  // Windows replaces no open file
    std::filesystem::rename(longer, file);
  }

  const std::string name;
  const ScratchFolder scratch;
  const std::filesystem::path folder = CopyChatModel(scratch);
  int changes = 0;
};

TEST(ChangedFilesTest, EndALoadAndAVerification) {
  for (const std::string name : {"model.safetensors", "config.json", "tokenizer.json"}) {
    for (const bool verify : {false, true}) {
      Meddler meddler{name};
      const auto options = Options({{"device", "cpu"}, {"threads", 1}});
      Must(glyd_options_on_progress(options, Meddler::OnProgress, &meddler));
      Owned<glyd_model> model;
      Owned<glyd_facts> facts;
      const std::string name_of_folder = meddler.folder.string();
      const char* const folder = name_of_folder.c_str();
      EXPECT_TRUE(FailsWith(verify ? glyd_model_verify(folder, options, facts.out())
                                   : glyd_model_load(folder, options, model.out()),
                            GLYD_ERROR_DAMAGED, name + ": it changed while it was being read"));
    }
  }
}

}  // namespace
}  // namespace glyd
