#include "services/watch/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CLIENTS = 64, CLIENT_TIMEOUT_S = 10 };

struct ft_server {
    int fd; /* until the daemon has it */
    char address[NI_MAXHOST + NI_MAXSERV + 4];
    struct MHD_Daemon *daemon;
    pthread_mutex_t lock;
    struct MHD_Response *metrics; /* counts its references, so a slow client keeps the text that it began with */
};

/* Addresses are numeric, so that no name server is ever asked. */
static ft_status parse(const char *text, struct addrinfo **found, ft_error *err) {
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    const int length = colon ? (int)(colon - text) : 0, bracketed = length >= 2 && *text == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", length - 2 * bracketed, text + bracketed);
    const bool loopback = length == 0 || strcmp(host, "localhost") == 0;
    const size_t digits = strspn(port, "0123456789");
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    if (digits == 0 || port[digits] || strtoul(port, NULL, 10) > UINT16_MAX || (!bracketed && strchr(host, ':')) ||
        getaddrinfo(loopback ? "127.0.0.1" : host, port, &hints, found) != 0)
        return ft_fail(err, FT_ERR_ARGUMENT, "cannot listen on '%.100s': write 9400, 10.0.0.5:9400 or [::1]:9400",
                       text);
    return FT_OK;
}

static bool take_port(ft_server *s, const struct addrinfo *where) {
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    s->fd = socket(where->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (s->fd < 0 || setsockopt(s->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(s->fd, where->ai_addr, where->ai_addrlen) != 0 || listen(s->fd, MAX_CLIENTS) != 0 ||
        getsockname(s->fd, (struct sockaddr *)&bound, &length) != 0 ||
        getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(s->address, sizeof s->address, where->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

ft_status ft_server_new(const char *address, ft_server **server, ft_error *err) {
    ft_server *s = *server = malloc(sizeof *s);
    if (!s) return ft_out_of_memory(err);
    *s = (ft_server){.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct addrinfo *where;
    FT_TRY(parse(address, &where, err));
    const ft_status status =
        take_port(s, where) ? FT_OK : ft_fail(err, FT_ERR_IO, "cannot listen on %.100s: %s", address, strerror(errno));
    freeaddrinfo(where);
    return status;
}

void ft_server_free(ft_server *s) {
    if (!s) return;
    if (s->daemon) MHD_stop_daemon(s->daemon);
    if (s->fd >= 0) close(s->fd);
    if (s->metrics) MHD_destroy_response(s->metrics);
    free(s);
}

const char *ft_server_address(const ft_server *s) { return s->address; }

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned code) {
    char text[] = "GET /metrics\n";
    struct MHD_Response *response = MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    const enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *server, struct MHD_Connection *connection, const char *url, const char *method,
                              const char *version, const char *body,
                              size_t *body_bytes, /* NOLINT(readability-non-const-parameter): the library's type */
                              void **request) {
    (void)version, (void)body, (void)body_bytes, (void)request;
    ft_server *s = server;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED);
    if (strcmp(url, "/metrics") != 0) return refuse(connection, MHD_HTTP_NOT_FOUND);
    pthread_mutex_lock(&s->lock);
    const enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, s->metrics);
    pthread_mutex_unlock(&s->lock);
    return result;
}

ft_status ft_server_publish(ft_server *s, char *text, size_t length, ft_error *err) {
    struct MHD_Response *fresh = MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE);
    if (!fresh) {
        free(text);
        return ft_out_of_memory(err);
    }
    MHD_add_response_header(fresh, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    pthread_mutex_lock(&s->lock);
    struct MHD_Response *stale = s->metrics;
    s->metrics = fresh;
    pthread_mutex_unlock(&s->lock);
    if (stale) MHD_destroy_response(stale);
    if (s->daemon) return FT_OK;
    s->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, s,
                                 MHD_OPTION_LISTEN_SOCKET, s->fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CLIENTS,
                                 MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)CLIENT_TIMEOUT_S, MHD_OPTION_END);
    if (!s->daemon) return ft_fail(err, FT_ERR_IO, "cannot serve the metrics on %s", s->address);
    s->fd = -1;
    return FT_OK;
}
