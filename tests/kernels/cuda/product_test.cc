// The layouts and the products on a GPU, one matrix at a time.
#include "kernels/cuda/products/product.h"

#include <cmath>
#include <random>

#include "kernels/cublaslt/exact_product.h"
#include "tests/kernels/cuda/gpu_test.h"
#include "tests/support/awkward_matrices.h"

namespace glyd::cuda {
namespace {

constexpr int kMostTokens = 300;

const std::vector<AwkwardMatrix>& Matrices() {
  static const std::vector<AwkwardMatrix> matrices = AwkwardMatrices();
  return matrices;
}

// kMostTokens padded rows.
std::vector<Bf16> RandomInput(MatrixShape shape) {
  std::mt19937 random(shape.columns);
  std::normal_distribution<float> normal;
  std::vector<Bf16> input(size_t{kMostTokens} * shape.padded_columns());
  for (int token = 0; token < kMostTokens; ++token) {
    for (int column = 0; column < shape.columns; ++column) {
      input[token * shape.padded_columns() + column] = ToBf16(normal(random));
    }
  }
  return input;
}

bool SameBits(absl::Span<const float> a, absl::Span<const float> b) {
  return a.size() == b.size() && BeginsWith(a, b);
}

class MatrixTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    ASSERT_OK(gpu_->Allocate(sums_, ProductScratch::kMostSums));
    ASSERT_OK(gpu_->AllocateZeros(flags_, ProductScratch::kFlags));
  }

  // In several slabs, as a checkpoint's matrices come.
  Matrix Build(const AwkwardMatrix& source, Layout layout) {
    const int slab_rows = RoundUp(CeilDiv(source.shape.rows, 3), kTileRows);
    const DeviceArray<Bf16> values = Upload(source.values);
    Matrix matrix = *Matrix::Allocate(*gpu_, source.shape, layout);
    for (int first = 0; first < source.shape.rows; first += slab_rows) {
      EXPECT_OK(matrix.Append(*gpu_, values.get() + size_t(first) * source.shape.columns,
                              std::min(slab_rows, source.shape.rows - first)));
    }
    return matrix;
  }

  // [tokens][rows], written over NaNs, by Glyd's kernels, or by cuBLASLt.
  std::vector<float> Times(const Matrix& matrix, Bf16* input, int tokens,
                           ExactProduct* exact = nullptr) {
    const MatrixShape shape = matrix.view().shape;
    const auto out = Upload(std::vector<float>(size_t(tokens) * shape.padded_rows(), NAN));
    const ProductArgs args{matrix.view(),
                           {input, shape.padded_columns()},
                           tokens,
                           {.rows = shape.rows, .values = {out.get(), shape.padded_rows()}}};
    Queue queue(*gpu_);
    EXPECT_OK(exact
                  ? exact->Multiply(queue, args)
                  : Multiply(queue, args, {sums_.get(), ProductScratch::kMostSums, flags_.get()}));
    return Download(out.get(), shape.padded_rows(), shape.rows, tokens);
  }

  // cuBLASLt as its manual uses it, on the checkpoint's own bytes.
  std::vector<float> CallCublasLt(MatrixShape shape, const Bf16* weights, const Bf16* input,
                                  int tokens) {
    DeviceArray<uint8_t> workspace;
    DeviceArray<float> out;
    EXPECT_OK(gpu_->Allocate(workspace, ExactProduct::kWorkspaceBytes));
    EXPECT_OK(gpu_->Allocate(out, size_t(tokens) * shape.rows));
    cublasLtHandle_t handle;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t a, b, c;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulHeuristicResult_t choice;
    const cublasOperation_t transposed = CUBLAS_OP_T;
    const uint64_t bytes = ExactProduct::kWorkspaceBytes;
    const uint32_t in_float32 = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    const float one = 1, zero = 0;
    int found = 0;
    for (const cublasStatus_t status :
         {cublasLtCreate(&handle),
          cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F),
          cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, 4),
          cublasLtMatrixLayoutInit(&a, CUDA_R_16BF, shape.columns, shape.rows, shape.columns),
          cublasLtMatrixLayoutInit(&b, CUDA_R_16BF, shape.columns, tokens, shape.columns),
          cublasLtMatrixLayoutInit(&c, CUDA_R_32F, shape.rows, tokens, shape.rows),
          cublasLtMatmulPreferenceInit(&preference),
          cublasLtMatmulPreferenceSetAttribute(&preference,
                                               CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, 8),
          cublasLtMatmulPreferenceSetAttribute(
              &preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &in_float32, 4),
          cublasLtMatmulAlgoGetHeuristic(handle, &operation, &a, &b, &c, &c, &preference, 1,
                                         &choice, &found),
          cublasLtMatmul(handle, &operation, &one, weights, &a, input, &b, &zero, out.get(), &c,
                         out.get(), &c, &choice.algo, workspace.get(), bytes, gpu_->stream())}) {
      EXPECT_EQ(status, CUBLAS_STATUS_SUCCESS);
    }
    std::vector<float> result = Download(out.get(), shape.rows, shape.rows, tokens);
    cublasLtDestroy(handle);
    return result;
  }

  DeviceArray<float> sums_;
  DeviceArray<uint32_t> flags_;
};
GLYD_ON_EVERY_GPU_PATH(MatrixTest);

TEST_P(MatrixTest, EveryBitComesBack) {
  for (const AwkwardMatrix& source : Matrices()) {
    for (const Layout layout : kPackedLayouts) {
      SCOPED_TRACE(source.name + ", " + LayoutName(layout));
      const MatrixShape& shape = source.shape;
      const Matrix matrix = Build(source, layout);
      const MatrixView view = matrix.view();
      EXPECT_EQ(view.layout, source.packs ? layout : Layout::kBf16);
      EXPECT_LE(matrix.bytes(), shape.bf16_bytes());
      const auto unpacked = Upload(std::vector<Bf16>(shape.bf16_bytes() / sizeof(Bf16), 0x5a5a));
      Queue queue(*gpu_);
      if (view.plain == nullptr) {
        ASSERT_OK(Unpack(queue, view, 0, shape.strips(), unpacked.get()));
      }
      EXPECT_TRUE(Download<Bf16>(view.plain ? view.plain : unpacked.get(), shape.padded_columns(),
                                 shape.columns, shape.rows) == source.values);
    }
  }
}

TEST_P(MatrixTest, ProductsAreRightAndTheSameInEveryLayoutAndBatch) {
  for (const AwkwardMatrix& source : Matrices()) {
    SCOPED_TRACE(source.name);
    const MatrixShape& shape = source.shape;
    const std::vector<Bf16> input = RandomInput(shape);
    const DeviceArray<Bf16> on_device = Upload(input);
    const Matrix plain = Build(source, Layout::kBf16);
    const Matrix packed = Build(source, Layout::kTwelveBit);
    const Matrix smallest = Build(source, Layout::kSmallest);
    const std::vector<float> all = Times(plain, on_device.get(), kMostTokens);
    for (const int tokens : {1, 3, 8, 9, 16, 30, 64, 65, 129, kMostTokens}) {
      SCOPED_TRACE(tokens);
      const std::vector<float> got = Times(packed, on_device.get(), tokens);
      EXPECT_TRUE(SameBits(got, Times(plain, on_device.get(), tokens)));
      EXPECT_TRUE(SameBits(got, Times(smallest, on_device.get(), tokens)));
      EXPECT_TRUE(BeginsWith(all, got));
      // A spread of the results, the last among them.
      const auto stride = static_cast<int64_t>(got.size() / 40 | 1);
      for (auto i = static_cast<int64_t>(got.size()) - 1; source.finite && i >= 0; i -= stride) {
        const Bf16* row = &source.values[i % shape.rows * shape.columns];
        const Bf16* token = &input[i / shape.rows * shape.padded_columns()];
        double sum = 0, size = 0;
        for (int column = 0; column < shape.columns; ++column) {
          const double term = double{ToFloat(row[column])} * ToFloat(token[column]);
          sum += term;
          size += std::abs(term);
        }
        ASSERT_NEAR(got[i], sum, 3e-5 * size + 1e-37) << i;
      }
    }
  }
}

TEST_P(MatrixTest, ExactModeHasTheBitsOfADirectCall) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, 0.02F);
  for (const MatrixShape shape : {MatrixShape{960, 576}, {576, 1536}, {256, 8192}}) {
    AwkwardMatrix source{.shape = shape,
                         .values = std::vector<Bf16>(size_t(shape.rows) * shape.columns)};
    for (Bf16& value : source.values) value = ToBf16(normal(random) * (random() % 300 ? 1 : 1e-7F));
    const DeviceArray<Bf16> bytes = Upload(source.values);
    const DeviceArray<Bf16> input = Upload(RandomInput(shape));
    ASSERT_OK_AND_ASSIGN(const auto exact, ExactProduct::Create(*gpu_, {shape}, kMostTokens, true));
    for (const Layout layout : kLayouts) {
      const Matrix matrix = Build(source, layout);
      ASSERT_EQ(matrix.view().layout, layout);
      for (const int tokens : {1, 8, kMostTokens}) {
        EXPECT_TRUE(SameBits(Times(matrix, input.get(), tokens, exact.get()),
                             CallCublasLt(shape, bytes.get(), input.get(), tokens)))
            << shape.rows << " x " << shape.columns << ", " << tokens << " tokens";
      }
    }
  }
}

TEST(ExactProductTest, BandsFitTheScratch) {
  for (const MatrixShape shape : {MatrixShape{151936, 4096},
                                  {24576, 4096},
                                  {49159, 576},
                                  {17, 65},
                                  {2 * kMaxWidth, kMaxWidth},
                                  {kMaxVocabulary, 8}}) {
    for (const int tokens : {1, kMaxRows, kMaxChunk}) {
      const MatrixShape band{ExactProduct::BandRows(shape, tokens), shape.columns};
      EXPECT_LE(band.bf16_bytes(), size_t{256} << 20);
      EXPECT_TRUE(band.rows == shape.rows || band.rows % kTileRows == 0);
      const auto counter = Device::ForDryRun(90, 0);
      ASSERT_OK(ExactProduct::Create(*counter, {shape}, tokens, true));
      EXPECT_GE(counter->used_bytes() - kPoolSlackBytes,
                band.bf16_bytes() + sizeof(float) * band.padded_rows() * tokens);
    }
  }
}

}  // namespace
}  // namespace glyd::cuda
