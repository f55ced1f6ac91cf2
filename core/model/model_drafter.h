// Draft tokens from a smaller model of the same tokenizer.
#pragma once

#include "core/model/model.h"

namespace glyd {

// Drafts for `reply`, whose model has `vocabulary` tokens.
std::unique_ptr<Drafter> NewModelDrafter(std::shared_ptr<Model> draft, const Request& reply,
                                         int vocabulary);

}  // namespace glyd
