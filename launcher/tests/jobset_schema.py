"""jobset_schema.py DEFINITION JOBSET

Validates a JobSet against the schema in its custom resource definition, and prints it as JSON.
"""

import json
import sys
from pathlib import Path

import jsonschema
import yaml


def closed(schema):
    """Kubernetes refuses a field that the schema lacks, and JSON Schema only if told to."""
    if "items" in schema:
        closed(schema["items"])
    for each in schema.get("properties", {}).values():
        schema["additionalProperties"] = False
        closed(each)
    return schema


definition, jobset = (yaml.safe_load(Path(path).read_text()) for path in sys.argv[1:])
group, version = jobset["apiVersion"].split("/")
assert (group, jobset["kind"]) == (definition["spec"]["group"], definition["spec"]["names"]["kind"])
(schema,) = (each["schema"] for each in definition["spec"]["versions"] if each["name"] == version)
jsonschema.Draft4Validator(closed(schema["openAPIV3Schema"])).validate(jobset)
print(json.dumps(jobset))
