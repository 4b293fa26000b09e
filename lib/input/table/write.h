/* The table of transfers that fabtap writes. */
#ifndef FT_INPUT_TABLE_WRITE_H
#define FT_INPUT_TABLE_WRITE_H

#include "trace/origin.h"

#define FT_TRANSFERS_HEADER "start_s,end_s,src,dst,bytes,wire_bytes,packets,flow,kind," FT_ORIGIN_COLUMN "\n"

#endif
