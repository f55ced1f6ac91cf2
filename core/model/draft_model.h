// Guesses from a smaller model of the same tokenizer.
#pragma once

#include "core/engine/speculation.h"
#include "core/model/model.h"

namespace glyd {

// Loads the model that `options.draft` names, beside `target`, which has its text and its plan.
absl::StatusOr<std::shared_ptr<Model>> LoadDraftModel(const LoadOptions& options,
                                                      const Model& target);

// Guesses for `reply`, whose model has `vocabulary` tokens.
std::unique_ptr<Drafter> NewModelDrafter(std::shared_ptr<Model> draft, const Request& reply,
                                         int vocabulary);

}  // namespace glyd
