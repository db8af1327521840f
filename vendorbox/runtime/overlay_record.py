"""The record of an overlay: what `sync` made the overlay from, and what its build gave.

Only this module knows the keys of the record's JSON. Projects, snapshots and bundles have stored them.
"""

from __future__ import annotations

from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class BuiltExtensions:
    """What the build of a box has put into its overlay."""

    def __init__(
        self,
        *,
        roots: list[str],
        modules: list[str],
        left_out: dict[str, str],
        links_torch: bool,
        toolchain: dict[str, Any] | None,
        outputs: list[str],
        content_key: str,
    ) -> None:
        self.roots = roots  # the folders that `setup.py develop` would have put on the path
        self.modules = modules
        self.left_out = left_out  # why each of these modules was not built
        self.links_torch = links_torch
        self.toolchain = toolchain  # the fields of its `Toolchain`; None for a build from a bundle
        self.outputs = outputs  # the files, by their paths in the overlay
        self.content_key = content_key  # the name under which a bundle keeps this build

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> BuiltExtensions:
        """The build among the fields of a record."""
        return cls(
            roots=fields["roots"],
            modules=fields["modules"],
            left_out=fields["left_out"],
            links_torch=fields["links_torch"],
            toolchain=fields.get("toolchain"),
            outputs=fields["outputs"],
            content_key=fields["content"],
        )

    def as_json(self) -> dict[str, Any]:
        """The fields that a build adds to a record."""
        fields: dict[str, Any] = {
            "roots": self.roots,
            "modules": self.modules,
            "left_out": self.left_out,
            "links_torch": self.links_torch,
        }
        if self.toolchain is not None:
            fields["toolchain"] = self.toolchain
        return {**fields, "outputs": self.outputs, "content": self.content_key}

    @classmethod
    def from_bundle_entry(cls, entry: dict[str, Any]) -> BuiltExtensions:
        """The build that `as_bundle_entry` described."""
        return cls.from_json(entry["made"])

    def as_bundle_entry(self, box: str, abi: dict[str, Any]) -> dict[str, Any]:
        """The build's entry in a bundle's index. It leaves out the toolchain, whose paths are this machine's."""
        fields = self.as_json()
        fields.pop("toolchain", None)
        return {"box": box, "what": "a bundle's build", "torch": abi["torch"], "python": abi["python"], "made": fields}

    def cuda_toolkit(self) -> tuple[str, list[str]] | None:
        """The folder of the CUDA toolkit that `sync` provided and the architectures it built for, if there was one."""
        if not self.toolchain or not self.toolchain["cuda_home"]:
            return None
        return self.toolchain["cuda_home"], self.toolchain["architectures"]


class OverlayRecord:
    """What an overlay was made from. `sync` writes the record last, so an overlay without one is incomplete."""

    def __init__(
        self,
        *,
        plan: str,
        patches: dict[str, str | None],
        abi: dict[str, Any] | None,
        architectures: list[str] | None,
        extensions: BuiltExtensions | None,
        failure: str | None,
        is_live: bool,
        links: list[str],
        compiler_variables: dict[str, str],
    ) -> None:
        self.plan = plan  # a checksum of all in the manifest and the lock that went into the overlay
        self.patches = patches  # the fingerprint of each patch, by its path in the project
        self.abi = abi  # of the environment, for a box that has a `build`
        self.architectures = architectures  # the compute capabilities that it was built for
        self.extensions = extensions  # None for a box with no `build`, and after a failure
        self.failure = failure  # why the build failed
        self.is_live = is_live  # the box was being edited
        self.links = links  # the files of the overlay to which the checkout then got links
        self.compiler_variables = compiler_variables

    @classmethod
    def read(cls, overlay: str) -> OverlayRecord | None:
        """The record of the overlay in this folder. None if it is absent or unusable: `sync` then writes it anew."""
        fields = read_json(layout.overlay_record(overlay)) or {}
        try:
            return cls(
                plan=fields["plan"],
                patches=fields["patches"],
                abi=fields["abi"],
                architectures=fields["cards"],
                extensions=BuiltExtensions.from_json(fields) if "roots" in fields else None,
                failure=fields.get("failure"),
                is_live=fields["live"],
                links=fields["links"],
                compiler_variables=fields["variables"],
            )
        except KeyError:
            return None

    def as_json(self) -> dict[str, Any]:
        """The fields to store, in the order in which they have always been written."""
        fields: dict[str, Any] = {
            "plan": self.plan,
            "patches": self.patches,
            "abi": self.abi,
            "cards": self.architectures,
        }
        if self.extensions is not None:
            fields.update(self.extensions.as_json())
        if self.failure is not None:
            fields["failure"] = self.failure
        return {**fields, "live": self.is_live, "links": self.links, "variables": self.compiler_variables}
