/* Turns a policy or a job into frames. */
#include "api/request.h"

#include "api/job.h"
#include "util/error.h"

/* Queues the options that go to the launcher and whose flags, under `mask`, equal `flags`. */
static int queue_options(struct stream *stream, uint32_t job, const struct policy *policy,
			 unsigned mask, unsigned flags)
{
	for (int id = 0; id < OPTION_COUNT; id++) {
		if ((options[id].flags & (mask | HOST_ONLY)) != flags)
			continue;
		for (size_t i = 0; i < policy->value[id].count; i++)
			TRY(stream_queue(stream, &(struct frame){ FRAME_OPTION,
								  job,
								  { id },
								  policy->value[id].item[i] }));
	}
	return 0;
}

int request_open(struct stream *stream, const struct policy *handle)
{
	TRY(stream_queue(stream,
			 &(struct frame){ FRAME_HELLO, 0, { PROTOCOL_VERSION, FEATURES_BUILT } }));
	TRY(queue_options(stream, 0, handle, WITH_JOB, 0));
	return stream_queue(stream, &(struct frame){ FRAME_OPEN });
}

static int queue_bytes(struct stream *stream, enum frame_type type, uint32_t job, const char *data,
		       size_t size)
{
	return size ? stream_queue(stream, &(struct frame){ type, job, .data = data, .size = size })
		    : 0;
}

int request_job(struct stream *stream, const struct policy *handle, const sbx_job_t *job,
		uint32_t id)
{
	TRY(queue_options(stream, id, handle, WITH_JOB, WITH_JOB));
	TRY(queue_options(stream, id, &job->policy, 0, 0));
	for (size_t i = 0; i < job->arguments.count; i++)
		TRY(stream_queue(stream, &(struct frame){ FRAME_ARGUMENT, id,
							  .data = job->arguments.item[i] }));
	TRY(stream_queue(stream, &(struct frame){ FRAME_JOB, id, { job->language } }));
	TRY(queue_bytes(stream, FRAME_CODE, id, job->code.data, job->code.size));
	for (const struct input_file *file = job->files; file; file = file->next) {
		TRY(stream_queue(stream, &(struct frame){ FRAME_FILE,
							  id,
							  { file->size, file->executable },
							  file->name }));
		TRY(queue_bytes(stream, FRAME_DATA, id, file->data, file->size));
	}
	return stream_queue(stream, &(struct frame){ FRAME_START, id });
}
