#include "output/gradients.h"

ft_status ft_gradients_write(const ft_gradients *gradients, ft_gradients_form form, const ft_sink *sink,
                             ft_error *err) {
    if ((unsigned)form > FT_GRADIENTS_JSON) return ft_fail(err, FT_ERR_ARGUMENT, "there is no report form %u", form);
    ft_writer w = {.sink = sink};
    if (form == FT_GRADIENTS_JSON)
        ft_put_json(&w, ft_gradients_json(gradients));
    else
        ft_put_gradients_text(&w, gradients);
    return ft_writer_finish(&w, err);
}
