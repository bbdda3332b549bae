#include "launcher/direct/site.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "policy/languages.h"
#include "util/cleanup.h"
#include "util/error.h"
#include "util/io.h"
#include "util/strings.h"

#define BASE_PARENT "/tmp"
#define BASE_PREFIX "sbx-scratch-"

/* A younger folder may be waiting for its lock. */
#define ORPHAN_AGE_SECONDS 5

struct site site;

static int append_scratch(uint64_t sandbox, struct buffer *into)
{
	return site.boundary == BOUNDARY_LANDLOCK
		       ? buffer_printf(into, "%s/%" PRIu64, site.base, sandbox)
		       : buffer_printf(into, SCRATCH_PATH);
}

int site_translate(uint64_t sandbox, const char *text, struct buffer *into)
{
	for (const char *slash; site_is_direct() && (slash = strchr(text, '/'));) {
		bool runtime = starts_with(slash, RUNTIME_PATH);
		bool ours = runtime || starts_with(slash, SCRATCH_PATH);

		TRY(buffer_append(into, text, slash - text + !ours));
		text = slash + (runtime ? strlen(RUNTIME_PATH) : ours ? strlen(SCRATCH_PATH) : 1);
		if (ours)
			TRY(append_scratch(sandbox, into));
		if (runtime)
			TRY(buffer_printf(into, "/runtime"));
	}
	return buffer_append(into, text, strlen(text) + 1);
}

static bool is_dot(const char *name)
{
	return equal(name, ".") || equal(name, "..");
}

/* A program may have taken its own user's rights from a folder. */
static DIR *enter(int parent, const char *name)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	int fd = openat(parent, name, flags);

	if (fd < 0 && errno == EACCES && fchmodat(parent, name, S_IRWXU, 0) == 0)
		fd = openat(parent, name, flags);
	fchmod(fd, S_IRWXU);
	return fd < 0 ? NULL : fdopendir(fd);
}

/* Empties a folder by moving its own folders up to `top`, so that depth needs no recursion. */
static bool flatten(int top, const char *name)
{
	static uint64_t serial;
	auto_folder DIR *folder = enter(top, name);
	bool progress = false;
	char moved[32];

	for (struct dirent *item; folder && (item = readdir(folder));) {
		if (is_dot(item->d_name) || unlinkat(dirfd(folder), item->d_name, 0) == 0)
			continue;

		auto_folder DIR *made_writable = enter(dirfd(folder), item->d_name);

		do
			snprintf(moved, sizeof(moved), ".%" PRIu64, serial++);
		while (faccessat(top, moved, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
		progress |= made_writable && renameat(dirfd(folder), item->d_name, top, moved) == 0;
	}
	return unlinkat(top, name, AT_REMOVEDIR) == 0 || progress;
}

void wipe(int parent, const char *name)
{
	auto_folder DIR *top = enter(parent, name);

	for (bool progress = top; progress; rewinddir(top)) {
		progress = false;
		for (struct dirent *item; (item = readdir(top));)
			if (!is_dot(item->d_name))
				progress |= unlinkat(dirfd(top), item->d_name, 0) == 0 ||
					    flatten(dirfd(top), item->d_name);
	}
	unlinkat(parent, name, AT_REMOVEDIR);
}

/* Each spawner holds a lock on its base, and wipes it unless it is killed outright. */
static void remove_orphans(void)
{
	auto_folder DIR *folder = list_folder(AT_FDCWD, BASE_PARENT);
	struct stat info;

	for (struct dirent *item; folder && (item = readdir(folder));) {
		auto_close int base =
			starts_with(item->d_name, BASE_PREFIX)
				? openat(dirfd(folder), item->d_name,
					 O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
				: -1;

		if (base >= 0 && fstat(base, &info) == 0 &&
		    (info.st_uid == geteuid() || geteuid() == 0) &&
		    time(NULL) - info.st_ctime > ORPHAN_AGE_SECONDS &&
		    flock(base, LOCK_EX | LOCK_NB) == 0)
			wipe(dirfd(folder), item->d_name);
	}
}

int site_make_base(unsigned uid, unsigned gid)
{
	remove_orphans();
	snprintf(site.base, sizeof(site.base), BASE_PARENT "/" BASE_PREFIX "XXXXXX");
	if (!mkdtemp(site.base))
		return fail_errno("landlock: make a scratch folder in " BASE_PARENT);
	if (lchown(site.base, uid, gid) == 0)
		return 0;

	int status = fail_errno("landlock: give %s to the program's user", site.base);

	rmdir(site.base);
	return status;
}
