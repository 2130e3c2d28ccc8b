"""File-based catalogs from short descriptions."""

import json


def package(name, channels, default=None, properties=None):
    """`channels` lists each channel's versions. One replaces the one before it, unless it is a mapping of its edges."""
    blobs = [{"schema": "olm.package", "name": name, "defaultChannel": default or next(iter(channels))}]
    versions = []
    for channel, listed in channels.items():
        entries, previous = [], None
        for each in listed:
            edges = {"replaces": previous, **(each if isinstance(each, dict) else {"version": each})}
            entry = {"name": f"{name}.v{edges['version']}", "skipRange": edges.get("skip_range", "")}
            entry["replaces"] = f"{name}.v{edges['replaces']}" if edges["replaces"] else ""
            entries.append({**entry, "skips": [f"{name}.v{skipped}" for skipped in edges.get("skips", ())]})
            previous = edges["version"]
            versions.append(previous)
        blobs.append({"schema": "olm.channel", "package": name, "name": channel, "entries": entries})
    for version in dict.fromkeys(versions):
        own = {"type": "olm.package", "value": {"packageName": name, "version": version}}
        bundle = {"schema": "olm.bundle", "package": name, "name": f"{name}.v{version}", "image": "example.com/bundle"}
        blobs.append({**bundle, "properties": [own, *(properties or {}).get(version, ())]})
    return blobs


def requires(name, versions):
    return {"type": "olm.package.required", "value": {"packageName": name, "versionRange": versions}}


def write_catalog(path, *packages):
    path.write_text("".join(json.dumps(blob) + "\n" for blobs in packages for blob in blobs))
    return str(path)
