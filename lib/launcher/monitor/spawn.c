#include "launcher/monitor/spawn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <sys/auxv.h>

#include "launcher/monitor/call.h"
#include "policy/layers.h"
#include "util/cleanup.h"
#include "util/error.h"
#include "util/io.h"
#include "util/path.h"

/* Gives 1 if the sandbox has it. */
static int add_real_path(struct strings *list, int root, const char *path)
{
	auto_close int file =
		open_resolved(root, path, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
	char real[PATH_MAX];

	if (file < 0)
		return 0;
	if (path_of_fd(file, real) < 0)
		return fail_errno("spawn: resolve %s", path);
	TRY(strings_add(list, real));
	return 1;
}

static int add_named(struct strings *list, int root, const char *search, const char *name)
{
	char path[PATH_MAX];
	int found = *name == '/' ? add_real_path(list, root, name) : 0;

	for (size_t size; !found && !strchr(name, '/') && *search;
	     search += size + !!search[size]) {
		size = strcspn(search, ":");
		TRY(path_format(path, "%.*s/%s", (int)size, search, name));
		found = add_real_path(list, root, path);
	}
	return found ? found
		     : fail_with(ENOENT,
				 "spawn: the sandbox has no '%.200s'; give a name on its PATH, "
				 "or an absolute path",
				 name);
}

/*
 * Every dynamic program needs the right to execute the loader, which is this process's too. The
 * static runner has none, and takes its image's.
 */
static int add_loaders(struct strings *list)
{
	Dl_info loader;
	glob_t found = { 0 };
	int status = 0;

	if (getauxval(AT_BASE) && dladdr((void *)getauxval(AT_BASE), &loader))
		return strings_add(list, loader.dli_fname);
	glob("/lib{,64}/ld-{linux,musl}*.so.?", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
		status = strings_add(list, found.gl_pathv[i]);
	globfree(&found);
	return status;
}

int spawn_list_resolve(struct spawn_list *list, const struct policy *policy,
		       const struct view *view, int root, uint64_t layers)
{
	const struct strings *names = &policy->value[OPTION_SPAWN];

	list->in_force = policy_number(policy, OPTION_MONITOR) == MONITOR_STRICT;
	if (names->count && !list->in_force)
		return fail_with(
			EINVAL,
			"spawn: it limits programs only under `monitor` strict; set that too");
	if (names->count && !(layers & BIT(LAYER_LANDLOCK)))
		return fail_with(EOPNOTSUPP,
				 "spawn: it needs Landlock: Linux 5.19 or later, booted with "
				 "landlock in its lsm= list");
	for (size_t i = 0; i < names->count; i++)
		TRY(add_named(&list->permitted, root, view->search_path, names->item[i]));
	if (!list->in_force || !(layers & BIT(LAYER_LANDLOCK)))
		return 0;
	TRY(strings_add_all(&list->executable, &list->permitted));
	return add_loaders(&list->executable);
}
