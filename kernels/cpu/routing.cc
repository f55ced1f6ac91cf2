#include "kernels/cpu/routing.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/vectors.h"

namespace glyd::cpu {

void ChooseExperts(absl::Span<const float> scores, bool normalises, absl::Span<Choice> choices) {
  const int count = static_cast<int>(choices.size());
  if (!AllFinite(scores)) {
    for (int rank = 0; rank < count; ++rank) choices[rank] = {rank, NAN};
    return;
  }
  // An insertion sort, which keeps only the best. Until the end, a weight is its score.
  for (int expert = 0; expert < std::ssize(scores); ++expert) {
    int rank = std::min(expert, count);
    for (; rank > 0 && scores[expert] > choices[rank - 1].weight; --rank) {
      if (rank < count) choices[rank] = choices[rank - 1];
    }
    if (rank < count) choices[rank] = {expert, scores[expert]};
  }
  // Maths libraries disagree in a result's last bit, so these are taken in double and rounded.
  const double best = choices[0].weight;
  double total = 0;
  for (const Choice& choice : choices) total += std::exp(choice.weight - best);
  if (!normalises) total = SumOfExps(scores, choices[0].weight);
  for (Choice& choice : choices)
    choice.weight = static_cast<float>(std::exp(choice.weight - best) / total);
}

}  // namespace glyd::cpu
