/* Another DLL of the host's. Windows ends all other threads before it tells one of the exit. */
#include <windows.h>

static void (*at_exit)(void);

__declspec(dllexport) void call_at_exit(void (*function)(void)) { at_exit = function; }

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void* reserved) {
  (void)module, (void)reserved;
  if (reason == DLL_PROCESS_DETACH && at_exit) at_exit();
  return TRUE;
}
