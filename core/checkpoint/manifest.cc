#include "core/checkpoint/manifest.h"

#include <xxhash.h>

#include <charconv>

#include "absl/strings/str_cat.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_field.h"
#include "core/files/json_writer.h"

namespace glyd::packed {
namespace {

constexpr char kFormatName[] = "glyd-packed";

// The manifest's own size is the limit.
constexpr size_t kAnyNumber = kMaxCheckpointJsonBytes;

// Not with absl::StrFormat, which ends the process when an allocation fails.
std::string Hex(uint64_t checksum) { return absl::StrCat(absl::Hex(checksum, absl::kZeroPad16)); }

// What follows `body` to end the manifest.
std::string Seal(std::string_view body) {
  return Hex(Checksum(body.data(), body.size())) + "\"}\n";
}

bool IsSealed(std::string_view text) {
  const size_t seal = Seal("").size();
  return text.size() >= seal && text.ends_with(Seal(text.substr(0, text.size() - seal)));
}

JsonObject Entry() { return JsonObject({.spaces = true, .short_escapes = false}); }

JsonObject ToJson(const Container& container) {
  return Entry().Int("bytes", container.bytes).Text("checksum", Hex(container.checksum));
}

JsonObject ToJson(const Part& part) {
  JsonObject entry = Entry().Text("name", part.name).Int("container", part.container);
  entry.Text("dtype", kTypeNames[static_cast<int>(part.type)]).Int("values", part.values);
  return entry.Int("block_values", part.block_values).Text("checksum", Hex(part.checksum));
}

JsonObject ToJson(const PackedFile& file) {
  return Entry().Text("name", file.name).Bool("weights", file.weights).Ints("parts", file.parts);
}

JsonObject ToJson(const CopiedFile& copy) {
  JsonObject entry = Entry().Text("name", copy.name).Int("bytes", copy.bytes);
  return entry.Text("checksum", Hex(copy.checksum));
}

template <class Item>
void AppendList(std::string& text, const char* key, const std::vector<Item>& items) {
  absl::StrAppend(&text, "\"", key, "\": [");
  for (const Item& item : items) {
    absl::StrAppend(&text, &item == items.data() ? "\n " : ",\n ", ToJson(item).str());
  }
  text += "],\n";
}

uint64_t ReadChecksum(const JsonField& entry) {
  const std::string text = entry["checksum"].Required().String();
  uint64_t checksum = 0;
  std::from_chars(text.data(), text.data() + text.size(), checksum, 16);
  if (Hex(checksum) != text)
    entry["checksum"].Fail(errors::kDamaged, "must be 16 hexadecimal digits");
  return checksum;
}

int ReadIndex(const JsonField& field, size_t count) {
  const int64_t index = field.Required().Integer(0, 0);
  if (index < static_cast<int64_t>(count)) return static_cast<int>(index);
  field.Fail(errors::kDamaged, absl::StrCat("is ", index, ", but there are ", count));
  return 0;
}

std::string ReadFileName(const JsonField& entry) {
  std::string name = entry["name"].Required().String();
  if (!StaysInFolder(name)) entry["name"].Fail(errors::kDamaged, "is not a file inside the folder");
  return name;
}

Part ReadPart(const JsonField& entry, size_t containers) {
  const std::string dtype = entry["dtype"].Required().String();
  if (kTypeNames[static_cast<int>(TypeNamed(dtype))] != dtype) {
    entry["dtype"].Fail(errors::kDamaged, "must be U8, BF16, F16 or F32");
  }
  return {.name = entry["name"].Required().String(),
          .container = ReadIndex(entry["container"], containers),
          .type = TypeNamed(dtype),
          .values = entry["values"].Required().Integer(1, 1),
          .block_values = entry["block_values"].Required().Integer(1, 1, kMaxBlockValues),
          .checksum = ReadChecksum(entry)};
}

PackedFile ReadFile(const JsonField& entry, const std::vector<Part>& parts) {
  PackedFile file{ReadFileName(entry), entry["weights"].Required().Bool(false)};
  int64_t bytes = 0;
  for (const JsonField& item : entry["parts"].Required().Items(kAnyNumber)) {
    file.parts.push_back(ReadIndex(item, parts.size()));
    if (!entry.status().ok()) break;
    bytes += parts[file.parts.back()].source_bytes();
    // Low enough for the sum over all files to be an int64_t.
    if (bytes > int64_t{1} << 48) entry.Fail(errors::kDamaged, "is larger than any file");
  }
  return file;
}

absl::StatusOr<Manifest> ReadContents(const JsonField& root) {
  Manifest manifest{root["parameters"].Required().Integer(1, 1)};
  for (const JsonField& entry : root["containers"].Required().Items(kMaxContainers)) {
    manifest.containers.push_back({entry["bytes"].Required().Integer(0, 0), ReadChecksum(entry)});
  }
  for (const JsonField& entry : root["parts"].Required().Items(kAnyNumber)) {
    manifest.parts.push_back(ReadPart(entry, manifest.containers.size()));
    GLYD_RETURN_IF_ERROR(root.status());
  }
  for (const JsonField& entry : root["files"].Required().Items(kMaxFiles)) {
    manifest.files.push_back(ReadFile(entry, manifest.parts));
  }
  for (const JsonField& entry : root["copies"].Required().Items(kMaxFiles)) {
    manifest.copies.push_back({ReadFileName(entry),
                               entry["bytes"].Required().Integer(0, 0, int64_t{1} << 48),
                               ReadChecksum(entry)});
  }
  GLYD_RETURN_IF_ERROR(root.status());
  return manifest;
}

}  // namespace

int64_t Manifest::SourceBytes(const PackedFile& file) const {
  int64_t bytes = 0;
  for (const int part : file.parts) bytes += parts[part].source_bytes();
  return bytes;
}

uint64_t Checksum(const void* bytes, size_t size) { return XXH3_64bits(bytes, size); }

std::string ContainerName(size_t container) {
  return absl::StrCat("packed-", absl::Dec(container + 1, absl::kZeroPad5), ".safetensors");
}

// A line for each entry, and the seal last.
std::string WriteManifest(const Manifest& manifest) {
  std::string text =
      absl::StrCat("{\"format\": \"", kFormatName, "\",\n\"version\": ", kFormatVersion,
                   ",\n\"parameters\": ", manifest.parameters, ",\n");
  AppendList(text, "containers", manifest.containers);
  AppendList(text, "parts", manifest.parts);
  AppendList(text, "files", manifest.files);
  AppendList(text, "copies", manifest.copies);
  text += R"("checksum": ")";
  return text + Seal(text);
}

absl::StatusOr<Manifest> ReadManifest(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kManifestName;
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxCheckpointJsonBytes));
  GLYD_ASSIGN_OR_RETURN(const JsonField root, JsonField::Parse(text, file));
  if (root["format"].String() != kFormatName) {
    root["format"].Fail(errors::kDamaged, absl::StrCat("must be ", kFormatName));
  }
  // Before the checksum, which a later version may compute in another way.
  if (const int64_t version = root["version"].Required().Integer(1, 1); version > kFormatVersion) {
    root["version"].Fail(errors::kUnsupported,
                         absl::StrCat(version, " of the packed format is newer than version ",
                                      kFormatVersion, ", which this Glyd reads; update Glyd"));
  }
  GLYD_RETURN_IF_ERROR(root.status());
  if (!IsSealed(text)) return Damaged(file, "it does not match its checksum");
  return ReadContents(root);
}

absl::Status Damaged(const std::filesystem::path& file, std::string_view problem) {
  return errors::Damaged(file.string(), ": ", problem, "; copy or pack the model again");
}

}  // namespace glyd::packed
