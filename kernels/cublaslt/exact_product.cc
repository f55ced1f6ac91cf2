#include "kernels/cublaslt/exact_product.h"

#include <algorithm>

namespace glyd::cuda {
namespace {

constexpr int kSlabUnit = 256;  // whole tiles for cuBLASLt, and its alignment for every slab
constexpr size_t kMaxPlans = 256;

struct Scratch {
  size_t unpacked = 0;
  size_t sums = 0;
};

Scratch ScratchFor(absl::Span<const MatrixShape> shapes, int max_tokens, bool packed,
                   ExactProduct::Slabs slabs) {
  Scratch scratch;
  for (const MatrixShape& shape : shapes) {
    // Fewer tokens may mean more rows, so each limit counts by itself.
    const size_t rows = shape.padded_rows(), columns = shape.padded_columns();
    const size_t weights = std::max(slabs.weight_bytes / sizeof(Bf16), kSlabUnit * columns);
    if (packed) scratch.unpacked = std::max(scratch.unpacked, std::min(rows * columns, weights));
    scratch.sums =
        std::max(scratch.sums, std::min(rows * max_tokens, slabs.sum_bytes / sizeof(float)));
  }
  return scratch;
}

}  // namespace

int ExactProduct::Slabs::Rows(MatrixShape shape, int tokens) const {
  const auto most = static_cast<int>(std::min(weight_bytes / sizeof(Bf16) / shape.padded_columns(),
                                              sum_bytes / sizeof(float) / tokens));
  const int slabs = CeilDiv(shape.rows, std::max(most / kSlabUnit, 1) * kSlabUnit);
  return std::min(RoundUp(CeilDiv(shape.rows, slabs), kSlabUnit), shape.rows);
}

size_t ExactProduct::ScratchBytes(absl::Span<const MatrixShape> shapes, int max_tokens, bool packed,
                                  Slabs slabs) {
  const Scratch scratch = ScratchFor(shapes, max_tokens, packed, slabs);
  return kWorkspaceBytes + scratch.unpacked * sizeof(Bf16) + scratch.sums * sizeof(float);
}

absl::StatusOr<std::unique_ptr<ExactProduct>> ExactProduct::Create(
    Device& device, absl::Span<const MatrixShape> shapes, int max_tokens, bool packed,
    Slabs slabs) {
  GLYD_ASSIGN_OR_RETURN(const CublasLtLibrary* lt, OpenCublasLt());
  std::unique_ptr<ExactProduct> product(new ExactProduct(*lt, slabs));
  const Scratch scratch = ScratchFor(shapes, max_tokens, packed, slabs);
  GLYD_RETURN_IF_ERROR(device.Allocate(product->workspace_, kWorkspaceBytes));
  GLYD_RETURN_IF_ERROR(device.Allocate(product->unpacked_, scratch.unpacked));
  GLYD_RETURN_IF_ERROR(device.AllocateZeros(product->sums_, scratch.sums));
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtCreate(&product->handle_)));

  // cuBLASLt's matrices are column by column, so rows of weights are a transposed matrix.
  const cublasOperation_t transposed = CUBLAS_OP_T;
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtMatmulDescInit_internal(
      &product->operation_, sizeof product->operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtMatmulDescSetAttribute(
      &product->operation_, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed)));

  const uint64_t workspace_bytes = kWorkspaceBytes;
  const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreference_t preference = &product->preference_;
  GLYD_RETURN_IF_ERROR(
      lt->Check(lt->cublasLtMatmulPreferenceInit_internal(preference, sizeof *preference)));
  GLYD_RETURN_IF_ERROR(lt->Check(
      lt->cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &workspace_bytes, sizeof workspace_bytes)));
  GLYD_RETURN_IF_ERROR(lt->Check(lt->cublasLtMatmulPreferenceSetAttribute(
      preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions)));
  return product;
}

ExactProduct::~ExactProduct() {
  if (handle_ != nullptr) library_.cublasLtDestroy(handle_);
}

absl::StatusOr<ExactProduct::Plan> ExactProduct::PlanFor(MatrixShape slab, int tokens,
                                                         int input_stride) {
  const std::array<int, 4> key = {slab.rows, slab.columns, tokens, input_stride};
  if (const auto known = plans_.find(key); known != plans_.end()) return known->second;

  Plan plan{};
  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, cudaDataType type, int length,
                            int count, int stride) {
    return library_.Check(library_.cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, type,
                                                                     length, count, stride));
  };
  GLYD_RETURN_IF_ERROR(
      describe(plan.weights, CUDA_R_16BF, slab.columns, slab.rows, slab.padded_columns()));
  GLYD_RETURN_IF_ERROR(describe(plan.input, CUDA_R_16BF, slab.columns, tokens, input_stride));
  GLYD_RETURN_IF_ERROR(describe(plan.sums, CUDA_R_32F, slab.rows, tokens, slab.padded_rows()));

  // The heuristic's first choice. Timing the candidates could choose differently from run to run.
  cublasLtMatmulHeuristicResult_t choice{};
  int choices = 0;
  GLYD_RETURN_IF_ERROR(library_.Check(library_.cublasLtMatmulAlgoGetHeuristic(
      handle_, &operation_, &plan.weights, &plan.input, &plan.sums, &plan.sums, &preference_, 1,
      &choice, &choices)));
  if (choices == 0) return library_.Check(CUBLAS_STATUS_NOT_SUPPORTED);
  plan.algorithm = choice.algo;
  if (plans_.size() == kMaxPlans) plans_.clear();
  return plans_[key] = plan;
}

absl::Status ExactProduct::Multiply(Queue& queue, const ProductArgs& args) {
  const MatrixView& matrix = args.matrix;
  const int slab_rows = slabs_.Rows(matrix.shape, args.tokens);
  for (int first = 0; first < matrix.shape.rows; first += slab_rows) {
    const MatrixShape slab{std::min(slab_rows, matrix.shape.rows - first), matrix.shape.columns};
    const Bf16* weights = unpacked_.get();
    if (matrix.layout == Layout::kBf16) {
      weights = matrix.plain + size_t(first) * slab.padded_columns();
    } else {
      GLYD_RETURN_IF_ERROR(
          Unpack(queue, matrix, first / kTileRows, slab.strips(), unpacked_.get()));
    }
    GLYD_ASSIGN_OR_RETURN(Plan plan, PlanFor(slab, args.tokens, args.input.stride));
    GLYD_RETURN_IF_ERROR(queue.Call([&](cudaStream_t stream) {
      const float one = 1;
      const float zero = 0;
      return library_.Check(library_.cublasLtMatmul(
          handle_, &operation_, &one, weights, &plan.weights, args.input.data, &plan.input, &zero,
          sums_.get(), &plan.sums, sums_.get(), &plan.sums, &plan.algorithm, workspace_.get(),
          kWorkspaceBytes, stream));
    }));
    GLYD_RETURN_IF_ERROR(FinishSums(queue, {.sums = {sums_.get(), slab.padded_rows()},
                                            .planes = 1,
                                            .tokens = args.tokens,
                                            .first_row = first,
                                            .rows = slab.padded_rows(),
                                            .epilogue = args.epilogue}));
  }
  return absl::OkStatus();
}

}  // namespace glyd::cuda
