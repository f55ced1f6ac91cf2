#include "core/embedding/layers.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "absl/strings/str_join.h"
#include "core/files/safetensors.h"
#include "graphs/model_spec.h"
#include "kernels/base/host_room.h"

namespace glyd {
namespace {

// Takes the tensor out of `tensors`.
absl::StatusOr<HostBuffer<float>> Take(const Shard& file, std::vector<StoredTensor>& tensors,
                                       const std::string& name, const std::vector<int64_t>& shape) {
  const std::string where = file.path().string() + ": ";
  const auto found = std::ranges::find(tensors, name, &StoredTensor::name);
  if (found == tensors.end()) {
    return errors::Damaged(where, "has no ", name, ", which config.json implies");
  }
  const StoredTensor tensor = std::move(*found);
  tensors.erase(found);
  if (!IsReadableAsBf16(tensor)) {
    return errors::Unsupported(where, name, " is ", Printable(tensor.dtype),
                               ", which is not supported");
  }
  if (tensor.shape != shape) {
    return errors::Damaged(where, name, " has the shape [", absl::StrJoin(tensor.shape, ", "),
                           "], and config.json implies [", absl::StrJoin(shape, ", "), "]");
  }
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  GLYD_RETURN_IF_ERROR(HostRoom().Claim(count * int64_t{sizeof(float)}));
  GLYD_ASSIGN_OR_RETURN(auto values, HostBuffer<float>::Allocate(count, From::kSystem));
  GLYD_RETURN_IF_ERROR(ReadAsFloats(file, tensor, values.span()));
  return values;
}

bool IsTanh(const JsonField& activation) {
  const std::string path = activation.String("torch.nn.Tanh");
  const std::string name = path.starts_with("torch.nn.") ? path.substr(path.rfind('.') + 1) : "";
  if (name != "Tanh" && name != "Identity") {
    activation.Fail(errors::kUnsupported,
                    "is " + Printable(path) + ", and only Identity and Tanh are supported");
  }
  return name == "Tanh";
}

}  // namespace

void Normalize(absl::Span<float> vector) {
  constexpr double kLeastLength = 1e-12;  // as in PyTorch
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const double length = std::max(std::sqrt(squares), kLeastLength);
  for (float& value : vector) value = static_cast<float>(value / length);
}

absl::StatusOr<Dense> Dense::Read(const JsonField& settings, const Shard& file, int inputs) {
  Dense dense;
  if (const JsonField given = settings["in_features"].Required(); given.Integer(0, 1) != inputs) {
    given.Fail(errors::kDamaged, absl::StrCat("must be ", inputs, ", the size of its input"));
  }
  dense.outputs_ = static_cast<int>(settings["out_features"].Required().Integer(0, 1, kMaxWidth));
  dense.tanh_ = IsTanh(settings["activation_function"]);
  const bool has_bias = settings["bias"].Bool(true);
  if (const JsonField residual = settings["use_residual"]; residual.Bool(false)) {
    residual.Fail(errors::kUnsupported, "is not supported");
  }
  GLYD_RETURN_IF_ERROR(settings.status());

  GLYD_ASSIGN_OR_RETURN(std::vector<StoredTensor> tensors, ReadSafetensorsHeader(file));
  GLYD_ASSIGN_OR_RETURN(dense.weights_,
                        Take(file, tensors, "linear.weight", {dense.outputs_, inputs}));
  if (has_bias) {
    GLYD_ASSIGN_OR_RETURN(dense.bias_, Take(file, tensors, "linear.bias", {dense.outputs_}));
  }
  if (tensors.empty()) return dense;
  return errors::Damaged(file.path().string(), ": has ", Printable(tensors[0].name),
                         ", which config.json does not imply");
}

std::vector<float> Dense::Apply(absl::Span<const float> vector) const {
  std::vector<float> result(outputs_);
  for (size_t row = 0; row < result.size(); ++row) {
    const float sum =
        std::transform_reduce(vector.begin(), vector.end(), &weights_[row * vector.size()],
                              bias_.size() == 0 ? 0.0f : bias_[row]);
    result[row] = tanh_ ? std::tanh(sum) : sum;
  }
  return result;
}

}  // namespace glyd
