//go:build libxml2

// The beginning and end of a call, and the memory and time that it may use.

#include "call.h"

#include <stdatomic.h>
#include <time.h>
#ifdef __APPLE__
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#else
#include <malloc.h>
#endif

#include <libexslt/exslt.h>
#include <libxml/xmlschemastypes.h>

_Thread_local call_state espalier_call;

static atomic_llong live_bytes;

long long processor_time(void) {
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// halt lets the transformation unwind by its own checks. The libraries do not survive every failed allocation.
static void halt(overrun cause) {
	if (call.report->overrun == WITHIN_BUDGET) call.report->overrun = cause;
	call.transform->state = XSLT_STATE_STOPPED;
	call.transform->opLimit = call.transform->opCount = 1;
	call.transform->xpathCtxt->opLimit = call.transform->xpathCtxt->opCount = 1;
}

// charge accounts for an allocation. Nearly all work allocates, so this is where the clock is read too.
static void *charge(void *block, size_t before) {
	enum { BYTES_PER_READING = 64 << 10 };
	if (block == NULL) return NULL;
	long long size = malloc_usable_size(block);
	call.held += size - (long long)before;
	if (call.transform == NULL) return block;
	if (call.held > call.limit.memory) halt(OVER_MEMORY);
	if ((call.unclocked += size) >= BYTES_PER_READING) {
		call.unclocked = 0;
		if (processor_time() > call.deadline) halt(OVER_TIME);
	}
	return block;
}

static void *counted_malloc(size_t size) { return charge(malloc(size), 0); }

static void *counted_realloc(void *block, size_t size) {
	size_t before = malloc_usable_size(block);
	return charge(realloc(block, size > 0 ? size : 1), before);
}

static char *counted_strdup(const char *text) { return charge(strdup(text), 0); }

static void counted_free(void *block) {
	call.held -= malloc_usable_size(block);
	free(block);
}

void begin_call(report *r, input files) {
	memset(&call, 0, sizeof call);
	call.report = r;
	call.files = files;
	xmlSetStructuredErrorFunc(NULL, on_error);
	xmlSetGenericErrorFunc(NULL, on_message);
}

void end_call(void) {
	xmlResetLastError();
	live_bytes += call.held;
	call.report = NULL;
	call.files = (input){0};
}

void binding_init(void) {
	xmlMemSetup(counted_free, counted_malloc, counted_realloc, counted_strdup);
	xmlInitParser();
	xmlSchemaInitTypes();
	xsltInit();
	xsltSetGenericErrorFunc(NULL, on_message);
	exsltCommonRegister();
	exsltDateRegister();
	exsltFuncRegister();
	exsltMathRegister();
	exsltSetsRegister();
	exsltStrRegister();
	confine();
}

long long binding_live_bytes(void) { return live_bytes; }
