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

static long long read_clock(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

void start_budget(budget limit, void (*halt)(void *work), void *work) {
	call.limit = limit;
	call.halt = halt;
	call.work = work;
	call.deadline = read_clock(CLOCK_THREAD_CPUTIME_ID) + limit.nanoseconds;
}

// out_of_time asks for the processor's time, which is slow, only when the wall clock allows that it is up.
static int out_of_time(void) {
	long long now = read_clock(CLOCK_MONOTONIC);
	if (now < call.next_reading) return 0;
	long long left = call.deadline - read_clock(CLOCK_THREAD_CPUTIME_ID);
	call.next_reading = now + left;
	return left < 0;
}

// charge accounts for an allocation. Nearly all work allocates, so this is where the clock is read too. Work
// that is over budget is left to unwind by itself, since the libraries do not survive every failed allocation.
static void *charge(void *block, size_t before) {
	enum { ALLOCATIONS_PER_READING = 8 };
	if (block == NULL) return NULL;
	call.held += (long long)malloc_usable_size(block) - (long long)before;
	if (call.halt == NULL) return block;
	if (call.report->overrun == WITHIN_BUDGET && call.held > call.limit.memory) call.report->overrun = OVER_MEMORY;
	if (call.report->overrun == WITHIN_BUDGET && ++call.allocations % ALLOCATIONS_PER_READING == 0 && out_of_time()) call.report->overrun = OVER_TIME;
	if (call.report->overrun != WITHIN_BUDGET) call.halt(call.work);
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
