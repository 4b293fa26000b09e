#include "output/audit.h"

ft_status ft_audit_write(const ft_audit *audit, const ft_trace *trace, ft_audit_form form, const ft_sink *sink,
                         ft_error *err) {
    if ((unsigned)form > FT_AUDIT_JSON) return ft_fail(err, FT_ERR_ARGUMENT, "there is no report form %u", form);
    ft_writer w = {.sink = sink};
    if (form == FT_AUDIT_JSON)
        ft_put_json(&w, ft_audit_json(audit, trace));
    else
        ft_put_audit_text(&w, audit, trace);
    return ft_writer_finish(&w, err);
}
