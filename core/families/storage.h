// How a checkpoint's files hold the tensors of a ModelSpec, which has a Llama's names for them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graphs/model_spec.h"

namespace glyd {

// Consecutive rows of one of the spec's tensors. Each value of a vector counts as a row.
struct RowRun {
  TensorInfo tensor;
  int first;
  int count;

  // The same, in values.
  int64_t first_value() const { return int64_t{first} * (tensor.is_vector ? 1 : tensor.columns); }
  int64_t values() const { return int64_t{count} * (tensor.is_vector ? 1 : tensor.columns); }
};

RowRun Whole(const TensorInfo& tensor);

// The runs of one head of queries or keys, or of its norm, in a model whose RoPE turns dimension i
// with i + pairs, where Glyd turns it with i + head_size / 2. Queries and keys meet only in dot
// products, so both may have their dimensions in any one order.
void AddRotatedHead(const TensorInfo& tensor, int head, const AttentionSpec& attention,
                    std::vector<RowRun>& runs);

// A tensor of the files, whose rows are these runs in turn.
struct FileTensor {
  TensorInfo info;
  std::vector<RowRun> runs;
};

// Where a multimodal checkpoint keeps what a text model calls "model." and "lm_head.".
struct TextPrefixes {
  std::string_view model;
  std::string_view head;
};

struct Storage {
  std::vector<FileTensor> fused;    // the spec's other tensors are stored as they are
  std::vector<FileTensor> stacked;  // the same, unless the files have their parts instead
  std::optional<TextPrefixes> multimodal;
  // Parts of names that some versions of transformers save, and what the spec has for each.
  std::vector<std::pair<std::string, std::string>> other_names;
  std::vector<std::string> unused;  // tensors that the files may have, and transformers ignores
  bool head_is_optional = false;    // files without one tie the embeddings, whatever the spec says

  // Each under its name in a text model. With tied embeddings, the head is not among them. Nor are
  // the stacked ones, whose parts are.
  std::vector<FileTensor> List(const ModelSpec& spec) const;

  // From a name in the files to that in a text model. Vision and audio tensors have none, and nor
  // have the unused ones.
  std::optional<std::string> TextName(const std::string& stored) const;
  // The other way, as published checkpoints spell it.
  std::string StoredName(const std::string& text_name) const;
};

}  // namespace glyd
