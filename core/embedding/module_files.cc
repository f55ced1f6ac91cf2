#include "core/embedding/module_files.h"

#include "core/checkpoint/inventory.h"
#include "core/files/os_paths.h"

namespace glyd {

absl::StatusOr<ModuleFiles> ModuleFiles::Open(const std::filesystem::path& folder) {
  ModuleFiles files(folder);
  if (packed::IsPacked(folder)) {
    GLYD_ASSIGN_OR_RETURN(files.packed_, packed::PackedFolder::Open(folder));
  }
  return files;
}

absl::StatusOr<JsonField> ModuleFiles::Settings(const std::string& name) {
  watch_.Add(name);
  if (packed_) {
    for (const packed::CopiedFile& copy : packed_->manifest().copies) {
      if (copy.name != name) continue;
      const absl::Status sound = packed::CheckCopy(folder_, copy);
      if (errors::IsNotFound(sound)) return packed::Damaged(folder_ / name, "it is missing");
      GLYD_RETURN_IF_ERROR(sound);
    }
  }
  return JsonField::Read(folder_ / name);
}

absl::StatusOr<JsonField> ModuleFiles::OptionalSettings(const std::string& name) {
  absl::StatusOr<JsonField> settings = Settings(name);
  return errors::IsNotFound(settings.status()) ? JsonField::Parse("{}", folder_ / name) : settings;
}

absl::StatusOr<std::unique_ptr<const Shard>> ModuleFiles::Weights(const std::string& path) {
  const std::string name = path + "/" + kSingleFile;
  if (packed_) {
    for (const packed::PackedFile& file : packed_->manifest().files) {
      if (file.name == name) return packed_->Restore(file);
    }
  }
  watch_.Add(name);
  absl::StatusOr<InputFile> file = InputFile::Open(folder_ / name);
  if (file.ok()) return std::make_unique<InputFile>(*std::move(file));
  if (const auto pickle = folder_ / path / "pytorch_model.bin";
      errors::IsNotFound(file.status()) && Exists(pickle)) {
    return errors::Unsupported(pickle.string(),
                               ": a PyTorch .bin file, which is not supported; save the model "
                               "again with sentence-transformers, which writes safetensors");
  }
  return file.status();
}

}  // namespace glyd
