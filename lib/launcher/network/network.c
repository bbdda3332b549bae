/* A sandbox has only its own loopback. Attempts on any other address are reported. */
#include "launcher/network/network.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/syscall.h>

#include "launcher/monitor/events.h"
#include "util/cleanup.h"
#include "util/error.h"

struct network {
	const struct policy *policy;
};

bool network_is_wanted(const struct policy *handle)
{
	(void)handle;
	return false;
}

int network_open(struct network **network, const int *fd, size_t fd_count)
{
	while (fd_count)
		close(fd[--fd_count]);
	*network = calloc(1, sizeof(**network));
	return *network ? 0 : fail_memory();
}

int network_serve(struct network *network, const struct policy *policy)
{
	network->policy = policy;
	return 0;
}

void network_pause(struct network *network, uint64_t *verdict)
{
	(void)verdict;
	network->policy = NULL;
}

void network_close(struct network *network)
{
	free(network);
}

bool is_network_call(int number)
{
	return number == SYS_connect || number == SYS_sendto;
}

int network_judge(struct network *network, const struct call *call)
{
	struct sockaddr_in address;

	(void)network;
	if (!call_read(call, call->notice.data.args[call->notice.data.nr == SYS_connect ? 1 : 4],
		       &address, sizeof(address)) ||
	    address.sin_family != AF_INET ||
	    ntohl(address.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET ||
	    address.sin_addr.s_addr == INADDR_ANY)
		return CALL_PROCEED;
	event_report(EVENT_NETWORK, SEVERITY_GRAVE, "%s:%u", inet_ntoa(address.sin_addr),
		     ntohs(address.sin_port));
	return -ENETUNREACH;
}
