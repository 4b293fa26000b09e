/* Drops the privileges that were needed only to open a device. */
#include <fabtap/live.h>

#include "base/error.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static ft_status become(const char *user, ft_error *err) {
    char room[16384];
    struct passwd entry, *found = NULL;
    getpwnam_r(user, &entry, room, sizeof room, &found);
    if (!found) return ft_fail(err, FT_ERR_ARGUMENT, "there is no user '%.100s'", user);
    const uid_t uid = entry.pw_uid;
    const gid_t gid = entry.pw_gid;
    if (getuid() == uid && geteuid() == uid) return FT_OK;
    if (initgroups(user, gid) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0)
        return ft_fail(err, FT_ERR_IO, "cannot become the user %.100s: %s", user, strerror(errno));
    return FT_OK;
}

ft_status ft_drop_privileges(const char *user, ft_error *err) {
    if (user) FT_TRY(become(user, err));
    if (!user && geteuid() == 0) return FT_OK;
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capset, &self, none) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return ft_fail(err, FT_ERR_IO, "cannot give up capabilities: %s", strerror(errno));
    return FT_OK;
}
