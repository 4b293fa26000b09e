/* libpcap's programs read at fixed offsets, which a VLAN tag shifts. So the program is repeated for each number of
 * tags, with shifted offsets, and a preamble picks the copy. Exactly one copy runs for each frame, which keeps `not`
 * right. */
#include "input/pcap/bpf.h"

#include <stdlib.h>
#include <string.h>

static const uint16_t TAG_TYPES[] = {0x8100, 0x88A8, 0x9100}; /* 802.1Q, 802.1ad, and the QinQ that came before it */
enum { TAG_BYTES = 4, TEST_LENGTH = FT_COUNT(TAG_TYPES) + 2, LOAD_TYPE = BPF_LD | BPF_H | BPF_ABS };

typedef struct {
    int link;
    uint32_t type_at, payload_at;
} layout;

static const layout *layout_of(pcap_t *pcap) {
    static const layout LAYOUTS[] = {{DLT_EN10MB, 12, 14}, {DLT_LINUX_SLL, 14, 16}, {DLT_LINUX_SLL2, 0, 20}};
    for (size_t i = 0; i < FT_COUNT(LAYOUTS); i++)
        if (LAYOUTS[i].link == pcap_datalink(pcap)) return &LAYOUTS[i];
    return NULL;
}

/* Each tag ends with the type of what follows it. */
static uint32_t type_behind(const layout *l, unsigned tags) {
    return tags ? l->payload_at + TAG_BYTES * tags - 2 : l->type_at;
}

static struct bpf_insn behind_tags(struct bpf_insn insn, const layout *l, unsigned tags) {
    const bool loads = BPF_CLASS(insn.code) == BPF_LD || BPF_CLASS(insn.code) == BPF_LDX;
    const int mode = BPF_MODE(insn.code);
    if (!loads || (mode != BPF_ABS && mode != BPF_IND && mode != BPF_MSH)) return insn;
    if (insn.code == LOAD_TYPE && insn.k == l->type_at)
        insn.k = type_behind(l, tags);
    else if (insn.k >= l->payload_at && insn.k <= INT32_MAX) /* the higher ones are Linux's names for metadata */
        insn.k += TAG_BYTES * tags;
    return insn;
}

/* Whether the program tests for a tag's EtherType. It must not be optimised, so that each comparison follows its
 * load. */
static bool asks_about_tags(const struct bpf_program *p, const layout *l) {
    for (const struct bpf_insn *insn = p->bf_insns; insn + 1 < p->bf_insns + p->bf_len; insn++) {
        if (insn->code != LOAD_TYPE || insn->k != l->type_at || insn[1].code != (BPF_JMP | BPF_JEQ | BPF_K)) continue;
        for (size_t i = 0; i < FT_COUNT(TAG_TYPES); i++)
            if (insn[1].k == TAG_TYPES[i]) return true;
    }
    return false;
}

static bool reads_behind_tags(const struct bpf_program *p, const layout *l) {
    for (unsigned i = 0; i < p->bf_len; i++)
        if (behind_tags(p->bf_insns[i], l, 1).k != p->bf_insns[i].k) return true;
    return false;
}

/* Writes a test that falls through if the EtherType is a tag's, and otherwise jumps `distance` further. */
static struct bpf_insn *put_test(struct bpf_insn *out, uint32_t type_at, uint32_t distance) {
    *out++ = (struct bpf_insn){.code = LOAD_TYPE, .k = type_at};
    for (size_t i = 0; i < FT_COUNT(TAG_TYPES); i++)
        *out++ = (struct bpf_insn){BPF_JMP | BPF_JEQ | BPF_K, (u_char)(FT_COUNT(TAG_TYPES) - i), 0, TAG_TYPES[i]};
    *out++ = (struct bpf_insn){.code = BPF_JMP | BPF_JA, .k = distance};
    return out;
}

/* The copy for the most tags comes first, since the last test runs on into it. */
static ft_status repeat(struct bpf_program *p, const layout *l, unsigned most_tags) {
    const unsigned length = most_tags * TEST_LENGTH + (most_tags + 1) * p->bf_len;
    struct bpf_insn *all = calloc(length, sizeof *all), *out = all;
    for (unsigned tags = 0; all && tags < most_tags; tags++)
        out = put_test(out, type_behind(l, tags), (most_tags - tags) * (TEST_LENGTH + p->bf_len) - TEST_LENGTH);
    for (unsigned tags = most_tags + 1; all && tags-- > 0;)
        for (unsigned i = 0; i < p->bf_len; i++) *out++ = behind_tags(p->bf_insns[i], l, tags);
    pcap_freecode(p);
    if (all) *p = (struct bpf_program){length, all};
    return all ? FT_OK : FT_ERR_MEMORY;
}

static ft_status compile(pcap_t *pcap, const char *text, bool optimised, struct bpf_program *program) {
    return pcap_compile(pcap, program, text, optimised, PCAP_NETMASK_UNKNOWN) == 0 ? FT_OK : FT_ERR_ARGUMENT;
}

ft_status ft_bpf_compile(pcap_t *pcap, const char *text, unsigned most_tags, struct bpf_program *program) {
    /* These two keywords make a program compute its offsets, and then they cannot be told from other numbers. */
    const layout *l = strstr(text, "geneve") || strstr(text, "vxlan") ? NULL : layout_of(pcap);
    FT_TRY(compile(pcap, text, false, program));
    const bool moves = l && reads_behind_tags(program, l) && !asks_about_tags(program, l);
    if (!moves || !strchr(text, '[')) { /* once it is optimised, `ether[14]` looks like `ip[0]` */
        pcap_freecode(program);
        FT_TRY(compile(pcap, text, true, program));
    }
    return moves ? repeat(program, l, most_tags) : FT_OK;
}
