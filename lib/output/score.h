/* The forms of a scoreboard. */
#ifndef FT_OUTPUT_SCORE_H
#define FT_OUTPUT_SCORE_H

#include "leakage/score/board.h"
#include "output/leakage.h"

enum { FT_EXPOSURE_COUNT = 4 }; /* of the FT_EXPOSED_ bits */

json_t *ft_score_json(const ft_score *score);
void ft_put_score_text(ft_writer *w, const ft_score *score);

/* score_answer.c */
void ft_put_score_answer(ft_writer *w, const ft_score *score);
/* How coarse polling must be, in a sentence. It returns `text`. */
enum { FT_POLLING_ANSWER_BYTES = 256 };
const char *ft_polling_answer(const ft_score *score, char text[FT_POLLING_ANSWER_BYTES]);
ft_shown ft_show_percent(double share);
bool ft_row_has_note(const ft_score_row *row, const char *text);

#endif
