/* The yardstick: libpcap hands over each packet of a file, and nothing is done with it. */
#include <pcap/pcap.h>
#include <stdio.h>

int main(int argc, char **argv) {
    char why[PCAP_ERRBUF_SIZE] = "usage: pcap_loop FILE";
    pcap_t *pcap = argc == 2 ? pcap_open_offline(argv[1], why) : NULL;
    if (!pcap) {
        fprintf(stderr, "%s\n", why);
        return 1;
    }
    struct pcap_pkthdr *header;
    const u_char *bytes;
    unsigned long long packets = 0;
    int result;
    while ((result = pcap_next_ex(pcap, &header, &bytes)) == 1) packets++;
    pcap_close(pcap);
    printf("%llu\n", packets);
    return result != PCAP_ERROR_BREAK;
}
