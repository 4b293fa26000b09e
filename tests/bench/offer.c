/* Offers the frames of a capture to feed0, the far end of the veth pair in a benchmark's own network namespace.
 *
 *   offer CAPTURE LOOPS RATE
 *
 * A RATE of 0 is as fast as it goes. It prints the packets sent and their rate. Each frame is filled out past every
 * tool's snap length, so that each has its full share to copy. */
#include "base/clock.h"
#include "input/pcap/reader.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { FRAME_BYTES = 320, MAX_FRAMES = 1 << 19, AT_ONCE = 64 };

typedef struct {
    uint8_t bytes[FRAME_BYTES];
    size_t length;
} frame;

static _Noreturn void give_up(const char *what) {
    fprintf(stderr, "offer: cannot %s: %s\n", what, strerror(errno));
    exit(1);
}

static size_t read_frames(const char *path, frame *frames) {
    ft_stream stream;
    ft_reader reader;
    if (ft_stream_open(&stream, path, NULL) != FT_OK || !ft_reader_open(&reader, &stream)) give_up("read the capture");
    ft_record batch[FT_BATCH];
    size_t count = 0;
    for (size_t more; count + FT_BATCH <= MAX_FRAMES && (more = ft_reader_next(&reader, batch));) {
        for (const ft_record *record = batch; record < batch + more; record++) {
            frame *f = &frames[count++];
            f->length = record->wire_bytes < FRAME_BYTES ? record->wire_bytes : FRAME_BYTES;
            memset(f->bytes, 0x55, FRAME_BYTES);
            memcpy(f->bytes, record->bytes, record->captured_bytes < f->length ? record->captured_bytes : f->length);
        }
    }
    ft_reader_close(&reader);
    ft_stream_close(&stream);
    return count;
}

static int open_feed(void) {
    const struct sockaddr_ll feed = {.sll_family = AF_PACKET, .sll_ifindex = (int)if_nametoindex("feed0")};
    const int fd = socket(AF_PACKET, SOCK_RAW, 0);
    if (fd < 0 || feed.sll_ifindex == 0 || bind(fd, (const struct sockaddr *)&feed, sizeof feed) != 0 ||
        setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &(int){1}, sizeof(int)) != 0)
        give_up("open feed0");
    return fd;
}

int main(int argc, char **argv) {
    static frame frames[MAX_FRAMES];
    if (argc != 4) return fputs("Usage: offer CAPTURE LOOPS RATE\n", stderr), 2;
    const size_t count = read_frames(argv[1], frames), total = count * strtoul(argv[2], NULL, 10);
    const double rate = strtod(argv[3], NULL);
    const int fd = open_feed();
    const int64_t began_ns = ft_steady_ns();
    for (size_t sent = 0; sent < total;) {
        struct iovec pieces[AT_ONCE];
        struct mmsghdr messages[AT_ONCE];
        unsigned ready = 0;
        for (; ready < AT_ONCE && sent + ready < total; ready++) {
            frame *f = &frames[(sent + ready) % count];
            pieces[ready] = (struct iovec){f->bytes, f->length};
            messages[ready] = (struct mmsghdr){.msg_hdr = {.msg_iov = &pieces[ready], .msg_iovlen = 1}};
        }
        while (rate > 0 && ft_seconds_of(ft_steady_ns() - began_ns) * rate < (double)sent) continue;
        const int taken = sendmmsg(fd, messages, ready, 0);
        if (taken < 0 && errno != ENOBUFS) give_up("send");
        if (taken > 0) sent += (size_t)taken;
    }
    printf("%zu %.0f\n", total, (double)total / ft_seconds_of(ft_steady_ns() - began_ns));
    return 0;
}
