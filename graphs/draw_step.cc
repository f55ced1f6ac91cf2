#include "graphs/draw_step.h"

#include "absl/strings/str_cat.h"

namespace glyd {

std::string DrawOperations(const Step& step) {
  std::string text = "digraph step {\n  node [shape=box];\n";
  int nodes = 0;
  const auto add = [&](const std::string& label, BufferId output) {
    absl::StrAppend(&text, "  n", nodes, " [label=\"", label, "\"];\n  n", nodes, " -> n",
                    nodes + 1, " [label=\"", step.buffers[output].name, "\"];\n");
    ++nodes;
  };
  const auto label = [&](const char* verb, WeightsId id) {
    const Weights& matrix = step.matrices[id];
    return absl::StrCat(verb, " ", matrix.name, "\\n", matrix.shape.rows, " x ",
                        matrix.shape.columns);
  };

  add(label("embed", step.embed.table), kResidual);
  for (size_t layer = 0; layer < step.layers.size(); ++layer) {
    for (const Operation& operation : step.layers[layer]) {
      if (const auto* product = std::get_if<Product>(&operation)) {
        add(label("product", product->matrix), product->output);
        continue;
      }
      const auto& attend = std::get<Attend>(operation);
      const std::string window = attend.window > 0 ? absl::StrCat("\\nwindow ", attend.window) : "";
      add(absl::StrCat("attend layers.", layer, window), attend.output);
    }
  }
  add(label("product", step.head.matrix), step.head.output);
  return absl::StrCat(text, "  n", nodes, " [label=\"sample\"];\n}\n");
}

}  // namespace glyd
