/*
 * Build-time tool: compiles syscalls.c with libseccomp, and prints the programs as C.
 *
 * libseccomp has no "otherwise" for a call with conditions. So each program is two of its filters
 * end to end: the exceptions, and then, wherever those would allow, the allowlist.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/filter/filter.h"
#include "launcher/filter/syscalls.h"

#define UNKNOWN SCMP_ACT_ERRNO(ENOSYS)

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "cannot generate the seccomp filter: %s\n", what);
	exit(1);
}

static scmp_filter_ctx start(uint32_t fallback)
{
	scmp_filter_ctx filter = seccomp_init(fallback);

	require(filter, "seccomp_init");
	/* Other ABIs (i386, x32) number their calls differently, and get none. */
	require(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, UNKNOWN) == 0, "other ABIs");
	return filter;
}

static void add(scmp_filter_ctx filter, const struct exception *rule)
{
	unsigned conditions = rule->when[1].op ? 2 : rule->when[0].op ? 1 : 0;
	char *names = strdup(rule->names);

	require(names, "out of memory");
	for (char *rest = names, *name; (name = strsep(&rest, " "));) {
		int call = seccomp_syscall_resolve_name(name);

		/* This architecture or this libseccomp lacks it, so the allowlist will too. */
		if (call < 0)
			continue;
		require(!seccomp_rule_add_array(filter, rule->action, call, conditions, rule->when),
			name);
	}
	free(names);
}

static size_t export(scmp_filter_ctx filter, struct sock_filter *code, size_t room)
{
	FILE *file = tmpfile();

	require(file && seccomp_export_bpf(filter, fileno(file)) == 0, "seccomp_export_bpf");
	rewind(file);

	size_t length = fread(code, sizeof(*code), room, file);

	require(length && length < room, "the program is too long");
	fclose(file);
	seccomp_release(filter);
	return length;
}

static size_t compile(unsigned profile, struct sock_filter *code)
{
	scmp_filter_ctx first = start(SCMP_ACT_ALLOW);
	scmp_filter_ctx second = start(UNKNOWN);

	for (const struct exception *rule = exceptions; rule->names; rule++)
		if ((rule->profile & profile) == rule->profile)
			add(first, rule);
	for (const char *const *names = allowed; *names; names++)
		add(second, &(struct exception){ *names, SCMP_ACT_ALLOW });
	/* A search tree: the kernel runs the program for every call number as it installs it. */
	require(seccomp_attr_set(second, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "optimize");

	size_t joint = export(first, code, BPF_MAXINSNS);

	for (size_t i = 0; i < joint; i++)
		if (code[i].code == (BPF_RET | BPF_K) && code[i].k == SCMP_ACT_ALLOW)
			code[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, joint - i - 1);
	return joint + export(second, code + joint, BPF_MAXINSNS - joint);
}

int main(void)
{
	static struct sock_filter code[BPF_MAXINSNS];

	puts("#include \"launcher/filter/filter.h\"\nconst struct filter filters[] = {");
	for (unsigned profile = 0; profile < FILTER_PROFILES; profile++) {
		size_t length = compile(profile, code);

		puts("{ (const struct sock_filter[]){");
		for (size_t i = 0; i < length; i++)
			printf("{ %#x, %u, %u, %#x },\n", code[i].code, code[i].jt, code[i].jf,
			       code[i].k);
		printf("}, %zu },\n", length);
	}
	puts("};");
	return fflush(stdout) != 0;
}
