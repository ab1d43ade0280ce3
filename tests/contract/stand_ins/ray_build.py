"""This program prints the deployment's name for each `args` of a Serve config, given as JSON."""

import json
import pkgutil
import sys

# Ray has no public way to build an application without starting a cluster.
from ray.serve._private.api import call_user_app_builder_with_args_if_necessary as build

builder = pkgutil.resolve_name(sys.argv[1])
for args in json.loads(sys.argv[2]):
    print(build(builder, args)._bound_deployment.name)
