#include "graphs/draw_step.h"

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

const char* Name(Buffer buffer) {
  switch (buffer) {
    case Buffer::kResidual:
      return "residual";
    case Buffer::kQkv:
      return "qkv";
    case Buffer::kAttended:
      return "attended";
    case Buffer::kGated:
      return "gated";
    case Buffer::kLogits:
      break;
  }
  return "logits";
}

class Drawing {
 public:
  explicit Drawing(const Step& step) : step_(step) {}

  void operator()(const Embed& embed) { Add(Label("embed", embed.table), Buffer::kResidual); }
  void operator()(const Product& product) { Add(Label("product", product.matrix), product.output); }
  void operator()(const Attend& attend) {
    std::string label = absl::StrCat("attend layers.", attend.layer);
    if (attend.window > 0) absl::StrAppend(&label, "\\nwindow ", attend.window);
    Add(label, Buffer::kAttended);
  }

  std::string Finish() const {
    return absl::StrCat("digraph step {\n  node [shape=box];\n", text_, "  n", nodes_,
                        " [label=\"sample\"];\n}\n");
  }

 private:
  std::string Label(const char* verb, WeightsId matrix) const {
    const Weights& weights = step_.matrices[matrix];
    return absl::StrCat(verb, " ", weights.name, "\\n", weights.shape.rows, " x ",
                        weights.shape.columns);
  }

  void Add(const std::string& label, Buffer output) {
    absl::StrAppend(&text_, "  n", nodes_, " [label=\"", label, "\"];\n  n", nodes_, " -> n",
                    nodes_ + 1, " [label=\"", Name(output), "\"];\n");
    ++nodes_;
  }

  const Step& step_;
  std::string text_;
  int nodes_ = 0;
};

}  // namespace

std::string DrawOperations(const Step& step) {
  Drawing drawing(step);
  for (const Operation& operation : step.body) std::visit(drawing, operation);
  drawing(step.head);
  return drawing.Finish();
}

}  // namespace glyd
