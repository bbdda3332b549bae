/* Calls that only a direct sandbox's filter stops, since namespaces would have made them safe. */
#include <sys/syscall.h>

#include "launcher/direct/direct.h"
#include "launcher/network/network.h"
#include "util/cleanup.h"

/* Each names a process or a thread in its first argument. */
static const int aimed_calls[] = {
	SYS_kill,
	SYS_tkill,
	SYS_tgkill,
	SYS_rt_sigqueueinfo,
	SYS_rt_tgsigqueueinfo,
	SYS_prlimit64,
	SYS_sched_setaffinity,
	SYS_sched_setparam,
	SYS_sched_setscheduler,
	SYS_sched_setattr,
};

bool is_aimed_call(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(aimed_calls); i++)
		if (aimed_calls[i] == number)
			return true;
	return false;
}

struct search {
	long group;
	bool found;
};

static void look_for_group(int process, int pid, void *context)
{
	struct search *search = context;

	(void)process;
	search->found |= getpgid(pid) == search->group;
}

/* Each program leads a session, so a process group with one of its processes has no strangers. */
static int judge_aim(const struct sandbox *sandbox, const struct call *call)
{
	long target = (int)call->notice.data.args[0];
	struct search search = { -target, target == 0 };

	if (target > 0)
		search.found = is_descendant(sandbox->fd[SANDBOX_PROC], target);
	else if (target < -1)
		each_descendant(sandbox->fd[SANDBOX_PROC], look_for_group, &search);
	return search.found ? CALL_PROCEED : -ESRCH;
}

bool direct_judge(const struct sandbox *sandbox, const struct call *call, int *answer)
{
	int number = call->notice.data.nr;

	if (is_aimed_call(number))
		*answer = judge_aim(sandbox, call);
	else if (is_network_call(number))
		*answer = network_judge_closed(call);
	else if (site.boundary == BOUNDARY_LANDLOCK && is_attribute_call(number))
		*answer = judge_attributes(sandbox, call);
	else
		return false;
	return true;
}
