// Windows' lists of permissions, reduced to two cases: every user may read, or only the owner.
#include "core/files/os_output.h"
#include "core/files/os_windows.h"

// These need windows.h first.
#include <aclapi.h>
#include <sddl.h>

namespace glyd {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kOwnerOnly = 0700;

bool EveryUserMayRead(PACL list) {
  if (list == nullptr) return true;
  bool allowed = false;
  void* entry = nullptr;
  for (DWORD index = 0; GetAce(list, index, &entry); ++index) {
    auto& rule = *static_cast<ACCESS_ALLOWED_ACE*>(entry);
    if ((rule.Header.AceFlags & INHERIT_ONLY_ACE) != 0) continue;
    if ((rule.Mask & (FILE_READ_DATA | GENERIC_READ | GENERIC_ALL)) == 0) continue;
    if (rule.Header.AceType != ACCESS_ALLOWED_ACE_TYPE) return false;
    for (const auto group : {WinWorldSid, WinBuiltinUsersSid, WinAuthenticatedUserSid}) {
      allowed |= IsWellKnownSid(&rule.SidStart, group) != FALSE;
    }
  }
  return allowed;
}

}  // namespace

Security OwnerOnly() {
  struct {
    TOKEN_USER user;
    BYTE room[SECURITY_MAX_SID_SIZE];
  } token;
  DWORD size = 0;
  wchar_t* user = nullptr;
  PSECURITY_DESCRIPTOR made = nullptr;
  HANDLE process_token = nullptr;
  if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &process_token)) return {made, LocalFree};
  const Descriptor opened(HandleToLong(process_token));
  if (GetTokenInformation(process_token, TokenUser, &token, sizeof token, &size) &&
      ConvertSidToStringSidW(token.user.User.Sid, &user)) {
    const Security owned(user, LocalFree);
    // Nothing is inherited (P), and what is made in a folder gets the same (OICI).
    const std::wstring rules =
        L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;" + std::wstring(user) + L")";
    ConvertStringSecurityDescriptorToSecurityDescriptorW(rules.c_str(), SDDL_REVISION_1, &made,
                                                         nullptr);
  }
  return {made, LocalFree};
}

Access Access::Of(const fs::path& path) {
  Access access;
  const Descriptor file = OpenFile(LongPath(path), READ_CONTROL, kShareAll, OPEN_EXISTING);
  if (!file.is_open()) {
    if (GetLastError() == ERROR_ACCESS_DENIED) access.mode_ = kOwnerOnly;
    return access;
  }
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR found = nullptr;
  const DWORD error = GetSecurityInfo(HandleOf(file), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                                      nullptr, nullptr, &list, nullptr, &found);
  const Security owned(found, LocalFree);
  if (error != ERROR_SUCCESS || !EveryUserMayRead(list)) access.mode_ = kOwnerOnly;
  return access;
}

// Windows lets anyone pass through any folder.
Access Access::Inside(const fs::path&) const { return *this; }

void Access::Restrict(const fs::path& path) const {
  if (mode_ != kOwnerOnly) return;
  if (const Security security = OwnerOnly()) {
    SetFileSecurityW(LongPath(path).c_str(),
                     DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
                     security.get());
  }
}

}  // namespace glyd
