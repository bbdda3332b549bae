/*
 * The frames that host and launcher exchange. On the wire, little-endian:
 *
 *   u32 size of the data | u32 type | u32 job | the type's u64 numbers | data
 *
 * docs/architecture.md gives their order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/buffer.h"

/* Raise it with any change to a frame: an installed launcher may come from another build. */
#define PROTOCOL_VERSION 2

#define FRAME_DATA_MAX (128 * 1024)

/* The host may send this much stdin beyond what FRAME_CREDIT has acknowledged. */
#define STDIN_WINDOW (256 * 1024)

/* Of a generated or input file's path, and of an exception's name. */
#define FILE_NAME_MAX 1024
#define EXCEPTION_NAME_MAX 128

/* Where a stream's limit has room, the launcher leaves this much for the host to mark a gap. */
#define GAP_MARKER_MAX 48

static inline bool gap_has_marker(uint64_t limit)
{
	return limit > 4 * GAP_MARKER_MAX;
}

/* A launcher's memory for output, as a multiple of `output`: two rings, and two streams unsent. */
#define OUTPUT_COPIES 3

enum feature {
	FEATURE_RUN = 1 << 0,
};

#define FEATURES_BUILT FEATURE_RUN

enum frame_type {
	/* Both ways. */
	FRAME_HELLO, /* version, features */
	FRAME_FILE,  /* size, executable; its name. FRAME_DATA follows until the size is reached */
	FRAME_DATA,

	/* From the host. */
	FRAME_OPTION,	/* option id; its value. For the handle (job 0), or for the coming job */
	FRAME_OPEN,	/* a key, which is XORed into the job of each answer. Ends the options */
	FRAME_ARGUMENT, /* one word of the coming job's argv */
	FRAME_JOB,	/* language id. Takes a sandbox; code and files follow */
	FRAME_CODE,
	FRAME_START,
	FRAME_STDIN, /* empty for the end of input */
	FRAME_CANCEL,

	/* From the launcher. */
	FRAME_READY,   /* as VERDICT_UNENFORCED, for the handle's options */
	FRAME_FAILURE, /* errno, whether a confined launcher may be the cause; the message */
	FRAME_CREDIT,  /* bytes of stdin consumed */
	FRAME_OUTPUT,  /* stream, 1 or 2 */
	FRAME_GAP,     /* stream, bytes dropped */
	FRAME_EVENT,   /* enum event_field; the detail. It comes again if there were repeats */
	FRAME_VALUE,   /* whether it was cut; a cell's value */
	FRAME_VERDICT, /* enum verdict_field; the uncaught exception's name, or "" */

	FRAME_TYPE_COUNT,
};

enum outcome {
	OUTCOME_EXITED,
	OUTCOME_SIGNALED,
	OUTCOME_TIMEOUT,
	OUTCOME_CPU_LIMIT,
	OUTCOME_MEMORY_LIMIT,
	OUTCOME_CANCELLED,
	OUTCOME_VIOLATION,
	OUTCOME_COUNT,
};

enum verdict_field {
	VERDICT_SANDBOX, /* the id of the sandbox that ran the job */
	VERDICT_OUTCOME,
	VERDICT_CODE, /* the exit code, or the signal */
	VERDICT_WALL,
	VERDICT_CPU,
	VERDICT_MEMORY,
	VERDICT_LAYERS,	    /* bits by enum layer */
	VERDICT_UNENFORCED, /* bits by enum option_id, and UNENFORCED_FREEZER */
	VERDICT_FILES_OMITTED,
	VERDICT_CONNECTIONS,
	VERDICT_BYTES_SENT,
	VERDICT_BYTES_RECEIVED,
	VERDICT_LOSS, /* enum loss */
	VERDICT_FIELD_COUNT,
};

#define UNENFORCED_FREEZER 63

/* What a session lost in a run. */
enum loss {
	LOSS_NONE,
	LOSS_VARIABLES,
	LOSS_EVERYTHING,
	LOSS_COUNT
};

enum event_kind {
	EVENT_SYSCALL,
	EVENT_NETWORK,
	EVENT_FILE,
	EVENT_PROCESS,
	EVENT_RESOURCE,
	EVENT_KIND_COUNT
};

enum event_action {
	ACTION_NOTED,
	ACTION_DENIED,
	ACTION_KILLED,
	ACTION_COUNT
};

enum event_field {
	EVENT_INDEX,
	EVENT_COUNT,
	EVENT_KIND,
	EVENT_ACTION,
	EVENT_IS_CUT,
	EVENT_FIELD_COUNT
};

/* In one run, of each kind and action. Further ones are counted together. */
#define EVENTS_DISTINCT_MAX 1000
#define EVENT_DETAIL_MAX 1024

struct frame {
	enum frame_type type;
	uint32_t job;
	uint64_t number[VERDICT_FIELD_COUNT];
	const char *data; /* a string if the type carries text */
	size_t size;	  /* without a text's NUL; worked out when a text is encoded */
};

/* Appends a frame. Bytes past FRAME_DATA_MAX go into further frames of the same type. */
int frame_encode(struct buffer *out, const struct frame *frame);

/*
 * Reads the first frame of untrusted bytes; its data points into them. Gives the bytes used, 0 if
 * more are needed, or -EPROTO with a message.
 */
ssize_t frame_decode(const char *bytes, size_t size, struct frame *frame);

/* Whether a file's name is a relative path with no empty, "." or ".." part; else names the fault.
 */
int check_file_name(const char *name);
