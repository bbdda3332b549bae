/* What trace.bpf.c and trace.c exchange through their maps. */
#pragma once

#include <linux/types.h>

/* More than an event's detail holds, so that a text which is cut here is marked as cut there. */
#define TRACE_DATA_MAX 1032

/* The one value of the map `scope`. */
struct trace_scope {
	__u64 device, inode; /* of the PID namespace; zeroes between jobs */
};

enum trace_type {
	TRACE_EXEC,
	TRACE_OPEN,
	TRACE_OPEN_TO_WRITE,
	TRACE_CONNECT,
};

/* In the ring `records`, where it ends with its data's last byte. */
struct trace_record {
	__u32 type;
	__u32 error;		   /* the call's errno, or 0 */
	char data[TRACE_DATA_MAX]; /* a path and its NUL, or an address; empty if unreadable */
};
