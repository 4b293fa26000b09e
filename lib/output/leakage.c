/* Picks the form of a study's report, and writes its table of features. */
#include "output/leakage.h"

#include "leakage/study.h"
#include "trace/origin.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

/* With a decimal point in any locale, and enough digits to be read back exactly. */
static void put_number(ft_writer *w, double value) {
    char text[40];
    if (!isfinite(value)) return;
    snprintf(text, sizeof text, "%.17g", value);
    for (const char *at = text; *at; at++) ft_put_bytes(w, *at == ',' ? "." : at, 1);
}

static void put_features(ft_writer *w, const ft_leakage *study) {
    const ft_run_labels *l = &study->labels;
    const size_t trained = l->runs - l->test_runs;
    const bool by_capture = !study->run_column || study->run_column == FT_CAPTURE_COLUMN;
    const bool by_path = l->test_runs && study->of_runs && by_capture; /* two manifests may use the same names */
    const bool marked = ft_origin_if_marked(study->origin) && strcasecmp(study->secret.name, FT_ORIGIN_COLUMN) != 0;
    ft_put(w, "%s,defense,", FT_CAPTURE_COLUMN);
    ft_put_csv(w, study->secret.name);
    for (size_t column = 0; column < study->findings.at[0].features.columns; column++) {
        ft_put(w, ",");
        ft_put_csv(w, study->feature_names[column]);
    }
    if (l->test_runs) ft_put(w, ",set");
    if (marked) ft_put(w, "," FT_ORIGIN_COLUMN);
    FT_EACH (finding, study->findings)
        for (size_t row = 0; row < l->rows; row++) {
            const uint32_t run = l->run_of[row];
            char number[32]; /* names in another column may repeat from one value of the secret to the next */
            snprintf(number, sizeof number, "run %u", run + 1);
            const char *const texts[] = {by_path      ? study->run_paths.at[run]
                                         : by_capture ? study->run_names.at[run]
                                                      : number,
                                         finding->result.defense, study->run_secrets.at[run]};
            for (size_t i = 0; i < FT_COUNT(texts); i++) {
                ft_put(w, i ? "," : "\n");
                ft_put_csv(w, texts[i]);
            }
            for (size_t column = 0; column < finding->features.columns; column++) {
                ft_put(w, ",");
                put_number(w, finding->features.cells[row * finding->features.stride + column]);
            }
            if (l->test_runs) ft_put(w, run < trained ? ",train" : ",test");
            if (marked) ft_put(w, ",%s", ft_origin_name(study->origin));
        }
    ft_put(w, "\n");
}

ft_status ft_leakage_write(const ft_leakage *leakage, ft_leakage_format format, const ft_sink *sink, ft_error *err) {
    ft_writer w = {.sink = sink};
    switch (format) {
    case FT_LEAKAGE_TEXT: ft_put_leakage_text(&w, leakage); break;
    case FT_LEAKAGE_JSON: ft_put_json(&w, ft_leakage_json(leakage)); break;
    case FT_LEAKAGE_FEATURES_CSV: put_features(&w, leakage); break;
    default: return ft_fail(err, FT_ERR_ARGUMENT, "there is no report format %u", format);
    }
    return ft_writer_finish(&w, err);
}
