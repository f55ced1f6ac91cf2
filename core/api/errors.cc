// Statuses as error objects, and the checks that every function makes.
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "core/api/boundary.h"
#include "core/base/utf8.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

constexpr char kOutOfMemory[] = "out of host memory";

// Stands in for an error that there is no memory to make. It is never freed.
glyd_error* LastResort() {
  alignas(glyd_error) static char storage[sizeof(glyd_error)];
  static glyd_error* const error = new (storage) glyd_error{.code = GLYD_ERROR_MEMORY};
  return error;
}

int32_t PublicCode(errors::Code code) {
  constexpr std::pair<errors::Code, int32_t> kCodes[] = {
      {errors::kBadArgument, GLYD_ERROR_ARGUMENT},  {errors::kNotFound, GLYD_ERROR_NOT_FOUND},
      {errors::kDamaged, GLYD_ERROR_DAMAGED},       {errors::kUnsupported, GLYD_ERROR_UNSUPPORTED},
      {errors::kFileRefused, GLYD_ERROR_FILE},      {errors::kOutOfMemory, GLYD_ERROR_MEMORY},
      {errors::kPastContext, GLYD_ERROR_CONTEXT},   {errors::kPastLimit, GLYD_ERROR_LIMIT},
      {errors::kBufferTooSmall, GLYD_ERROR_BUFFER}, {errors::kBusy, GLYD_ERROR_BUSY},
      {errors::kCancelled, GLYD_ERROR_CANCELLED},   {errors::kUnavailable, GLYD_ERROR_UNAVAILABLE},
      {errors::kUnloaded, GLYD_ERROR_UNLOADED},     {errors::kDeviceLost, GLYD_ERROR_DEVICE_LOST},
  };
  for (const auto& [ours, theirs] : kCodes) {
    if (ours == code) return theirs;
  }
  return GLYD_ERROR_INTERNAL;
}

glyd_error* NewError(const absl::Status& status) {
  auto error = std::make_unique<glyd_error>();
  error->code = PublicCode(status.code());
  // A message may quote a damaged file, or an argument that is not UTF-8.
  std::string bytes(status.message());
  MoveAsUtf8(bytes, /*last=*/true, error->message);
  status.ForEachPayload([&](absl::string_view key, const absl::Cord& text) {
    int64_t figure = 0;
    if (absl::SimpleAtoi(std::string(text), &figure)) error->facts.AddInt(std::string(key), figure);
  });
  return error.release();
}

}  // namespace

absl::Status Require(bool present, const char* name) {
  return present ? absl::OkStatus() : errors::BadArgument(name, " is null");
}

glyd_error* Answer(absl::FunctionRef<absl::Status()> body) noexcept {
  if (!ReserveThreadVariables()) return LastResort();
  const absl::Status status = Guarded(body);
  if (status.ok()) return nullptr;
  try {
    return NewError(status);
  } catch (...) {
    return LastResort();
  }
}

absl::StatusOr<bool> OfferBuffer(size_t size, const void* out, size_t capacity, size_t* count) {
  GLYD_REQUIRE(count);
  GLYD_REQUIRE_ARRAY(out, capacity);
  *count = size;
  if (out == nullptr || size <= capacity) return out != nullptr;
  return WithFigure(
      errors::BufferTooSmall("the result has ", size, " items, and the buffer holds ", capacity),
      "needed", static_cast<int64_t>(size));
}

}  // namespace glyd

int32_t glyd_error_code(const glyd_error* error) { return error ? error->code : GLYD_OK; }

const char* glyd_error_message(const glyd_error* error) {
  if (error == nullptr) return "";
  const bool is_bare = error->code == GLYD_ERROR_MEMORY && error->message.empty();
  return is_bare ? glyd::kOutOfMemory : error->message.c_str();
}

const glyd_facts* glyd_error_facts(const glyd_error* error) {
  return error ? &error->facts : nullptr;
}

void glyd_error_free(glyd_error* error) {
  if (error != glyd::LastResort()) delete error;
}
