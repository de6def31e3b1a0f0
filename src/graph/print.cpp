// A graph as text, and as Graphviz.
#include "graph/graph.hpp"

namespace bnorm::impl::graph {
namespace {

std::string names_of(const std::vector<Id> &ids) {
    std::string text;
    for (const Id id : ids)
        text += concat(text.empty() ? "" : ", ", id == none ? "none" : concat("%", id));
    return text;
}

std::string attributes_of(const Op &op) {
    const bnorm_graph_attributes_t &a = op.attributes;
    const bool convolves = op.kind == bnorm_graph_conv2d || op.kind == bnorm_graph_depthwise_conv2d;
    std::string text;
    for (int i = 0; i < a.list_length; ++i) text += concat(i == 0 ? " list=" : ",", a.list[i]);
    if (op.is_partition()) text += concat(" epsilon=", a.epsilon);
    if (op.kind == bnorm_graph_batchnorm)
        text += a.is_test ? " is_test" : concat(" momentum=", a.momentum);
    if (op.kind == bnorm_graph_group_norm) text += concat(" groups=", a.groups);
    if (op.kind == bnorm_graph_scale) text += concat(" factor=", a.factor, " bias=", a.bias);
    if (convolves) {
        text += concat(" strides=", Sizes{a.strides, 2}, " paddings=", Sizes{a.paddings, 2},
                       " dilations=", Sizes{a.dilations, 2}, " groups=", a.groups);
    }
    return concat(text, a.channels_last ? " nhwc" : "", a.rms ? " rms" : "");
}

// The inputs and constants that are still of use.
template <class Visit>
void for_each_source(const bnorm_graph &graph, const Visit &visit) {
    for (Id id = 0; id < static_cast<Id>(graph.values.size()); ++id) {
        const Value &value = graph.values[id];
        if (value.producer == none && (value.uses > 0 || value.is_output))
            visit(id, value.constant ? "constant" : "input");
    }
}

std::vector<Id> outputs_of(const bnorm_graph &graph) {
    std::vector<Id> outputs;
    for (Id id = 0; id < static_cast<Id>(graph.values.size()); ++id) {
        if (graph.values[id].is_output) outputs.push_back(id);
    }
    return outputs;
}

std::string quoted(const std::string &text) {
    std::string result = "\"";
    for (const char c : text)
        result += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    return result + '"';
}

}  // namespace

std::string as_text(const bnorm_graph &graph) {
    std::string text;
    for_each_source(graph, [&](Id id, const char *kind) {
        text += concat("%", id, " = ", kind, " ", graph.tensor(id).text(), "\n");
    });
    for (const Op &op : graph.ops) {
        text += concat(names_of(op.outputs), " = ", op.name, "(", names_of(op.inputs), ")",
                       attributes_of(op));
        if (!op.outputs.empty()) text += " -> " + graph.tensor(op.outputs[0]).text();
        text += op.why_left.empty() ? "\n" : "  # left: " + op.why_left + "\n";
    }
    return concat(text, "outputs: ", names_of(outputs_of(graph)), "\n");
}

std::string as_graphviz(const bnorm_graph &graph) {
    std::string text = "digraph bnorm {\n";
    const auto add_edge = [&](Id id, const std::string &to) {
        const Index producer = graph.values[id].producer;
        text += concat(producer == none ? concat("  v", id) : concat("  op", producer), " -> ", to,
                       " [label=", quoted(concat("%", id, " ", graph.tensor(id).text())), "];\n");
    };
    for_each_source(graph, [&](Id id, const char *kind) {
        text += concat("  v", id, " [label=", kind, "];\n");
    });
    for (size_t i = 0; i < graph.ops.size(); ++i) {
        const Op &op = graph.ops[i];
        text += concat("  op", i, " [shape=box, label=", quoted(op.name + "\n" + attributes_of(op)),
                       ", tooltip=", quoted(op.why_left), op.is_partition() ? ", style=filled" : "",
                       "];\n");
        for (const Id id : op.inputs) {
            if (id != none) add_edge(id, concat("op", i));
        }
    }
    for (const Id id : outputs_of(graph)) add_edge(id, "outputs");
    return text + "}\n";
}

}  // namespace bnorm::impl::graph
