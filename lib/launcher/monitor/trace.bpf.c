/* The kernel's half of `trace`. It only reads, and records nothing outside one PID namespace. */
#include <asm/unistd.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/fcntl.h>

#include <bpf/bpf_helpers.h>

#include "launcher/monitor/trace_record.h"

#define RING_SIZE (4 << 20)
#define ADDRESS_MASK 0xff

/* The kernel's own codes for a call that a signal interrupted, which is usually made again. */
#define FIRST_RESTART_CODE 512

/* The kernel lends the helpers that read memory only to programs that declare this. */
const char licence[] SEC("license") = "GPL and additional rights";

/* Of the kernel's structures, the members that are used. libbpf finds their real places. */
#ifdef __bpf__
#define RELOCATED __attribute__((preserve_access_index))
#else
#define RELOCATED
#endif

struct linux_binprm {
	const char *filename;
} RELOCATED;

#ifdef TRACE_AARCH64
struct pt_regs {
	__u64 regs[31], orig_x0;
	__s32 syscallno;
} RELOCATED;
#define NUMBER syscallno
#define FIRST orig_x0
#define SECOND regs[1]
#define THIRD regs[2]
#else
struct pt_regs {
	unsigned long di, si, dx, orig_ax;
} RELOCATED;
#define NUMBER orig_ax
#define FIRST di
#define SECOND si
#define THIRD dx
#endif

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct trace_scope);
} scope SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} records SEC(".maps");

/* How many records have found the ring full. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} lost SEC(".maps");

/* A record is too large for the stack. Each type has its own, as one program may preempt another.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, TRACE_CONNECT + 1);
	__type(key, __u32);
	__type(value, struct trace_record);
} drafts SEC(".maps");

/* NULL outside the sandbox. Its processes cannot make or enter another PID namespace. */
static __always_inline struct trace_record *begin(__u32 type, long result)
{
	const struct trace_scope *wanted = bpf_map_lookup_elem(&scope, &(__u32){ 0 });
	struct bpf_pidns_info ids;

	if (!wanted ||
	    bpf_get_ns_current_pid_tgid(wanted->device, wanted->inode, &ids, sizeof(ids)) != 0 ||
	    ids.tgid == 1)
		return NULL;

	struct trace_record *record = bpf_map_lookup_elem(&drafts, &type);

	if (record) {
		record->type = type;
		record->error = result < 0 ? -result : 0;
	}
	return record;
}

/* A negative size stands for data that could not be read. */
static __always_inline void submit(struct trace_record *record, long size)
{
	if (size < 0 || size > TRACE_DATA_MAX)
		size = 0;
	if (bpf_ringbuf_output(&records, record, offsetof(struct trace_record, data) + size, 0) ==
	    0)
		return;

	__u64 *count = bpf_map_lookup_elem(&lost, &(__u32){ 0 });

	if (count)
		__sync_fetch_and_add(count, 1);
}

static __always_inline void note_open(__u64 path, __u64 flags, long result)
{
	struct trace_record *record = begin(
		flags & (O_ACCMODE | O_CREAT | O_TRUNC) ? TRACE_OPEN_TO_WRITE : TRACE_OPEN, result);

	if (record)
		submit(record, bpf_probe_read_user_str(record->data, TRACE_DATA_MAX, (void *)path));
}

static __always_inline void note_connect(__u64 address, __u64 size, long result)
{
	struct trace_record *record = begin(TRACE_CONNECT, result);

	/* The kernel refuses a longer address. A mask is a bound that the verifier can follow. */
	size &= ADDRESS_MASK;
	if (record)
		submit(record, bpf_probe_read_user(record->data, size, (void *)address) ? 0 : size);
}

int on_return(__u64 *arguments);
int on_exec(__u64 *arguments);

/*
 * By a call's end its result is known, and the kernel has paged in what it points to, which a
 * program here cannot do. ENOSYS is the filter's answer to other ABIs, whose numbers differ.
 */
SEC("tp_btf/sys_exit")
int on_return(__u64 *arguments)
{
	const struct pt_regs *call = (void *)arguments[0];
	long result = (long)arguments[1];

	if (result == -ENOSYS)
		return 0;
	if (result <= -FIRST_RESTART_CODE)
		result = -EINTR;
	switch ((int)call->NUMBER) {
#ifdef __NR_open
	case __NR_open:
		note_open(call->FIRST, call->SECOND, result);
		break;
	case __NR_creat:
		note_open(call->FIRST, O_CREAT, result);
		break;
#endif
	case __NR_openat:
		note_open(call->SECOND, call->THIRD, result);
		break;
	case __NR_connect:
		note_connect(call->SECOND, call->THIRD, result);
		break;
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	const struct linux_binprm *program = (void *)arguments[2];
	struct trace_record *record = begin(TRACE_EXEC, 0);

	if (record)
		submit(record,
		       bpf_probe_read_kernel_str(record->data, TRACE_DATA_MAX, program->filename));
	return 0;
}
