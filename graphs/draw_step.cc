#include "graphs/draw_step.h"

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

struct Node {
  std::string label;
  BufferId output;
};

struct Describer {
  std::string Label(const char* verb, WeightsId id) const {
    const Weights& matrix = step.matrices[id];
    return absl::StrCat(verb, " ", matrix.name, "\\n", matrix.shape.rows, " x ",
                        matrix.shape.columns);
  }
  std::string InLayer(const char* verb) const { return absl::StrCat(verb, " layers.", layer); }

  Node operator()(const Embed& embed) const { return {Label("embed", embed.table), kResidual}; }
  Node operator()(const Product& one) const { return {Label("product", one.matrix), one.output}; }
  Node operator()(const AddNormed&) const { return {InLayer("add"), kResidual}; }
  Node operator()(const Recur& one) const { return {InLayer("recur"), one.output}; }
  Node operator()(const MixLayerInputs& one) const {
    return {Label("embed", one.table), one.output};
  }
  Node operator()(const GateLayerInput& one) const { return {InLayer("gate"), one.output}; }
  Node operator()(const MixExperts& one) const {
    return {absl::StrCat(InLayer("experts"), "\\n", one.chosen, " of ", one.experts), one.output};
  }
  Node operator()(const Attend& one) const {
    const std::string window = one.window > 0 ? absl::StrCat("\\nwindow ", one.window) : "";
    return {InLayer("attend") + window, one.output};
  }

  const Step& step;
  size_t layer = 0;
};

}  // namespace

std::string DrawOperations(const Step& step) {
  std::string text = "digraph step {\n  node [shape=box];\n";
  int nodes = 0;
  const auto add = [&](const Node& node) {
    absl::StrAppend(&text, "  n", nodes, " [label=\"", node.label, "\"];\n  n", nodes, " -> n",
                    nodes + 1, " [label=\"", step.buffers[node.output].name, "\"];\n");
    ++nodes;
  };
  Describer describe{step};
  add(describe(step.embed));
  for (; describe.layer < step.layers.size(); ++describe.layer) {
    for (const Operation& one : step.layers[describe.layer]) add(std::visit(describe, one));
  }
  add(describe(step.head));
  return absl::StrCat(text, "  n", nodes, " [label=\"sample\"];\n}\n");
}

}  // namespace glyd
