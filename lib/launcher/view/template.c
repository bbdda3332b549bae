/* The warm template has more rights than a run, so it may load no code that a run could write. */
#include <glob.h>

#include "launcher/view/view.h"
#include "util/cleanup.h"
#include "util/error.h"
#include "util/io.h"
#include "util/path.h"

#define PATH_FILE_MAX (1 << 20)

static int refuse(const struct view_entry *writable, const char *way)
{
	if (!writable)
		return 0;
	return fail_with(EPERM,
			 "warm: the template, which has more rights than a run, would load code "
			 "from the writable folder %s, by way of %s; keep the two apart, or turn "
			 "`warm` off",
			 writable->source, way);
}

/* `path` is the sandbox's. What is read-only there may be writable under another name. */
static int check_place(const struct view *view, const char *path, const char *way)
{
	char place[PATH_MAX];

	TRY(view_resolve(view, path, place));
	for (const struct view_entry *entry = view->entry; entry < view->entry + view->count;
	     entry++) {
		bool holds = path_within(place, entry->target);
		char on_host[PATH_MAX];

		if (!entry_is_mount(entry) || (!holds && !path_within(entry->target, place)))
			continue;
		if (entry->kind == ENTRY_WRITE)
			return refuse(entry, way);
		TRY(path_format(on_host, "%s%s", entry->source,
				holds ? place + strlen(entry->target) : ""));
		TRY(refuse(view_writable_near(view, on_host), way));
	}
	return 0;
}

static int check_named(const struct view *view, const char *base, const char *name, const char *way)
{
	char place[PATH_MAX];

	/* Nothing opens a longer path. */
	if (path_format(place, "%s/%s", *name == '/' ? "" : base, name) < 0)
		return 0;
	return check_place(view, place, way);
}

/* The likes of PYTHONUNBUFFERED=1 name no place. */
static bool takes_paths(const char *name)
{
	static const char *const words[] = { "PATH", "HOME",	"BASE",	 "PREFIX",  "DIR",
					     "CONF", "PRELOAD", "AUDIT", "MODULES", "ENGINES" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strstr(name, words[i]))
			return true;
	return false;
}

static int check_variable(const struct view *view, const char *variable)
{
	if (!starts_with(variable, "PYTHON") && !starts_with(variable, "LD_") &&
	    !starts_with(variable, "OPENSSL_") && !starts_with(variable, "HOME="))
		return 0;

	auto_free char *name = strdup(variable);
	char *rest = name;

	if (!name)
		return fail_memory();
	strsep(&rest, "=");
	for (const char *item; (item = strsep(&rest, ":"));)
		if (strchr(item, '/') || takes_paths(name))
			TRY(check_named(view, WORK_PATH, item, name));
	return 0;
}

/* A .pth file adds its lines to sys.path, as for a project that is installed as editable. */
static int check_path_file(const struct view *view, const char *library, const char *name)
{
	auto_buffer struct buffer text = { 0 };
	char path[PATH_MAX], folder[PATH_MAX];

	TRY(path_format(path, "%s/%s", library, name));
	TRY(path_format(folder, "%s", path));
	path_up(folder);
	/* One that cannot be read adds nothing. */
	if (access(path, R_OK) < 0)
		return 0;
	TRY(read_file(path, PATH_FILE_MAX, &text));
	TRY(buffer_append(&text, "", 1));

	char *rest = text.data + (starts_with(text.data, "\xef\xbb\xbf") ? 3 : 0);

	for (char *line; (line = strsep(&rest, "\r\n"));) {
		for (char *end = strchr(line, 0); end > line && strchr(" \t", end[-1]);)
			*--end = 0;
		if (*line && *line != '#' && !starts_with(line, "import "))
			TRY(check_named(view, folder, line, path));
	}
	return 0;
}

static int check_library(const struct view *view, const char *library)
{
	__attribute__((cleanup(globfree))) glob_t found = { 0 };

	TRY(refuse(view_writable_near(view, library), library));
	TRY(check_place(view, library, library));
	/* Matching from inside keeps the folder's own characters from acting as a pattern. */
	if (chdir(library) < 0)
		return 0;

	int status = glob("python3*/*-packages/*.pth", 0, NULL, &found);

	if (chdir("/") < 0 || status == GLOB_NOSPACE)
		return fail_errno("warm: list %s", library);
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(check_path_file(view, library, found.gl_pathv[i]));
	return 0;
}

static bool is_in_system(const char *place)
{
	return path_within(place, "/usr") || path_within(place, "/lib") ||
	       path_within(place, "/lib64") || equal(place, "/etc") ||
	       starts_with(place, "/etc/ld.so") || starts_with(place, "/etc/python");
}

int view_check_template(const struct view *view, const struct policy *policy)
{
	const char *python = view->interpreter[LANGUAGE_PYTHON];
	const struct strings *libraries = &view->libraries[LANGUAGE_PYTHON];
	const struct strings *variables = &policy->value[OPTION_ENV];
	bool any_writable = false;

	for (size_t i = view->first_chosen; python && i < view->count; i++) {
		if (view->entry[i].kind != ENTRY_WRITE)
			continue;
		any_writable = true;
		if (is_in_system(view->entry[i].target))
			return refuse(&view->entry[i], view->entry[i].target);
	}
	if (!any_writable)
		return 0;
	if (*python == '/')
		TRY(refuse(view_writable_near(view, python), python));
	for (size_t i = 0; i < libraries->count; i++)
		TRY(check_library(view, libraries->item[i]));
	/* Every interpreter's shared libraries may come from these, and Debian's packages do. */
	TRY(check_library(view, "/usr/lib"));
	TRY(check_library(view, "/usr/local/lib"));
	for (size_t i = 0; i < variables->count; i++)
		TRY(check_variable(view, variables->item[i]));
	return check_place(view, HOME_PATH, "HOME");
}
