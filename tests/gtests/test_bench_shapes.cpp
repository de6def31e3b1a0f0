// The benchmark's reading of benchdnn shapes.
#include <stdexcept>

#include "shapes.hpp"
#include "support/catch.hpp"

using bench::parse_shapes;

TEST_CASE("Shapes are read as benchdnn reads them") {
    CHECK(parse_shapes("mb32ic64ih56").front().text() == "32x64x56x56");
    CHECK(parse_shapes("ic7").front().text() == "2x7");
    CHECK(parse_shapes("mb1_ic3_iw9").front().text() == "1x3x9");
    CHECK(parse_shapes("ic3id4").front().text() == "2x3x4x4x4");
    CHECK(parse_shapes("ic3ih4iw5_n\"conv1*3\"").front().text() == "2x3x4x5");
    CHECK(parse_shapes("ic3eps0.5n1").front().epsilon == 0.5F);
    CHECK(parse_shapes("ic3of1").front().text() == "2x3+1");
    CHECK(parse_shapes("standard").size() == 11);
}

TEST_CASE("A wrong shape is refused") {
    const char *word = GENERATE("", "mb32", "ic", "ic0", "ic-3", "ic3ic4", "ic3xy2", "ic3eps-1",
                                "32x64", "ic99999999999999999999", "mb9999999ic9999999");
    CAPTURE(word);
    CHECK_THROWS_AS(parse_shapes(word), std::invalid_argument);
}
