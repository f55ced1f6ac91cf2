// One named wrapper for each PTX instruction that every supported GPU has, or can do without.
#pragma once

#include <cstdint>

#include "kernels/cuda/basics.h"

namespace glyd::cuda {

inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ inline int Lane() { return threadIdx.x % kLanes; }
// The shuffle tells the compiler that the whole warp has the same value.
__device__ inline int Warp() { return __shfl_sync(kAllLanes, threadIdx.x / kLanes, 0); }

// Tells the compiler which way a branch mostly goes.
__device__ inline bool Seldom(bool condition) { return __builtin_expect(condition, false); }

__device__ inline void LetNextKernelStart() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// What they wrote is then read with __ldcg or an asynchronous copy, which skip the L1 cache.
__device__ inline void AwaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// For a kernel that has nothing to do ahead of time.
__device__ inline void TakeTurn() {
  LetNextKernelStart();
  AwaitEarlierKernels();
}

// As __syncthreads, for some of a block's warps. That one is barrier 0.
__device__ inline void SyncThreads(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Counts towards SyncThreads, without waiting.
__device__ inline void ArriveAt(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// The same, where warps come to the barrier from different places in the code.
__device__ inline void SyncThreadsIf(bool wanted, int barrier, int threads) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted barrier.sync %1, %2; }" ::"r"(
          uint32_t{wanted}),
      "r"(barrier), "r"(threads)
      : "memory");
}

// Hides how a value was made, so that the compiler keeps it and adds constants to it as they stand.
__device__ inline int Opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

// A thread of any block that loads the value also sees what was written before it was stored.
__device__ inline void StoreRelease(uint32_t* flag, uint32_t value) {
  asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}
__device__ inline uint32_t LoadAcquire(const uint32_t* flag) {
  uint32_t value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

__device__ inline uint64_t Nanoseconds() {
  uint64_t time;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
  return time;
}

__device__ inline uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ inline void PrefetchToL2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Both are multiples of 16. Only from Hopper on does it do anything.
__device__ inline void PrefetchBytesToL2([[maybe_unused]] const void* address,
                                         [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#endif
}

// Each of these copies 16 bytes to shared memory.
__device__ inline void CopyAsyncIf(bool wanted, void* to, const void* from) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %2, 0;"
      "  @wanted cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(SharedAddress(to)),
      "l"(from), "r"(uint32_t{wanted})
      : "memory");
}

__device__ inline void CopyOrZeroAsync(void* to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)), "l"(from),
               "r"(present ? 16 : 0)
               : "memory");
}

// An L2 policy for bytes that are read once, so that they do not push out activations and code.
__device__ inline uint64_t EvictFirst() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

// And one for bytes that are soon read again.
__device__ inline uint64_t EvictLast() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

// Given a cache hint and an address with a warp-uniform term, ptxas 13.0 emits an illegal
// instruction. threadIdx.y is always 0, and hides that term from it.
__device__ inline void CopyOnceAsync(void* to, const void* from, bool present = true) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(
                   SharedAddress(to) ^ threadIdx.y),
               "l"(from), "r"(present ? 16 : 0), "l"(EvictFirst())
               : "memory");
}

// The same for some of the lanes, without the branch that the compiler would make of it. A constant
// `offset`, added to both addresses, costs no instruction.
__device__ inline void CopyOnceAsyncIf(bool wanted, void* to, const void* from, int offset = 0) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %2, 0;"
      "  @wanted cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %3; }" ::"r"(
          (SharedAddress(to) ^ threadIdx.y) + offset),
      "l"(static_cast<const uint8_t*>(from) + offset), "r"(uint32_t{wanted}), "l"(EvictFirst())
      : "memory");
}

// Each stores to global memory, without the branch that would keep neighbouring work apart.
#define GLYD_STORE_IF(type, values) \
  "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted st.global." type " [%1], " values "; }"
__device__ inline void StoreIf(bool wanted, void* place, uint32_t value) {
  asm volatile(GLYD_STORE_IF("u32", "%2")::"r"(uint32_t{wanted}), "l"(place), "r"(value));
}
__device__ inline void StoreIf(bool wanted, void* place, uint2 value) {
  asm volatile(GLYD_STORE_IF("v2.u32", "{%2,%3}")::"r"(uint32_t{wanted}), "l"(place), "r"(value.x),
               "r"(value.y));
}
__device__ inline void StoreIf(bool wanted, void* place, float4 value) {
  asm volatile(GLYD_STORE_IF("v4.f32", "{%2,%3,%4,%5}")::"r"(uint32_t{wanted}), "l"(place),
               "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w));
}

// Four floats that wait in L2 under that policy. Unless `wanted`, `values` stay as they are.
__device__ inline void ParkIf(bool wanted, float4* place, float* values, uint64_t policy) {
  asm volatile(GLYD_STORE_IF("L2::cache_hint.v4.f32", "{%2,%3,%4,%5}, %6")::"r"(uint32_t{wanted}),
               "l"(place), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]),
               "l"(policy));
}
__device__ inline void FetchParkedIf(bool wanted, float4* place, float* values, uint64_t policy) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %4, 0;"
      "  @wanted ld.global.cg.L2::cache_hint.v4.f32 {%0,%1,%2,%3}, [%5], %6; }"
      : "+f"(values[0]), "+f"(values[1]), "+f"(values[2]), "+f"(values[3])
      : "r"(uint32_t{wanted}), "l"(place), "l"(policy));
}

// The compiler would merge plain stores from several branches, and index registers to do it.
__device__ inline void StoreShared(float* place, float value) {
  asm volatile("st.shared.f32 [%0], %1;" ::"r"(SharedAddress(place)), "f"(value) : "memory");
}

// Stores a word if `whole`, or else its low byte; or nothing, unless `wanted`. It does not branch.
__device__ inline void StoreSharedIf(bool wanted, bool whole, uint32_t address, uint32_t value) {
  asm volatile(
      "{ .reg .pred wanted, word, byte; setp.ne.u32 wanted, %0, 0;"
      "  setp.ne.and.u32 word|byte, %1, 0, wanted;"
      "  @word st.shared.u32 [%2], %3; @byte st.shared.u8 [%2], %3; }" ::"r"(uint32_t{wanted}),
      "r"(uint32_t{whole}), "r"(address), "r"(value)
      : "memory");
}

// Three neighbouring words, at a SharedAddress() that is a multiple of 4.
__device__ inline uint3 LoadSharedWords(uint32_t address) {
  uint3 words;
  asm volatile("ld.shared.u32 %0, [%3]; ld.shared.u32 %1, [%3 + 4]; ld.shared.u32 %2, [%3 + 8];"
               : "=&r"(words.x), "=&r"(words.y), "=r"(words.z)
               : "r"(address)
               : "memory");
  return words;
}

__device__ inline void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups of copies but the newest kPending.
template <int kPending>
__device__ inline void AwaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Where 16-byte piece `piece` of a row stands, so that eight rows' pieces fall in different banks.
// For rows of 128 bytes it is the tensor copy engine's 128-byte swizzle.
template <int kRowBytes = 128>
__device__ inline int Swizzled(int row, int piece) {
  return row * kRowBytes + (piece ^ (row & 7)) * 16;
}

// Four 8x8 matrices of 16-bit values; lane 8m + r gives the address of row r of matrix m.
__device__ inline void LoadMatrices(uint32_t (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(SharedAddress(row))
               : "memory");
}

__device__ inline void LoadMatricesTransposed(uint32_t (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(SharedAddress(row))
               : "memory");
}

// sums (16x8) += a (16x16) . b (16x8). Lane 4g + q holds rows g and g + 8 of columns 2q and 2q + 1.
__device__ inline void Mma(float* sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// a (16x32) . b (32x8), of bytes. Lane 4g + q gives bytes 4q to 4q + 3 of a's rows g and g + 8 and
// of b's column g, and then the same from byte 16 on. The sums are held as Mma's are.
__device__ inline uint4 MultiplyBytes(uint4 a, uint2 b) {
  uint4 sums;
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {0,0,0,0};"
      : "=r"(sums.x), "=r"(sums.y), "=r"(sums.z), "=r"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return sums;
}

// Adds the value of the lane that is `distance` lower, if there is one.
__device__ inline void AddLowerLane(uint32_t& value, int distance) {
  asm volatile(
      "{ .reg .u32 lower; .reg .pred present;"
      "  shfl.sync.up.b32 lower|present, %0, %1, 0, -1;"
      "  @present add.u32 %0, %0, lower; }"
      : "+r"(value)
      : "r"(distance));
}

// As __byte_perm, which would spend an instruction on masking the selector.
__device__ inline uint32_t Permute(uint32_t low, uint32_t high, uint32_t selector) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
  return low;
}

// The bits of `set` where `mask` has ones, and of `clear` elsewhere. The compiler often needs two
// instructions for it.
__device__ inline uint32_t SelectBits(uint32_t mask, uint32_t set, uint32_t clear) {
  asm("lop3.b32 %0, %0, %1, %2, 0xca;" : "+r"(mask) : "r"(set), "r"(clear));
  return mask;
}

// Four of the eight bytes, starting with byte `first` % 4.
__device__ inline uint32_t FourBytesFrom(uint32_t low, uint32_t high, uint32_t first) {
  asm("prmt.b32.f4e %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(first));
  return low;
}

__device__ inline uint32_t ToBf16Pair(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ inline uint16_t ToDeviceBf16(float value) {
  return static_cast<uint16_t>(ToBf16Pair(value, 0));
}

__device__ inline float Exp2(float power) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return power;
}

}  // namespace glyd::cuda
