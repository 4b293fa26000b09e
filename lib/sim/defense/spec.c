/* Reads a SPEC: name:key=value,...+name... */
#include "sim/defense/defense.h"

#include "base/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const ft_defense_kind *const KINDS[] = {
#define KIND(id) &ft_defense_##id,
#include "sim/defense/kinds.def"
};

const ft_defense_kind *ft_defense_kind_at(size_t index) { return index < FT_COUNT(KINDS) ? KINDS[index] : NULL; }

const ft_argument *ft_argument_named(const ft_defense_use *use, const char *name) {
    for (size_t i = 0; i < ft_parameter_count(use->kind); i++)
        if (strcmp(use->kind->parameters[i].name, name) == 0) return &use->arguments[i];
    return NULL;
}

/* One defense as it was typed. */
typedef struct {
    const ft_defense_kind *kind;
    const char *values[FT_MAX_PARAMETERS];
} typed_use;

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';) text[--length] = '\0';
    return text;
}

static void append_name(char *list, size_t size, const char *name) {
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static ft_status find_kind(const char *name, const ft_defense_kind **kind, ft_error *err) {
    char known[256] = "";
    for (size_t i = 0; (*kind = ft_defense_kind_at(i)); i++) {
        if (strcmp((*kind)->name, name) == 0) return FT_OK;
        append_name(known, sizeof known, (*kind)->name);
    }
    return ft_fail(err, FT_ERR_ARGUMENT, "there is no defense '%.60s'; there are %s", name, known);
}

static ft_status read_setting(char *text, typed_use *use, ft_error *err) {
    const ft_defense_kind *kind = use->kind;
    const char *key = trim(strsep(&text, "="));
    char known[128] = "";
    for (size_t i = 0; i < ft_parameter_count(kind); i++) {
        append_name(known, sizeof known, kind->parameters[i].name);
        if (strcmp(kind->parameters[i].name, key) != 0) continue;
        if (!text) return ft_fail(err, FT_ERR_ARGUMENT, "%s: write %s=VALUE", kind->name, key);
        if (use->values[i]) return ft_fail(err, FT_ERR_ARGUMENT, "%s: %s is given twice", kind->name, key);
        use->values[i] = trim(text);
        return FT_OK;
    }
    return ft_fail(err, FT_ERR_ARGUMENT, "%s has no parameter '%.60s'; it takes %s", kind->name, key,
                   *known ? known : "none");
}

static ft_status read_use(char *text, typed_use *use, ft_error *err) {
    FT_TRY(find_kind(trim(strsep(&text, ":")), &use->kind, err));
    while (text) FT_TRY(read_setting(strsep(&text, ","), use, err));
    for (size_t i = 0; i < ft_parameter_count(use->kind); i++) {
        const ft_parameter *p = &use->kind->parameters[i];
        if (!use->values[i]) use->values[i] = p->preset;
        if (!use->values[i])
            return ft_fail(err, FT_ERR_ARGUMENT, "%s needs %s=VALUE: %s", use->kind->name, p->name, p->help);
    }
    return FT_OK;
}

static int find_word(const char *words, const char *text) {
    for (int index = 0; text && words && *words; index++) {
        size_t length = strcspn(words, "|");
        if (length == strlen(text) && strncmp(words, text, length) == 0) return index;
        words += length + (words[length] == '|');
    }
    return -1;
}

static ft_shown show(double value, ft_unit unit) {
    ft_shown plain;
    snprintf(plain.text, sizeof plain.text, "%g", value);
    return unit == FT_UNIT_SECONDS   ? ft_show_seconds(value)
           : unit == FT_UNIT_BITRATE ? ft_show_bitrate(value)
           : unit == FT_UNIT_BYTES   ? ft_show_bytes(value)
                                     : plain;
}

static ft_status read_argument(const char *name, const ft_parameter *p, const char *text, ft_argument *argument,
                               ft_error *err) {
    *argument = (ft_argument){.word = find_word(p->words, text)};
    if (argument->word >= 0) return FT_OK;
    if (p->max == 0)
        return ft_fail(err, FT_ERR_ARGUMENT, "%s: %s takes %s, not '%.60s'", name, p->name, p->words, text);
    ft_error why;
    if (ft_parse_quantity(text, p->unit, &argument->number, &why) != FT_OK)
        return ft_fail(err, FT_ERR_ARGUMENT, "%s: %s: %.300s%s%s", name, p->name, why.message, p->words ? ", nor " : "",
                       p->words ? p->words : "");
    if (argument->number < p->min || argument->number > p->max)
        return ft_fail(err, FT_ERR_ARGUMENT, "%s: %s must be from %s to %s, not '%.60s'", name, p->name,
                       show(p->min, p->unit).text, show(p->max, p->unit).text, text);
    if (p->whole && argument->number != floor(argument->number))
        return ft_fail(err, FT_ERR_ARGUMENT, "%s: %s must be a whole number, not '%.60s'", name, p->name, text);
    return FT_OK;
}

static ft_status add_use(ft_defense *defense, const typed_use *typed, FILE *spec, ft_error *err) {
    const ft_defense_kind *kind = typed->kind;
    ft_defense_use *use = &defense->uses[defense->count++];
    if (use > defense->uses && use[-1].kind->place == FT_PLACE_WIRE)
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "%s and %s each decide when every packet leaves, so a chain can hold only one",
                       use[-1].kind->name, kind->name);
    use->kind = kind;
    fprintf(spec, "%s%s", use > defense->uses ? "+" : "", kind->name);
    for (size_t i = 0; i < ft_parameter_count(kind); i++) {
        FT_TRY(read_argument(kind->name, &kind->parameters[i], typed->values[i], &use->arguments[i], err));
        fprintf(spec, "%c%s=%s", i ? ',' : ':', kind->parameters[i].name, typed->values[i]);
    }
    return FT_OK;
}

/* Cuts off the first defense of a chain. The plus of an exponent, as in 1e+9, does not end one. */
static char *next_use(char **rest) {
    char *use = *rest, *plus = strchr(use, '+');
    while (plus && isdigit((unsigned char)plus[1])) plus = strchr(plus + 1, '+');
    if (plus) *plus++ = '\0';
    *rest = plus;
    return use;
}

static ft_status read_chain(char *text, ft_defense *defense, FILE *spec, ft_error *err) {
    typed_use typed[FT_MAX_CHAIN] = {0};
    size_t count = 0;
    while (text) {
        if (count == FT_MAX_CHAIN)
            return ft_fail(err, FT_ERR_ARGUMENT, "a chain can hold at most %d defenses", FT_MAX_CHAIN);
        FT_TRY(read_use(next_use(&text), &typed[count++], err));
    }
    for (ft_place place = FT_PLACE_APPLICATION; place <= FT_PLACE_WIRE; place++)
        for (size_t i = 0; i < count; i++)
            if (typed[i].kind->place == place) FT_TRY(add_use(defense, &typed[i], spec, err));
    return FT_OK;
}

ft_status ft_defense_parse(const char *spec, ft_defense **defense, ft_error *err) {
    *defense = NULL;
    ft_defense *result = calloc(1, sizeof *result);
    char *text = strdup(spec);
    size_t length;
    FILE *spelled = result && text ? open_memstream(&result->spec, &length) : NULL;
    ft_status status = spelled ? read_chain(text, result, spelled, err) : ft_out_of_memory(err);
    if (spelled && (ferror(spelled) | fclose(spelled) || !result->spec) && status == FT_OK)
        status = ft_out_of_memory(err);
    free(text);
    if (status == FT_OK)
        *defense = result;
    else
        ft_defense_free(result);
    return status;
}

ft_status ft_defense_part(const ft_defense *defense, uint32_t target, ft_defense **part, ft_error *err) {
    char *text = strdup(defense->spec), *kept = calloc(strlen(defense->spec) + 1, 1), *end = kept;
    const ft_defense_use *use = defense->uses;
    for (char *rest = kept ? text : NULL; rest; use++) {
        const char *one = next_use(&rest);
        if (use->kind->deploy.over_tcp == target) end += sprintf(end, "%s%s", end > kept ? "+" : "", one);
    }
    const ft_status status = text && kept ? ft_defense_parse(kept, part, err) : ft_out_of_memory(err);
    free(text);
    free(kept);
    return status;
}

void ft_defense_free(ft_defense *defense) {
    if (defense) free(defense->spec);
    free(defense);
}

const char *ft_defense_spec(const ft_defense *defense) { return defense->spec; }

bool ft_defense_needs_steps(const ft_defense *defense) { return defense->uses[0].kind->place == FT_PLACE_APPLICATION; }
