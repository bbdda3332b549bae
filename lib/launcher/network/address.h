/* IP addresses of either family, held as IPv6. */
#pragma once

#include <sys/socket.h>

#include "policy/allow.h"

#define ADDRESS_TEXT_ROOM (INET6_ADDRSTRLEN + 2)

struct endpoint {
	struct in6_addr address;
	uint16_t port;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* `v4` is in host order. */
struct in6_addr address_from_v4(uint32_t v4);

/* Writes to ADDRESS_TEXT_ROOM bytes, IPv6 in brackets, and gives `text`. */
const char *address_text(const struct in6_addr *address, char *text);

/* Whether, inside a sandbox, it is the sandbox itself. */
bool address_is_own(const struct in6_addr *address);

/* Whether it is out on the internet, rather than on the host or one of its private networks. */
bool address_is_public(const struct in6_addr *address);

/* False if it is not an IP address. */
bool endpoint_read(const union socket_address *from, size_t size, struct endpoint *endpoint);

/* Gives the size. */
socklen_t endpoint_write(const struct endpoint *endpoint, union socket_address *to);
