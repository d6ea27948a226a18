"""Fills a folder with one small package for each of cargo, npm and Python: mirror.py FOLDER URL."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

folder, url = sys.argv[1:]


def publish(path, content):
    file = Path(folder, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


manifest = '[package]\nname = "sample"\nversion = "1.0.0"\nedition = "2021"\n'
crate = tarball("sample-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": "pub const ANSWER: u8 = 42;\n"})
publish("cargo/config.json", {"dl": url + "/archives/{crate}-{version}.crate"})
checksum = hashlib.sha256(crate).hexdigest()
publish("cargo/sa/mp/sample", {"name": "sample", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum})
publish("archives/sample-1.0.0.crate", crate)

package = {"name": "sample", "version": "1.0.0"}
module = tarball("package", {"package.json": json.dumps(package), "index.js": "module.exports = 42;\n"})
integrity = "sha512-" + base64.b64encode(hashlib.sha512(module).digest()).decode()
release = package | {"dist": {"tarball": url + "/archives/sample-1.0.0.tgz", "integrity": integrity}}
publish("npm/sample", {"name": "sample", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}})
publish("archives/sample-1.0.0.tgz", module)

wheel, name = io.BytesIO(), "sample-1.0.0-py3-none-any.whl"
with zipfile.ZipFile(wheel, "w") as archive:
    archive.writestr("sample.py", "ANSWER = 42\n")
    archive.writestr("sample-1.0.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.0.0\n")
    archive.writestr("sample-1.0.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    archive.writestr("sample-1.0.0.dist-info/RECORD", "sample.py,,\n")
publish("python/sample/index.html", f'<a href="/archives/{name}">{name}</a>'.encode())
publish(f"archives/{name}", wheel.getvalue())
