#include "core/planning/shortfall.h"

#include "absl/strings/str_cat.h"
#include "core/base/format.h"
#include "core/base/show_size.h"

namespace glyd {
namespace {

// What PCIe 4 x16 gives in practice. It is only for advice, since the driver does not name the bus.
constexpr double kUsualBusBytesPerSecond = 24e9;

std::string Show(const Arrangement& arrangement) {
  return absl::StrCat("layout ", LayoutName(arrangement.layout),
                      arrangement.host_embedding ? ", the embedding on the host" : "",
                      arrangement.expert_cache_bytes ? ", the experts on the host" : "",
                      arrangement.offloaded_matrices > 0 ? ", matrices offloaded" : "",
                      " and a context of ", arrangement.context);
}

std::string ShowNeed(const Fitter& fitter, int64_t bytes) {
  return (fitter.has_draft() ? "the model and its draft need " : "the model needs ") +
         ShowBytes(bytes);
}

std::string ShowLimit(const Fitter& fitter) {
  if (fitter.budget_limits()) {
    return absl::StrCat("the memory budget is ", ShowBytes(*fitter.available()));
  }
  const bool gpu = fitter.hardware().capability.has_value();
  return absl::StrCat(gpu ? "the GPU has " : "this process has ",
                      ShowBytes(*fitter.hardware().free_bytes), gpu ? " free" : " of RAM available",
                      ", less a reserve of ", ShowBytes(fitter.hardware().reserved_bytes()),
                      " for ", gpu ? "CUDA and the desktop" : "other uses");
}

std::string OffloadRemedy(const Fitter& fitter) {
  if (fitter.options().offload) return "";
  const std::optional<Arrangement> found = fitter.Choose(fitter.Arrangements(
      fitter.options().layout, fitter.options().host_embedding, /*offload=*/true));
  if (!found || found->offloaded_matrices.value_or(0) == 0) return "";
  const TypicalBytes placed = fitter.Placed(*found);
  const double seconds = static_cast<double>(placed.fetched_in_step) / kUsualBusBytesPerSecond;
  return Format(
      "; or set offload (--offload) to keep %s of matrices in host memory, which on PCIe 4 x16 "
      "adds about %.0f ms to each token, for at most %.1f tokens/s",
      ShowBytes(placed.offloaded), 1e3 * seconds, 1 / seconds);
}

std::string Remedies(const Fitter& fitter, const std::vector<Arrangement>& allowed) {
  const std::vector<Arrangement> all =
      fitter.Arrangements(std::nullopt, std::nullopt, fitter.options().offload);
  const std::optional<Arrangement> rearranged = fitter.Choose(all);
  std::optional<Arrangement> shortened = fitter.Roomiest(allowed);
  if (!rearranged && !shortened) shortened = fitter.Roomiest(all);
  const std::string offloading = OffloadRemedy(fitter);
  if (!rearranged && !shortened) {
    const Arrangement modest = fitter.Smallest(all, fitter.Context(kModestContext));
    return absl::StrCat("nothing fits", offloading.empty() ? "" : " on the GPU",
                        ": choose a smaller model, or make room for ",
                        ShowEnoughBytes(fitter.Bytes(modest)),
                        fitter.budget_limits() ? "" : " beside that reserve", " to run with ",
                        Show(modest), offloading);
  }
  return absl::StrCat("it would fit with ", rearranged ? Show(*rearranged) : "",
                      rearranged && shortened ? ", or with " : "",
                      shortened ? Show(*shortened) : "", offloading);
}

absl::Status HostShortfall(const Fitter& fitter, const std::vector<Arrangement>& allowed,
                           int context) {
  int64_t needed = INT64_MAX;
  Arrangement least = allowed[0];
  for (const Arrangement& each : allowed) {
    const Arrangement arrangement = fitter.At(each, context);
    const int64_t on_host = fitter.Estimate(arrangement).host_bytes;
    if (!fitter.FitsDevice(arrangement) || on_host >= needed) continue;
    needed = on_host;
    least = arrangement;
  }
  const int64_t available = fitter.hardware().AvailableToPin();
  return NoRoom(
      absl::StrCat(
          ShowNeed(fitter, needed), " of host memory beside the GPU's, and ", ShowBytes(available),
          available == fitter.hardware().pinnable_bytes ? " can be pinned on this system"
                                                        : " is available",
          least.expert_cache_bytes
              ? absl::StrCat(
                    "; that is for the experts that do not fit on the GPU, so make room for ",
                    ShowEnoughBytes(needed - available),
                    " more on either, or choose a smaller model")
              : ""),
      needed, available);
}

}  // namespace

absl::Status Shortfall(const Fitter& fitter, const Arrangement& smallest,
                       const std::vector<Arrangement>& allowed) {
  if (fitter.FitsDevice(smallest)) return HostShortfall(fitter, allowed, smallest.context);
  return NoRoom(absl::StrCat(ShowNeed(fitter, fitter.Bytes(smallest)), " with ", Show(smallest),
                             ", and ", ShowLimit(fitter), "; ", Remedies(fitter, allowed)),
                fitter.Bytes(smallest), fitter.available().value_or(0));
}

}  // namespace glyd
