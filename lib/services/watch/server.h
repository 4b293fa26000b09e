/* Serves the latest metrics over HTTP, from a thread of its own that shares nothing but that text. */
#ifndef FT_SERVICES_WATCH_SERVER_H
#define FT_SERVICES_WATCH_SERVER_H

#include "base/error.h"

typedef struct ft_server ft_server;

/* Takes the port, and answers nobody yet. Free the server whether or not this succeeds. */
ft_status ft_server_new(const char *address, ft_server **server, ft_error *err);
void ft_server_free(ft_server *server);

/* Such as "127.0.0.1:9400". */
const char *ft_server_address(const ft_server *server);

/* Takes over `text`, which came from malloc(). The first call starts the thread. */
ft_status ft_server_publish(ft_server *server, char *text, size_t length, ft_error *err);

#endif
