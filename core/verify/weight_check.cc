#include "core/verify/weight_check.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>
#include <vector>

#include "core/base/format.h"

namespace glyd::verify {
namespace {

constexpr size_t kPatterns = 1 << 16;

// More threads than this would only queue for the memory.
constexpr int kMaxShares = 16;

size_t Values(MatrixShape shape) { return size_t(shape.rows) * shape.columns; }

// The checkpoint's name for a row of joined weights.
std::string NameRow(const Weights& weights, int row) {
  size_t part = 0;
  if (weights.interleaved) {
    part = row % 2;
    row /= 2;
  } else {
    for (; row >= weights.parts[part].rows; ++part) row -= weights.parts[part].rows;
  }
  return Format("%s, row %d", weights.parts[part].name, row);
}

// Consecutive rows of one matrix.
struct Piece {
  const Weights& weights;
  int first_row;
  MatrixShape shape;
  size_t first_value = 0;  // in the round trip

  size_t end_value() const { return first_value + Values(shape); }
};

class WeightChecker {
 public:
  WeightChecker(const WeightSource& source, RoundTrip& trip, cpu::ThreadPool& pool)
      : source_(source),
        trip_(trip),
        pool_(pool),
        shares_(std::min(pool.threads(), kMaxShares)),
        counts_(shares_ * kPatterns) {}

  const WeightFindings& findings() const { return findings_; }

  absl::Status Check(const Weights& weights, Progress& progress) {
    const MatrixShape& whole = weights.shape;
    const int rows =
        static_cast<int>(trip_.source().size() / whole.columns / kTileRows) * kTileRows;
    for (int first = 0; first < whole.rows; first += rows) {
      const Piece piece{weights, first, {std::min(rows, whole.rows - first), whole.columns}};
      GLYD_RETURN_IF_ERROR(Read(piece));
      GLYD_RETURN_IF_ERROR(CheckEachLayout(
          {piece}, [&](Layout layout) { return trip_.Run(piece.shape, layout); }, progress));
      if (!findings_.difference.empty()) return absl::OkStatus();
    }
    AddEntropy(Values(whole));
    return absl::OkStatus();
  }

  // `matrices` are each expert's two. As many experts go together as the round trip holds.
  absl::Status CheckExperts(absl::Span<const Weights> matrices, Progress& progress) {
    const MatrixShape gate_up = matrices[0].shape, down = matrices[1].shape;
    const size_t batch = 2 * (trip_.source().size() / (Values(gate_up) + Values(down)));
    for (size_t first = 0; first < matrices.size() && findings_.difference.empty();
         first += batch) {
      std::vector<Piece> pieces;
      for (const Weights& weights : matrices.subspan(first, batch)) {
        pieces.push_back(
            {weights, 0, weights.shape, pieces.empty() ? 0 : pieces.back().end_value()});
        GLYD_RETURN_IF_ERROR(Read(pieces.back()));
        AddEntropy(Values(weights.shape));
      }
      const auto run = [&](Layout layout) {
        return trip_.RunExperts(gate_up, down, static_cast<int>(pieces.size() / 2), layout);
      };
      GLYD_RETURN_IF_ERROR(CheckEachLayout(pieces, run, progress));
    }
    return absl::OkStatus();
  }

 private:
  // The pieces have been read. `run` takes them through the round trip.
  template <class Run>
  absl::Status CheckEachLayout(absl::Span<const Piece> pieces, Run run, Progress& progress) {
    const size_t values = pieces.back().end_value();
    for (size_t i = 0; i < std::size(kPackedLayouts); ++i) {
      // What the last layout left there would agree.
      std::fill_n(trip_.unpacked().data(), values, Bf16{0xffff});
      GLYD_ASSIGN_OR_RETURN(const int64_t bytes, run(kPackedLayouts[i]));
      findings_.bytes[i] += bytes;
      for (const Piece& piece : pieces) {
        GLYD_RETURN_IF_ERROR(Compare(piece, kPackedLayouts[i]));
        if (!findings_.difference.empty()) return absl::OkStatus();
      }
    }
    return progress.MoveTo(progress.done() + static_cast<int64_t>(values * sizeof(Bf16)));
  }

  // A thread's share of a piece starts at this row.
  int ShareStart(const Piece& piece, int share) const { return piece.shape.rows * share / shares_; }

  absl::Status Read(const Piece& piece) {
    constexpr int kCachedValues = 1 << 18;
    const size_t columns = piece.shape.columns;
    const int step = CeilDiv(kCachedValues, piece.shape.columns);
    return pool_.TryRun(shares_, [&](int share) {
      uint64_t* counts = &counts_[share * kPatterns];
      const int end = ShareStart(piece, share + 1);
      for (int row = ShareStart(piece, share); row < end; row += step) {
        const auto out = trip_.source().subspan(piece.first_value + row * columns,
                                                std::min(step, end - row) * columns);
        GLYD_RETURN_IF_ERROR(ReadRows(source_, piece.weights, piece.first_row + row, out));
        for (const Bf16 value : out) ++counts[value];
      }
      return absl::OkStatus();
    });
  }

  absl::Status Compare(const Piece& piece, Layout layout) {
    const Bf16* expected = &trip_.source()[piece.first_value];
    const Bf16* actual = &trip_.unpacked()[piece.first_value];
    const size_t columns = piece.shape.columns;
    std::atomic<bool> same = true;
    GLYD_RETURN_IF_ERROR(pool_.Run(shares_, [&](int share) {
      const size_t first = ShareStart(piece, share) * columns;
      const size_t end = ShareStart(piece, share + 1) * columns;
      if (!std::equal(expected + first, expected + end, actual + first)) same = false;
    }));
    if (same) return absl::OkStatus();
    const size_t at =
        std::mismatch(expected, expected + Values(piece.shape), actual).first - expected;
    findings_.difference =
        Format("%s, column %d: the source has 0x%04x, and %s unpacks to 0x%04x",
               NameRow(piece.weights, piece.first_row + static_cast<int>(at / columns)),
               at % columns, expected[at], LayoutName(layout), actual[at]);
    return absl::OkStatus();
  }

  // Also clears the counts.
  void AddEntropy(size_t weights) {
    for (size_t pattern = 0; pattern < kPatterns; ++pattern) {
      double count = 0;
      for (int share = 0; share < shares_; ++share) {
        count += static_cast<double>(std::exchange(counts_[share * kPatterns + pattern], 0));
      }
      if (count > 0)
        findings_.entropy_bits += count * std::log2(static_cast<double>(weights) / count);
    }
    findings_.weights += static_cast<int64_t>(weights);
  }

  const WeightSource& source_;
  RoundTrip& trip_;
  cpu::ThreadPool& pool_;
  const int shares_;
  std::vector<uint64_t> counts_;  // [share][pattern], for the matrix in hand
  WeightFindings findings_;
};

}  // namespace

size_t PieceValues(const Step& step) {
  size_t values = 0;
  for (const Weights& matrix : step.matrices) {
    const int rows = matrix.parts[0].layer < 0 ? kTileRows : matrix.shape.padded_rows();
    values = std::max(values, Values({rows, matrix.shape.columns}));
  }
  for (const MixExperts& mix : step.All<MixExperts>()) {
    const Weights* expert = &step.matrices[mix.first_matrix];
    values = std::max(values, Values(expert[0].shape) + Values(expert[1].shape));
  }
  return values;
}

int64_t MatrixBytes(const Step& step) {
  size_t values = 0;
  for (const Weights& matrix : step.matrices) values += Values(matrix.shape);
  return static_cast<int64_t>(values * sizeof(Bf16));
}

absl::StatusOr<WeightFindings> CheckWeights(const Step& step, const WeightSource& source,
                                            RoundTrip& trip, cpu::ThreadPool& pool,
                                            Progress& progress) {
  WeightChecker checker(source, trip, pool);
  const std::vector<MixExperts> mixes = step.All<MixExperts>();
  auto mix = mixes.begin();
  for (WeightsId id = 0; id < std::ssize(step.matrices) && checker.findings().difference.empty();) {
    if (mix == mixes.end() || id < mix->first_matrix) {
      GLYD_RETURN_IF_ERROR(checker.Check(step.matrices[id++], progress));
      continue;
    }
    const int count = 2 * mix++->experts;
    GLYD_RETURN_IF_ERROR(checker.CheckExperts({&step.matrices[id], size_t(count)}, progress));
    id += count;
  }
  return checker.findings();
}

}  // namespace glyd::verify
