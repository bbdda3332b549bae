/*
 * Landlock lets a program change the mode and times of any file of its user's. So those calls never
 * proceed: the supervisor opens the file, checks where that one file is, and makes the change.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "launcher/direct/direct.h"
#include "launcher/handle.h"
#include "launcher/source.h"
#include "util/cleanup.h"
#include "util/path.h"

#define NONE (-1)

/* Gives an O_PATH fd. `folder` and `path` say which arguments name the file. */
static int open_target(const struct call *call, int folder, int path, int flags)
{
	const __u64 *argument = call->notice.data.args;
	char name[PATH_MAX];

	if (path == NONE || !argument[path]) {
		snprintf(name, sizeof(name), "/proc/%u/fd/%d", call->notice.pid, (int)argument[0]);
		return open(name, O_PATH | O_CLOEXEC);
	}
	errno = EFAULT;
	if (!call_read_path(call, folder == NONE ? AT_FDCWD : (int)argument[folder], argument[path],
			    name))
		return -1;
	call_follow_own_link(call, name);
	return call_open(call, name, flags);
}

static bool is_writable(const struct sandbox *sandbox, int file)
{
	char path[PATH_MAX], scratch[PATH_MAX];

	if (path_of_fd(file, path) < 0 || path_of_fd(sandbox->fd[SANDBOX_SCRATCH], scratch) < 0)
		return false;
	for (size_t i = handle.view.first_chosen; i < handle.view.count; i++)
		if (handle.view.entry[i].kind == ENTRY_WRITE &&
		    path_within(path, handle.view.entry[i].source))
			return true;
	return path_within(path, scratch) && !equal(path, scratch);
}

static int change(const struct sandbox *sandbox, const struct call *call, int file, int argument)
{
	uint64_t value = call->notice.data.args[argument];
	bool times = call->notice.data.nr == SYS_utimensat;
	struct timespec when[2];
	char link[32];

	if (file < 0)
		return -errno;
	if (!is_writable(sandbox, file))
		return -EPERM;
	if (times && value && !call_read(call, value, when, sizeof(when)))
		return -EFAULT;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
	source_act_as_program(true);

	int status = times ? utimensat(AT_FDCWD, link, value ? when : NULL, 0)
			   : chmod(link, value & 01777);

	status = status < 0 ? -errno : CALL_DONE;
	source_act_as_program(false);
	return status;
}

static const struct attribute_call {
	int number;
	signed char folder, path, value;
} attribute_calls[] = {
	{ SYS_fchmod, NONE, NONE, 1 },
	{ SYS_fchmodat, 0, 1, 2 },
	{ SYS_utimensat, 0, 1, 2 },
#ifdef SYS_chmod
	{ SYS_chmod, NONE, 0, 1 },
#endif
};

static const struct attribute_call *find(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(attribute_calls); i++)
		if (attribute_calls[i].number == number)
			return &attribute_calls[i];
	return NULL;
}

bool is_attribute_call(int number)
{
	return find(number);
}

int judge_attributes(const struct sandbox *sandbox, const struct call *call)
{
	const struct attribute_call *row = find(call->notice.data.nr);
	bool stays =
		row->number == SYS_utimensat && call->notice.data.args[3] & AT_SYMLINK_NOFOLLOW;

	/* As the program, so that an error tells it nothing that it could not find out itself. */
	source_act_as_program(true);

	auto_close int file = open_target(call, row->folder, row->path, stays ? O_NOFOLLOW : 0);
	int error = errno;

	source_act_as_program(false);
	errno = error;
	return change(sandbox, call, file, row->value);
}
