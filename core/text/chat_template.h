// A model's own way of writing a conversation as a prompt.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/time/clock.h"
#include "core/text/marked_text.h"
#include "kernels/support/status.h"

namespace glyd {

// Immutable, and safe to share between threads.
class ChatTemplate {
 public:
  // From chat_template.jinja, or else from tokenizer_config.json. kNotFound when the folder has no
  // template; kDataLoss or kUnimplemented, with the file and the line, when it cannot be parsed.
  static absl::StatusOr<std::unique_ptr<ChatTemplate>> Load(const std::filesystem::path& folder);

  ~ChatTemplate();

  // `variables_json` is a JSON object of template variables, `messages` among them;
  // `add_generation_prompt` is true unless it says otherwise. A malformed request, or one that the
  // template rejects, is kInvalidArgument; one that passes a limit is kFailedPrecondition.
  // `now` is the time that the template's strftime_now() shows, in the local zone.
  absl::StatusOr<MarkedText> Render(std::string_view variables_json,
                                    absl::Time now = absl::Now()) const;

  // The text of every template that the model has, in which a tokenizer finds their markers.
  const std::string& source() const;

 private:
  struct Parts;

  explicit ChatTemplate(std::unique_ptr<const Parts> parts);

  std::unique_ptr<const Parts> parts_;
};

}  // namespace glyd
