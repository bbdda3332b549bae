/*
 * Collects the files that a run generated. The tree is hostile: only regular files and folders are
 * opened, one name at a time, never through a link or across a mount, and all work is bounded.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "launcher/host.h"
#include "launcher/workspace.h"
#include "util/cleanup.h"
#include "util/io.h"

#define DEPTH_MAX 64
#define BACKLOG (512 * 1024)

struct harvest {
	const struct workspace *space;
	const struct view *view;
	uint32_t job;
	uint64_t files_left, bytes_left, omitted;
	char path[sizeof(WORK_PATH) + FILE_NAME_MAX + 1];
};

static int open_entry(int folder, const char *name, const struct stat *info)
{
	mode_t needed = S_ISDIR(info->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;

	/* The program may have taken these from its own user, who is also the supervisor's. */
	if ((info->st_mode & needed) != needed)
		fchmodat(folder, name, (info->st_mode & 0777) | needed, 0);
	return open_resolved(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0,
			     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

/* What the user showed from the host is not the run's, and neither is the stub it sat on. */
static bool is_shown(const struct harvest *harvest)
{
	const struct view *view = harvest->view;

	for (size_t i = view->first_chosen; i < view->count; i++)
		if (equal(view->entry[i].target, harvest->path))
			return true;
	return false;
}

static void send_file(struct harvest *harvest, int fd, const struct stat *info)
{
	static char data[FRAME_DATA_MAX];
	const char *name = harvest->path + sizeof(WORK_PATH);
	uint64_t size = info->st_size;

	if (workspace_is_unchanged(harvest->space, name, fd, size))
		return;
	if (!harvest->files_left || size > harvest->bytes_left) {
		harvest->omitted++;
		return;
	}
	harvest->files_left--;
	harvest->bytes_left -= size;
	host_queue(&(struct frame){
		FRAME_FILE, harvest->job, { size, !!(info->st_mode & S_IXUSR) }, name });
	for (ssize_t got; size && !host_is_gone(); size -= got) {
		got = read(fd, data, MIN(size, sizeof(data)));
		if (got <= 0) {
			host_abandon();
			return;
		}
		host_queue(&(struct frame){ FRAME_DATA, harvest->job, .data = data, .size = got });
		host_drain(BACKLOG);
	}
}

static void walk(struct harvest *harvest, int parent, int depth)
{
	auto_folder DIR *folder = list_folder(parent, ".");
	size_t used = strlen(harvest->path), room = sizeof(harvest->path) - used;
	struct stat info;

	harvest->omitted += !folder;
	for (struct dirent *item; folder && !host_is_gone() && (item = readdir(folder));) {
		const char *name = item->d_name;

		if (equal(name, ".") || equal(name, "..") ||
		    (item->d_type != DT_REG && item->d_type != DT_DIR))
			continue;

		bool fits = (size_t)snprintf(harvest->path + used, room, "/%s", name) < room;

		if (is_shown(harvest))
			continue;

		auto_close int fd = -1;

		if (fits && depth < DEPTH_MAX &&
		    fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0)
			fd = open_entry(parent, name, &info);
		if (fd < 0)
			harvest->omitted++;
		else if (S_ISDIR(info.st_mode))
			walk(harvest, fd, depth + 1);
		else
			send_file(harvest, fd, &info);
	}
}

uint64_t workspace_harvest(const struct workspace *space, const struct view *view,
			   const struct policy *policy, uint32_t job)
{
	struct harvest harvest = { .space = space,
				   .view = view,
				   .job = job,
				   .files_left = policy_number(policy, OPTION_MAX_FILES),
				   .bytes_left = policy_number(policy, OPTION_MAX_FILE_BYTES),
				   .path = WORK_PATH };

	if (space->work < 0)
		return 0;
	fchmod(space->work, 0755);
	walk(&harvest, space->work, 0);
	return harvest.omitted;
}
