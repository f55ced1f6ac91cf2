// Stands in for `hf download owner/name FILE... [--local-dir FOLDER --quiet]`. It copies the files
// from %HUB%, to that folder or else to %SNAPSHOT%. With %HOLD% set, it says so and never ends.
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

int wmain(int argc, wchar_t** argv) {
  if (_wgetenv(L"HOLD") != NULL) {
    fputs("holding\n", stderr);
    fflush(stderr);
    Sleep(INFINITE);
  }
  if (argc < 4 || wcscmp(argv[1], L"download") != 0 || wcscmp(argv[2], L"owner/tiny") != 0) {
    fputs("Repository not found\n", stderr);
    return 7;
  }
  const wchar_t* target = _wgetenv(L"SNAPSHOT");
  if (wcscmp(argv[argc - 3], L"--local-dir") == 0) {
    target = argv[argc - 2];
    argc -= 3;
  }
  for (int i = 3; i < argc; ++i) {
    wchar_t from[MAX_PATH], to[MAX_PATH];
    swprintf(from, MAX_PATH, L"%ls\\%ls", _wgetenv(L"HUB"), argv[i]);
    swprintf(to, MAX_PATH, L"%ls\\%ls", target, argv[i]);
    CopyFileW(from, to, FALSE);
  }
  puts("This is not for glyd's output.");
  return 0;
}
