// Catch2 2.13 is a single header, which one file must ask for its main().
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
