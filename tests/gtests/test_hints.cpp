// A backward descriptor must be the gradient of its hint.
#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

enum class Kind { batch, layer, group };

Problem problem_of(Kind kind) {
    Problem problem({{2, 8, 6}, Type::f32, Tag::ncw});
    problem.layer = kind == Kind::layer;
    problem.groups = kind == Kind::group ? 4 : 0;
    return problem;
}

// The two are refused as each other's hint.
void check_disagreement(const Problem &a, const Problem &b, const char *word) {
    check_unimplemented([&] { a.backward_desc(b.forward_desc()); }, {"hint_fwd_pd", word});
    check_unimplemented([&] { b.backward_desc(a.forward_desc()); }, {"hint_fwd_pd", word});
}

}  // namespace

TEST_CASE("A backward pass must have the activation of its hint") {
    const Problem plain = problem_of(GENERATE(Kind::batch, Kind::layer, Kind::group));
    Problem activated = plain;
    activated.post_op = GENERATE(silu(), relu6(), leaky_relu(0), leaky_relu(0.1F));
    CHECK(activated.backward_desc(activated.forward_desc()));
    check_disagreement(plain, activated, "another activation");

    Problem other = activated;
    other.post_op = leaky_relu(0.2F);
    check_unimplemented([&] { other.backward_desc(activated.forward_desc()); }, {"activation"});
    other = activated;
    other.more_post_ops = {silu()};
    check_unimplemented([&] { activated.backward_desc(other.forward_desc()); }, {"activation"});
}

TEST_CASE("A backward pass must have all else that its gradient depends on") {
    const Kind kind = GENERATE(Kind::batch, Kind::layer, Kind::group);
    Problem usual = problem_of(kind);
    const auto check_change = [&](const char *word, const auto &change) {
        Problem changed = usual;
        change(changed);
        check_disagreement(usual, changed, word);
    };
    check_change("flags", [](Problem &p) { p.flags |= Flags::use_global_stats; });
    check_change("epsilon", [](Problem &p) { p.epsilon = 1e-3F; });
    check_change("kind", [](Problem &p) { p = problem_of(p.layer ? Kind::batch : Kind::layer); });
    if (kind != Kind::layer)
        check_change("mask", [](Problem &p) { p.mask = {{2, 1, 6}, Type::u8, Tag::ncw}; });
    if (kind == Kind::group) check_change("group", [](Problem &p) { p.groups = 2; });
    if (kind == Kind::batch) check_change("axes", [](Problem &p) { p.axes = {0, 1}; });
    const Problem unscaled = usual;
    usual.flags = Flags::use_scale;
    check_unimplemented([&] { unscaled.backward_desc(usual.forward_desc()); }, {"flags"});
    CHECK(usual.backward_desc(unscaled.forward_desc()));
    if (kind == Kind::layer) {
        check_change("flags", [](Problem &p) { p.flags |= Flags::rms_norm; });
        check_change("flags", [](Problem &p) { p.flags |= Flags::add_one_to_scale; });
    }
    usual.post_op = silu();
    check_change("flags", [](Problem &p) { p.flags |= Flags::use_shift; });
    check_unimplemented([&] { usual.backward_desc(usual.backward_desc(usual.forward_desc())); },
                        {"is a backward pass"});
}

TEST_CASE("In f64, epsilon must agree in all its digits") {
    const Problem rounded({{4, 2}, Type::f64, Tag::nc});
    Problem exact = rounded;
    exact.epsilon = 1e-5;
    check_disagreement(rounded, exact, "epsilon");
}

TEST_CASE("A hint may differ in what leaves the gradient right") {
    const Problem plain = problem_of(Kind::batch);
    Problem hint({{5, 8, 3}, Type::bf16, Tag::nwc});
    hint.flags = GENERATE(Flags::use_shift, Flags::use_inv_std, Flags::update_running_stats,
                          Flags::fuse_norm_relu, Flags::fuse_norm_add_relu, Flags::fuse_norm_add);
    CHECK(plain.backward_desc(hint.forward_desc()));
}

TEST_CASE("A flag's ReLU does not excuse a post-op that the hint lacks") {
    Problem problem = problem_of(Kind::batch);
    problem.flags = Flags::fuse_norm_relu;
    const bnorm::primitive_desc hint = problem.forward_desc();
    problem.post_op = leaky_relu(0);
    check_unimplemented([&] { problem.backward_desc(hint); }, {"another activation"});
}
