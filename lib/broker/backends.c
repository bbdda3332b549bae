#include "broker/backend.h"
#include "broker/container/container.h"
#include "broker/microvm/microvm.h"
#include "util/error.h"

static const struct backend *const backends[] = {
#ifdef HAVE_RUNNER
	&container_backend,
#endif
#ifdef HAVE_MICROVM
	&microvm_backend,
#endif
	NULL,
};

const struct backend *backend_find(const char *name)
{
	for (const struct backend *const *backend = backends; *backend; backend++)
		if (equal((*backend)->name, name))
			return *backend;
	error_record(0,
		     "provider: this libsandbox was built without %s; install libcurl's headers "
		     "and the static libcap, "
		     "and build it again with -Dcurl=enabled",
		     name);
	return NULL;
}
