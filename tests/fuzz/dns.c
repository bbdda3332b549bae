/* The input is a packet sent to a sandbox's DNS responder. */
#include "launcher/network/dns.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "policy/allow.h"

/* A name that can match a rule must be the packet's very labels. */
static void check_name(const uint8_t *label, const char *name)
{
	for (; *label; label += 1 + *label) {
		if (strcspn(name, ".") != *label ||
		    strncasecmp(name, (const char *)label + 1, *label) != 0)
			abort();
		name += *label + (name[*label] == '.');
	}
	if (*name)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t packet[DNS_PACKET_ROOM];
	char name[HOST_NAME_ROOM];
	struct question question, again;

	if (size > sizeof(packet) || !dns_read(data, size, &question))
		return 0;
	for (const char *at = question.name; *at; at++)
		if (*at <= ' ' || *at > '~')
			abort();
	if (host_name_read(question.name, strlen(question.name), name))
		check_name(data + 12, name);
	memcpy(packet, data, size);
	/* An answer is never taken for a question, so two responders cannot keep each other busy.
	 */
	if (dns_read(packet, dns_answer(packet, &question, DNS_NO_ERROR, data[0]), &again))
		abort();
	return 0;
}
