/* Events through the C API, and what a handle that runs many jobs does with them. */
#include <errno.h>
#include <sandbox/sandbox.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static sbx_t *box;
static char seen[4096];

static void remember(void *context, const sbx_event_t *event)
{
	if (strcmp(sbx_event_kind(event), "resource") != 0)
		snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), "%s %s %s;",
			 sbx_event_kind(event), sbx_event_action(event), sbx_event_detail(event));
	if (context)
		sbx_cancel(context);
}

static int create_with(const char *key, const char *value, const char *session)
{
	sbx_config_t *config = sbx_config_new();

	ck_assert_int_eq(sbx_config_set(config, key, value), 0);
	ck_assert_int_eq(sbx_config_set(config, "session", session), 0);

	int status = sbx_create(config, &box);

	sbx_config_free(config);
	return status;
}

static int create(const char *key, const char *value)
{
	return create_with(key, value, "off");
}

static void destroy(void)
{
	sbx_destroy(box);
}

static const sbx_result_t *run(const char *code)
{
	ck_assert_msg(sbx_run(box, "bash", code) == 0, "%s", sbx_last_error());
	return sbx_result(box);
}

/* How often the latest run had an event with this in its detail. */
static uint64_t occurrences(const char *part)
{
	const sbx_event_t *event;
	uint64_t count = 0;

	for (size_t i = 0; (event = sbx_result_event(sbx_result(box), i)); i++)
		if (strstr(sbx_event_detail(event), part))
			count += sbx_event_count(event);
	return count;
}

START_TEST(callback_takes_each_event_once_and_the_result_counts_repeats)
{
	ck_assert_int_eq(create("secret", "hunter2-horse"), 0);
	sbx_on_event(box, remember, NULL);
	run("for i in 1 2 3; do /usr/bin/true hunter2-horse; done; unshare -n");
	ck_assert_str_eq(seen, "process noted /usr/bin/true [REDACTED];"
			       "process noted /usr/bin/unshare -n;"
			       "syscall killed unshare (new namespace);");
	ck_assert_uint_eq(occurrences("/usr/bin/true"), 3);
}
END_TEST

START_TEST(callback_runs_while_the_program_does_and_can_cancel_it)
{
	ck_assert_int_eq(create("timeout", "none"), 0);
	sbx_on_event(box, remember, box);
	ck_assert_str_eq(sbx_result_outcome(run("sleep 1000")), "cancelled");
}
END_TEST

START_TEST(callback_can_be_removed)
{
	ck_assert_int_eq(create("monitor", "enforce"), 0);
	sbx_on_event(box, remember, NULL);
	sbx_on_event(box, NULL, NULL);
	run("/usr/bin/true");
	ck_assert_str_eq(seen, "");
	ck_assert_uint_eq(occurrences("/usr/bin/true"), 1);
}
END_TEST

START_TEST(each_run_starts_afresh)
{
	ck_assert_int_eq(create("monitor", "enforce"), 0);
	for (int i = 0; i < 2; i++) {
		ck_assert_str_eq(sbx_result_outcome(run("unshare -n")), "violation");
		ck_assert_uint_eq(occurrences("new namespace"), 1);
		ck_assert_str_eq(sbx_result_status(run(":")), "success");
		ck_assert_uint_eq(occurrences("unshare"), 0);
	}
}
END_TEST

START_TEST(trace_follows_each_job_in_turn)
{
	int status = create_with("trace", "on", _i ? "on" : "off");

	if (status == -EOPNOTSUPP)
		skip_test(sbx_last_error());
	ck_assert_int_eq(status, 0);
	run(": >first");
	ck_assert_uint_eq(occurrences("write first"), 1);

	sbx_job_t *failing = sbx_job_new_argv((const char *[]){ "absent", NULL });

	ck_assert_int_eq(sbx_run_job(box, failing), -ENOENT);
	sbx_job_free(failing);
	run(": >second");
	ck_assert_uint_eq(occurrences("write first"), 0);
	ck_assert_uint_eq(occurrences("write second"), 1);
}
END_TEST

START_TEST(each_job_of_a_session_has_its_own_spikes)
{
	ck_assert_int_eq(create_with("monitor", "enforce", "on"), 0);
	for (int i = 0; i < 2; i++) {
		run("dd if=/dev/zero of=/dev/null bs=1M count=100; sleep 0.2");
		ck_assert_uint_eq(occurrences("io: spike"), 1);
		run("sleep 0.2");
		ck_assert_uint_eq(occurrences("spike"), 0);
	}
}
END_TEST

/* The peak memory of this process's one child, the launcher, in KiB. */
static long launcher_peak(void)
{
	char path[64], line[256];
	long peak = 0;

	snprintf(path, sizeof(path), "/proc/self/task/%d/children", getpid());

	FILE *file = fopen(path, "r");

	if (!file)
		skip_test("the kernel does not list a process's children");
	ck_assert(fgets(line, sizeof(line), file));
	fclose(file);
	snprintf(path, sizeof(path), "/proc/%ld/status", strtol(line, NULL, 10));
	file = fopen(path, "r");
	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, "VmHWM:", 6) == 0)
			peak = strtol(line + 6, NULL, 10);
	ck_assert_int_gt(peak, 0);
	fclose(file);
	return peak;
}

/* Its details add up to 20 MB. */
START_TEST(flood_takes_bounded_memory)
{
	ck_assert_int_eq(create("watch-files", "on"), 0);
	run(":");

	long before = launcher_peak();

	run("exec 2>&-; x=$(printf %0250d 0); for i in {1..20000}; do : >/usr/$x$i/$x/$x/$x; done");
	ck_assert_uint_eq(occurrences("(others)"), 19000);
	ck_assert_int_lt(launcher_peak() - before, 8 * 1024);
}
END_TEST

/* Removes the file, and gives how many lines it had. */
static int take_lines(const char *path)
{
	FILE *file = fopen(path, "r");
	int lines = 0;

	ck_assert_msg(file, "no %s", path);
	for (int byte; (byte = getc(file)) != EOF;)
		lines += byte == '\n';
	fclose(file);
	unlink(path);
	return lines;
}

START_TEST(audit_log_follows_rotation)
{
	char folder[] = "/tmp/sbx-audit-XXXXXX";

	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
	ck_assert_int_eq(create("audit-log", "log"), 0);
	run(":");
	ck_assert_int_eq(rename("log", "log.1"), 0);
	ck_assert_int_eq(chdir("/"), 0);
	run(":");
	run(":");
	ck_assert_int_eq(chdir(folder), 0);
	ck_assert_int_eq(rename("log", "log.2"), 0);
	fclose(fopen("log", "w"));
	run(":");
	ck_assert_int_eq(take_lines("log.1"), 1);
	ck_assert_int_eq(take_lines("log.2"), 2);
	ck_assert_int_eq(take_lines("log"), 1);
	rmdir(folder);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("events");
	TCase *tests = tcase_create("events");

	tcase_set_timeout(tests, slow(60));
	tcase_add_checked_fixture(tests, NULL, destroy);
	tcase_add_test(tests, callback_takes_each_event_once_and_the_result_counts_repeats);
	tcase_add_test(tests, callback_runs_while_the_program_does_and_can_cancel_it);
	tcase_add_test(tests, callback_can_be_removed);
	tcase_add_test(tests, each_run_starts_afresh);
	tcase_add_loop_test(tests, trace_follows_each_job_in_turn, 0, 2);
	tcase_add_test(tests, each_job_of_a_session_has_its_own_spikes);
	tcase_add_test(tests, flood_takes_bounded_memory);
	tcase_add_test(tests, audit_log_follows_rotation);
	suite_add_tcase(suite, tests);
	return suite;
}
