/* Go and Rust need this function of bcryptprimitives.dll. Windows 10 has it; Wine 8 does not. */
#include <windows.h>
/* After windows.h, whose types it uses. */
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T count) {
  return RtlGenRandom(bytes, (ULONG)count);
}
