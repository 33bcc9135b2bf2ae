//go:build libxml2

#include "call.h"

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

int binding_validate(xmlSchemaPtr schema, input document, report *r) {
	begin_call(r, (input){0});
	int valid = 0;
	xmlDocPtr doc = parse_document(document);
	xmlSchemaValidCtxtPtr validator = doc != NULL ? xmlSchemaNewValidCtxt(schema) : NULL;
	if (validator != NULL) {
		xmlSchemaSetValidStructuredErrors(validator, on_error, NULL);
		valid = xmlSchemaValidateDoc(validator, doc) == 0;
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
