//go:build libxml2

// What the C files share: the state of the call that this thread is making.

#include "binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libxml/parser.h>
#include <libxslt/security.h>
#include <libxslt/xsltutils.h>

#if LIBXML_VERSION >= 21200
typedef const xmlError *reported_error;
#else
typedef xmlError *reported_error;
#endif

typedef struct {
	report *report;
	int refused;   // the call has failed, and further problems would only follow from that
	problem place; // of libxslt's message, which comes in pieces
	input files;
	int loads;
	long long held; // bytes allocated less bytes freed
	long long allocations, deadline, next_reading;
	budget limit;
	void (*halt)(void *work); // NULL while no budget applies
	void *work;
} call_state;

extern _Thread_local call_state espalier_call;
#define call espalier_call

// call.c
void begin_call(report *r, input files);
void end_call(void);
void start_budget(budget limit, void (*halt)(void *work), void *work);

// problems.c
void on_error(void *unused, reported_error error);
void on_message(void *unused, const char *format, ...);
void refuse(xmlNodePtr at, const char *format, const char *name);

// files.c
void confine(void);
xmlDocPtr parse_first_file(void);
xmlDocPtr parse_document(input text);
