"""The sandbox's command line."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import yaml

from plugins.module_utils._base.errors import BringupError

from . import catalogs, cluster, control_plane, samples, tools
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
    up.add_argument("--no-olm", action="store_true", help="leave OLM v0 out")
    up.add_argument("--olm-v1", action="store_true", help="add OLM v1, which is built the first time")
    up.add_argument("--pod-delay", type=float, default=0, metavar="SECONDS", help="how long each pod takes to start")
    up.add_argument("--kubernetes", default=tools.KUBERNETES_VERSION, metavar="VERSION", help="one from conda-forge")
    catalog = command(
        "catalog", "Serve BUNDLES/<package>/<version>/ as CatalogSource olm/NAME and ClusterCatalog NAME."
    )
    push = command("push", "Put BUNDLES/<package>/<version>/ and their catalog into the registry, and print its image.")
    for each in (catalog, push):
        each.add_argument("name", metavar="NAME")
        each.add_argument("bundles", metavar="BUNDLES", type=Path)
    catalog.add_argument("--image", action="store_true", help="as images, like a published catalog; a little slower")
    push.add_argument(
        "--tag", default="", help="the catalog's tag, new or moved; left out, it follows from the content"
    )
    command("samples", "Serve the sample operators from images, as the catalog `samples`.")
    record = command("record", "Record what OLM does in each scenario, for the unit tests to replay.")
    record.add_argument("scenarios", metavar="SCENARIO", nargs="*", help="the scenarios to record; all by default")
    record.add_argument("--to", type=Path, default=recorder.DESTINATION, help="the folder for the recordings")
    restart = command("restart-api", "Kill the API server and start it again.")
    restart.add_argument("--down-for", type=float, default=0, metavar="SECONDS", help="how long it stays away")
    command("down", "Stop everything that was started for this sandbox.")
    return root


def publish(home: Home, name: str, root: Path, *, by_image: bool) -> str:
    packages = ", ".join(catalogs.publish(home, name, root, by_image=by_image))
    titles = {"v0": f"Catalog olm/{name}", "v1": f"ClusterCatalog {name}"}
    return "\n".join(f"{titles[api]} offers {packages}." for api in catalogs.running_apis(home))


def run(args: argparse.Namespace) -> str:
    home = Home(args.dir.resolve())
    if args.command == "up":
        cluster.up(home, olm=not args.no_olm, olm_v1=args.olm_v1, pod_delay=args.pod_delay, kubernetes=args.kubernetes)
        return f"The sandbox is ready: export KUBECONFIG={home.kubeconfig}"
    if args.command == "catalog":
        return publish(home, args.name, args.bundles, by_image=args.image)
    if args.command == "push":
        image, packages = catalogs.push(home, args.name, args.bundles, tag=args.tag)
        return f"The registry has a catalog that offers {', '.join(packages)}:\n{image}"
    if args.command == "samples":
        samples.generate(yaml.safe_load(samples.DESCRIPTIONS.read_bytes()), home.path / "samples")
        return publish(home, "samples", home.path / "samples", by_image=True)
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
