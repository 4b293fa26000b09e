#include "input/live/handle.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_BUFFER_BYTES = 64 << 20 };

/* Linux no longer converts an adapter's time to the host's, so the raw kind is the only real one. */
static bool offers_hardware_time(pcap_t *pcap) {
    int *kinds = NULL;
    const int count = pcap_list_tstamp_types(pcap, &kinds);
    bool offered = false;
    for (int i = 0; i < count; i++) offered |= kinds[i] == PCAP_TSTAMP_ADAPTER_UNSYNCED;
    if (count > 0) pcap_free_tstamp_types(kinds);
    return offered;
}

static bool is_rdma_device(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/class/infiniband/%.*s", (int)strcspn(name, ":"), name);
    return *name && access(path, F_OK) == 0;
}

static ft_status refuse_permission(const char *device, ft_error *err) {
    char self[256] = "";
    const ssize_t length = readlink("/proc/self/exe", self, sizeof self - 1);
    const bool plain = length > 0 && (size_t)length < sizeof self - 1 && !strpbrk(self, " \t\n'\"\\$`&;|<>()*?");
    return ft_fail(err, FT_ERR_IO,
                   "no permission to capture on %.64s; run as root, or grant it once with: "
                   "sudo setcap cap_net_raw,cap_net_admin=ep %s",
                   device, plain ? self : "\"$(command -v fabtap)\"");
}

static ft_status explain(pcap_t *pcap, int result, const char *device, ft_error *err) {
    switch (result) {
    case PCAP_ERROR_PERM_DENIED:
    case PCAP_ERROR_PROMISC_PERM_DENIED: return refuse_permission(device, err);
    case PCAP_ERROR_IFACE_NOT_UP:
        return ft_fail(err, FT_ERR_IO, "%.64s is down; bring it up with: sudo ip link set %.64s up", device, device);
    case PCAP_ERROR_NO_SUCH_DEVICE:
        if (is_rdma_device(device))
            return ft_fail(err, FT_ERR_IO, "%.64s is an RDMA device, and this libpcap was built without --enable-rdma",
                           device);
        return ft_fail(err, FT_ERR_IO, "there is no interface '%.64s'; 'fabtap capture -D' lists them", device);
    default:
        return ft_fail(err, FT_ERR_IO, "cannot capture on %.64s: %s", device,
                       *pcap_geterr(pcap) ? pcap_geterr(pcap) : pcap_statustostr(result));
    }
}

/* `*hardware` asks for the adapter's timestamps, and tells whether they came. Close `*pcap` either way. */
static ft_status activate(const ft_live_options *o, uint32_t snap_bytes, bool *hardware, pcap_t **pcap, ft_error *err) {
    char cause[PCAP_ERRBUF_SIZE] = "";
    pcap_t *p = *pcap = pcap_create(o->device, cause);
    if (!p) return ft_fail(err, FT_ERR_IO, "cannot capture on %.64s: %s", o->device, cause);
    pcap_set_snaplen(p, (int)snap_bytes);
    pcap_set_promisc(p, !o->no_promiscuous);
    pcap_set_timeout(p, FT_BLOCK_WAIT_MS);
    pcap_set_buffer_size(p, o->buffer_bytes ? (int)o->buffer_bytes : DEFAULT_BUFFER_BYTES);
    pcap_set_tstamp_precision(p, PCAP_TSTAMP_PRECISION_NANO); /* a device that cannot stays with microseconds */
    *hardware = *hardware && offers_hardware_time(p) && pcap_set_tstamp_type(p, PCAP_TSTAMP_ADAPTER_UNSYNCED) == 0;
    const int result = pcap_activate(p);
    if (result == PCAP_WARNING_TSTAMP_TYPE_NOTSUP) *hardware = false;
    return result < 0 ? explain(p, result, o->device, err) : FT_OK;
}

ft_status ft_handle_open(const ft_live_options *o, uint32_t snap_bytes, pcap_t **pcap, ft_live_status *status,
                         ft_error *err) {
    if (!*o->device) return ft_fail(err, FT_ERR_ARGUMENT, "the interface's name is empty"); /* libpcap would guess */
    bool hardware = o->timestamps != FT_TIMESTAMPS_HOST;
    ft_status result = activate(o, snap_bytes, &hardware, pcap, err);
    if (result != FT_OK && hardware && o->timestamps == FT_TIMESTAMPS_AUTO) { /* they need CAP_NET_ADMIN as well */
        if (*pcap) pcap_close(*pcap);
        hardware = false;
        result = activate(o, snap_bytes, &hardware, pcap, err);
    }
    if (result != FT_OK) return result;
    if (o->timestamps == FT_TIMESTAMPS_HARDWARE && !hardware)
        return ft_fail(err, FT_ERR_IO, "%.64s offers no hardware timestamps", o->device);
    status->hardware_timestamps = hardware;
    status->nanoseconds = pcap_get_tstamp_precision(*pcap) == PCAP_TSTAMP_PRECISION_NANO;
    return FT_OK;
}
