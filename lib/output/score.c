#include "output/score.h"

ft_status ft_score_write(const ft_score *score, ft_score_format format, const ft_sink *sink, ft_error *err) {
    ft_writer w = {.sink = sink};
    switch (format) {
    case FT_SCORE_TEXT: ft_put_score_text(&w, score); break;
    case FT_SCORE_JSON: ft_put_json(&w, ft_score_json(score)); break;
    default: return ft_fail(err, FT_ERR_ARGUMENT, "there is no report format %u", format);
    }
    return ft_writer_finish(&w, err);
}
