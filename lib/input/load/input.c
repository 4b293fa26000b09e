#include "input/load/input.h"

#include <stdlib.h>

const char *ft_input_damage(const ft_input *input, size_t index) { return ft_remark_at(&input->damage, index); }
const char *ft_input_note(const ft_input *input, size_t index) { return ft_remark_at(&input->notes, index); }
const ft_trace *ft_input_trace(const ft_input *input) { return input->trace; }
const ft_facts *ft_input_facts(const ft_input *input) { return input->facts; }

void ft_input_free(ft_input *input) {
    if (!input) return;
    for (size_t i = 0; i < input->clock_count; i++) {
        free(input->clocks[i].path);
        free(input->clocks[i].reference);
    }
    free(input->clocks);
    for (size_t i = 0; i < input->set_back_count; i++) free(input->set_backs[i].path);
    free(input->set_backs);
    free(input->declared);
    ft_counters_clear(&input->counters);
    ft_reduced_clear(&input->reduced);
    ft_meter_free(input->meter);
    ft_gatherer_free(input->gatherer);
    ft_facts_free(input->facts);
    ft_hosts_clear(&input->hosts);
    ft_trace_free(input->trace);
    free(input);
}
