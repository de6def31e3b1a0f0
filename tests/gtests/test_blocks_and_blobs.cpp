// Descriptors that are made from their parts, or from stored bytes.
#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Desc rebuilt(const Desc &md) {
    return Desc::with_blocks(md.get_dims(), md.get_data_type(), md.get_strides(),
                             md.get_inner_blks(), md.get_inner_idxs(), md.get_submemory_offset());
}

Desc slice_of_blocks() {
    return Desc({4, 35, 3}, Type::bf16, Tag::nCw8c).submemory_desc({2, 19, 2}, {1, 16, 1});
}

}  // namespace

TEST_CASE("A descriptor's own facts describe it again") {
    const Dims dims{3, 35, 2, 5};
    for (const Tag tag : {Tag::nchw, Tag::nhwc, Tag::nChw4c, Tag::nChw32c, Tag::NChw16n16c}) {
        const Desc md(dims, Type::f32, tag);
        CHECK(rebuilt(md) == md);
        CHECK(rebuilt(md).get_padded_dims() == md.get_padded_dims());
    }
    CHECK(rebuilt(slice_of_blocks()) == slice_of_blocks());
    CHECK(Desc::with_blocks({2, 3}, Type::f32, {3, 1}, {1}, {1}) ==
          Desc({2, 3}, Type::f32, Tag::nc));
}

TEST_CASE("Wrong blocks are refused by name") {
    const auto make = [](const Dims &strides, const Dims &sizes, const Dims &axes,
                         int64_t offset = 0) {
        return [=] { Desc::with_blocks({2, 16, 4}, Type::f32, strides, sizes, axes, offset); };
    };
    CHECK_NOTHROW(make({64, 32, 8}, {8}, {1})());
    check_invalid(make({64, 32, 4}, {8}, {1}), {"strides[2] is 4", "at least 8"});
    check_invalid(make({63, 32, 8}, {8}, {1}), {"strides[0] is 63"});
    check_invalid(make({64, 32, 8}, {0}, {1}), {"inner_blks[0] is 0"});
    check_invalid(make({64, 32, 8}, {8}, {3}), {"inner_idxs[0] is 3"});
    check_invalid(make({64, 32, 8}, {8}, {1}, -1), {"offset is -1"});
    check_unimplemented(make({64, 32, 8}, {6}, {1}), {"inner_blks[0] is 6", "power of two"});
    check_unimplemented(make({64, 32, 8}, {2, 4}, {1, 1}), {"inner_idxs is 1x1"});
}

TEST_CASE("Any blocks, gaps and offset are normalized and copied", "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 120));
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(2, 4), 1500);
    Problem problem(dice.blocked(dims, dice.type()));
    if (dice.one_in(3)) problem.dst = problem.diff_dst = dice.blocked(dims, dice.type());
    problem.layer = dice.one_in(3);
    if (!problem.layer && dims.size() > 2 && dice.one_in(3))
        problem.groups = dims[1] % 2 == 0 ? 2 : 1;
    problem.flags = Flags::use_scale | Flags::use_shift;
    if (!problem.layer && problem.groups == 0 && dice.one_in(3))
        problem.flags |= Flags::fuse_norm_relu;
    problem.fill_the_rest(seed);
    check_every_implementation(problem);

    const Tensor from(problem.src, problem.inputs.at(BNORM_ARG_SRC));
    const Tensor to(dice.blocked(dims, Type::f32));
    bnorm::reorder(from.memory(), to.memory()).execute(stream(), from.memory(), to.memory());
    CHECK(to.is_tidy());
    CHECK((to.values() == from.values()));
}

TEST_CASE("A blob gives its descriptor back") {
    for (const Desc &md : {Desc(), Desc({2, 3}, Type::u8, Tag::any), slice_of_blocks(),
                           Desc({2, 0}, Type::f32, Tag::cn),
                           Desc({BNORM_RUNTIME_DIM_VAL, 20, 3}, Type::f32, Tag::nCw8c),
                           Desc({2, 3}, Type::f64, Dims{0, 2}),
                           Desc({1, 35, 6}, Type::f32, Tag::nCw8c).reshape({35, 1, 2, 3})}) {
        const Desc copy(md.get_blob());
        CHECK(copy == md);
        CHECK(copy.get_blob() == md.get_blob());
    }
}

TEST_CASE("The formats of a blob are those that users have stored") {
    Dims fields{3, bnorm_bf16, bnorm_blocked, 1, 176, 1};
    for (Dims list : {Dims{2, 19, 2}, Dims{120, 24, 8}, Dims{8}, Dims{1}}) {
        list.resize(12);
        fields.insert(fields.end(), list.begin(), list.end());
    }
    Bytes stored{'b', 'n', 'o', 'r', 'm', 'm', 'd', '1'};
    for (const int64_t field : fields) {
        for (int shift = 0; shift < 64; shift += 8) stored.push_back(field >> shift & 0xff);
    }
    CHECK(Desc(stored) == slice_of_blocks());

    stored[7] = '2';
    uint64_t checksum = 0xcbf29ce484222325;
    for (const uint8_t byte : stored) checksum = (checksum ^ byte) * 0x100000001b3;
    for (int i = 0; i < 4; ++i) stored[52 + i] = checksum >> 8 * i & 0xff;
    CHECK(Desc(stored) == slice_of_blocks());
    CHECK(slice_of_blocks().get_blob() == stored);
}

TEST_CASE("A blob with any bit flipped is refused") {
    const Bytes good = slice_of_blocks().get_blob();
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
        Bytes blob = good;
        blob[bit / 8] ^= 1 << bit % 8;
        bnorm_memory_desc_t opened = nullptr;
        refused +=
            bnorm_memory_desc_create_with_blob(&opened, blob.data()) == bnorm_invalid_arguments;
    }
    CHECK(refused == 8 * good.size());
    check_invalid([&] { return Desc(Bytes(good.size())); }, {"does not start with"});
    CHECK_THROWS_AS(Desc(Bytes(good.begin(), good.end() - 1)), bnorm::error);
    size_t size = 1;
    Bytes room(1);
    check_refusal(bnorm_memory_desc_get_blob(room.data(), &size, Desc().get()),
                  bnorm_invalid_arguments, {"size is 1"});
}
