glyd_library(glyd_files FOLDERS files LINKS glyd_support nlohmann_json::nlohmann_json)
glyd_library(glyd_checkpoint FOLDERS checkpoint packed
  LINKS glyd_files glyd_step PkgConfig::xxhash)
glyd_library(glyd_tokenizer FOLDERS text/tokenizer
  LINKS glyd_files absl::flat_hash_map absl::strings PkgConfig::pcre2 PkgConfig::utf8proc)
glyd_library(glyd_templates FOLDERS text text/jinja text/schema text/replies
  LINKS glyd_files absl::time PkgConfig::utf8proc)
glyd_library(glyd_engine FOLDERS engine verify
  LINKS glyd_checkpoint glyd_tokenizer glyd_templates glyd_cpu_backend glyd_cuda_backend
        PkgConfig::xxhash)
add_subdirectory(api)
