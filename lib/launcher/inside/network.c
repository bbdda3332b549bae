/* A new network namespace's interfaces, and the sockets that the supervisor holds in it. */
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "launcher/inside/inside.h"
#include "util/cleanup.h"

int network_build(bool allows, struct control *ready)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	(void)allows, (void)ready;
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		return fail_errno("namespaces: bring up loopback");
	return 0;
}
