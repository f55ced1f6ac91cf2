// Frequencies are rounded to float32 at each step where transformers rounds them: an angle
// multiplies its frequency's error by the position.
#include "core/families/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr char kTrained[] = "original_max_position_embeddings";
constexpr char kPartial[] = "partial_rotary_factor";

struct RopeConfig {
  JsonField parameters;
  double theta;
  int head_size;           // the part of it that turns
  double trained_context;  // before scaling
  double stated_context;

  int pairs() const { return head_size / 2; }

  // The positions over which a pair of dimensions turns by one radian, before scaling.
  float Period(int pair) const {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(head_size);
    return static_cast<float>(std::pow(double{static_cast<float>(theta)}, double{exponent}));
  }
};

struct Rotation {
  std::vector<float> frequencies;
  double scale = 1;
  double context = 0;  // what the scaling allows, which may be more than the config states
};

Rotation Slowed(const RopeConfig& rope, double factor) {
  Rotation rotation{.context = rope.trained_context * factor};
  for (int pair = 0; pair < rope.pairs(); ++pair) {
    rotation.frequencies.push_back(1 / rope.Period(pair) / static_cast<float>(factor));
  }
  return rotation;
}

// Long waves are slowed by the factor, short ones are kept, and those between are blended. The
// factor says nothing of the context: Llama 3.2's is twice what its context needs.
Rotation Llama3(const RopeConfig& rope) {
  const auto factor = static_cast<float>(rope.parameters["factor"].Required().Positive(1));
  const double low = rope.parameters["low_freq_factor"].Required().Positive(1);
  const double high = rope.parameters["high_freq_factor"].Required().Positive(1);
  Rotation rotation;
  for (int pair = 0; pair < rope.pairs(); ++pair) {
    float frequency = 1 / rope.Period(pair);
    const float wavelength = 1 / frequency * static_cast<float>(kTurn);
    if (wavelength > rope.trained_context / low) {
      frequency /= factor;
    } else if (wavelength >= rope.trained_context / high) {
      const float turns = 1 / wavelength * static_cast<float>(rope.trained_context);
      const float kept = (turns - static_cast<float>(low)) / static_cast<float>(high - low);
      frequency = (1 - kept) * frequency / factor + kept * frequency;
    }
    rotation.frequencies.push_back(frequency);
  }
  return rotation;
}

double YarnScale(const JsonField& parameters, double factor) {
  const auto scale = [&](double weight) {
    return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1;
  };
  const double weight = parameters["mscale"].Number(0);
  const double all_weight = parameters["mscale_all_dim"].Number(0);
  const bool weighted = weight != 0 && all_weight != 0;
  return parameters["attention_factor"].Positive(weighted ? scale(weight) / scale(all_weight)
                                                          : scale(1));
}

// Pairs that turn less than beta_slow times over the trained context are slowed by the factor,
// those that turn more than beta_fast times are kept, and a ramp joins the two.
Rotation Yarn(const RopeConfig& rope) {
  const double factor =
      rope.parameters["factor"].Positive(rope.stated_context / rope.trained_context);
  const auto pair_turning = [&](const char* key, double usual_turns) {
    const double stated = rope.parameters[key].Number(0);
    const double turns = stated == 0 ? usual_turns : stated;
    return rope.head_size * std::log(rope.trained_context / (turns * kTurn)) /
           (2 * std::log(rope.theta));
  };
  // transformers takes a null for false.
  const JsonField truncate = rope.parameters["truncate"];
  const bool whole = truncate.Bool(!truncate.present());
  const double fast = pair_turning("beta_fast", 32);
  const double slow = pair_turning("beta_slow", 1);
  const double first = std::max(whole ? std::floor(fast) : fast, 0.0);
  const double last = std::min(whole ? std::ceil(slow) : slow, rope.head_size - 1.0);
  const auto length = static_cast<float>(first == last ? 0.001 : last - first);

  Rotation rotation{.scale = YarnScale(rope.parameters, factor),
                    .context = rope.trained_context * factor};
  for (int pair = 0; pair < rope.pairs(); ++pair) {
    const float ramp = (static_cast<float>(pair) - static_cast<float>(first)) / length;
    const float kept = 1 - std::clamp(ramp, 0.0f, 1.0f);
    const float period = rope.Period(pair);
    rotation.frequencies.push_back(1 / (static_cast<float>(factor) * period) * (1 - kept) +
                                   1 / period * kept);
  }
  return rotation;
}

// Each pair is slowed by a factor of its own.
Rotation LongRope(const RopeConfig& rope, LongRopeFactors factors) {
  const JsonField listed =
      rope.parameters[factors == LongRopeFactors::kShort ? "short_factor" : "long_factor"];
  const std::vector<JsonField> slowing = listed.Required().Items(kMaxHeadSize);
  if (std::ssize(slowing) != rope.pairs()) {
    listed.Fail(errors::kDamaged,
                absl::StrCat("lists ", slowing.size(), " pairs of ", rope.pairs()));
    return {};
  }
  const double factor =
      rope.parameters["factor"].Positive(rope.stated_context / rope.trained_context);
  const double scale =
      factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(rope.trained_context));
  Rotation rotation{.scale = rope.parameters["attention_factor"].Positive(scale)};
  for (int pair = 0; pair < rope.pairs(); ++pair) {
    const auto slower = static_cast<float>(slowing[pair].Required().Positive(1));
    rotation.frequencies.push_back(1 / (slower * rope.Period(pair)));
  }
  return rotation;
}

// The first pairs turn as they would by default, and the rest not at all.
Rotation Proportional(const RopeConfig& rope, double part) {
  if (part > 1) rope.parameters[kPartial].Fail(errors::kDamaged, "is more than 1");
  Rotation rotation = Slowed(rope, rope.parameters["factor"].Positive(1));
  rotation.frequencies.resize(static_cast<size_t>(std::min(part, 1.0) * rope.head_size / 2));
  return rotation;
}

void RefusePartial(const JsonField& part) {
  if (part.Number(1) != 1)
    part.Fail(errors::kUnsupported, "is not 1; RoPE must turn the whole head");
}

JsonField KindOf(const JsonField& parameters) {
  return parameters[parameters["rope_type"].has_value() ? "rope_type" : "type"];
}

Rotation Rotate(const RopeConfig& rope) {
  const JsonField& parameters = rope.parameters;
  const JsonField type = KindOf(parameters);
  const std::string kind = type.String("default");
  if (kind == "default") return {Slowed(rope, 1).frequencies};
  if (kind == "linear") return Slowed(rope, parameters["factor"].Required().Positive(1));
  if (kind == "llama3") return Llama3(rope);
  if (kind == "yarn") return Yarn(rope);
  type.Fail(errors::kUnsupported,
            "is " + Printable(kind) + "; the supported kinds are default, linear, llama3, yarn");
  return {};
}

RopeConfig ReadRopeConfig(const JsonField& config, int head_size, double rope_theta,
                          int max_position_embeddings) {
  const JsonField parameters = RopeParameters(config);
  for (const char* layer_type : {"full_attention", "sliding_attention"}) {
    const JsonField own = parameters[layer_type];
    if (own.present()) own.Fail(errors::kUnsupported, "is not supported: layers share one RoPE");
  }

  // rope_scaling replaces all of rope_parameters in transformers. Where that loses the model's
  // theta, following it would give nonsense.
  const double theta = parameters["rope_theta"].Positive(config["rope_theta"].Positive(rope_theta));
  if (const JsonField lost = config["rope_parameters"]["rope_theta"]; lost.Number(theta) != theta) {
    lost.Fail(errors::kDamaged,
              "is overridden by rope_scaling; move the scaling into rope_parameters");
  }

  const auto stated =
      static_cast<double>(config["max_position_embeddings"].Integer(max_position_embeddings, 1));
  const double trained = config[kTrained].Positive(parameters[kTrained].Positive(stated));
  return {parameters, theta, head_size, trained, stated};
}

ScaledRope Checked(const RopeConfig& config, Rotation rotation) {
  Rope rope{std::move(rotation.frequencies), static_cast<float>(rotation.scale)};
  const auto usable = [](float value) { return value >= 0 && std::isfinite(value * kMaxContext); };
  if (!usable(rope.scale) ||
      !std::all_of(rope.frequencies.begin(), rope.frequencies.end(), usable)) {
    config.parameters.Fail(errors::kDamaged,
                           "and rope_theta give a rotation that is negative or not finite");
  }
  const double context = std::max(config.stated_context, rotation.context);
  return {std::move(rope), static_cast<int>(std::min<double>(context, kMaxContext))};
}

// How many of a head's dimensions turn.
int ReadTurningPart(const JsonField& config, int head_size, double if_absent) {
  const JsonField own = RopeParameters(config)[kPartial];
  const JsonField part = own.has_value() ? own : config[kPartial];
  const double turning = std::floor(head_size * part.Positive(if_absent));
  if (turning >= 2 && turning <= head_size && std::fmod(turning, 2) == 0) {
    return static_cast<int>(turning);
  }
  part.Fail(errors::kDamaged, "must leave an even number of a head's dimensions");
  return head_size;
}

}  // namespace

JsonField RopeParameters(const JsonField& config) {
  return config[config["rope_scaling"].empty() ? "rope_parameters" : "rope_scaling"];
}

ScaledRope ReadRope(const JsonField& config, int head_size, double rope_theta,
                    int max_position_embeddings) {
  for (const JsonField& level : {config, RopeParameters(config)}) RefusePartial(level[kPartial]);
  const RopeConfig rope = ReadRopeConfig(config, head_size, rope_theta, max_position_embeddings);
  return Checked(rope, Rotate(rope));
}

ScaledRope ReadPartialRope(const JsonField& config, int head_size, double part, double rope_theta,
                           int max_position_embeddings) {
  const RopeConfig rope = ReadRopeConfig(config, ReadTurningPart(config, head_size, part),
                                         rope_theta, max_position_embeddings);
  return Checked(rope, Rotate(rope));
}

ScaledRope ReadRopeOfLayer(const JsonField& config, bool slides, int head_size,
                           const RopeByLayerType& defaults) {
  const JsonField all = config["rope_parameters"];
  const bool flat = KindOf(all).has_value() || all["rope_theta"].has_value();
  // transformers would pass over either of these, and the model would be wrong without them.
  if ((flat && !defaults.may_be_flat) || config["rope_scaling"]["full_attention"].has_value()) {
    all.Fail(errors::kUnsupported,
             "must have one entry for full_attention, and one for sliding_attention");
  }
  const JsonField own = all[slides ? "sliding_attention" : "full_attention"];
  const JsonField scaling = flat ? all : config["rope_scaling"];
  const JsonField parameters = slides || scaling.empty() ? own : scaling;
  double theta = slides ? defaults.sliding_theta : defaults.full_theta;
  if (const char* key = slides ? defaults.sliding_theta_key : "rope_theta") {
    theta = config[key].Positive(theta);
  }
  theta = all["rope_theta"].Positive(theta);
  const auto stated = static_cast<double>(
      config["max_position_embeddings"].Integer(defaults.max_position_embeddings, 1));
  const RopeConfig rope{parameters,
                        parameters["rope_theta"].Positive(own["rope_theta"].Positive(theta)),
                        head_size, parameters[kTrained].Positive(stated), stated};

  Rotation rotation;
  if (!slides && !parameters.has_value() && defaults.full_part < 1) {
    rotation = Proportional(rope, defaults.full_part);
  } else if (KindOf(parameters).String() == "proportional") {
    rotation = Proportional(rope, parameters[kPartial].Positive(1));
  } else {
    for (const JsonField& level : {config, parameters}) RefusePartial(level[kPartial]);
    rotation = Rotate(rope);
  }
  rotation.context = 0;  // these configs state the context that the scaling gives
  return Checked(rope, std::move(rotation));
}

ScaledRope ReadPhiRope(const JsonField& config, int head_size, LongRopeFactors factors) {
  constexpr int kUsualContext = 4096;
  RopeConfig rope =
      ReadRopeConfig(config, ReadTurningPart(config, head_size, 1), 10000, kUsualContext);
  const JsonField type = KindOf(rope.parameters);
  const std::string kind = type.String("default");
  if (kind == "default") return Checked(rope, {Slowed(rope, 1).frequencies});
  // The first Phi-3 models have the other two names for it.
  if (kind != "longrope" && kind != "su" && kind != "yarn") {
    type.Fail(errors::kUnsupported,
              "is " + Printable(kind) + "; the supported kinds are default, longrope");
  }
  const int64_t trained = config[kTrained].Integer(kUsualContext, 2);
  rope.trained_context = static_cast<double>(trained);
  ScaledRope scaled = Checked(rope, LongRope(rope, factors));
  if (factors == LongRopeFactors::kShort) {
    scaled.max_context = static_cast<int>(std::min<int64_t>(scaled.max_context, trained));
  }
  return scaled;
}

}  // namespace glyd
