"""The refusal of a private package. Both `lock` and `sync` can come to it."""

from vendorbox.errors import VendorboxError


class CannotBePrivate(VendorboxError):
    """A package that a box would have to itself cannot share a process with the environment's packages."""

    def __init__(self, box: str, package: str, versions: str, reason: str, *, also: str = "") -> None:
        """`versions` is a range, such as `==1.5.3`. `also` is one more constraint that the package needs."""
        self.box = box
        self.package = package
        self.constraints = list(filter(None, [package + versions, also]))
        listed = ", ".join(f'"{each}"' for each in self.constraints)
        super().__init__(
            f"box `{box}` cannot have a private {package}{versions}: {reason}",
            hint=f"move it from the box's `private` to its `requires`, and hold the whole project to it with "
            f'`constraints = [{listed}]` under [project]; or give the box `isolation = "process"`',
        )
