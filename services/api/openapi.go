package api

import (
	"encoding/json"
	"fmt"
	"io/fs"
)

// description puts the OpenAPI document together from its head, its components and a file of paths for each tag.
func description() ([]byte, error) {
	whole, err := merged("openapi/head.json")
	if err != nil {
		return nil, err
	}
	for member, pattern := range map[string]string{"paths": "openapi/paths/*.json", "components": "openapi/components.json"} {
		if whole[member], err = merged(pattern); err != nil {
			return nil, err
		}
	}
	text, err := json.MarshalIndent(whole, "", "  ")
	return append(text, '\n'), err
}

// merged returns the members of the JSON objects in some files, each as it is written.
func merged(pattern string) (map[string]any, error) {
	names, err := fs.Glob(sources, pattern)
	all := map[string]any{}
	for _, name := range names {
		var members map[string]json.RawMessage
		text, err := sources.ReadFile(name)
		if err == nil {
			err = json.Unmarshal(text, &members)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for key, value := range members {
			all[key] = value
		}
	}
	return all, err
}
