/* File attempts, for `watch-files`. The kernel refuses them anyway, so every call proceeds. */
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "launcher/monitor/events.h"
#include "launcher/monitor/judges.h"
#include "util/cleanup.h"
#include "util/path.h"

#define NONE (-1)

enum use {
	USE_BY_FLAGS, /* the argument after the path holds open flags */
	USE_CHANGE,   /* of a file's contents or attributes */
	USE_MAKE,     /* of a name; harmless if it is taken */
	USE_REMOVE,   /* of a name; harmless if it is absent */
};

/* A call with two paths has two rows. */
static const struct file_call {
	int number;
	signed char folder, path; /* which arguments */
	enum use use;
} file_calls[] = {
	{ SYS_openat, 0, 1, USE_BY_FLAGS },  { SYS_truncate, NONE, 0, USE_CHANGE },
	{ SYS_fchmodat, 0, 1, USE_CHANGE },  { SYS_fchownat, 0, 1, USE_CHANGE },
	{ SYS_utimensat, 0, 1, USE_CHANGE }, { SYS_mkdirat, 0, 1, USE_MAKE },
	{ SYS_mknodat, 0, 1, USE_MAKE },     { SYS_symlinkat, 1, 2, USE_MAKE },
	{ SYS_linkat, 2, 3, USE_MAKE },	     { SYS_unlinkat, 0, 1, USE_REMOVE },
	{ SYS_renameat2, 0, 1, USE_REMOVE }, { SYS_renameat2, 2, 3, USE_CHANGE },
#ifdef SYS_renameat
	{ SYS_renameat, 0, 1, USE_REMOVE },  { SYS_renameat, 2, 3, USE_CHANGE },
#endif
#ifdef SYS_open
	{ SYS_open, NONE, 0, USE_BY_FLAGS }, { SYS_creat, NONE, 0, USE_CHANGE },
	{ SYS_chmod, NONE, 0, USE_CHANGE },  { SYS_chown, NONE, 0, USE_CHANGE },
	{ SYS_lchown, NONE, 0, USE_CHANGE }, { SYS_mkdir, NONE, 0, USE_MAKE },
	{ SYS_mknod, NONE, 0, USE_MAKE },    { SYS_symlink, NONE, 1, USE_MAKE },
	{ SYS_link, NONE, 1, USE_MAKE },     { SYS_unlink, NONE, 0, USE_REMOVE },
	{ SYS_rmdir, NONE, 0, USE_REMOVE },  { SYS_rename, NONE, 0, USE_REMOVE },
	{ SYS_rename, NONE, 1, USE_CHANGE },
#endif
};

static const char *const restricted[] = {
	"/etc/shadow*",
	"/etc/gshadow*",
	"/etc/sudoers*",
	"/etc/ssl/private*",
	"/etc/ssh/*_key",
	"*/.ssh",
	"*/.ssh/*",
	"*/.gnupg/*",
	"*/.aws/credentials",
	"*/.kube/config",
	"*/.docker/config.json",
	"*/.git-credentials",
	"*/run/secrets/*",
	"*/run/docker.sock",
	"/dev/mem",
	"/dev/kmem",
	NULL,
};

/* These exist in a sandbox, and never open. */
static const char *const sealed[] = { "/proc/1/mem", "/proc/1/environ", "/proc/kcore", NULL };

/* Libraries try to refresh these wherever they are installed, and carry on if they cannot. */
static const char *const caches[] = { "*/__pycache__",	"*/__pycache__/*", "*.pyc", "*/fontconfig",
				      "*/fontconfig/*", "*/fonts/*.uuid*", NULL };

static bool matches(const char *path, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, path, 0) != 0)
		patterns++;
	return *patterns;
}

/* Judged by the file if it is there, or else by the nearest folder above it that is. */
static bool is_read_only(const struct call *call, const char *path, int file)
{
	auto_close int above = -1;
	char folder[PATH_MAX];
	struct statvfs mount;
	struct stat info;

	path_format(folder, "%s", path);
	while (file < 0 && !equal(folder, "/")) {
		path_up(folder);
		file = above = call_open(call, folder, 0);
	}
	return fstat(file, &info) == 0 && !S_ISCHR(info.st_mode) && fstatvfs(file, &mount) == 0 &&
	       (mount.f_flag & ST_RDONLY || path_within(path, "/proc"));
}

static void judge_path(const struct call *call, const struct file_call *row)
{
	const __u64 *argument = call->notice.data.args;
	int flags = row->use == USE_BY_FLAGS ? (int)argument[row->path + 1] : O_WRONLY;
	bool writes = flags & (O_ACCMODE | O_CREAT | O_TRUNC) && !(flags & O_PATH);
	char path[PATH_MAX], tidy[PATH_MAX];

	if (!call_read_path(call, row->folder == NONE ? AT_FDCWD : (int)argument[row->folder],
			    argument[row->path], path))
		return;
	path_format(tidy, "%s", path);
	path_tidy(tidy);

	bool refused = matches(tidy, sealed);

	if (!refused && (writes || matches(tidy, restricted)) && !path_is_personal(tidy) &&
	    !matches(tidy, caches)) {
		auto_close int file = call_open(call, path, row->use >= USE_MAKE ? O_NOFOLLOW : 0);

		/* A restricted name that exists is one that the user showed, or the program made.
		 */
		if (!writes)
			refused = file < 0;
		else if (row->use != (file < 0 ? USE_REMOVE : USE_MAKE))
			refused = is_read_only(call, tidy, file);
	}
	if (refused)
		event_report(EVENT_FILE, SEVERITY_MILD, "%s %s", writes ? "write" : "read", tidy);
}

bool is_file_call(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_calls); i++)
		if (file_calls[i].number == number)
			return true;
	return false;
}

int judge_file(const struct call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_calls); i++)
		if (file_calls[i].number == call->notice.data.nr)
			judge_path(call, &file_calls[i]);
	return CALL_PROCEED;
}
