/* Decides whether a device is WireGuard. The kernel names its own. wireguard-go is a TUN device like any other, with a
 * control socket (wireguard.com/xplatform). A socket of the right name may be stale, or belong to another network
 * namespace, so the process that answers there must also hold this very device. */
#include "device.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATIENCE_S = 10 };

/* The process that answers as WireGuard, or 0. Credentials come from the reply itself, because wireguard-go inherits
 * its socket from a parent that has exited. */
static pid_t ask(int fd, const struct sockaddr_un *address) {
    static const char QUESTION[] = "get=1\n\n", ANSWER[] = "private_key=";
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    char answer[sizeof ANSWER - 1]; /* the key itself stays unread */
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control;
    struct msghdr reply = {.msg_iov = &(struct iovec){answer, sizeof answer},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
    if (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
        send(fd, QUESTION, sizeof QUESTION - 1, MSG_NOSIGNAL) < 0 ||
        recvmsg(fd, &reply, MSG_WAITALL) != sizeof answer || memcmp(answer, ANSWER, sizeof answer) != 0)
        return 0;
    const struct cmsghdr *sender = CMSG_FIRSTHDR(&reply);
    struct ucred credentials = {0};
    if (sender && sender->cmsg_type == SCM_CREDENTIALS) memcpy(&credentials, CMSG_DATA(sender), sizeof credentials);
    return credentials.pid;
}

static bool shares_our_network(pid_t pid) {
    char path[64];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    return stat("/proc/self/ns/net", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

static bool has_line(const char *path, const char *wanted) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    char line[128];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) found = strcmp(line, wanted) == 0;
    fclose(file);
    return found;
}

/* The kernel names the device of each open TUN file in /proc/PID/fdinfo. */
static bool holds_tun(pid_t pid, const char *name) {
    char pattern[64], line[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fdinfo/*", pid);
    snprintf(line, sizeof line, "iff:\t%s\n", name);
    glob_t files = {0};
    bool found = false;
    if (glob(pattern, GLOB_NOSORT, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc && !found; i++) found = has_line(files.gl_pathv[i], line);
    globfree(&files);
    return found;
}

ft_status device_check_wireguard(const device *d, pid_t *wireguard_go, ft_error *err) {
    if (strcmp(d->kind, "wireguard") == 0) return FT_OK;
    if (strcmp(d->kind, "tun") != 0)
        return ft_fail(err, FT_ERR_IO, "%s is not a WireGuard device, so dummies could be told from data", d->name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/var/run/wireguard/%s.sock", d->name);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return ft_fail(err, FT_ERR_IO, "cannot make a socket: %s", strerror(errno));
    const pid_t pid = ask(fd, &address);
    close(fd);
    if (pid && shares_our_network(pid) && holds_tun(pid, d->name)) {
        *wireguard_go = pid;
        return FT_OK;
    }
    return ft_fail(err, FT_ERR_IO, "%s is not shown to be a WireGuard device: %s %s%s", d->name,
                   pid ? "the process that answers at" : "no wireguard-go with a private key answers at",
                   address.sun_path, pid ? " is not seen to hold it" : "");
}
