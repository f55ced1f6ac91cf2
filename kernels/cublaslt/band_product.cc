#include "kernels/cublaslt/band_product.h"

#include <algorithm>

namespace glyd::cuda {
namespace {

constexpr size_t kMaxPlans = 256;

}  // namespace

int EvenBandRows(int rows, size_t most_rows) {
  const int bands = CeilDiv(rows, std::max(static_cast<int>(most_rows / kBandUnit), 1) * kBandUnit);
  return std::min(RoundUp(CeilDiv(rows, bands), kBandUnit), rows);
}

absl::StatusOr<std::unique_ptr<BandProduct>> BandProduct::Create(Device& device,
                                                                 size_t workspace_bytes) {
  DeviceArray<uint8_t> workspace;
  GLYD_RETURN_IF_ERROR(device.Allocate(workspace, workspace_bytes));
  if (device.dry_run()) return nullptr;
  GLYD_ASSIGN_OR_RETURN(const CublasLtLibrary* lt, OpenCublasLt());
  std::unique_ptr<BandProduct> product(new BandProduct(*lt, workspace_bytes));
  product->workspace_ = std::move(workspace);
  GLYD_RETURN_IF_ERROR(product->handle_.Borrow(*lt));

  // cuBLASLt's matrices are column by column, so rows of weights are a transposed matrix.
  const cublasOperation_t transposed = CUBLAS_OP_T;
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtMatmulDescInit_internal(
      &product->operation_, sizeof product->operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtMatmulDescSetAttribute(
      &product->operation_, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed)));

  const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreference_t preference = &product->preference_;
  GLYD_RETURN_IF_ERROR(
      lt->Check(lt->cublasLtMatmulPreferenceInit_internal(preference, sizeof *preference)));
  GLYD_RETURN_IF_ERROR(lt->Check(
      lt->cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &product->workspace_bytes_, sizeof(uint64_t))));
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtMatmulPreferenceSetAttribute(
      preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions)));
  return product;
}

absl::StatusOr<BandProduct::Plan> BandProduct::PlanFor(const BandArgs& args) {
  const MatrixShape& band = args.shape;
  const std::array<int, 4> key = {band.rows, band.columns, args.tokens, args.input.stride};
  if (const auto known = plans_.find(key); known != plans_.end()) return known->second;

  Plan plan{};
  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, cudaDataType type, int length,
                            int count, int stride) {
    return library_.Check(library_.cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, type,
                                                                     length, count, stride));
  };
  GLYD_RETURN_IF_ERROR(
      describe(plan.weights, CUDA_R_16BF, band.columns, band.rows, band.padded_columns()));
  GLYD_RETURN_IF_ERROR(
      describe(plan.input, CUDA_R_16BF, band.columns, args.tokens, args.input.stride));
  GLYD_RETURN_IF_ERROR(describe(plan.sums, CUDA_R_32F, band.rows, args.tokens, band.padded_rows()));

  // The heuristic's first choice. Timing the candidates could choose differently from run to run.
  cublasLtMatmulHeuristicResult_t choice{};
  int choices = 0;
  GLYD_RETURN_IF_ERROR(library_.Check(library_.cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), &operation_, &plan.weights, &plan.input, &plan.sums, &plan.sums, &preference_,
      1, &choice, &choices)));
  if (choices == 0) return library_.Check(CUBLAS_STATUS_NOT_SUPPORTED);
  plan.algorithm = choice.algo;
  if (plans_.size() == kMaxPlans) plans_.clear();
  return plans_[key] = plan;
}

absl::Status BandProduct::Multiply(Queue& queue, const BandArgs& args) {
  GLYD_ASSIGN_OR_RETURN(Plan plan, PlanFor(args));
  return queue.Call([&](CUstream stream) {
    const float one = 1;
    const float zero = 0;
    return library_.Check(library_.cublasLtMatmul(
        handle_.get(), &operation_, &one, args.weights, &plan.weights, args.input.data, &plan.input,
        &zero, args.sums, &plan.sums, args.sums, &plan.sums, &plan.algorithm, workspace_.get(),
        workspace_bytes_, stream));
  });
}

}  // namespace glyd::cuda
