/* As much of DNS (RFC 1035) as it takes to answer one question with one address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The longest question and an answer to it fit. */
#define DNS_PACKET_ROOM 512

enum dns_code {
	DNS_NO_ERROR = 0,
	DNS_SERVER_FAILURE = 2,
	DNS_NO_SUCH_NAME = 3,
};

struct question {
	char name[256]; /* printable, with '?' for any other byte and for a dot within a label */
	bool wants_v4;
	size_t end; /* of the question in its packet */
};

/* False unless the packet is a plain query with one question. */
bool dns_read(const uint8_t *packet, size_t size, struct question *question);

/* Turns the query into its reply, with `v4` (in host order) unless that is 0. Gives the size. */
size_t dns_answer(uint8_t *packet, const struct question *question, enum dns_code code,
		  uint32_t v4);
