//go:build libxml2

#include "call.h"

#include <limits.h>

xmlSchemaPtr binding_compile_schema(input files, report *r) {
	begin_call(r, files);
	xmlSchemaPtr schema = NULL;
	xmlDocPtr doc = parse_first_file();
	xmlSchemaParserCtxtPtr parser = doc != NULL ? xmlSchemaNewDocParserCtxt(doc) : NULL;
	if (parser != NULL) {
		xmlSchemaSetParserStructuredErrors(parser, on_error, NULL);
		schema = xmlSchemaParse(parser);
		xmlSchemaFreeParserCtxt(parser);
	}
	if (schema != NULL && r->count == 0) {
		schema->_private = doc; // the schema points into it
	} else {
		xmlSchemaFree(schema);
		xmlFreeDoc(doc);
		schema = NULL;
	}
	end_call();
	return schema;
}

// link_siblings makes or breaks the links from each node to the next, by way of those that lead back.
static void link_siblings(xmlNodePtr parent, int linked) {
	for (xmlNodePtr node = parent->last; node != NULL; node = node->prev) {
		if (node->prev != NULL) node->prev->next = linked ? node : NULL;
		if (node->type == XML_ELEMENT_NODE) link_siblings(node, linked);
	}
}

// halt_validation hides the rest of the document, because libxml2 has no way to stop a validation, and a
// pattern that backtracks can take most of a second for each value.
static void halt_validation(void *doc) {
	link_siblings(doc, 0);
	call.halt = NULL;
	call.refused = 1; // what is found from here on is not the document's fault
}

int binding_validate(xmlSchemaPtr schema, input document, long long nanoseconds, report *r) {
	begin_call(r, (input){0});
	int valid = 0;
	xmlDocPtr doc = parse_document(document);
	xmlSchemaValidCtxtPtr validator = doc != NULL ? xmlSchemaNewValidCtxt(schema) : NULL;
	if (validator != NULL) {
		xmlSchemaSetValidStructuredErrors(validator, on_error, NULL);
		start_budget((budget){.nanoseconds = nanoseconds, .memory = LLONG_MAX}, halt_validation, doc);
		valid = xmlSchemaValidateDoc(validator, doc) == 0 && r->overrun == WITHIN_BUDGET;
		call.halt = NULL;
		if (r->overrun != WITHIN_BUDGET) link_siblings((xmlNodePtr)doc, 1);
		xmlSchemaFreeValidCtxt(validator);
	}
	xmlFreeDoc(doc);
	end_call();
	return valid;
}

void binding_free_schema(xmlSchemaPtr schema) {
	begin_call(NULL, (input){0});
	xmlDocPtr doc = schema->_private;
	xmlSchemaFree(schema);
	xmlFreeDoc(doc);
	end_call();
}
