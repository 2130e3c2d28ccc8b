"""Install the programs that the sandbox runs, once per machine. Uses the standard library alone."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from .errors import SandboxError

KUBERNETES_VERSION = "1.34.3"
KUBERNETES = ("etcd=3.4.16", f"kubernetes-server={KUBERNETES_VERSION}", f"kubernetes-client={KUBERNETES_VERSION}")
HELM_4_AND_KUSTOMIZE = ("kubernetes-helm=4.2.0", "kustomize=5.8.1")
HELM_3 = ("kubernetes-helm=3.14.4",)  # The oldest release that helm_release supports.
SOPS = ("go-sops=3.13.1",)
REGISTRY = ("crane=0.21.6",)  # Its `registry serve` is the OCI registry of the tests.
SKOPEO = ("skopeo=1.22.0",)  # The second opinion on what an image holds.
GO = ("go-nocgo=1.26.3",)
GO_MINIMUM = (1, 26, 3)
OLM_SOURCE = Path(__file__).parent / "olm"
OLM_MODULE = "github.com/operator-framework/operator-lifecycle-manager"
OLM_V1_MODULE = "github.com/operator-framework/operator-controller@v1.5.1"
OLM_V1_CHECKSUM = "h1:J3xdRHzh9ajuKt/i1fWxoOLUf3kMpaOnGf1XNZ6+Klg="
# Outside a pod, it needs its token from another place, and its webhook must not listen on every interface.
OLM_V1_EDITS = (
    (
        "internal/shared/util/sa/serviceaccount.go",
        '"/var/run/secrets/kubernetes.io/serviceaccount/token"',
        'os.Getenv("TOKEN_FILE")',
    ),
    ("cmd/catalogd/main.go", "Port: cfg.webhookPort,", 'Host: "127.0.0.1", Port: cfg.webhookPort,'),
)
# Unoptimised code compiles sooner. The standard library keeps its flags, so that OLM v0's build of it is reused.
OLM_V1_FLAGS = ("-tags=containers_image_openpgp", "-gcflags=all=-N -l -dwarf=false", "-gcflags=std=", "-ldflags=-s -w")
HEARTBEAT_SECONDS = 30


def cache() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bringup-operators"
    return Path(os.environ.get("BRINGUP_CACHE") or default)


def program(name: str) -> Path:
    """The path of a program that `make setup` has installed."""
    for folder in (_conda_prefix(KUBERNETES), _olm_prefix()):
        if (folder / ".complete").exists() and (folder / "bin" / name).exists():
            return folder / "bin" / name
    raise SandboxError(f"{name} is not installed yet. Run `make setup`.")


def kubernetes_server(version: str) -> Path:
    """The folder with that version's kube-apiserver and kube-controller-manager. Another than ours is installed now."""
    if version == KUBERNETES_VERSION:
        return program("kube-apiserver").parent
    return conda_install([f"kubernetes-server={version}"])


def install() -> None:
    conda_install(KUBERNETES)
    _link(conda_install(HELM_4_AND_KUSTOMIZE) / "helm", "helm")
    _link(conda_install(HELM_4_AND_KUSTOMIZE) / "kustomize", "kustomize")
    _link(conda_install(HELM_3) / "helm", "helm3")
    _link(conda_install(SOPS) / "sops", "sops")
    once(_olm_prefix(), _build_olm)


def _link(target: Path, name: str) -> None:
    """Put a program beside ansible-playbook, in the virtual environment that the demo and the tests have on PATH."""
    link = Path(sys.prefix) / "bin" / name
    if sys.prefix != sys.base_prefix and link.resolve() != target.resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def conda_install(packages: Sequence[str]) -> Path:
    """Install conda-forge packages into a prefix of their own, and return its bin folder."""

    def create(prefix: Path) -> None:
        command = [_conda(), "create", "--yes", "--prefix", str(prefix)]
        command += ["--override-channels", "--channel", "conda-forge", *packages]
        _run(f"Installing {', '.join(packages)} from conda-forge", command)

    return once(_conda_prefix(packages), create)


def pip_install(packages: Sequence[str], python: str = sys.executable) -> Path:
    """Install Python packages into a virtual environment of their own, and return its bin folder."""

    def create(prefix: Path) -> None:
        _run("Creating a virtual environment", [python, "-m", "venv", str(prefix)])
        _run(f"Installing {', '.join(packages)}", [str(prefix / "bin" / "pip"), "install", "--quiet", *packages])

    return once(cache() / f"venv-{_digest(' '.join([os.path.realpath(python), *packages]).encode())}", create)


def controller_gen() -> Path:
    """The bin folder of controller-gen, at the version that the sandbox's Go module pins."""

    def build(prefix: Path) -> None:
        package = "sigs.k8s.io/controller-tools/cmd/controller-gen"
        go("install", package, doing="Building controller-gen", GOBIN=str(prefix / "bin"))

    return once(cache() / f"controller-gen-{_digest((OLM_SOURCE / 'go.mod').read_bytes())}", build)


def olm_v1() -> Path:
    """The folder with OLM v1's bin/ and its manifests. The first call builds it."""
    inputs = repr((OLM_V1_MODULE, OLM_V1_EDITS, OLM_V1_FLAGS)).encode()
    return once(cache() / f"olm-v1-{_digest(inputs)}", _build_olm_v1).parent


def go(*arguments: str, doing: str, folder: Path = OLM_SOURCE, **env: str) -> str:
    """Run Go, with the same flags every time so that its cache is reused. Returns its output."""
    return _run(
        doing,
        [go_program(), "-C", str(folder), *arguments],
        CGO_ENABLED="0",
        GOGC="400",  # The compiler then spends less time on collecting garbage.
        GOFLAGS="-trimpath -buildvcs=false",
        **env,
    )


def _conda_prefix(packages: Sequence[str]) -> Path:
    return cache() / f"conda-{_digest(' '.join(packages).encode())}"


def _olm_prefix() -> Path:
    inputs = b"".join((OLM_SOURCE / name).read_bytes() for name in ("go.mod", "go.sum", "main.go"))
    return cache() / f"olm-{_digest(inputs)}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def once(prefix: Path, build: Callable[[Path], None]) -> Path:
    """Fill `prefix` unless an earlier run has finished doing so, and return its bin folder."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            build(prefix)
            (prefix / ".complete").touch()
    return prefix / "bin"


def _conda() -> str:
    for name in ("micromamba", "mamba", "conda"):
        if found := shutil.which(name):
            return found
    raise SandboxError(
        "The sandbox gets etcd and Kubernetes from conda-forge, and none of micromamba, mamba or conda is on PATH.\n"
        "Install one (micromamba is a single file: https://mamba.readthedocs.io/en/latest/installation/"
        "micromamba-installation.html) and run `make setup` again."
    )


def go_program() -> str:
    """The machine's Go if it is new enough, and conda-forge's if not."""
    if found := shutil.which("go"):
        version = subprocess.run([found, "env", "GOVERSION"], capture_output=True, text=True, check=False, cwd="/")
        numbers = version.stdout.removeprefix("go").partition(" ")[0].strip().split(".")
        if tuple(int(part) for part in numbers if part.isdigit()) >= GO_MINIMUM:
            return found
    return str(conda_install(GO) / "go")


def _build_olm(prefix: Path) -> None:
    doing = "Building OLM from its Go modules (about 6 minutes on two cores, once per machine)"
    programs = [f"{OLM_MODULE}/cmd/olm", f"{OLM_MODULE}/cmd/catalog", "."]
    go("install", "-ldflags=-s -w", *programs, doing=doing, GOBIN=str(prefix / "bin"))


def _build_olm_v1(prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output = go("mod", "download", "-json", OLM_V1_MODULE, doing="Downloading OLM v1", folder=Path(scratch))
        module = json.loads(output[output.index("{") :])
        if module["Sum"] != OLM_V1_CHECKSUM:
            raise SandboxError(f"{OLM_V1_MODULE} has the checksum {module['Sum']}, and not {OLM_V1_CHECKSUM}.")
        source = Path(shutil.copytree(module["Dir"], Path(scratch) / "source", copy_function=shutil.copyfile))
        for name, old, new in OLM_V1_EDITS:
            (source / name).write_text((source / name).read_text().replace(old, new))
        doing = "Building OLM v1 (about 3 minutes on two cores, once per machine)"
        programs = ["./cmd/operator-controller", "./cmd/catalogd"]
        go("install", *OLM_V1_FLAGS, *programs, doing=doing, folder=source, GOBIN=str(prefix / "bin"))
        for name in ("standard.yaml", "default-catalogs.yaml"):
            shutil.copyfile(source / "manifests" / name, prefix / name)


def _run(doing: str, command: Sequence[str], **env: str) -> str:
    print(f"{doing} ...", flush=True)
    started = time.monotonic()
    with subprocess.Popen(
        command, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        while True:
            try:
                output = process.communicate(timeout=HEARTBEAT_SECONDS)[0]
                break
            except subprocess.TimeoutExpired:
                print(f"  still working after {time.monotonic() - started:.0f} s", flush=True)
    if process.returncode:
        raise SandboxError(f"`{' '.join(command)}` failed:\n{output[-4000:]}")
    return output


if __name__ == "__main__":
    try:
        if sys.argv[1:] == ["vet"]:
            go("vet", ".", doing="Running go vet")
        elif sys.argv[1:] == ["olm-v1"]:
            olm_v1()
        else:
            install()
    except SandboxError as error:
        sys.exit(str(error))
