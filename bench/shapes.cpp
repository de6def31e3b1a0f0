#include "shapes.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

// Awkward kinds of shape in turn, with seeded sizes. minstd_rand is the same everywhere.
std::string random_shapes() {
    std::minstd_rand random(2);
    const auto field = [&](const char *key, unsigned low, unsigned high, unsigned step = 1) {
        return key + std::to_string(low + step * (random() % ((high - low) / step + 1)));
    };
    std::string text;
    const auto add = [&](std::initializer_list<std::string> fields) {
        for (const std::string &piece : fields) text += piece;
        text += " ";
    };
    for (int round = 0; round < 2; ++round) {
        add({field("mb", 2, 32), field("ic", 5, 301, 2), field("ih", 9, 40)});
        add({field("mb", 2, 64), "ic1", field("ih", 28, 200)});
        add({"mb1", field("ic", 16, 1024, 8), field("ih", 3, 60)});
        add({field("mb", 8, 2048), field("ic", 16, 2048, 16), "ih1"});
        add({field("mb", 2, 64), field("ic", 16, 1024, 16), "ih7"});
        add({field("mb", 1, 4), field("ic", 8, 96, 8), field("id", 8, 32), field("ih", 14, 64)});
        add({field("mb", 16, 64), field("ic", 32, 256, 32), field("ih", 14, 56),
             field("of", 1, 7)});
    }
    return text;
}

const std::map<std::string, std::string> suites = {
    {"standard",
     "mb32ic64ih112 mb32ic256ih56 mb32ic512ih28 mb32ic256ih14 mb32ic2048ih7 mb1ic64ih56 "
     "mb1ic512ih7 mb16ic3ih224 mb16ic35ih35 mb256ic1024ih1 mb8ic16ih4"},
    {"resnet50",
     "mb32ic64ih112 mb32ic64ih56 mb32ic256ih56 mb32ic128ih28 mb32ic512ih28 mb32ic256ih14 "
     "mb32ic1024ih14 mb32ic512ih7 mb32ic2048ih7"},
    {"mobilenet_v2",
     "mb32ic32ih112 mb32ic16ih112 mb32ic96ih56 mb32ic24ih56 mb32ic144ih28 mb32ic32ih28 "
     "mb32ic192ih14 "
     "mb32ic96ih14 mb32ic576ih14 mb32ic160ih7 mb32ic960ih7 mb32ic1280ih7"},
    {"inception_v3",
     "mb32ic32ih149 mb32ic80ih73 mb32ic192ih71 mb32ic48ih35 mb32ic64ih35 mb32ic96ih35 "
     "mb32ic128ih17 "
     "mb32ic192ih17 mb32ic192ih8 mb32ic384ih8"},
    {"densenet121",
     "mb1ic64ih112 mb1ic96ih57 mb1ic256ih57 mb1ic128ih29 mb1ic480ih29 mb1ic128ih15 mb1ic608ih15 "
     "mb1ic1024ih15 mb1ic128ih8 mb1ic992ih8"},
    {"random", random_shapes()},
    {"rows",
     "mb1ic4096 mb128ic768 mb4096ic768 mb2048ic4096 mb16384ic128 mb25088ic96 mb30000ic64 "
     "mb65536ic32 mb50000ic16 mb100000ic8 mb8ic262144"},
    {"groups",
     "g32mb2ic320ih64 g32mb2ic640ih32 g32mb2ic1280ih8 g32mb1ic128ih256 g32mb32ic256ih14 "
     "g64mb4ic64ih128 g1mb8ic96ih28"},
    {"fusions",
     "mb1ic4096 mb128ic768 mb256ic4096 mb16384ic4096 mb16ic144iw400 mb32ic512iw1500 "
     "g32mb2ic320ih64 "
     "g32mb16ic320ih64"},
    {"copies", "mb1ic64ih56 mb32ic256ih14 mb32ic512ih7 mb32ic256ih56"},
};

class ShapeParser {
public:
    explicit ShapeParser(const std::string &word) : word_(word), text_(word) {
        text_.erase(std::remove(text_.begin(), text_.end(), '_'), text_.end());
    }

    Shape parse() {
        std::string_view rest = text_;
        // Whatever follows an n is the layer's name.
        while (!rest.empty() && rest.front() != 'n') read_field(rest);
        if (sizes_.count("ic") == 0) refuse("ic is missing");

        shape_.dims = {size_or("mb", 2), sizes_["ic"]};
        // A missing size of space repeats the one before it.
        int64_t side = 0;
        for (const char *key : {"id", "ih", "iw"}) {
            side = size_or(key, side);
            if (side > 0) shape_.dims.push_back(side);
        }
        double elements = 1;
        for (const int64_t size : shape_.dims) elements *= static_cast<double>(size);
        if (elements > 1e12) refuse("it has more than 1e12 elements");
        shape_.groups = size_or("g", 0);
        shape_.misalignment = size_or("of", 0);
        if (shape_.misalignment > 4096) refuse("of may be at most 4096");
        return shape_;
    }

private:
    void read_field(std::string_view &rest) {
        if (rest.substr(0, 3) == "eps") {
            rest.remove_prefix(3);
            if (!read_number(rest, shape_.epsilon) || !std::isfinite(shape_.epsilon) ||
                shape_.epsilon < 0) {
                refuse("eps needs a number that is zero or positive");
            }
            return;
        }
        const std::string key(rest.substr(0, rest.front() == 'g' ? 1 : 2));
        if (key != "g" && key != "mb" && key != "ic" && key != "id" && key != "ih" && key != "iw" &&
            key != "of") {
            refuse("expected g, mb, ic, id, ih, iw, of, eps or n at '" + std::string(rest) + "'");
        }
        if (sizes_.count(key) != 0) refuse(key + " is given twice");
        rest.remove_prefix(key.size());
        if (!read_number(rest, sizes_[key]) || sizes_[key] <= 0) {
            refuse(key + " needs a positive whole number");
        }
    }

    template <class Number>
    static bool read_number(std::string_view &rest, Number &value) {
        const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
        rest.remove_prefix(end - rest.data());
        return error == std::errc();
    }

    int64_t size_or(const std::string &key, int64_t otherwise) const {
        const auto found = sizes_.find(key);
        return found == sizes_.end() ? otherwise : found->second;
    }

    [[noreturn]] void refuse(const std::string &reason) const {
        throw std::invalid_argument(
            "'" + word_ + "' is neither a suite nor a shape like mb32ic64ih56: " + reason);
    }

    const std::string &word_;
    std::string text_;
    std::map<std::string, int64_t> sizes_;
    Shape shape_;
};

}  // namespace

int64_t Shape::elements() const {
    return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

std::string Shape::text() const {
    std::string text;
    for (const int64_t size : dims) text += (text.empty() ? "" : "x") + std::to_string(size);
    if (groups > 0) text += "/" + std::to_string(groups);
    return misalignment == 0 ? text : text + "+" + std::to_string(misalignment);
}

std::vector<Shape> parse_shapes(const std::string &word) {
    const auto suite = suites.find(word);
    if (suite == suites.end()) return {ShapeParser(word).parse()};
    std::vector<Shape> shapes;
    std::istringstream words(suite->second);
    for (std::string member; words >> member;) shapes.push_back(ShapeParser(member).parse());
    return shapes;
}

std::vector<std::string> suite_names() {
    std::vector<std::string> names;
    names.reserve(suites.size());
    for (const auto &suite : suites) names.push_back(suite.first);
    return names;
}

}  // namespace bench
