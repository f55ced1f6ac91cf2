// One named wrapper for each instruction that only sm_90a has.
#pragma once

#include <cuda.h>

#include "kernels/cuda/ptx.cuh"

#if __CUDA_ARCH__ == 900 && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#error "Compile Hopper's kernels for 90a, not 90: they need wgmma."
#endif

namespace glyd::cuda {

// A barrier in shared memory. A phase ends when its arrivals, and the bytes expected, are all in.
class Barrier {
 public:
  __device__ void Initialise(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ void Arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  // Arrives once the thread's asynchronous copies so far have landed.
  __device__ void ArriveAfterCopies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address())
                 : "memory");
  }

  // Arrives at this barrier's twin in a block of the cluster, if `wanted`. After a branch, ptxas
  // would no longer know that the warp's loop counters are uniform.
  __device__ void ArriveIn(int block, bool wanted) {
    asm volatile(
        "{ .reg .b32 twin; .reg .pred wanted; setp.ne.u32 wanted, %2, 0;"
        "  mapa.shared::cluster.u32 twin, %0, %1;"
        "  @wanted mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(address()),
        "r"(block), "r"(uint32_t{wanted})
        : "memory");
  }

  __device__ void ArriveExpecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  __device__ void Await(int parity) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "  @!done bra again; }" ::"r"(address()),
        "r"(parity)
        : "memory");
  }

  __device__ uint32_t address() const { return SharedAddress(&state_); }

 private:
  uint64_t state_;
};

// Waits for the cluster's other blocks. Of what they wrote, it shows only initialised barriers.
__device__ inline void MeetCluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

__device__ inline void PrefetchMap(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Copies the map's box at (x, y), with zeros for what lies outside, and tells `barrier`.
__device__ inline void CopyBox(void* to, const CUtensorMap& map, int x, int y, Barrier& barrier,
                               uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
      "[%0], [%1, {%2, %3}], [%4], %5;" ::"r"(SharedAddress(to)),
      "l"(&map), "r"(x), "r"(y), "r"(barrier.address()), "l"(policy)
      : "memory");
}

// The same, to both blocks of a cluster of two.
__device__ inline void CopyBoxToPair(void* to, const CUtensorMap& map, int x, int y,
                                     Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(SharedAddress(to)),
      "l"(&map), "r"(x), "r"(y), "r"(barrier.address()), "h"(uint16_t{3})
      : "memory");
}

template <int kRegisters>
__device__ inline void ShrinkRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ inline void GrowRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Lets wgmma read what this thread has put in shared memory, once a barrier has been passed too.
__device__ inline void ShowSharedToWgmma() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Names rows of 128 swizzled bytes, in groups of eight that stand 1,024 bytes apart. Adding 1 moves
// it on by 16 bytes.
__device__ inline uint64_t SwizzledRowsDescriptor(const void* first) {
  return (SharedAddress(first) >> 4 & 0x3fff) | uint64_t{1024 / 16} << 16 |
         uint64_t{1024 / 16} << 32 | uint64_t{1} << 62;
}

// The same for a transposed operand, whose rows go on in other such panels, `panel_bytes` apart.
__device__ inline uint64_t SwizzledPanelsDescriptor(const void* first, int panel_bytes) {
  return SwizzledRowsDescriptor(first) + (uint64_t((panel_bytes - 1024) / 16) << 16);
}

__device__ inline void BeginWgmma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void CommitWgmma() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kPending = 0>
__device__ inline void AwaitWgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving work on these registers into a run of wgmma, which ptxas would
// then serialise.
template <int kCount>
__device__ inline void Settle(float (&values)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(values[i])::"memory");
}
template <int kCount>
__device__ inline void Settle(uint32_t (&operands)[kCount][4]) {
#pragma unroll
  for (int i = 0; i < kCount * 4; ++i) asm volatile("" : "+r"(operands[i / 4][i % 4])::"memory");
}

// PTX wants every accumulator named, so these macros spell the lists out.
// clang-format off
#define GLYD_NAMES_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define GLYD_NAMES_16 GLYD_NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define GLYD_NAMES_24 GLYD_NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define GLYD_NAMES_32 GLYD_NAMES_24 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define GLYD_NAMES_40 GLYD_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define GLYD_NAMES_48 GLYD_NAMES_40 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define GLYD_NAMES_56 GLYD_NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define GLYD_NAMES_64 GLYD_NAMES_56 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define GLYD_NAMES_72 GLYD_NAMES_64 ",%64,%65,%66,%67,%68,%69,%70,%71"
#define GLYD_NAMES_80 GLYD_NAMES_72 ",%72,%73,%74,%75,%76,%77,%78,%79"
#define GLYD_NAMES_88 GLYD_NAMES_80 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define GLYD_NAMES_96 GLYD_NAMES_88 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define GLYD_NAMES_104 GLYD_NAMES_96 ",%96,%97,%98,%99,%100,%101,%102,%103"
#define GLYD_NAMES_112 GLYD_NAMES_104 ",%104,%105,%106,%107,%108,%109,%110,%111"
#define GLYD_NAMES_120 GLYD_NAMES_112 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define GLYD_NAMES_128 GLYD_NAMES_120 ",%120,%121,%122,%123,%124,%125,%126,%127"
#define GLYD_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define GLYD_SUMS_8(i) GLYD_SUMS_4(i), GLYD_SUMS_4(i + 4)
#define GLYD_SUMS_16(i) GLYD_SUMS_8(i), GLYD_SUMS_8(i + 8)
#define GLYD_SUMS_24(i) GLYD_SUMS_16(i), GLYD_SUMS_8(i + 16)
#define GLYD_SUMS_32(i) GLYD_SUMS_24(i), GLYD_SUMS_8(i + 24)
#define GLYD_SUMS_40(i) GLYD_SUMS_32(i), GLYD_SUMS_8(i + 32)
#define GLYD_SUMS_48(i) GLYD_SUMS_40(i), GLYD_SUMS_8(i + 40)
#define GLYD_SUMS_56(i) GLYD_SUMS_48(i), GLYD_SUMS_8(i + 48)
#define GLYD_SUMS_64(i) GLYD_SUMS_56(i), GLYD_SUMS_8(i + 56)
#define GLYD_SUMS_72(i) GLYD_SUMS_64(i), GLYD_SUMS_8(i + 64)
#define GLYD_SUMS_80(i) GLYD_SUMS_72(i), GLYD_SUMS_8(i + 72)
#define GLYD_SUMS_88(i) GLYD_SUMS_80(i), GLYD_SUMS_8(i + 80)
#define GLYD_SUMS_96(i) GLYD_SUMS_88(i), GLYD_SUMS_8(i + 88)
#define GLYD_SUMS_104(i) GLYD_SUMS_96(i), GLYD_SUMS_8(i + 96)
#define GLYD_SUMS_112(i) GLYD_SUMS_104(i), GLYD_SUMS_8(i + 104)
#define GLYD_SUMS_120(i) GLYD_SUMS_112(i), GLYD_SUMS_8(i + 112)
#define GLYD_SUMS_128(i) GLYD_SUMS_120(i), GLYD_SUMS_8(i + 120)

// sums (64 x n) += a (64 x 16, in registers as for Mma) . b (16 x n, in shared memory as n rows;
// or, where kTransposed, as 16 rows).
#define GLYD_DEFINE_WGMMA(n, count, inputs, transposed)                                      \
  template <bool kTransposed = false>                                                        \
  __device__ inline void Wgmma(float (&sums)[count], const uint32_t (&a)[4], uint64_t b) {   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 {"                \
                 GLYD_NAMES_##count "}, " inputs ", 1, 1, 1, " transposed ";"                \
                 : GLYD_SUMS_##count(0)                                                      \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{kTransposed})); \
  }
GLYD_DEFINE_WGMMA(16, 8, "{%8,%9,%10,%11}, %12", "%13")
GLYD_DEFINE_WGMMA(32, 16, "{%16,%17,%18,%19}, %20", "%21")
GLYD_DEFINE_WGMMA(48, 24, "{%24,%25,%26,%27}, %28", "%29")
GLYD_DEFINE_WGMMA(64, 32, "{%32,%33,%34,%35}, %36", "%37")
GLYD_DEFINE_WGMMA(80, 40, "{%40,%41,%42,%43}, %44", "%45")
GLYD_DEFINE_WGMMA(96, 48, "{%48,%49,%50,%51}, %52", "%53")
GLYD_DEFINE_WGMMA(112, 56, "{%56,%57,%58,%59}, %60", "%61")
GLYD_DEFINE_WGMMA(128, 64, "{%64,%65,%66,%67}, %68", "%69")
GLYD_DEFINE_WGMMA(144, 72, "{%72,%73,%74,%75}, %76", "%77")
GLYD_DEFINE_WGMMA(160, 80, "{%80,%81,%82,%83}, %84", "%85")
GLYD_DEFINE_WGMMA(176, 88, "{%88,%89,%90,%91}, %92", "%93")
GLYD_DEFINE_WGMMA(192, 96, "{%96,%97,%98,%99}, %100", "%101")
GLYD_DEFINE_WGMMA(208, 104, "{%104,%105,%106,%107}, %108", "%109")
GLYD_DEFINE_WGMMA(224, 112, "{%112,%113,%114,%115}, %116", "%117")
GLYD_DEFINE_WGMMA(240, 120, "{%120,%121,%122,%123}, %124", "%125")
GLYD_DEFINE_WGMMA(256, 128, "{%128,%129,%130,%131}, %132", "%133")

// The same, with a in shared memory too. Unless it `adds`, the sums are replaced.
__device__ inline void Wgmma(float (&sums)[32], uint64_t a, uint64_t b, bool adds) {
  asm volatile("{ .reg .pred adds; setp.ne.u32 adds, %34, 0;"
               "  wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" GLYD_NAMES_32 "}, "
               "%32, %33, adds, 1, 1, 0, 0; }"
               : GLYD_SUMS_32(0) : "l"(a), "l"(b), "r"(uint32_t{adds}));
}
// clang-format on

}  // namespace glyd::cuda
