glyd_library(glyd_files FOLDERS files LINKS glyd_support nlohmann_json::nlohmann_json)
