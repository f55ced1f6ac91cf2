glyd_library(glyd_files FOLDERS base files LINKS glyd_base nlohmann_json::nlohmann_json)
glyd_library(glyd_families FOLDERS families LINKS glyd_files glyd_step)
glyd_library(glyd_checkpoint FOLDERS checkpoint packing
  LINKS glyd_families glyd_cpu_kernels PkgConfig::xxhash)
glyd_library(glyd_tokenizer FOLDERS text/tokenizer
  LINKS glyd_files absl::flat_hash_map absl::strings PkgConfig::pcre2 PkgConfig::utf8proc)
glyd_library(glyd_templates FOLDERS text text/jinja text/schema text/replies
  LINKS glyd_tokenizer absl::time)
glyd_library(glyd_engine FOLDERS planning cache engine model verify
  LINKS glyd_checkpoint glyd_templates glyd_cpu_backend glyd_cuda_backend)
add_subdirectory(api)
