#include "server.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include <microhttpd.h>

#include "libcudalat/common/clock.h"

#define LOOPBACK "127.0.0.1"
/* Past this, the client that has gone longest without a whole request is shut out. */
#define MAX_CLIENTS 64
#define IDLE_SECONDS 90
/* However often it is asked for, the page is made no more often than this. */
#define PAGE_NS (200 * MS)
#define PLAIN_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct server {
	struct MHD_Daemon *daemon;
	struct metrics *metrics;
	char *url;

	/* Only the daemon's thread uses these. */
	GQueue clients; /* of struct MHD_Connection */
	struct MHD_Response *page;
	int64_t page_ns;
};

static struct MHD_Response *new_response(const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (char *)text, MHD_RESPMEM_MUST_COPY);

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, PLAIN_TEXT);
	return response;
}

static enum MHD_Result refuse(struct MHD_Connection *client, unsigned int status, const char *text)
{
	struct MHD_Response *response = new_response(text);
	enum MHD_Result result;

	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(client, status, response);
	MHD_destroy_response(response);
	return result;
}

static struct MHD_Response *current_page(struct server *server)
{
	if (!server->page || now_ns() - server->page_ns >= PAGE_NS) {
		g_autofree char *text = metrics_page(server->metrics);

		g_clear_pointer(&server->page, MHD_destroy_response);
		server->page = new_response(text);
		server->page_ns = now_ns();
	}
	return server->page;
}

/* It is called after the headers, for each piece of a body, and at the request's end. */
static enum MHD_Result answer(void *pointer, struct MHD_Connection *client, const char *path,
			      const char *method, G_GNUC_UNUSED const char *version,
			      G_GNUC_UNUSED const char *body, size_t *body_bytes, void **has_begun)
{
	struct server *server = pointer;

	if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
		return refuse(client, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD\n");
	if (!*has_begun || *body_bytes) {
		*has_begun = server;
		*body_bytes = 0;
		return MHD_YES;
	}
	if (!g_str_equal(path, "/metrics"))
		return refuse(client, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics\n");
	if (!metrics_are_ready(server->metrics))
		return refuse(client, MHD_HTTP_SERVICE_UNAVAILABLE, "Still reading the past\n");
	if (g_queue_remove(&server->clients, client))
		g_queue_push_tail(&server->clients, client);
	return MHD_queue_response(client, MHD_HTTP_OK, current_page(server));
}

/* A timeout alone would let clients that send a byte now and then take every place. */
static void count_clients(void *pointer, struct MHD_Connection *client,
			  G_GNUC_UNUSED void **context, enum MHD_ConnectionNotificationCode code)
{
	GQueue *clients = &((struct server *)pointer)->clients;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(clients, client);
		return;
	}
	g_queue_push_tail(clients, client);
	if (clients->length > MAX_CLIENTS)
		shutdown(MHD_get_connection_info(g_queue_pop_head(clients),
						 MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
}

static struct addrinfo *resolve(const char *place, struct error *error)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	g_auto(GStrv) parts = g_regex_split_simple("^(?:(?|\\[([^]]+)\\]|([^:]*)):)?(\\d{1,5})\\z",
						   place, G_REGEX_RAW, 0);
	struct addrinfo *found;
	int failure;

	if (g_strv_length(parts) < 3 ||
	    !g_ascii_string_to_unsigned(parts[2], 10, 0, UINT16_MAX, NULL, NULL)) {
		fail(error, "'%s' is not such as 9840, 0.0.0.0:9840 or [::1]:9840", place);
		return NULL;
	}
	failure = getaddrinfo(*parts[1] ? parts[1] : LOOPBACK, parts[2], &hints, &found);
	if (failure)
		fail(error, "%s: %s", place, gai_strerror(failure));
	return failure ? NULL : found;
}

/* Returns the socket, or -1. */
static int listen_at(const char *place, struct error *error)
{
	struct addrinfo *address = resolve(place, error);
	int listener;

	if (!address)
		return -1;
	listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, SOMAXCONN)) {
		fail(error, "%s: %s", place, g_strerror(errno));
		if (listener >= 0)
			close(listener);
		listener = -1;
	}
	freeaddrinfo(address);
	return listener;
}

static char *url_of(int listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t bytes = sizeof(address);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(listener, (struct sockaddr *)&address, &bytes);
	getnameinfo((struct sockaddr *)&address, bytes, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return g_strdup_printf(address.ss_family == AF_INET6 ? "http://[%s]:%s/metrics"
							     : "http://%s:%s/metrics",
			       host, port);
}

struct server *server_start(const char *place, struct metrics *metrics, struct error *error)
{
	int listener = listen_at(place, error);
	struct server *server;

	if (listener < 0)
		return NULL;
	server = g_new0(struct server, 1);
	server->metrics = metrics;
	server->url = url_of(listener);
	/* Not select(): each followed process holds a descriptor, so theirs can be high. */
	server->daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, 2u * MAX_CLIENTS,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned int)IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, count_clients, server, MHD_OPTION_END);
	if (server->daemon)
		return server;
	fail(error, "%s: cannot start the server: %s", place, g_strerror(errno));
	server_stop(server);
	return NULL;
}

void server_stop(struct server *server)
{
	g_clear_pointer(&server->daemon, MHD_stop_daemon);
	g_clear_pointer(&server->page, MHD_destroy_response);
	g_queue_clear(&server->clients);
	g_free(server->url);
	g_free(server);
}

const char *server_url(const struct server *server)
{
	return server->url;
}
