find_package(GTest REQUIRED)
include(GoogleTest)

glyd_library(glyd_test_support FOLDERS support LINKS glyd_support GTest::gmock)

