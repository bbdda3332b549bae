/* An engine attaches to stdin and stdout, which are pipes; the protocol's stream wants a socket. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/direct/direct.h"
#include "util/io.h"

static int start_copying(int from, int to, int unused)
{
	static char data[64 * 1024];
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	close(unused);
	for (ssize_t got;
	     (got = read(from, data, sizeof(data))) > 0 && write_all(to, data, got) == 0;)
		continue;
	shutdown(to, SHUT_WR);
	shutdown(from, SHUT_RD);
	_exit(0);
}

int stdio_as_socket(void)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ||
	    start_copying(STDIN_FILENO, pair[1], pair[0]) < 0 ||
	    start_copying(pair[1], STDOUT_FILENO, pair[0]) < 0)
		return -1;
	close(pair[1]);

	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			return -1;
	close(null);
	return pair[0];
}
