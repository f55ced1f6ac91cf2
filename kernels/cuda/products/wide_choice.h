// Chooses how a product for more than a few tokens is cut into jobs. No choice changes a bit.
#pragma once

#include "kernels/cuda/products/product.h"
#include "kernels/cuda/products/wide_kernels.h"

namespace glyd::cuda {

struct WideChoice {
  WideArgs args;  // without scales. Its planes, if it has several, go at the start of the scratch.
  int blocks;
};

WgmmaPlan WgmmaPlanFor(const WideArgs& args);

WideChoice ChooseWide(const ProductArgs& product, const Capabilities& can,
                      const ProductScratch& scratch);

}  // namespace glyd::cuda
