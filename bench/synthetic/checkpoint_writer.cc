#include "bench/synthetic/checkpoint_writer.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/families/config.h"
#include "core/files/json_file.h"
#include "core/files/json_writer.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kValuesPerWrite = 1 << 20;
constexpr int64_t kMaxConfigBytes = 1 << 24;

using Shard = std::vector<FileTensor>;  // under the names that they are stored by

int64_t Bytes(const TensorInfo& tensor) { return tensor.size() * int64_t{sizeof(Bf16)}; }

std::vector<Shard> SplitIntoShards(const ModelSpec& spec, const Storage& storage,
                                   int64_t shard_bytes) {
  std::vector<Shard> shards;
  int64_t room = 0;
  for (FileTensor& tensor : ListStored(spec, storage)) {
    if (Bytes(tensor.info) > room) {
      shards.emplace_back();
      room = shard_bytes;
    }
    room -= Bytes(tensor.info);
    shards.back().push_back(std::move(tensor));
  }
  return shards;
}

std::string ShardName(size_t index, size_t count) {
  return absl::StrFormat("model-%05d-of-%05d.safetensors", index + 1, count);
}

std::string Header(const Shard& shard) {
  JsonObject tensors;
  tensors.Object("__metadata__", JsonObject().Text("format", "pt"));
  int64_t offset = 0;
  for (const auto& [tensor, runs] : shard) {
    const std::vector<int64_t> range = {offset, offset + Bytes(tensor)};
    tensors.Object(tensor.name, JsonObject()
                                    .Text("dtype", "BF16")
                                    .Ints("shape", tensor.shape())
                                    .Ints("data_offsets", range));
    offset = range[1];
  }
  std::string header = tensors.str();
  header.resize(RoundUp(header.size(), size_t{8}), ' ');
  return header;
}

std::string Index(const std::vector<Shard>& shards) {
  JsonObject files;
  int64_t total = 0;
  for (size_t index = 0; index < shards.size(); ++index) {
    for (const auto& [tensor, runs] : shards[index]) {
      files.Text(tensor.name, ShardName(index, shards.size()));
      total += Bytes(tensor);
    }
  }
  return JsonObject()
      .Object("metadata", JsonObject().Int("total_size", total))
      .Object("weight_map", files)
      .str();
}

absl::Status Close(std::ofstream& file, const fs::path& path) {
  file.close();
  if (file) return absl::OkStatus();
  return errors::FileRefused("cannot write ", path.string(), ": ", std::strerror(errno));
}

absl::Status WriteText(const fs::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  return Close(file, path);
}

absl::Status WriteShard(const fs::path& path, const Shard& shard, const WeightSource& source) {
  std::ofstream file(path, std::ios::binary);
  const std::string header = Header(shard);
  const uint64_t header_bytes = header.size();
  file.write(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) << header;
  for (const FileTensor& stored : shard) GLYD_RETURN_IF_ERROR(WriteValues(stored, source, file));
  return Close(file, path);
}

}  // namespace

std::vector<FileTensor> ListStored(const ModelSpec& spec, const Storage& storage) {
  std::vector<FileTensor> tensors = storage.List(spec);
  for (FileTensor& tensor : tensors) tensor.info.name = storage.StoredName(tensor.info.name);
  return tensors;
}

absl::Status WriteValues(const FileTensor& stored, const WeightSource& source, std::ostream& out) {
  std::vector<Bf16> values;
  for (const RowRun& run : stored.runs) {
    const int64_t end = run.first_value() + run.values();
    for (int64_t first = run.first_value(); out && first < end; first += kValuesPerWrite) {
      values.resize(std::min(kValuesPerWrite, end - first));
      GLYD_RETURN_IF_ERROR(source.Read(run.tensor, first, absl::MakeSpan(values)));
      out.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * sizeof(Bf16));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteCheckpoint(const fs::path& config_file, const ModelSpec& spec,
                             const WeightSource& source, const fs::path& folder,
                             int64_t shard_bytes) {
  GLYD_ASSIGN_OR_RETURN(const std::string config, ReadTextFile(config_file, kMaxConfigBytes));
  GLYD_RETURN_IF_ERROR(WriteText(folder / "config.json", config));
  GLYD_ASSIGN_OR_RETURN(const ModelConfig model, ReadModelConfig(config_file));
  const std::vector<Shard> shards = SplitIntoShards(spec, model.storage, shard_bytes);
  GLYD_RETURN_IF_ERROR(WriteText(folder / "model.safetensors.index.json", Index(shards)));

  std::vector<absl::Status> results(shards.size());
  std::atomic<size_t> next = 0;
  const auto write_shards = [&] {
    for (size_t index = next++; index < shards.size(); index = next++) {
      results[index] = WriteShard(folder / ShardName(index, shards.size()), shards[index], source);
    }
  };
  std::vector<std::jthread> writers(UsableProcessors());
  for (std::jthread& writer : writers) writer = std::jthread(write_shards);
  writers.clear();
  for (const absl::Status& result : results) GLYD_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace glyd
