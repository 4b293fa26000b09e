#include "input/pcap/filter.h"

#include "base/array.h"
#include "input/pcap/bpf.h"

#include <stdlib.h>

typedef struct {
    struct bpf_program code;
    uint16_t link_type;
} program;

struct ft_filter {
    const char *text;
    program *programs;
    size_t count, capacity;
};

static ft_status compile(const char *text, uint16_t link_type, struct bpf_program *code, ft_error *err) {
    enum { SNAP_BYTES = 262144, MAX_TAGS = 8 };
    /* Raw IP is the one link type in use whose number in files is not its number in libpcap. */
    pcap_t *pcap = pcap_open_dead(link_type == FT_LINK_RAW ? DLT_RAW : link_type, SNAP_BYTES);
    if (!pcap) return ft_out_of_memory(err);
    const ft_status status = ft_bpf_compile(pcap, text, MAX_TAGS, code);
    if (status == FT_ERR_ARGUMENT)
        ft_describe(err, status, "the filter '%.200s' does not compile for link type %u: %s", text, link_type,
                    pcap_geterr(pcap));
    pcap_close(pcap);
    return status == FT_ERR_MEMORY ? ft_out_of_memory(err) : status;
}

ft_status ft_filter_new(const char *text, ft_filter **filter, ft_error *err) {
    *filter = calloc(1, sizeof **filter);
    if (!*filter) return ft_out_of_memory(err);
    (*filter)->text = text;
    return FT_OK;
}

void ft_filter_free(ft_filter *filter) {
    if (!filter) return;
    for (size_t i = 0; i < filter->count; i++) pcap_freecode(&filter->programs[i].code);
    free(filter->programs);
    free(filter);
}

static ft_status find_program(ft_filter *f, uint16_t link_type, const program **found, ft_error *err) {
    size_t i = 0;
    while (i < f->count && f->programs[i].link_type != link_type) i++;
    if (i == f->count) {
        if (!FT_RESERVE(f->programs, f->capacity, i + 1)) return ft_out_of_memory(err);
        FT_TRY(compile(f->text, link_type, &f->programs[i].code, err));
        f->programs[f->count++].link_type = link_type;
    }
    *found = &f->programs[i];
    return FT_OK;
}

ft_status ft_filter_apply(ft_filter *filter, ft_record *batch, size_t *count, ft_error *err) {
    size_t kept = 0;
    for (const ft_record *record = batch; record < batch + *count; record++) {
        const program *p;
        FT_TRY(find_program(filter, record->link_type, &p, err));
        const struct pcap_pkthdr header = {.caplen = record->captured_bytes, .len = record->wire_bytes};
        if (pcap_offline_filter(&p->code, &header, record->bytes)) batch[kept++] = *record;
    }
    *count = kept;
    return FT_OK;
}
