"""The sandbox's command line."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import yaml

from plugins.module_utils._base.errors import BringupError

from . import catalogs, cluster, control_plane, samples
from .errors import SandboxError
from .home import Home
from .recordings import recorder


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="sandbox", description="A throw-away Kubernetes cluster with real OLM.")
    commands = root.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--dir", type=Path, required=True, help="the sandbox's folder")
        return sub

    up = command("up", "Start an empty cluster, and return when it is ready.")
    up.add_argument("--no-olm", action="store_true", help="leave OLM out")
    up.add_argument("--pod-delay", type=float, default=0, metavar="SECONDS", help="how long each pod takes to start")
    catalog = command("catalog", "Serve BUNDLES/<package>/<version>/ as CatalogSource olm/NAME.")
    catalog.add_argument("name", metavar="NAME")
    catalog.add_argument("bundles", metavar="BUNDLES", type=Path)
    command("samples", "Serve the sample operators as CatalogSource olm/samples.")
    record = command("record", "Record what OLM does in each scenario, for the unit tests to replay.")
    record.add_argument("scenarios", metavar="SCENARIO", nargs="*", help="the scenarios to record; all by default")
    record.add_argument("--to", type=Path, default=recorder.DESTINATION, help="the folder for the recordings")
    restart = command("restart-api", "Kill the API server and start it again.")
    restart.add_argument("--down-for", type=float, default=0, metavar="SECONDS", help="how long it stays away")
    command("down", "Stop everything that was started for this sandbox.")
    return root


def run(args: argparse.Namespace) -> str:
    home = Home(args.dir.resolve())
    if args.command == "up":
        cluster.up(home, olm=not args.no_olm, pod_delay=args.pod_delay)
        return f"The sandbox is ready: export KUBECONFIG={home.kubeconfig}"
    if args.command == "catalog":
        return f"Catalog olm/{args.name} offers {', '.join(catalogs.publish(home, args.name, args.bundles))}."
    if args.command == "samples":
        samples.generate(yaml.safe_load(samples.DESCRIPTIONS.read_bytes()), home.path / "samples")
        return f"Catalog olm/samples offers {', '.join(catalogs.publish(home, 'samples', home.path / 'samples'))}."
    if args.command == "record":
        return f"Recorded {', '.join(recorder.record(home, args.scenarios, args.to))} in {args.to}."
    if args.command == "restart-api":
        if "etcd" not in home.running():
            raise SandboxError(f"No sandbox runs in {home.path}.")
        control_plane.restart_api(home, args.down_for)
        return "The API server is back."
    cluster.down(home)
    return f"Nothing runs in {home.path} any more."


if __name__ == "__main__":
    try:
        print(run(parser().parse_args()))
    except (SandboxError, BringupError) as error:
        sys.exit(str(error))
