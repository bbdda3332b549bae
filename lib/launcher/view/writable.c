/* What one run may change on the host must not decide what a later one is given. */
#include <sys/stat.h>

#include "launcher/view/view.h"
#include "util/cleanup.h"
#include "util/error.h"
#include "util/path.h"

/* As many as the kernel follows. */
#define LINKS_MAX 40

static const struct view_entry *writable_holder(const struct view *view, const char *real)
{
	for (size_t i = view->first_chosen; i < view->count; i++)
		if (view->entry[i].kind == ENTRY_WRITE && path_within(real, view->entry[i].source))
			return &view->entry[i];
	return NULL;
}

/* The writable folders that the way to a path leads through. */
struct way {
	const char *end; /* where it should arrive, if known */
	char at[PATH_MAX];
	int links;
	const struct view_entry *entered;
	const struct view_entry *left;	 /* one that does not hold the end */
	const struct view_entry *linked; /* one that holds a link which is followed */
};

static void note_place(const struct view *view, struct way *way)
{
	way->entered = way->entered ?: writable_holder(view, way->at);
	for (size_t i = view->first_chosen; way->end && i < view->count; i++)
		if (view->entry[i].kind == ENTRY_WRITE &&
		    path_within(way->at, view->entry[i].source) &&
		    !path_within(way->end, view->entry[i].source))
			way->left = &view->entry[i];
}

/*
 * Takes every step, those within links' texts too, and tells whether it could. Each name is looked
 * at once, since another handle's program may be changing it.
 */
static bool walk(const struct view *view, const char *path, struct way *way)
{
	if (*path == '/')
		path_format(way->at, "/");
	while (*(path += strspn(path, "/"))) {
		char step[PATH_MAX], link[PATH_MAX] = "";
		size_t size = strcspn(path, "/");

		if (path_format(step, "%s/%.*s", way->at, (int)size, path) < 0)
			return false;
		path += size;
		path_tidy(step);
		if (readlink(step, link, sizeof(link) - 1) > 0) {
			way->linked = way->linked ?: writable_holder(view, way->at);
			if (++way->links > LINKS_MAX || !walk(view, link, way))
				return false;
		} else if (errno == EINVAL) {
			memcpy(way->at, step, sizeof(step));
			note_place(view, way);
		} else {
			return false;
		}
	}
	return true;
}

static const struct view_entry *writable_on_the_way(const struct view *view, const char *path)
{
	struct way way = { 0 };

	walk(view, path, &way);
	return way.entered;
}

int view_check_source(const struct view *view, const char *source, const struct view_entry *entry)
{
	struct way way = { entry->source };
	bool arrived = walk(view, source, &way) && equal(way.at, way.end);

	/* Even within its folder, a link could lead to a part that is shown read-only. */
	const struct view_entry *holder = way.left
						  ?: entry->kind == ENTRY_WRITE ? way.linked
										: NULL;

	if (!holder && !arrived)
		return fail_with(EAGAIN, "%s changed while it was being looked up; try again",
				 source);
	if (!holder)
		return 0;
	return fail_with(EPERM,
			 "%s %s the writable folder %s, where programs can leave links; name %s "
			 "itself if you mean it",
			 source, way.left ? "leads out of" : "follows a link in", holder->source,
			 way.end);
}

int view_check_interpreter(const struct view *view, const char *path, size_t first_added)
{
	const struct view_entry *holds_program = writable_on_the_way(view, path);

	for (size_t i = first_added; i < view->count; i++) {
		const struct view_entry *added = &view->entry[i];

		if (!entry_is_mount(added) || writable_holder(view, added->source))
			continue;

		/* A venv's base is not on the way to its executable. */
		const struct view_entry *holder =
			holds_program ?: writable_on_the_way(view, added->target);

		if (holder)
			return fail_with(EPERM,
					 "%s lies in the writable folder %s, so programs could "
					 "point it anywhere; show the installation that holds %s "
					 "with `read`, if you mean it",
					 holds_program ? path : added->target, holder->source,
					 added->source);
	}
	return 0;
}

const struct view_entry *view_writable_near(const struct view *view, const char *path)
{
	struct way way = { 0 };
	bool exists = walk(view, path, &way);

	for (size_t i = view->first_chosen; exists && i < view->count; i++)
		if (view->entry[i].kind == ENTRY_WRITE &&
		    path_within(view->entry[i].source, way.at))
			return &view->entry[i];
	return way.entered;
}

/* A mount point cannot be renamed, so each folder on the way to `inner` becomes one. */
static int pin_way(struct view *view, size_t outer, size_t inner)
{
	char target[PATH_MAX], source[PATH_MAX], real[PATH_MAX];
	size_t start = strlen(view->entry[outer].target);

	TRY(path_format(target, "%s", view->entry[inner].target));
	for (path_up(target); strlen(target) > start; path_up(target)) {
		bool shown = false;

		for (size_t i = view->first_chosen; i < view->count; i++)
			shown |= i != outer && path_within(target, view->entry[i].target) &&
				 (strlen(view->entry[i].target) == strlen(target) ||
				  view->entry[i].kind != ENTRY_WRITE);
		TRY(path_format(source, "%s%s", view->entry[outer].source, target + start));
		if (shown || !realpath(source, real) || !equal(source, real))
			continue;
		/* view_add_mount would look it up again, when it may have become a link. */
		TRY(view_add(view, ENTRY_WRITE, source, target));
		view->entry[view->count - 1].is_folder = true;
		view->entry[view->count - 1].in_place = equal(source, target);
	}
	return 0;
}

int view_pin_nested(struct view *view)
{
	const size_t count = view->count;

	for (size_t inner = view->first_chosen; inner < count; inner++) {
		size_t outer = inner;

		for (size_t i = view->first_chosen;
		     view->entry[inner].kind == ENTRY_READ && i < count; i++)
			if (view->entry[i].kind == ENTRY_WRITE &&
			    path_within(view->entry[inner].target, view->entry[i].target) &&
			    (outer == inner ||
			     strlen(view->entry[i].target) > strlen(view->entry[outer].target)))
				outer = i;
		if (outer != inner)
			TRY(pin_way(view, outer, inner));
	}
	return 0;
}
