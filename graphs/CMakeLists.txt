glyd_library(glyd_step FOLDERS . LINKS glyd_support)
