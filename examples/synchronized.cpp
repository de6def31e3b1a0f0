// Synchronized batch normalization over MPI. Run it with `mpiexec -n 2`.
//
// The ranks have shards of different sizes. Each checks its results against those of the whole
// batch in f64, computed in one piece.
#include <mpi.h>

#include <algorithm>
#include <bnorm.hpp>
#include <cmath>
#include <cstdio>
#include <vector>

using namespace bnorm;

namespace {

using Arguments = std::unordered_map<int, memory>;

constexpr memory::dim channels = 6;
constexpr memory::dim pixels = 50;
constexpr memory::dim image = channels * pixels;
constexpr float epsilon = 1e-5F;
const auto flags = normalization_flags::use_scale | normalization_flags::use_shift;

template <class T>
T *values_of(const memory &tensor) {
    return static_cast<T *>(tensor.get_data_handle());
}

// Allocates whichever of `outputs` are not there yet, and executes.
void execute(const primitive_desc &desc, Arguments &args, std::initializer_list<int> outputs) {
    for (const int id : outputs) args.emplace(id, memory(desc.arg_desc(id), desc.get_engine()));
    stream queue(desc.get_engine());
    primitive(desc).execute(queue, args);
    queue.wait();
}

primitive_attr only(phase part) {
    primitive_attr attr;
    attr.set_phase(part);
    return attr;
}

void synchronized_forward(const engine &cpu, Arguments &args) {
    const memory::desc data = args.at(BNORM_ARG_SRC).get_desc();
    const auto describe = [&](phase part) {
        return batch_normalization_forward::primitive_desc(cpu, prop_kind::forward_training, data,
                                                           data, epsilon, flags, only(part));
    };
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const moments_merge::primitive_desc merge(cpu, ranks, channels);
    args[BNORM_ARG_SHARD_MOMENTS] = memory(merge.arg_desc(BNORM_ARG_SHARD_MOMENTS), cpu);

    execute(describe(phase::reduce), args, {BNORM_ARG_MOMENTS});
    MPI_Allgather(values_of<double>(args.at(BNORM_ARG_MOMENTS)), 3 * channels, MPI_DOUBLE,
                  values_of<double>(args.at(BNORM_ARG_SHARD_MOMENTS)), 3 * channels, MPI_DOUBLE,
                  MPI_COMM_WORLD);
    execute(merge, args, {});
    execute(describe(phase::apply), args, {BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE});
}

// The reduce phase writes this shard's part of the parameters' gradients, and the apply phase
// replaces it with the whole batch's.
void synchronized_backward(const engine &cpu, Arguments &args) {
    const memory::desc data = args.at(BNORM_ARG_SRC).get_desc();
    const auto describe = [&](phase part) {
        return batch_normalization_backward::primitive_desc(cpu, prop_kind::backward, data, data,
                                                            data, epsilon, flags, {}, only(part));
    };
    execute(describe(phase::reduce), args,
            {BNORM_ARG_GRADIENT_SUMS, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT});
    MPI_Allreduce(MPI_IN_PLACE, values_of<double>(args.at(BNORM_ARG_GRADIENT_SUMS)), 3 * channels,
                  MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    execute(describe(phase::apply), args, {BNORM_ARG_DIFF_SRC});
}

// The inputs for some images of a batch that every rank can make up.
template <class T>
Arguments make_inputs(const engine &cpu, memory::dim first_image, memory::dim images) {
    const auto type = sizeof(T) == sizeof(float) ? memory::data_type::f32 : memory::data_type::f64;
    const memory::desc data({images, channels, pixels}, type, memory::format_tag::ncw);
    const memory::desc vector({channels}, type, memory::format_tag::x);
    Arguments args{{BNORM_ARG_SRC, {data, cpu}},
                   {BNORM_ARG_DIFF_DST, {data, cpu}},
                   {BNORM_ARG_SCALE, {vector, cpu}},
                   {BNORM_ARG_SHIFT, {vector, cpu}}};
    for (memory::dim i = 0; i < images * image; ++i) {
        const auto index = static_cast<float>(first_image * image + i);
        values_of<T>(args[BNORM_ARG_SRC])[i] = 1000 + index / 1000 + std::sin(index);
        values_of<T>(args[BNORM_ARG_DIFF_DST])[i] = std::cos(index * 0.7F);
    }
    std::fill_n(values_of<T>(args[BNORM_ARG_SCALE]), channels, 1);
    std::fill_n(values_of<T>(args[BNORM_ARG_SHIFT]), channels, 0);
    return args;
}

// Gradients are judged from the statistics that they were given, which are the shard's.
Arguments whole_batch_in_f64(const engine &cpu, memory::dim images, const Arguments &shard) {
    Arguments args = make_inputs<double>(cpu, 0, images);
    const memory::desc data = args.at(BNORM_ARG_SRC).get_desc();
    const batch_normalization_forward::primitive_desc forward(cpu, prop_kind::forward_training,
                                                              data, data, epsilon, flags);
    execute(forward, args, {BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE});
    for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE}) {
        std::copy_n(values_of<float>(shard.at(id)), channels, values_of<double>(args.at(id)));
    }
    execute(batch_normalization_backward::primitive_desc(cpu, prop_kind::backward, data, data, data,
                                                         epsilon, flags, forward),
            args, {BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT});
    return args;
}

bool run(int rank, int ranks) {
    const engine cpu(engine::kind::cpu, 0);
    // Rank r has 3r + 1 images.
    const auto images_before = [](memory::dim r) { return r * (3 * r - 1) / 2; };
    const memory::dim first = images_before(rank);
    const memory::dim images = images_before(rank + 1) - first;
    Arguments shard = make_inputs<float>(cpu, first, images);
    synchronized_forward(cpu, shard);
    synchronized_backward(cpu, shard);

    const Arguments whole = whole_batch_in_f64(cpu, images_before(ranks), shard);
    const auto error = [&](int id, memory::dim start, memory::dim count) {
        double worst = 0;
        for (memory::dim i = 0; i < count; ++i) {
            const double exact = values_of<double>(whole.at(id))[start + i];
            const double own =
                std::fabs(values_of<float>(shard.at(id))[i] - exact) / (1 + std::fabs(exact));
            worst = own <= worst || std::isnan(worst) ? worst : own;
        }
        return worst;
    };
    const double errors[] = {error(BNORM_ARG_DST, first * image, images * image),
                             error(BNORM_ARG_DIFF_SRC, first * image, images * image),
                             error(BNORM_ARG_DIFF_SCALE, 0, channels),
                             error(BNORM_ARG_DIFF_SHIFT, 0, channels)};
    std::printf(
        "rank %d has %d of %d images. Errors: dst %.0e, diff_src %.0e, diff_scale %.0e, diff_shift "
        "%.0e\n",
        rank, static_cast<int>(images), static_cast<int>(images_before(ranks)), errors[0],
        errors[1], errors[2], errors[3]);
    return std::all_of(std::begin(errors), std::end(errors), [](double e) { return e <= 5e-6; });
}

}  // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    bool within_bounds = false;
    try {
        within_bounds = run(rank, ranks);
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return within_bounds ? 0 : 1;
}
