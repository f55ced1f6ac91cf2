// Launches the kernels of a product.
#include "kernels/cuda/products/product.h"

#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/wide_choice.h"

namespace glyd::cuda {

template <Layout>
void MmaProduct(WideArgs);
template <Layout, int kMostWidth>
void WgmmaProduct(WgmmaArgs);

namespace {

// Rows of 16-bit values are swizzled on their way in; packed tiles, as 64-bit words, are not.
template <class T>
absl::Status MapRows(CUtensorMap& map, const T* data, size_t width, size_t stride, size_t height,
                     int box_width, int box_height) {
  constexpr bool kValues = std::is_same_v<T, Bf16>;
  const cuuint64_t sizes[] = {width, height};
  const cuuint64_t stride_bytes = stride * sizeof(T);
  const cuuint32_t box[] = {cuuint32_t(box_width), cuuint32_t(box_height)};
  const cuuint32_t steps[] = {1, 1};
  return GLYD_CUDA_STATUS(cuTensorMapEncodeTiled(
      &map, kValues ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT64, 2,
      const_cast<T*>(data), sizes, &stride_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
      kValues ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

absl::Status MapWeights(const MatrixView& matrix, WgmmaArgs& args) {
  const MatrixShape& shape = matrix.shape;
  if (matrix.layout == Layout::kBf16) {
    args.box_width = kTileColumns;
    args.box_height = kWideStrips * kTileRows;
    return MapRows(args.weights, matrix.plain, shape.padded_columns(), shape.padded_columns(),
                   shape.padded_rows(), args.box_width, args.box_height);
  }
  args.box_width = TileBytes(matrix.layout) / sizeof(uint64_t);
  args.box_height = kWideStrips;
  const size_t width = size_t(shape.tiles_per_strip()) * args.box_width;
  return MapRows(args.weights, reinterpret_cast<const uint64_t*>(matrix.packed.tiles), width, width,
                 shape.strips(), args.box_width, args.box_height);
}

template <Layout kLayout>
absl::Status LaunchWide(Queue& queue, const WideArgs& wide, int blocks) {
  if (!queue.capabilities().wgmma) {
    static_assert(MmaPlan::kSharedBytes <= kPortableSharedBytes);
    return queue.Launch(MmaProduct<kLayout>, {dim3(blocks), kWideThreads, MmaPlan::kSharedBytes},
                        wide);
  }
  const ProductArgs& product = wide.product;
  WgmmaArgs args{.wide = wide};
  GLYD_RETURN_IF_ERROR(MapWeights(product.matrix, args));
  GLYD_RETURN_IF_ERROR(MapRows<Bf16>(args.input, product.input.data,
                                     product.matrix.shape.padded_columns(), product.input.stride,
                                     product.tokens, kTileColumns, wide.width / WgmmaPlan::kTeam));
  const WgmmaPlan plan = WgmmaPlanFor(wide);
  auto* kernel = plan.most_width == WgmmaPlan::kLarge ? WgmmaProduct<kLayout, WgmmaPlan::kLarge>
                                                      : WgmmaProduct<kLayout, WgmmaPlan::kMiddle>;
  if constexpr (kLayout != Layout::kSmallest) {
    if (plan.small()) kernel = WgmmaProduct<kLayout, WgmmaPlan::kSmall>;
  }
  return queue.Launch(kernel, {dim3(blocks), WgmmaPlan::kThreads, plan.shared_bytes()}, args);
}

}  // namespace

absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch) {
  if (args.tokens <= kMaxNarrowTokens) return MultiplyNarrow(queue, args);

  WideChoice choice = ChooseWide(args, queue.capabilities(), scratch);
  WideArgs& wide = choice.args;
  const int rows = args.matrix.shape.padded_rows();
  const TokenRows<float> planes{scratch.sums, rows};
  if (wide.planes > 1) {
    wide.product.epilogue = {.rows = rows, .values = planes};
  } else if (args.epilogue.norm.squares.data != nullptr) {
    wide.scales = scratch.scales;
    GLYD_RETURN_IF_ERROR(
        ComputeNormScales(queue, {args.epilogue.norm, args.tokens, scratch.scales}));
  }
  GLYD_RETURN_IF_ERROR(WithLayout(args.matrix.layout, [&]<Layout kLayout> {
    return LaunchWide<kLayout>(queue, wide, choice.blocks);
  }));
  if (wide.planes == 1) return absl::OkStatus();
  return FinishSums(queue, {planes, wide.planes, args.tokens, 0, rows, args.epilogue});
}

}  // namespace glyd::cuda
